import nibabel as nib
import numpy as np
import pytest
from phantoms import gain, rician

from unrice import InputError, Volume, denoise, estimate_noise

AFFINE = np.array([[-1.0, 0, 0, 20], [0, 1, 0, -22], [0, 0, 1, -24], [0, 0, 0, 1]])


def test_a_nibabel_image_comes_back_as_one_that_saves_without_requantising(noisy):
    image = nib.Nifti1Image(noisy.astype(np.int16), AFFINE)
    result = denoise(image)
    assert isinstance(result, nib.Nifti1Image)
    np.testing.assert_array_equal(result.affine, AFFINE)
    saved = nib.Nifti1Image.from_bytes(result.to_bytes())
    np.testing.assert_array_equal(saved.dataobj, result.dataobj)
    assert image.get_data_dtype() == np.int16


def test_complex_input_is_denoised_as_its_magnitude(noisy, denoised):
    result = denoise(Volume(noisy * 1j))
    np.testing.assert_array_equal(result.data, denoised)
    assert "magnitude" in result.notes[0]


def test_strength_is_the_share_removed(noisy, denoised):
    np.testing.assert_array_equal(denoise(noisy, strength=0), noisy)
    np.testing.assert_allclose(denoise(noisy, strength=0.5), (noisy + denoised) / 2, atol=1e-4)


def test_sigma_may_be_a_number_or_a_map(clean, noisy):
    result = denoise(noisy, sigma=6)
    assert gain(result, noisy, clean) > 6
    np.testing.assert_allclose(denoise(noisy, sigma=np.full(noisy.shape, 6)), result, atol=0.2)
    np.testing.assert_array_equal(denoise(noisy, sigma=0), noisy)


@pytest.mark.parametrize("outside", [0, np.nan])
def test_a_masked_sigma_map_leaves_no_rim(clean, noisy, outside):
    brain = clean > 20
    result = denoise(noisy, sigma=np.where(brain, 6, outside))
    np.testing.assert_array_equal(result[~brain], noisy[~brain])
    assert np.abs(result - denoise(noisy, sigma=6))[brain].mean() < 0.1


def test_an_estimate_serves_as_a_sigma(noisy):
    estimate = estimate_noise(noisy)
    np.testing.assert_array_equal(
        denoise(noisy, sigma=estimate), denoise(noisy, sigma=[estimate.sigma])
    )


def test_the_estimated_map_is_the_one_in_use(noisy, denoised):
    np.testing.assert_allclose(denoise(noisy, sigma=estimate_noise(noisy).map), denoised, atol=0.2)


def test_gaussian_noise_has_no_bias_to_remove(clean):
    noisy = rician(clean)
    air = clean == 0
    assert denoise(noisy, noise="gaussian")[air].mean() == pytest.approx(noisy[air].mean(), abs=0.4)


def test_outside_the_mask_the_input_is_kept(clean, noisy, denoised):
    mask = clean > 50
    np.testing.assert_array_equal(denoise(noisy, mask=mask), np.where(mask, denoised, noisy))


def test_a_mask_off_by_rounding_is_accepted(clean, noisy, denoised):
    result = denoise(Volume(noisy, AFFINE), mask=Volume(clean > 50, AFFINE + 1e-5))
    np.testing.assert_array_equal(result.data[clean > 50], denoised[clean > 50])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (nib.affines.from_matvec(np.eye(3), [1, 0, 0]), "off the scan's grid by up to 1 mm"),
        (nib.affines.from_matvec(np.diag([-1, 1, 1]), [39, 0, 0]), "flipped"),
    ],
)
def test_a_mask_on_another_grid_is_refused_with_the_cause(clean, noisy, change, cause):
    with pytest.raises(InputError, match=cause):
        denoise(Volume(noisy, AFFINE), mask=Volume(clean > 50, AFFINE @ change))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"mask": np.ones((3, 3, 3))}, "mask has shape"),
        ({"mask": np.zeros((40, 44, 48))}, "mask is empty"),
        ({"sigma": -1}, "sigma must be"),
        ({"sigma": np.nan}, "sigma must be"),
        ({"strength": 1.5}, "strength"),
        ({"coils": 0}, "coils"),
        ({"coils": 4, "noise": "gaussian"}, "cannot go with"),
        ({"noise": "poisson"}, "noise must be"),
        ({"threads": 0}, "threads"),
        ({"method": "magic"}, "neither a method"),
    ],
)
def test_bad_options_are_refused(noisy, options, cause):
    with pytest.raises(InputError, match=cause):
        denoise(noisy, **options)


def test_a_path_is_pointed_to_the_function_for_it():
    with pytest.raises(InputError, match="denoise_file"):
        denoise("scan.nii")
