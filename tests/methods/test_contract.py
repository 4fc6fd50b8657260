"""What every method promises, whether classical or a shipped model."""

from functools import cache

import numpy as np
import pytest
from phantoms import gain, head, read_nifti, rician, rmse, write_nifti
from scipy import ndimage

import unrice
from unrice.methods import CLASSICAL
from unrice.weights import SHIPPED

pytestmark = pytest.mark.parametrize("method", [*CLASSICAL, *SHIPPED])

NEVER_TOLD_SIGMA = {"dsc-lrn", "dncnn"}  # blind by design, as in the chapter
SIGMA = 8.0
CLEAN = head((3, 44, 48))
NOISY = rician(CLEAN, SIGMA)
AIR = ndimage.binary_erosion(CLEAN < 0.01, np.ones((1, 3, 3)), border_value=1)


@cache
def blind(method):
    return unrice.denoise(NOISY, method=method, threads=1)


def test_noise_and_its_bias_are_removed(method):
    assert gain(blind(method), NOISY, CLEAN) > 3
    assert blind(method).min() >= 0
    assert blind(method)[AIR].mean() < 0.6 * NOISY[AIR].mean()


@pytest.mark.parametrize("shape", [(37, 29), (1, 40), (5, 4), (2, 9, 7), (3, 3, 3), (11, 13, 6, 2)])
def test_any_shape_comes_back(method, shape):
    noisy = rician(np.full(shape, 50.0))
    denoised = unrice.denoise(noisy, method=method, sigma=6)
    assert (denoised.shape, denoised.dtype) == (shape, np.float32)
    assert np.abs(denoised - 50).max() < 1.5 * np.abs(noisy - 50).max()


@pytest.mark.parametrize("factor", [1e-9, 1e9])
def test_units_do_not_matter(method, factor):
    scaled = unrice.denoise(NOISY * np.float32(factor), method=method) / factor
    assert rmse(scaled, blind(method)) < 0.02 * SIGMA


def test_zeros_stay_and_leave_no_rim(method):
    kept = np.broadcast_to(np.hypot(*np.mgrid[-22:22, -24:24]) < 15, CLEAN.shape)
    rim = kept & ~ndimage.binary_erosion(kept, np.ones((1, 3, 3)))
    denoised = unrice.denoise(NOISY * kept, method=method, sigma=SIGMA)
    assert not denoised[~kept].any()
    assert abs((denoised - CLEAN)[rim].mean()) < 0.2 * SIGMA
    assert gain(denoised, NOISY, CLEAN, rim) > 1


def test_nan_and_a_hot_voxel_spread_nowhere(method):
    damaged = NOISY.copy()
    damaged[1, 20, 20], damaged[1, 10, 30] = np.nan, 1e12
    denoised = unrice.denoise(damaged, method=method)
    assert np.array_equal(np.isnan(denoised), np.isnan(damaged))
    assert gain(denoised, NOISY, CLEAN, (damaged == NOISY) & (CLEAN > 4)) > 2


def test_threads_do_not_change_a_byte(method):
    assert unrice.denoise(NOISY, method=method, threads=2).tobytes() == blind(method).tobytes()


def test_the_command_takes_a_sigma(method, command, tmp_path):
    scan, out = write_nifti(tmp_path / "scan.nii", NOISY), tmp_path / "out.nii"
    command("denoise", scan, out, "--method", method, "--sigma", SIGMA)
    told = read_nifti(out)
    assert np.array_equal(told, unrice.denoise(NOISY, method=method, sigma=SIGMA))
    assert gain(told, NOISY, CLEAN) > 3
    told_less = unrice.denoise(NOISY, method=method, sigma=SIGMA / 8)
    if method in NEVER_TOLD_SIGMA:
        assert np.array_equal(told_less, told)
    else:
        assert rmse(told_less, NOISY) < rmse(told, NOISY) / 2


def test_a_sigma_map_is_followed(method):
    sigma = np.broadcast_to(np.linspace(3, 12, 48, dtype=np.float32), CLEAN.shape)
    noisy = rician(CLEAN, sigma)
    denoised = unrice.denoise(noisy, method=method, sigma=sigma)
    for half in (sigma < 7, sigma > 7):
        assert gain(denoised, noisy, CLEAN, half & (CLEAN > 4)) > 1.5


def test_gaussian_noise_keeps_its_sign_and_mean(method, command, tmp_path):
    clean = CLEAN - 30
    noisy = clean + SIGMA * np.random.default_rng(2).standard_normal(clean.shape, np.float32)
    scan, out = write_nifti(tmp_path / "scan.nii", noisy), tmp_path / "out.nii"
    command("denoise", scan, out, "--method", method, "--noise", "gaussian", "--sigma", SIGMA)
    assert gain(read_nifti(out), noisy, clean) > 3
    assert abs((read_nifti(out) - clean)[AIR].mean()) < 0.2 * SIGMA


def test_coils_lower_the_raised_floor(method, command, tmp_path):
    noisy, dark = rician(CLEAN, 5, coils=8), np.abs(CLEAN - 35) < 2
    scan, out = write_nifti(tmp_path / "scan.nii", noisy), tmp_path / "out.nii"
    command("denoise", scan, out, "--method", method, "--coils", 8, "--sigma", 5)
    assert (noisy - CLEAN)[dark].mean() > 4
    assert abs((read_nifti(out) - CLEAN)[dark].mean()) < 1.5
