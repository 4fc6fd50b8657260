import itertools

import nibabel as nib
import numpy as np
import pytest

from unrice import Volume
from unrice.report.planes import planes
from unrice.volume import as_volume

RAS = np.arange(4 * 5 * 6, dtype=np.float32).reshape(4, 5, 6)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize("signs", [(1, 1, 1), (-1, 1, -1), (1, -1, -1)])
def test_planes_are_radiological_and_to_scale_however_the_voxels_are_stored(order, signs):
    image = nib.Nifti1Image(RAS, np.diag([1, 2, 5, 1])).as_reoriented(np.c_[order, signs])
    scan = as_volume(image)
    axial, coronal, sagittal = planes(scan)
    for plane, name, letters, aspect, slices in (
        (axial, "Axial", "AR", 4 / 10, RAS.transpose(2, 1, 0)),
        (coronal, "Coronal", "SR", 4 / 30, RAS.transpose(1, 2, 0)),
        (sagittal, "Sagittal", "SA", 10 / 30, RAS.transpose(0, 2, 1)),
    ):
        assert (plane.name, plane.letters, plane.aspect) == (name, letters, pytest.approx(aspect))
        ends = [each[::-1, ::-1].tolist() for each in slices[[0, -1]]]
        assert plane.cut(scan.data, 0).tolist() in ends


def test_a_slabs_own_plane_comes_first():
    slab = Volume(RAS[:2], np.diag([3, 1, 1, 1]))
    assert [plane.name for plane in planes(slab)] == ["Sagittal", "Axial", "Coronal"]


def test_a_single_slice_has_only_its_own_plane():
    (plane,) = planes(Volume(RAS[:1], np.diag([3, 1, 1, 1])))
    assert plane.name == "Sagittal"


@pytest.mark.parametrize("affine", [np.eye(4), np.zeros((4, 4)), np.full((4, 4), np.nan)])
def test_without_a_position_no_side_is_named(affine):
    (plane,) = planes(Volume(RAS[0], affine))
    assert (plane.name, plane.letters, plane.aspect) == ("Image", "", 6 / 5)
    np.testing.assert_array_equal(plane.cut(RAS[0][..., None], 0), RAS[0])


def test_a_nifti_file_with_neither_form_names_no_side():
    header = nib.Nifti1Header()
    assert not any(plane.letters for plane in planes(Volume(RAS, np.diag([-2, 2, 2, 1]), header)))
