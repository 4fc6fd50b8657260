"""Real scanners' files: those in ../shared/data/formats, and those that pydicom ships."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
import pytest
from dicom_checks import assert_same_in_the_world, converted, new_errors
from phantoms import SHARED_DATA, needs_shared_data
from pydicom.encaps import encapsulate, generate_frames

import unrice
from unrice.io import survey

FORMATS = SHARED_DATA / "formats"
SCANS = survey(FORMATS).scans if FORMATS.is_dir() else ()
PYDICOM_DATA = Path(pydicom.__file__).parent / "data" / "test_files"


def each(*, is_dicom):
    scans = [scan for scan in SCANS if scan.is_dicom == is_dicom]
    return pytest.mark.parametrize("scan", scans, ids=lambda scan: scan.name.as_posix())


@needs_shared_data
def test_every_file_belongs_to_a_scan():
    files = {path for path in FORMATS.rglob("*") if path.is_file()}
    assert {file for scan in SCANS for file in scan.files} == files


@needs_shared_data
@each(is_dicom=True)
def test_dicom_comes_back_identical_and_valid(scan, tmp_path):
    unrice.denoise_file(scan, tmp_path / "out", strength=0)
    for file in scan.files:
        before, after = (
            pydicom.pixels.pixel_array(f) for f in (file, tmp_path / "out" / file.name)
        )
        np.testing.assert_array_equal(after, before)
    assert not new_errors(scan.files[0], tmp_path / "out" / scan.files[0].name)
    unrice.save(unrice.load(scan), tmp_path / "ours.nii")
    assert_same_in_the_world(tmp_path / "ours.nii", converted(scan.files, tmp_path))


@needs_shared_data
@each(is_dicom=True)
def test_dcm2niix_reads_our_intensities_from_denoised_dicom(scan, tmp_path):
    denoised = unrice.denoise(noisy := unrice.load(scan))
    assert not np.array_equal(denoised.data, noisy.data)
    denoised = replace(denoised, data=denoised.data.clip(max=noisy.data.max()))  # 12 bits are full
    unrice.save(denoised, tmp_path / "out")
    unrice.save(denoised, tmp_path / "ours.nii")
    step = max(plane.slope for plane in noisy.header.volumes[0])
    theirs = converted((tmp_path / "out").iterdir(), tmp_path)
    assert_same_in_the_world(theirs, tmp_path / "ours.nii", atol=step / 2)


@needs_shared_data
@each(is_dicom=False)
def test_other_formats_come_back_identical(scan, tmp_path):
    unrice.denoise_file(scan, tmp_path / scan.name.name, strength=0)
    before, after = unrice.load(scan), unrice.load(tmp_path / scan.name.name)
    for old, new in zip(before.frames(), after.frames(), strict=False):  # a field map follows
        np.testing.assert_array_equal(new, old)
    np.testing.assert_allclose(after.affine, before.affine, atol=1e-4)


@pytest.mark.parametrize(
    "variant",
    ["RLE", "bigendian", "expb", "implicit", "jp2klossless", "jpeg_ls_lossless", "padded"],
)
def test_each_encoding_of_one_slice_gives_the_same_pixels(tmp_path, variant):
    unrice.denoise_file(PYDICOM_DATA / f"MR_small_{variant}.dcm", tmp_path / "out.dcm", strength=0)
    plain, written = map(pydicom.dcmread, (PYDICOM_DATA / "MR_small.dcm", tmp_path / "out.dcm"))
    assert written.PixelData == plain.PixelData


@pytest.mark.parametrize(
    "source",
    [
        PYDICOM_DATA / "MR_small_jp2klossless.dcm",
        PYDICOM_DATA / "MR_small_jpeg_ls_lossless.dcm",
        pytest.param(FORMATS / "dicom-transfer-syntaxes" / "5.dcm", marks=needs_shared_data),
    ],
    ids=["JPEG 2000", "JPEG-LS", "JPEG"],
)
def test_a_stream_cut_short_is_refused(tmp_path, capfd, source):
    dataset = pydicom.dcmread(source)
    stream = next(generate_frames(dataset.PixelData, number_of_frames=1))
    half = len(stream) // 2
    for ending in (b"", b"\xff\xd9", bytes(half)):
        dataset.PixelData = encapsulate([stream[:half] + ending])
        dataset.save_as(tmp_path / "cut.dcm")
        with pytest.raises(unrice.InputError, match="pixels are damaged"):
            unrice.load(tmp_path / "cut.dcm")
    assert capfd.readouterr().err == ""


@needs_shared_data
@pytest.mark.parametrize(("name", "offset"), [("5.dcm", 44), ("5.dcm", 9000), ("9.dcm", 44)])
def test_a_spoilt_jpeg_stream_is_refused_in_one_line(tmp_path, capfd, name, offset):
    content = bytearray((FORMATS / "dicom-transfer-syntaxes" / name).read_bytes())
    start = content.rindex(b"\xe0\x7f\x10\x00") + offset  # from the Pixel Data tag
    content[start : start + 5000] = bytes(5000)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(unrice.InputError, match="pixels are damaged"):
        unrice.load(tmp_path / name)
    assert capfd.readouterr().err == ""
