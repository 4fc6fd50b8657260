"""Floors for the shipped weights, on a phantom unlike anything they were trained on."""

import numpy as np
import pytest
from phantoms import PEAK, gain, head, rician
from scipy import ndimage

from unrice import denoise, estimate_noise


@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.parametrize(("percent", "floor"), [(0.3, 0), (1, 2), (5, 6), (15, 8), (40, 8)])
def test_blind_gain(clean, percent, floor, fast):
    noisy = rician(clean, PEAK * percent / 100)
    assert gain(denoise(noisy, fast=fast), noisy, clean) > floor


@pytest.mark.parametrize("sigma", [1, 3, 9, 20, 35])
def test_sigma_is_within_five_percent(clean, sigma):
    assert estimate_noise(rician(clean, sigma)).sigma == pytest.approx(sigma, rel=0.05)


def test_a_noise_free_image_barely_changes(clean):
    assert np.abs(denoise(clean) - clean).mean() < 0.002 * PEAK


def test_the_map_follows_uneven_noise():
    clean = head((40, 48, 128), air=False)
    sigma = np.broadcast_to(np.geomspace(3, 9, 128), clean.shape)
    assert np.abs(estimate_noise(rician(clean, sigma)).map / sigma - 1).mean() < 0.05


def test_correlated_noise_is_removed(clean):
    fields = np.random.default_rng(0).standard_normal((2, *clean.shape))
    real, imaginary = ndimage.gaussian_filter(fields, (0, 0, 0.7, 0.7))
    noisy = np.hypot(clean + 6 * real / real.std(), 6 * imaginary / imaginary.std())
    assert gain(denoise(noisy), noisy, clean) > 3


def test_small_lesions_keep_most_of_their_contrast():
    lesions = np.zeros((40, 40, 40), bool)
    lesions[6::10, 6::10, 6::10] = True
    lesions = ndimage.binary_dilation(lesions, np.ones((3, 3, 3)))
    result = denoise(rician(70 + 18.0 * lesions))
    assert (result[lesions].mean() - 70) / 18 > 0.7
