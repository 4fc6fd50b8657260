"""Values that break other denoisers. The test images have a sigma of 6 and a peak of 100."""

import numpy as np
import pytest
from phantoms import gain, head, rician, rmse
from scipy import ndimage

from unrice import Volume, denoise, estimate_noise

ROUNDING = 0.2  # bfloat16's worst, at 3 % of sigma


@pytest.mark.parametrize("factor", [1e-30, 1e-9, 1e9, 1e30])
def test_units_do_not_matter(noisy, denoised, factor):
    np.testing.assert_allclose(denoise(noisy * factor) / factor, denoised, atol=ROUNDING)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_one_non_finite_voxel_stays_where_it_was(noisy, denoised, value):
    holed = noisy.copy()
    holed[20, 22, 24] = value
    result = denoise(Volume(holed))
    known = np.isfinite(holed)
    np.testing.assert_array_equal(result.data[~known], [value])
    assert np.abs(result.data - denoised)[known].max() < 6
    assert "1 NaN or Inf" in result.notes[0]


def test_nan_air_spreads_nowhere(clean, noisy):
    result = denoise(np.where(clean > 20, noisy, np.nan))
    np.testing.assert_array_equal(np.isnan(result), clean <= 20)
    assert gain(result, noisy, clean, clean > 20) > 5


@pytest.mark.parametrize("value", [1e4, 1e9, 3e38, -1e9])
def test_a_hot_voxel_leaves_distant_voxels_alone(noisy, denoised, value):
    hot = noisy.copy()
    hot[10, 12, 14] = value
    result = denoise(hot)
    distant = np.ones(hot.shape, bool)
    distant[2:19, 4:21, 6:23] = False
    assert np.isfinite(result).all()
    assert np.abs(result - denoised)[distant].max() < 0.6
    assert np.abs(result - denoised)[hot != value].max() < 18


def test_skull_stripping_leaves_zeros_no_rim_and_the_right_sigma(clean, noisy):
    brain = ndimage.binary_erosion(clean > 20, iterations=2)
    rim = brain & ~ndimage.binary_erosion(brain)
    result = denoise(noisy * brain)
    assert not result[~brain].any()
    assert abs((result - clean)[rim].mean()) < 0.6
    assert gain(result, noisy, clean, rim) > 4
    assert estimate_noise(noisy * brain).sigma == pytest.approx(6, rel=0.06)


def test_defacing_leaves_zeros(clean, noisy):
    defaced = noisy.copy()
    defaced[:, :15, :20] = 0
    result = denoise(defaced)
    assert not result[:, :15, :20].any()
    assert gain(result, noisy, clean, (defaced > 0) & (clean > 4)) > 6


def test_a_crop_with_no_air_has_the_right_sigma():
    assert estimate_noise(rician(head(air=False))).sigma == pytest.approx(6, rel=0.05)


@pytest.mark.parametrize("value", [0, 7.5, -3, np.nan])
def test_a_constant_image_is_returned_as_it_is(value):
    flat = np.full((12, 13, 14), value, np.float32)
    np.testing.assert_array_equal(denoise(flat), flat)
    np.testing.assert_array_equal(denoise(flat, sigma=2), flat)


def test_signed_data_is_gaussian_and_not_clipped(clean):
    truth = clean - 50
    signed = truth + np.random.default_rng(0).normal(0, 6, clean.shape)
    result = denoise(Volume(signed))
    assert "Gaussian" in result.notes[0]
    assert result.data[clean == 0].mean() == pytest.approx(-50, abs=0.5)
    assert gain(result.data, signed, truth, clean > 4) > 6


def test_the_real_part_keeps_air_at_zero_even_in_whole_numbers(clean):
    real = np.round(clean + np.random.default_rng(0).normal(0, 6, clean.shape))
    crossing = np.round(clean - 35 + np.random.default_rng(0).normal(0, 6, clean.shape))
    assert abs(denoise(real)[clean == 0].mean()) < 0.3
    assert denoise(crossing)[crossing == 0].all()


def test_masked_signed_data_keeps_its_zeros(clean):
    signed = np.round(clean - 50 + np.random.default_rng(0).normal(0, 6, clean.shape))
    signed[:15] = 0
    assert not denoise(signed)[:15].any()


@pytest.mark.parametrize("stripped", [False, True])
def test_negatives_from_spline_resampling_are_not_signed(clean, noisy, stripped):
    moved = ndimage.shift(noisy * (clean > 30 if stripped else 1), 0.4, order=3, mode="nearest")
    assert moved.min() < 0
    result = denoise(Volume(moved))
    assert result.notes == ()
    assert result.data.min() >= 0


def test_magnitudes_are_never_negative_and_lose_their_bias():
    clean = np.zeros((32, 32, 64), np.float32)
    clean[..., 20:], clean[..., 44:] = 9, 60
    noisy = rician(clean)
    result = denoise(noisy)
    assert result.min() >= 0
    assert noisy[..., 24:40].mean() > 11
    assert result[..., 24:40].mean() == pytest.approx(9, abs=0.6)
    assert result[..., :16].mean() < 0.35 * noisy[..., :16].mean()


def test_the_floor_of_many_coils_is_removed_when_they_are_given(clean):
    noisy = rician(clean, 4, coils=8)
    dark = ndimage.binary_erosion(np.abs(clean - 35) < 2)
    assert (noisy - clean)[dark].mean() > 3
    assert abs((denoise(noisy, coils=8) - clean)[dark].mean()) < 0.8


def test_a_quiet_scan_is_not_coarsened_by_bfloat16():
    clean = 4000 + head(air=False)
    noisy = rician(clean, 3)
    assert rmse(denoise(noisy), clean) < 0.6 * 3


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("fill", [1, -1, 10, -1024])
def test_a_constant_background_is_a_mask_like_zeros(clean, noisy, fill, whole):
    brain, scan = clean > 20, noisy.round() if whole else noisy
    result = denoise(Volume(np.where(brain, scan, fill)))
    assert (result.data[~brain] == fill).all()
    assert result.notes == ()
    assert gain(result.data, scan, clean, brain) > 6


def test_a_z_scored_brain_is_denoised(clean, noisy):
    brain = clean > 20
    result = denoise((noisy * brain - 70) / 25) * 25 + 70
    assert gain(result, noisy, clean, brain) > 6


def test_saturated_voxels_stay_and_do_not_hide_the_noise(noisy):
    clipped = np.minimum(noisy, 75)
    assert estimate_noise(clipped).sigma == pytest.approx(6, rel=0.12)
    assert (denoise(clipped)[clipped == 75] == 75).all()


@pytest.mark.parametrize("order", [3, 5])
def test_a_stripped_and_then_registered_brain_is_denoised_as_a_magnitude(clean, noisy, order):
    def register(image):
        return ndimage.shift(np.pad(image * (clean > 20), 12), 0.4, order=order)

    result = denoise(Volume(register(noisy)))
    assert result.notes == ()
    assert result.data.min() >= 0
    assert gain(result.data, register(noisy), register(clean), register(clean) > 25) > 4.5


def test_a_real_part_with_no_air_is_still_seen_to_be_signed():
    clean = head(air=False)
    real = clean + np.random.default_rng(0).normal(0, 20, clean.shape)
    np.testing.assert_array_equal(denoise(real), denoise(real, noise="gaussian"))


def test_told_gaussian_scattered_clipped_values_are_denoised_and_patches_are_kept():
    clean = 2.55 * head((96, 96))
    picture = (clean + np.random.default_rng(0).normal(0, 15, clean.shape)).clip(0, 255).round()
    patches = np.zeros(clean.shape, bool)
    patches[40:48, 40:48] = patches[56:76, 30:50] = True
    picture[40:48, 40:48], picture[56:76, 30:50] = 0, 255
    result = denoise(picture, noise="gaussian")
    np.testing.assert_array_equal(result[patches], picture[patches])
    for end in (0, 255):
        assert (result != end)[(picture == end) & ~patches].mean() > 0.8
    assert result[clean == 0].std() < 0.5 * picture[clean == 0].std()


def test_what_a_masked_array_hides_is_ignored(clean, noisy):
    air = clean <= 20
    result = denoise(np.ma.MaskedArray(np.where(air, 1e20 * noisy, noisy), air))
    np.testing.assert_array_equal(result.mask, air)
    np.testing.assert_array_equal(result.filled(0), denoise(noisy * ~air))
