import tracemalloc

import numpy as np
import pytest
from phantoms import gain, head, rician, rmse, write_nifti

from unrice import InputError, Volume, denoise, denoise_file


@pytest.mark.parametrize(
    "shape", [(61, 67), (61, 67, 1), (1, 61, 67), (61, 2, 67), (61, 67, 3), (31, 33, 35)]
)
def test_thin_and_odd_shapes_are_denoised(shape):
    clean = head(shape)
    noisy = rician(clean)
    result = denoise(noisy)
    assert result.shape == shape
    assert gain(result, noisy, clean) > 4


def test_a_last_axis_of_one_changes_nothing(noisy, denoised):
    np.testing.assert_array_equal(denoise(noisy[..., None]), denoised[..., None])


@pytest.mark.parametrize("face", [0, -1])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_tissue_at_the_faces_is_nearly_as_good_as_inside(axis, face):
    clean = head((47, 48, 49), air=False)[7:40, 7:41, 7:42]
    result = denoise(rician(clean))
    border = np.zeros(clean.shape, bool)
    np.moveaxis(border, axis, 0)[face] = True
    assert rmse(result, clean, border) < 1.45 * rmse(result, clean)
    assert abs((result - clean)[border].mean()) < 0.5


@pytest.mark.parametrize("axes", [(2, 0, 1), (0, 2, 1), (2, 1, 0)])
def test_thick_slices_give_the_same_result_along_any_axis(axes):
    noisy = rician(head((30, 34, 144)).reshape(30, 34, 36, 4).mean(-1))
    spacing = np.array([1, 1, 4])
    expected = denoise(Volume(noisy, np.diag([*spacing, 1]))).data
    affine = np.diag([*spacing[list(axes)], 1])
    result = denoise(Volume(noisy.transpose(axes), affine))
    np.testing.assert_array_equal(result.data, expected.transpose(axes))
    np.testing.assert_array_equal(result.affine, affine)


def test_axes_of_equal_length_are_told_apart_by_their_direction():
    noisy, affine = rician(head((24, 24, 10))), np.diag([1, 1, 4, 1])
    swapped = denoise(Volume(noisy.transpose(2, 1, 0), affine[:, [2, 1, 0, 3]]))
    np.testing.assert_array_equal(swapped.data.T, denoise(Volume(noisy, affine)).data)


def test_each_volume_of_a_series_is_denoised_as_if_alone(noisy, denoised):
    other = rician(head(seed=5), 15) * 1000
    result = denoise(np.stack([noisy, np.zeros_like(noisy), other], axis=-1))
    np.testing.assert_array_equal(result[..., 0], denoised)
    assert not result[..., 1].any()
    np.testing.assert_array_equal(result[..., 2], denoise(other))


def test_a_series_file_needs_the_memory_of_a_few_volumes(tmp_path, noisy):
    def peak(count):
        source = write_nifti(tmp_path / f"{count}.nii.gz", np.stack([noisy] * count, axis=-1))
        tracemalloc.start()
        denoise_file(source, tmp_path / f"out{count}.nii.gz")
        highest = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return highest

    assert peak(30) < peak(3) + 3 * noisy.nbytes


@pytest.mark.parametrize("shape", [(), (5,), (4, 0, 4)])
def test_what_is_no_image_is_refused(shape):
    with pytest.raises(InputError, match="two axes"):
        denoise(np.ones(shape))


def test_a_volume_past_the_limit_is_refused_before_it_is_converted():
    with pytest.raises(InputError, match="limit"):
        denoise(np.broadcast_to(np.uint8(1), (2000, 2000, 2000)))
