import numpy as np
import pytest
import torch
from phantoms import head, rician

from unrice.arrays import network_inputs
from unrice.methods.runtime import Graph
from unrice.training.export import load_weights
from unrice.training.networks.unet import REACH, Residual
from unrice.training.unet_recipe import build_networks
from unrice.weights import read_model


@pytest.fixture(scope="module")
def networks():
    built = build_networks().eval()
    load_weights(built, read_model("unet"))
    return built


def seen(image):
    return network_inputs(image[None, None], np.ones_like(image)[None, None])


def told(image):
    return {
        "sigma": np.full_like(image, 0.06)[None, None],
        "texture": np.float32([[0, 0.2, 0.1, 0]]),
        "coils": np.float32([[1]]),
    }


def run(network, inputs):
    with torch.no_grad():
        outputs = network(**{name: torch.tensor(values) for name, values in inputs.items()})
    return [each.numpy() for each in (outputs if isinstance(outputs, tuple) else [outputs])]


@pytest.mark.parametrize("name", ["denoiser", "estimator"])
def test_each_shipped_graph_agrees_with_pytorch(networks, name):
    image = rician(head((12, 40, 56))) / 100
    inputs = seen(image) | (told(image) if name == "denoiser" else {})
    exported = Graph(read_model("unet").graphs[name], threads=1, exact=True)(**inputs)
    for ours, theirs in zip(exported, run(networks[name], inputs), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3)


def test_nothing_past_the_reach_touches_a_tile(networks):
    image = rician(head((8, 8, 80), air=False)) / 100
    other = image.copy()
    other[..., : 36 - REACH] = other[..., 44 + REACH :] = 1e3
    first, second = (run(networks["denoiser"], seen(x) | told(x))[0] for x in (image, other))
    np.testing.assert_array_equal(first[..., 36:44], second[..., 36:44])


def test_the_estimator_is_equivariant_to_scale(networks):
    image = rician(head((8, 32, 32))) / 100
    small, large = (run(networks["estimator"], seen(image * k)) for k in (1, 50))
    np.testing.assert_allclose(large[0] - small[0], np.log(50), atol=1e-3)


@pytest.mark.parametrize("slices", [1, 2, 3])
def test_bfloat16_gradients_are_right_on_thin_patches(slices):
    torch.manual_seed(0)
    block = Residual(16).to(memory_format=torch.channels_last_3d)
    x = torch.randn(2, 16, slices, 16, 16).contiguous(memory_format=torch.channels_last_3d)

    def gradient(lowered):
        with torch.autocast("cpu", torch.bfloat16, enabled=lowered):
            return torch.autograd.grad(block(x).square().sum(), block.second.weight)[0]

    assert (gradient(True) - gradient(False)).norm() < 0.05 * gradient(False).norm()
