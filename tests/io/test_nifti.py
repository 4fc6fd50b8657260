import gzip
import struct

import nibabel as nib
import numpy as np
import pytest
from phantoms import read_nifti, write_nifti

import unrice

SLOPE_AT, DIM_AT, SFORM_AT = 112, 40, 280


def patched(path, offset, layout, *values):
    content = bytearray(path.read_bytes())
    struct.pack_into(layout, content, offset, *values)
    path.write_bytes(content)
    return path


def test_scaled_integers_become_physical_float32_with_no_stale_slope(tmp_path, noisy):
    stored = (noisy * 10).astype(np.int16)
    source = patched(write_nifti(tmp_path / "in.nii", stored), SLOPE_AT, "<ff", 0.25, 3)
    unrice.denoise_file(source, tmp_path / "out.nii")
    result = nib.load(tmp_path / "out.nii", mmap=False)
    assert result.get_data_dtype() == np.float32
    assert (result.dataobj.slope, result.dataobj.inter) == (1, 0)
    np.testing.assert_array_equal(result.dataobj, unrice.denoise(stored * 0.25 + 3))


@pytest.mark.parametrize("slope", [0, np.nan])
def test_a_slope_of_zero_or_nan_means_no_scaling(tmp_path, noisy, slope):
    stored = noisy.astype(np.int16)
    source = patched(write_nifti(tmp_path / "in.nii", stored), SLOPE_AT, "<ff", slope, 5)
    np.testing.assert_array_equal(unrice.load(source).data, stored)


@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("kind", [nib.Nifti1Image, nib.Nifti2Image])
def test_the_header_survives_exactly(tmp_path, noisy, kind, byte_order):
    series = np.stack([noisy[:12], noisy[12:24]], axis=-1)
    image = kind(series, None, kind.header_class(endianness=byte_order))
    image.set_qform(nib.affines.from_matvec(nib.eulerangles.euler2mat(0.1, 0.2), [1, 2, 3]), 1)
    image.set_sform([[1, 0.2, 0, 5], [0, 1.1, 0.1, 6], [0, 0, 0.9, 7], [0, 0, 0, 1]], 4)
    image.header["pixdim"][4] = 2.5
    image.header["descrip"] = b"TE=30"
    image.header.set_xyzt_units("micron", "msec")
    image.header.set_dim_info(0, 1, 2)
    image.header.extensions.append(nib.nifti1.Nifti1Extension("comment", b"keep me"))
    nib.save(image, tmp_path / "in.nii.gz")

    record = unrice.denoise_file(tmp_path / "in.nii.gz", tmp_path / "out.nii.gz")
    before, after = (nib.load(tmp_path / name).header for name in ("in.nii.gz", "out.nii.gz"))
    assert [k for k in before if before[k].tobytes() != after[k].tobytes()] == ["descrip"]
    assert after["descrip"].item().decode().startswith("TE=30; unrice")
    assert record.weights[:12] in after["descrip"].item().decode()
    assert after.extensions == before.extensions
    np.testing.assert_array_equal(
        read_nifti(tmp_path / "out.nii.gz"),
        unrice.denoise(nib.load(tmp_path / "in.nii.gz")).dataobj,
    )


@pytest.mark.parametrize("shape", [(5, 6), (5, 6, 1), (5, 6, 7, 1), (5, 6, 7, 2, 3)])
def test_save_and_load_keep_shape_values_and_geometry(tmp_path, shape):
    volume = unrice.Volume(np.random.default_rng(0).random(shape), np.diag([2, 3, 4, 1]))
    unrice.save(volume, tmp_path / "Scan é 1.NII.GZ")
    loaded = unrice.load(tmp_path / "Scan é 1.NII.GZ")
    np.testing.assert_array_equal(loaded.data, volume.data)
    np.testing.assert_array_equal(read_nifti(tmp_path / "Scan é 1.NII.GZ"), volume.data)
    assert loaded.voxel_mm == (2, 3, 4)


def test_gzip_in_several_members_is_read(tmp_path, noisy):
    content = write_nifti(tmp_path / "in.nii", noisy).read_bytes()
    (tmp_path / "in.nii.gz").write_bytes(
        gzip.compress(content[:999]) + gzip.compress(content[999:])
    )
    np.testing.assert_array_equal(unrice.load(tmp_path / "in.nii.gz").data, noisy)


@pytest.mark.parametrize("name", ["in.nii", "in.nii.gz"])
@pytest.mark.parametrize("share", [0, 0.0005, 0.5, 0.9999])
def test_a_truncated_file_is_refused(tmp_path, noisy, refusal, name, share):
    source = write_nifti(tmp_path / name, noisy)
    source.write_bytes(source.read_bytes()[: int(share * source.stat().st_size)])
    line = refusal("denoise", source, tmp_path / "out.nii")
    assert any(cause in line for cause in ("truncated", "empty", "no NIfTI header"))
    assert line.count(name) == 1


def test_a_corrupted_gzip_is_refused(scan, tmp_path, refusal):
    patched(scan, scan.stat().st_size // 2, "<f", 1.0)
    assert "cannot read" in refusal("denoise", scan, tmp_path / "out.nii")


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize(("side", "cause"), [(1200, "truncated"), (30000, "limit"), (-5, "shape")])
def test_a_header_that_claims_too_much_is_refused(tmp_path, noisy, refusal, side, cause, compress):
    source = patched(write_nifti(tmp_path / "in.nii", noisy), DIM_AT, "<4h", 3, side, side, side)
    if compress:
        content, source = source.read_bytes(), tmp_path / "in.nii.gz"
        source.write_bytes(gzip.compress(content))
    assert cause in refusal("denoise", source, tmp_path / "out.nii")


def test_an_affine_that_no_header_can_hold_is_refused(tmp_path, noisy, refusal):
    source = patched(write_nifti(tmp_path / "in.nii", noisy), SFORM_AT, "<f", np.nan)
    assert "affine" in refusal("denoise", source, tmp_path / "out.nii")
    with pytest.raises(unrice.InputError, match="affine"):
        unrice.save(unrice.Volume(noisy, np.diag([1, 1, 0, 1])), tmp_path / "out.nii")


def test_colour_is_refused(tmp_path, refusal):
    colour = np.zeros((4, 4, 4), [("R", "u1"), ("G", "u1"), ("B", "u1")])
    source = write_nifti(tmp_path / "in.nii", colour)
    assert "colour" in refusal("denoise", source, tmp_path / "out.nii")
