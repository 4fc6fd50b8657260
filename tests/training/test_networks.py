import numpy as np
import pytest
import torch
from phantoms import head, rician, rmse

from unrice.arrays import network_inputs
from unrice.methods.runtime import CpuGraph
from unrice.training.export import load_weights
from unrice.training.networks.unet import Residual, UNet
from unrice.training.unet_recipe import REACH, build_networks
from unrice.weights import read_model


@pytest.fixture(scope="module")
def networks():
    built = build_networks().eval()
    load_weights(built, read_model("unet"))
    return built


def seen(image):
    return network_inputs(image[None, None], np.ones_like(image)[None, None])


def told(image, sigma=0.06, texture=(0, 0.2, 0.1, 0)):
    return {
        "sigma": np.full_like(image, sigma)[None, None],
        "texture": np.float32([texture]),
        "coils": np.float32([[1]]),
    }


def run(network, inputs):
    with torch.no_grad():
        outputs = network(*map(torch.tensor, inputs.values()))
    return [each.numpy() for each in (outputs if isinstance(outputs, tuple) else [outputs])]


@pytest.mark.parametrize("name", ["denoiser", "fast", "slices", "estimator"])
def test_each_shipped_graph_agrees_with_pytorch(networks, name):
    image = rician(head((12, 40, 56))) / 100
    inputs = seen(image) | (told(image) if name != "estimator" else {})
    exported = CpuGraph(read_model("unet").graphs[name], threads=1, exact=True)(**inputs)
    expected = run(networks[name], inputs)[name == "denoiser" :]  # its draft is not exported
    for ours, theirs in zip(exported, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3)


@pytest.mark.parametrize("name", ["denoiser", "fast", "slices"])
@pytest.mark.parametrize("sigma", [0.5, 6, 25])
def test_eight_bits_cost_under_a_twentieth_of_a_decibel(name, sigma):
    clean = head((16, 56, 56)) / 100
    image = rician(clean, sigma / 100)
    inputs = seen(image) | told(image, sigma / 100, texture=(0, 0, 0, 0))

    def error(graph, exact):
        noise = CpuGraph(read_model("unet").graphs[graph], 1, exact=exact)(**inputs)[-1][0, 0]
        return rmse(image - sigma / 100 * noise, clean, clean > 0.04)

    assert 20 * np.log10(error(f"{name}-int8", False) / error(name, True)) < 0.05


def test_what_lies_past_the_reach_barely_touches_a_tile(networks):
    image = rician(head((24, 24, 48), air=False)) / 100
    tile = image[..., : 24 + REACH].copy()
    whole, part = (run(networks["denoiser"], seen(x) | told(x))[-1] for x in (image, tile))
    assert (whole[..., 23] - part[..., 23]).std() < 0.02  # in sigmas


@pytest.mark.parametrize("flat", [False, True])
def test_the_strided_head_is_a_plain_convolution(flat):
    torch.manual_seed(0)
    network = UNet(3, 2, (16, 16, 16), flat=flat).eval()
    torch.nn.init.normal_(network.head.weight)
    output, features = network(torch.randn(2, 3, 4, 8, 12), torch.zeros(2, 5))
    torch.testing.assert_close(output, network.head(features.full), atol=1e-4, rtol=1e-4)


def test_an_untrained_refiner_starts_as_the_first_network_transposed(networks):
    denoiser = build_networks()["denoiser"].eval()
    denoiser.first.load_state_dict(networks["denoiser"].first.state_dict())
    denoiser.refiner.start_from(denoiser.first)
    image = rician(head((8, 24, 24))) / 100
    draft, refined = run(denoiser, seen(image) | told(image))
    turned = image.swapaxes(1, 2).copy()
    other = run(denoiser, seen(turned) | told(turned, texture=(0, 0.1, 0.2, 0)))[0]
    np.testing.assert_allclose(refined, (draft + other.swapaxes(3, 4)) / 2, atol=1e-3)


def test_the_estimator_is_equivariant_to_scale(networks):
    image = rician(head((8, 32, 32))) / 100
    small, large = (run(networks["estimator"], seen(image * k)) for k in (1, 50))
    np.testing.assert_allclose(large[0] - small[0], np.log(50), atol=1e-3)


@pytest.mark.parametrize("slices", [1, 2, 3])
def test_bfloat16_gradients_are_right_on_thin_patches(slices):
    torch.manual_seed(0)
    block = Residual(16, flat=False).to(memory_format=torch.channels_last_3d)
    x = torch.randn(2, 16, slices, 16, 16).contiguous(memory_format=torch.channels_last_3d)

    def gradient(lowered):
        with torch.autocast("cpu", torch.bfloat16, enabled=lowered):
            return torch.autograd.grad(block(x).square().sum(), block.second.weight)[0]

    assert (gradient(True) - gradient(False)).norm() < 0.05 * gradient(False).norm()
