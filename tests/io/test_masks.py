"""Masks and noise maps that come in another format, and so in another voxel order."""

import dicom_builder as build
import nibabel as nib
import numpy as np
import pytest
from dicom_checks import converted
from phantoms import write_nifti
from PIL import Image

import unrice


@pytest.fixture
def inside(stored):
    """A corner, which no flip or swap leaves in place."""
    mask = np.zeros_like(stored)
    mask[4:12, 3:9, 1:3] = 1
    return mask


def changed(source, tmp_path, stored, **options):
    unrice.denoise_file(source, tmp_path / "out.nii", **options)
    return unrice.load(tmp_path / "out.nii").data != stored


def test_a_mask_that_dcm2niix_converted_fits_the_series(tmp_path, stored, inside):
    source = build.write_series(tmp_path / "in", stored)
    mask = converted(build.write_series(tmp_path / "mask", inside).iterdir(), tmp_path)
    np.testing.assert_array_equal(changed(source, tmp_path, stored, mask=mask), inside)


def test_swapped_axes_are_put_in_the_scan_s_order(tmp_path, stored, inside, refusal):
    source = write_nifti(tmp_path / "in.nii", stored, build.AFFINE)
    turned = nib.Nifti1Image(inside, build.AFFINE).as_reoriented([[2, -1], [0, 1], [1, -1]])
    unrice.save(turned, tmp_path / "mask.mgz")
    found = changed(source, tmp_path, stored, mask=tmp_path / "mask.mgz")
    np.testing.assert_array_equal(found, inside)
    turned.affine[0, 3] += 1
    unrice.save(turned, tmp_path / "off.mgz")
    words = ("denoise", source, tmp_path / "no.nii", "--mask", tmp_path / "off.mgz")
    assert "off the scan's grid" in refusal(*words)


def test_a_mask_may_be_a_dicom_file_with_no_suffix(tmp_path, stored, inside):
    source = build.write(tmp_path / "in", build.enhanced(stored))
    mask = build.write(tmp_path / "mask", build.enhanced(inside)) / "IM0001"
    np.testing.assert_array_equal(changed(source, tmp_path, stored, mask=mask), inside)


def test_an_array_is_no_mask_for_a_picture(tmp_path, stored, inside, refusal):
    Image.fromarray(stored[:20, :, 1].astype(np.uint16)).save(tmp_path / "in.png")
    np.save(mask := tmp_path / "mask.npy", inside[:20, :, 1])
    line = refusal("denoise", tmp_path / "in.png", tmp_path / "out.png", "--mask", mask)
    assert "which axis comes first" in line
