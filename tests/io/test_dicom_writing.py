from dataclasses import replace

import dicom_builder as build
import numpy as np
import pytest
from dicom_checks import assert_same_in_the_world, converted, new_errors
from pydicom import uid

import unrice

KINDS = [build.classic, build.enhanced, build.mosaic]
SYNTAXES = [
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
    uid.DeflatedExplicitVRLittleEndian,
    uid.RLELossless,
]


def run(tmp_path, files, syntax=None, **options):
    """The source files and the derived ones."""
    source = build.write(tmp_path / "in", files, syntax=syntax)
    unrice.denoise_file(source, tmp_path / "out", **options)
    return build.read(source), build.read(tmp_path / "out")


def denoised(values):
    return unrice.denoise(unrice.Volume(values, build.AFFINE)).data


@pytest.mark.parametrize("kind", KINDS)
def test_the_output_is_the_denoised_volume_rounded(tmp_path, series, kind):
    before, after = run(tmp_path, kind(series))
    assert [(d.SOPClassUID, d.Rows) for d in after] == [(d.SOPClassUID, d.Rows) for d in before]
    np.testing.assert_array_equal(unrice.load(tmp_path / "out").data, np.rint(denoised(series)))


@pytest.mark.parametrize("kind", KINDS)
def test_the_output_is_a_new_derived_series_of_the_same_study(tmp_path, stored, kind):
    before, after = run(tmp_path, kind(stored))
    assert len({d.SOPInstanceUID for d in before + after}) == 2 * len(before)
    assert len({d.SeriesInstanceUID for d in before + after}) == 2
    for old, new in zip(before, after, strict=True):
        assert new.file_meta.MediaStorageSOPInstanceUID == new.SOPInstanceUID
        assert new.StudyInstanceUID == old.StudyInstanceUID
        assert new.FrameOfReferenceUID == old.FrameOfReferenceUID
        assert (new.SeriesNumber, new.SeriesDescription) == (1001, "t1 denoised")
        second = "PRIMARY" if kind is build.enhanced else "SECONDARY"
        assert new.ImageType == ["DERIVED", second, *old.ImageType[2:]]
        frames = new.get("PerFrameFunctionalGroupsSequence", [])
        for holder in [frame.DerivationImageSequence[0] for frame in frames] or [new]:
            assert "Denoised by unrice" in holder.DerivationDescription
            assert holder.SourceImageSequence[0].ReferencedSOPInstanceUID == old.SOPInstanceUID
        assert all(f.MRImageFrameTypeSequence[0].FrameType[0] == "DERIVED" for f in frames)


@pytest.mark.parametrize("kind", KINDS)
def test_dcm2niix_sees_the_same_geometry_and_our_values(tmp_path, stored, kind):
    run(tmp_path, kind(stored[:20]))
    unrice.denoise_file(tmp_path / "in", tmp_path / "out.nii")
    theirs = converted((tmp_path / "out").iterdir(), tmp_path)
    assert_same_in_the_world(theirs, tmp_path / "out.nii", atol=0.5)


@pytest.mark.parametrize("kind", KINDS)
def test_dciodvfy_finds_nothing_new(tmp_path, stored, kind):
    run(tmp_path, kind(stored))
    assert not new_errors(tmp_path / "in" / "IM0001", tmp_path / "out" / "IM0001")


def test_equal_results_have_equal_bytes_and_others_have_other_uids(tmp_path, stored):
    source = build.write_series(tmp_path / "in", stored)
    for name, strength in {"a": 1, "b": 1, "c": 0.5}.items():
        unrice.denoise_file(source, tmp_path / name, strength=strength)
    assert (tmp_path / "a" / "IM0001").read_bytes() == (tmp_path / "b" / "IM0001").read_bytes()
    assert len({build.read(tmp_path / name)[0].SeriesInstanceUID for name in "ac"}) == 2


@pytest.mark.parametrize("syntax", SYNTAXES, ids=lambda syntax: syntax.keyword)
def test_any_syntax_comes_back_identical_in_explicit_little_endian(tmp_path, stored, syntax):
    files = build.classic(stored, RescaleSlope=1.2791, RescaleIntercept=3)
    _, after = run(tmp_path, files, syntax, strength=0)
    assert {d.file_meta.TransferSyntaxUID for d in after} == {uid.ExplicitVRLittleEndian}
    np.testing.assert_array_equal(np.stack([d.pixel_array for d in after]).T, stored)


@pytest.mark.parametrize("signed", [0, 1])
def test_junk_in_the_high_bits_is_dropped_and_extremes_are_refreshed(tmp_path, stored, signed):
    values = stored - 500 * signed
    files = build.classic(values & 0x0FFF | 0x5000, PixelRepresentation=signed)
    for dataset in files:
        dataset.add_new("LargestImagePixelValue", "SS" if signed else "US", 7)
    _, after = run(tmp_path, files, strength=0)
    for plane, dataset in zip(values.T, after, strict=True):
        assert dataset.PixelData == plane.astype("<i2").tobytes()
        assert dataset.LargestImagePixelValue == plane.max()


def test_values_past_the_stored_bits_do_not_wrap(tmp_path, stored):
    volume = unrice.load(build.write_series(tmp_path / "in", stored))
    unrice.save(replace(volume, data=volume.data * 9 - 700.4), tmp_path / "out")
    expected = np.clip(stored * 9 - 700, 0, 4095)
    np.testing.assert_array_equal(unrice.load(tmp_path / "out").data, expected)


def test_each_frame_keeps_its_own_slope(tmp_path, stored):
    slopes = np.array([1, 2, 0.5, 4, 1, 0.5])
    packed = np.rint(stored / slopes)
    _, (after,) = run(tmp_path, build.enhanced(packed, slopes=slopes))
    frames = after.PerFrameFunctionalGroupsSequence
    assert [f.PixelValueTransformationSequence[0].RescaleSlope for f in frames] == list(slopes)
    np.testing.assert_array_equal(after.pixel_array.T, np.rint(denoised(packed * slopes) / slopes))


@pytest.mark.parametrize("syntax", [None, uid.ImplicitVRLittleEndian])
def test_philips_private_scale_gives_the_real_values(tmp_path, stored, syntax):
    scales = np.array([1, 2, 0.5, 2, 1, 0.25])
    packed = np.rint(stored * scales)
    files = build.classic(packed, Manufacturer="Philips", RescaleSlope=3, RescaleIntercept=0)
    for dataset, scale in zip(files, scales, strict=True):
        dataset.add_new(0x2005100E, "FL", scale)
    before, after = run(tmp_path, files, syntax)
    assert [d[0x2005100E].value for d in after] == [d[0x2005100E].value for d in before]
    expected = np.rint(denoised(packed / scales) * scales)
    np.testing.assert_array_equal(np.stack([d.pixel_array for d in after]).T, expected)


def test_phase_frames_in_the_same_file_are_copied(tmp_path, series):
    _, (after,) = run(tmp_path, build.enhanced(series[..., :2], components=["PHASE", "MAGNITUDE"]))
    np.testing.assert_array_equal(after.pixel_array[:6].T, series[..., 0])
    np.testing.assert_array_equal(after.pixel_array[6:].T, np.rint(denoised(series[..., 1])))


def test_phase_files_in_the_same_series_are_copied(tmp_path, series):
    files = build.classic(series[..., :2], ImageType=[build.MAGNITUDE, build.PHASE].__getitem__)
    before, after = run(tmp_path, files)
    same = [old.PixelData == new.PixelData for old, new in zip(before, after, strict=True)]
    assert same == [False] * 6 + [True] * 6
    assert "phase" in unrice.load(tmp_path / "in").notes[0]


def test_a_series_of_several_stacks_goes_back_only_as_dicom(tmp_path, stored, refusal):
    other = build.classic(stored[:18, :, :3], first=7, ImageOrientationPatient=[0, 1, 0, 0, 0, -1])
    before, after = run(tmp_path, build.classic(stored) + other)
    assert all(old.PixelData != new.PixelData for old, new in zip(before, after, strict=True))
    assert "2 orientations" in refusal("denoise", tmp_path / "in", tmp_path / "out.nii")


def test_uneven_slices_go_back_only_as_dicom(tmp_path, stored, refusal):
    files = build.classic(stored)
    files[-1].ImagePositionPatient = build.position(5.4)
    assert len(run(tmp_path, files)[1]) == 6
    assert "unevenly" in refusal("denoise", tmp_path / "in", tmp_path / "out.nii")


def test_one_file_can_go_to_one_file(tmp_path, stored, command, refusal):
    source = build.write_series(tmp_path / "in", stored)
    command("denoise", source / "IM0003", tmp_path / "slice.dcm")
    assert unrice.load(tmp_path / "slice.dcm").shape == (24, 20, 1)
    assert "name a folder" in refusal("denoise", source, tmp_path / "all.dcm")


def test_only_a_dicom_scan_becomes_dicom(tmp_path, scan, stored, refusal):
    source = build.write_series(tmp_path / "in", stored)
    assert "only DICOM" in refusal("denoise", scan, tmp_path / "out")
    assert "map" in refusal("denoise", source, tmp_path / "out", "--residual", tmp_path / "gone")


def test_force_replaces_only_what_unrice_wrote(tmp_path, stored, command, refusal):
    source, out = build.write_series(tmp_path / "in", stored), tmp_path / "out"
    out.mkdir()
    command("denoise", source, out)
    assert "--force" in refusal("denoise", source, out)
    command("denoise", source / "IM0001", out, "--force")
    assert [path.name for path in out.iterdir()] == ["IM0001"]
    assert "never overwritten" in refusal("denoise", out / "IM0001", out, "--force")
    assert "never overwritten" in refusal("denoise", source, source, "--force")
    assert "never overwritten" in refusal("denoise", source, tmp_path, "--force")
    other = build.write_series(tmp_path / "other", stored, series=2)
    assert "did not write" in refusal("denoise", source, other, "--force")
