from dataclasses import replace

import numpy as np
import pytest
from phantoms import SHARED_DATA, head, needs_shared_data, rician
from scipy import ndimage

import unrice
from unrice.denoising.series import Job, Result
from unrice.options import Options
from unrice.report.measures import measure

MM = (1.0, 1.0, 1.0)


def measured(noisy, denoised, sigma=6):
    return measure(Result(noisy, denoised, np.full_like(noisy, sigma)), MM)


def test_snr_is_the_bodys_median_signal_over_sigma():
    clean = np.pad(np.full((20, 20, 20), 90, np.float32), 10)
    measures = measured(rician(clean), clean)
    assert (measures.sigma, measures.snr) == (6, 15)


@pytest.mark.parametrize(("sigma", "coils"), [(1, 1), (6, 1), (15, 1), (30, 1), (6, 8), (6, 32)])
def test_removing_exactly_the_noise_and_its_bias_shows_no_anatomy(clean, sigma, coils):
    measures = measured(rician(clean, sigma, coils=coils), clean, sigma)
    assert measures.anatomy == pytest.approx(1, abs=0.1)
    assert not measures.shows_anatomy


def test_the_shipped_model_shows_no_anatomy(noisy, denoised):
    assert 0.3 < measured(noisy, denoised).anatomy < 1.05


@pytest.mark.parametrize("width", [0.6, 1, 2])
@pytest.mark.parametrize("sigma", [1, 6])
def test_a_blur_shows_anatomy_even_if_sigma_is_overstated(clean, sigma, width):
    noisy = rician(clean, sigma)
    blurred = ndimage.gaussian_filter(noisy, width)
    assert measured(noisy, blurred, sigma).shows_anatomy
    assert measured(noisy, blurred, 3 * sigma).shows_anatomy


def test_noise_that_varies_across_the_head_is_not_anatomy():
    clean = head()
    sigma = 2 + 20 * ndimage.gaussian_gradient_magnitude(clean, 2) / 10  # highest at the edges
    assert not measure(Result(rician(clean, sigma), clean, sigma), MM).shows_anatomy


def test_scale_hot_voxels_and_nan_do_not_move_the_check(noisy, denoised):
    expected = measured(noisy, denoised).anatomy
    noisy, denoised = noisy * np.float32(1e-9), denoised * np.float32(1e-9)
    for image in (noisy, denoised):
        image[20, 20, 20:23] = np.nan, np.inf, -np.inf
    noisy[15, 15, 15] = 1
    assert measured(noisy, denoised, 6e-9).anatomy == pytest.approx(expected, abs=0.02)


def test_an_unchanged_image_is_not_checked(noisy):
    assert measured(noisy, noisy).anatomy is None


@needs_shared_data
@pytest.mark.parametrize("name", ["prisma-mprage_t1", "ms-19_flair"])
def test_on_a_real_scan_the_model_passes_and_a_blur_fails(name):
    scan = unrice.load(SHARED_DATA / "real-noise" / f"{name}.nii.gz")
    crop = unrice.Volume(scan.data[60:160, 70:170, 18:26], scan.affine)
    (result,) = Job(crop, Options()).denoise(with_sigma=True)
    blurred = replace(result, denoised=ndimage.gaussian_filter(result.noisy, 1))
    assert not measure(result, crop.voxel_mm).shows_anatomy
    assert measure(blurred, crop.voxel_mm).shows_anatomy
