"""Noise as scanners leave it: many coils, MP2RAGE's ratio, series, and scans already denoised."""

import numpy as np
import pytest
from phantoms import PEAK, gain, head, rician, rmse, tissue_map, write_nifti
from scipy import ndimage

from unrice import Volume, denoise, denoise_file, estimate_noise


def coils_of(image, tmp_path):
    record = denoise_file(write_nifti(tmp_path / "in.nii", image), tmp_path / "out.nii", strength=0)
    return record.coils, record.coils_assumed


@pytest.mark.parametrize(("coils", "sigma"), [(2, 5), (4, 6), (8, 3), (32, 2)])
def test_the_floor_of_many_coils_is_found_in_the_air_and_removed(clean, coils, sigma, tmp_path):
    noisy = rician(clean, sigma, coils=coils)
    assert coils_of(noisy, tmp_path) == (pytest.approx(coils, rel=0.1), False)
    error = (denoise(noisy) - clean) / sigma
    assert abs(error[ndimage.binary_erosion(np.abs(clean - 35) < 2)].mean()) < 0.2


@pytest.mark.parametrize("shape", [(128, 128), (3, 96, 96)])
def test_coils_are_counted_in_a_few_slices(shape, tmp_path):
    coils, _ = coils_of(rician(head(shape), 3, coils=8), tmp_path)
    assert coils == pytest.approx(8, abs=1)


@pytest.mark.parametrize(
    "image",
    [
        lambda: rician(head()),
        lambda: rician(head(air=False), 8),
        lambda: rician(head() + 12, 4),  # a dark, flat surround that is no air
        lambda: rician(70 + 18.0 * (np.random.default_rng(0).random((40, 40, 40)) < 0.03)),
        lambda: rician(head() + 20, np.linspace(2, 6, 48)),
        lambda: ndimage.shift(rician(head(), 9), 0.5, order=1, mode="nearest"),
        lambda: rician(head(), 3, coils=8) * (head() > 20),
    ],
)
def test_one_coil_is_assumed_unless_air_shows_more(image, tmp_path):
    assert coils_of(image(), tmp_path) == (1, True)


@pytest.mark.parametrize(("surround", "rise"), [(12, 1.4), (20, 2), (30, 1.4), (45, 2)])
@pytest.mark.parametrize("blur", [0, 0.6, 2])
def test_flat_tissue_around_a_brighter_and_noisier_body_is_not_air(surround, rise, blur, tmp_path):
    body = ndimage.gaussian_filter(1.0 * (tissue_map((32, 40, 40)) > 0), blur)
    sigma = 3 * (1 + (rise - 1) * ndimage.gaussian_filter(body, 2))
    assert coils_of(rician(surround + (PEAK - surround) * body, sigma), tmp_path) == (1, True)


@pytest.mark.parametrize(("span", "offset"), [(4095, 2048), (1, 0)])
def test_mp2rage_tissue_is_denoised_without_bias_and_its_air_is_kept(span, offset):
    anatomy = head((48, 56, 64))
    second = 40.0 * (anatomy > 15)
    first = second * (anatomy / PEAK - 0.62) * 1.3
    noise = np.random.default_rng(0).standard_normal((4, *anatomy.shape))

    def uni(a, b):
        return offset + span * np.real(np.conj(a) * b) / (abs(a) ** 2 + abs(b) ** 2 + 1e-9)

    clean = uni(first, second)
    noisy = uni(first + noise[0] + 1j * noise[1], second + noise[2] + 1j * noise[3])
    result = denoise(Volume(noisy))
    tissue = ndimage.binary_erosion(second > 0, iterations=3)
    air = ndimage.binary_erosion(second == 0, iterations=2)
    assert gain(result.data, noisy, clean, tissue) > 3
    assert abs((result.data - clean)[tissue].mean()) < 0.1 * rmse(noisy, clean, tissue)
    assert (result.data == noisy.astype(np.float32))[air].mean() > 0.99
    assert "MP2RAGE" in result.notes[0]
    assert "MP2RAGE" not in str(estimate_noise(Volume(noisy), noise="rician").map.notes)


@pytest.mark.parametrize("shape", [(32, 40, 40), (96, 96)])
@pytest.mark.parametrize("sigma", [25, 40])
def test_heavy_noise_clipped_at_white_is_not_taken_for_speckle(shape, sigma):
    clean = head(shape)
    noisy = rician(clean, sigma).clip(max=PEAK).round()
    result = denoise(Volume(noisy))
    assert result.notes == ()
    assert gain(result.data, noisy, clean) > 2


@pytest.mark.parametrize("peak", [25, 60])
def test_heavy_noise_in_the_middle_is_not_taken_for_speckle(clean, peak):
    sigma = peak * (0.3 + 0.7 * ndimage.gaussian_filter(clean, 4) / 70)
    assert denoise(Volume(rician(clean, sigma))).notes == ()


@pytest.mark.parametrize("sigma", [2, 6, 15])
def test_denoising_twice_changes_little(clean, sigma):
    once = denoise(rician(clean, sigma))
    assert rmse(denoise(once), once) < 0.1 * sigma


def test_noise_below_one_grey_level_does_no_harm(clean):
    noisy = np.round(rician(clean, 0.4))
    assert gain(denoise(noisy), noisy, clean) > 0


def test_a_detailed_volume_borrows_the_noise_level_of_its_series():
    coarse = head((48, 64, 64), air=False).reshape(24, 2, 32, 2, 32, 2).mean(axis=(1, 3, 5))
    volumes = [3 * coarse, 15 + 0.1 * coarse, 15 + 0.1 * coarse]
    series = np.stack([rician(v, 2, seed) for seed, v in enumerate(volumes)], axis=-1)
    estimate = estimate_noise(Volume(series)).map
    assert np.median(estimate.data[..., 0]) == pytest.approx(2, rel=0.05)
    assert "clearer" in estimate.notes[0]


def test_volumes_with_noise_of_their_own_keep_their_own_estimate(clean):
    sigmas = [2, 3, 9]
    series = np.stack([rician(clean, sigma) for sigma in sigmas], axis=-1)
    found = np.median(estimate_noise(series).map, axis=(0, 1, 2))
    np.testing.assert_allclose(found, sigmas, rtol=0.05)


@pytest.mark.parametrize(("coils", "sigma"), [(8, 3), (32, 2)])
def test_given_coils_also_let_the_air_refine_sigma(clean, coils, sigma):
    denoised = denoise(rician(clean, sigma, coils=coils), coils=coils)
    assert abs((denoised - clean)[(clean > 25) & (clean < 45)].mean()) < 0.15 * sigma
