import numpy as np
import pytest
import torch
from phantoms import head, rician
from torch.nn.functional import local_response_norm, prelu

from unrice.methods.runtime import CpuGraph
from unrice.training.export import load_weights, to_onnx
from unrice.training.networks.activations import LocalResponseNorm, PReLU
from unrice.training.networks.dncnn import DnCNN
from unrice.training.networks.dsc_lrn import DscLrn
from unrice.training.networks.planar import multiplication_count, parameter_count
from unrice.weights import read_model

NETWORKS = {"dsc-lrn": DscLrn, "dncnn": DnCNN}
SLICE = rician(head((37, 52)), 12)[None, None] / 100


def features():
    generator = torch.Generator().manual_seed(0)
    return (3 * torch.randn(2, 9, 4, 5, generator=generator)).requires_grad_()


def shipped(name):
    networks = torch.nn.ModuleDict({"denoiser": NETWORKS[name]()}).eval()
    load_weights(networks, read_model(name))
    return networks["denoiser"]


def run(network, image):
    with torch.no_grad():
        return network(torch.tensor(image)).numpy()


@pytest.mark.parametrize("training", [True, False])
def test_lrn_is_the_chapters_equation(training):
    a = features().detach().numpy()
    sums = np.stack([(a[:, max(i - 2, 0) : i + 3] ** 2).sum(1) for i in range(9)], axis=1)
    found = run(LocalResponseNorm(9).train(training), a)
    np.testing.assert_allclose(found, a / (2 + 0.1 * sums) ** 0.75, atol=1e-6)


def test_the_fast_gradients_are_pytorchs():
    x, rectifier = features(), PReLU(9)
    rectifier.weight.data = torch.linspace(-0.3, 0.5, 9)
    ours = LocalResponseNorm(9)(rectifier(x))
    theirs = local_response_norm(prelu(x, rectifier.weight), 5, alpha=5 * 0.1, beta=0.75, k=2)
    fast, plain = (
        torch.autograd.grad(y, [x, rectifier.weight], x.detach().cos()) for y in (ours, theirs)
    )
    torch.testing.assert_close(fast, plain)


@pytest.mark.parametrize("name", NETWORKS)
def test_each_shipped_graph_agrees_with_pytorch(name):
    (exported,) = CpuGraph(read_model(name).graphs["denoiser"], threads=1, exact=True)(image=SLICE)
    np.testing.assert_allclose(exported, run(shipped(name), SLICE), atol=1e-4)
    assert exported.std() > 0.05


@pytest.mark.parametrize("part", ["lrn", "prelu", "skips", "separable"])
def test_each_ablation_exports_as_it_trains(part):
    torch.manual_seed(0)
    network = DscLrn(**{part: False})
    torch.nn.init.normal_(network.last.weight, std=0.1)
    graph = to_onnx(network, {"image": torch.ones(1, 1, 8, 8)}, ["noise"])
    (exported,) = CpuGraph(graph, threads=1, exact=True)(image=SLICE)
    np.testing.assert_allclose(exported, run(network, SLICE), atol=1e-4)
    assert exported.std() > 1e-3


@pytest.mark.parametrize("name", NETWORKS)
def test_the_stated_reach_is_the_networks(name):
    image = torch.tensor(SLICE[..., :1, :], requires_grad=True)
    shipped(name)(image)[0, 0, 0, 25].backward()
    touched = image.grad.ravel().nonzero() - 25
    assert touched.abs().max() == read_model(name).manifest["reach"]


def test_parameters_and_multiplications_are_counted():
    ends, full, separable = 2 * 9 * 64, 9 * 64 * 64, 9 * 64 + 64 * 64
    assert multiplication_count(DnCNN()) == ends + 15 * full
    assert parameter_count(DnCNN()) == ends + 64 + 15 * (full + 2 * 64)
    assert multiplication_count(DscLrn()) == ends + 64 + 15 * (separable + 64 + 4 * 64)
    assert parameter_count(DscLrn()) == ends + 2 * 64 + 15 * (separable + 2 * 64)
