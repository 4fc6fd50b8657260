import json
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import nibabel as nib
import nrrd
import numpy as np
import pytest
import SimpleITK as itk
from dicom_builder import AFFINE
from dicom_checks import converted, world_gradients
from phantoms import read_nifti, write_nifti
from PIL import Image, PngImagePlugin

import unrice

NIBABEL_DATA = Path(nib.__file__).parent / "tests" / "data"
SUFFIXES = [".hdr", ".img.gz", ".mgz", ".mgh", ".nrrd", ".nhdr", ".mha", ".mhd"]


def expected(source, dtype):
    return np.rint(unrice.denoise(unrice.load(source)).data).clip(0, np.iinfo(dtype).max)


@pytest.mark.parametrize("name", ["out{}", "OUT É 1{}"])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_values_and_geometry_survive_in_any_spelling(tmp_path, series, suffix, name):
    path = tmp_path / name.format(suffix.upper() if name[0] == "O" else suffix)
    unrice.save(unrice.Volume(series / 7, AFFINE), path)
    volume = unrice.load(path)
    np.testing.assert_array_equal(volume.data, np.float32(series / 7))
    np.testing.assert_allclose(volume.affine, AFFINE, atol=1e-4)


@pytest.mark.parametrize("suffix", [".nrrd", ".nhdr", ".mha", ".mhd"])
def test_itk_puts_voxels_where_we_do(tmp_path, stored, suffix):
    source, path = write_nifti(tmp_path / "in.nii", stored, AFFINE), tmp_path / f"itk{suffix}"
    itk.WriteImage(itk.ReadImage(source), path)
    np.testing.assert_allclose(unrice.load(path).affine, AFFINE, atol=1e-4)
    unrice.denoise_file(path, tmp_path / f"out{suffix}")
    itk.WriteImage(itk.ReadImage(tmp_path / f"out{suffix}"), tmp_path / "back.nii")
    back = nib.load(tmp_path / "back.nii", mmap=False)
    assert back.get_data_dtype() == np.int16
    np.testing.assert_allclose(back.affine, AFFINE, atol=1e-4)
    np.testing.assert_array_equal(back.dataobj, expected(source, np.int16))


def test_analyze_becomes_nifti(tmp_path, stored):
    nib.save(nib.AnalyzeImage(stored, np.diag([-2, 3, 4, 1])), tmp_path / "in.hdr")
    unrice.denoise_file(tmp_path / "in.img", tmp_path / "out.nii", strength=0)
    np.testing.assert_array_equal(read_nifti(tmp_path / "out.nii"), stored)
    affines = [nib.load(tmp_path / name).affine for name in ("in.hdr", "out.nii")]
    np.testing.assert_allclose(*affines)


def test_mgh_keeps_its_type_timing_and_tags(tmp_path, stored):
    image = nib.MGHImage((stored // 4).clip(0, 255).astype(np.uint8), AFFINE)
    image.header["te"] = 3.5
    (tmp_path / "in.mgh").write_bytes(image.to_bytes() + b"talairach.xfm")
    unrice.denoise_file(tmp_path / "in.mgh", tmp_path / "out.mgh")
    written = (tmp_path / "out.mgh").read_bytes()
    result = nib.MGHImage.from_bytes(written)
    assert (result.get_data_dtype(), result.header["te"]) == (np.uint8, 3.5)
    assert written.endswith(b"talairach.xfm")
    np.testing.assert_array_equal(result.dataobj, expected(tmp_path / "in.mgh", np.uint8))


def test_metaimage_keeps_its_fields(tmp_path, stored):
    image = itk.GetImageFromArray(stored)
    image.SetMetaData("Coil", "head")
    itk.WriteImage(image, tmp_path / "in.mha")
    unrice.denoise_file(tmp_path / "in.mha", tmp_path / "out.mha")
    assert itk.ReadImage(tmp_path / "out.mha").GetMetaData("Coil") == "head"


@pytest.mark.parametrize("name", ["in.mha", "in.nrrd"])
@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_accents_in_a_header_do_not_stop_it_being_written(tmp_path, stored, name, encoding):
    image = itk.GetImageFromArray(stored)
    image.SetMetaData("Coil", "K@pf")
    itk.WriteImage(image, tmp_path / "in.mha")
    nrrd.write(str(tmp_path / "in.nrrd"), stored.T, {"labels": ["K@pf", "y", "z"]})
    source = tmp_path / name
    source.write_bytes(source.read_bytes().replace(b"K@pf", "Köpf".encode(encoding), 1))
    out = unrice.denoise_file(source, tmp_path / f"out{source.suffix}", strength=0).output
    np.testing.assert_array_equal(unrice.load(out).data, stored.T)


def test_complex_nrrd_is_denoised_as_its_magnitude(tmp_path, stored):
    itk.WriteImage(itk.GetImageFromArray(np.complex64(stored.T * (3 + 4j))), tmp_path / "in.nrrd")
    record = unrice.denoise_file(tmp_path / "in.nrrd", tmp_path / "out.nrrd", strength=0)
    assert "complex" in record.warnings[0]
    np.testing.assert_allclose(nrrd.read(record.output)[0], 5 * stored, rtol=1e-6)


def test_diffusion_nrrd_keeps_its_layout_and_gives_nifti_its_table(tmp_path, series):
    fields = {
        "space": "left-posterior-superior",
        "space directions": np.vstack([[np.nan] * 3, 2 * np.eye(3)]),
        "kinds": ["list", "domain", "domain", "domain"],
        "measurement frame": np.array([[0.0, 1, 0], [-1, 0, 0], [0, 0, 1]]),
        "DWMRI_b-value": "1000",
        "DWMRI_gradient_0000": "0 0 0",
        "DWMRI_gradient_0001": "0.6 0 0.8",
        "DWMRI_gradient_0002": "0 0.5 0",
    }
    nrrd.write(str(tmp_path / "in.nrrd"), np.moveaxis(series, -1, 0), fields)
    unrice.denoise_file(tmp_path / "in.nrrd", tmp_path / "same.nrrd")
    values, header = nrrd.read(str(tmp_path / "same.nrrd"))
    np.testing.assert_equal({name: header[name] for name in fields}, fields)
    np.testing.assert_array_equal(np.moveaxis(values, 0, -1), expected(tmp_path / "in.nrrd", "i2"))
    assert b"GMT" not in (tmp_path / "same.nrrd").read_bytes()[:200]
    unrice.denoise_file(tmp_path / "in.nrrd", tmp_path / "out.nii")
    assert (tmp_path / "out.bval").read_text() == "0 1000 250\n"
    assert (tmp_path / "out.bvec").read_text() == "0 0 1\n0 0.6 0\n0 0.8 0\n"


def test_gradient_files_travel_with_the_scan_alone(tmp_path, series, command, refusal):
    source = write_nifti(tmp_path / "dwi.nii.gz", series)
    (tmp_path / "dwi.bval").write_bytes(b"0 1000 1000\r\n")
    command("denoise", source, tmp_path / "out.nii", "--residual", tmp_path / "gone.nii")
    command("denoise", source, tmp_path / "dwi.nii")
    unrice.save(unrice.denoise(unrice.load(source)), tmp_path / "saved.mgz")
    tables = {path.stem: path.read_bytes() for path in tmp_path.glob("*.bval")}
    assert tables == dict.fromkeys(["dwi", "out", "saved"], b"0 1000 1000\r\n")
    (tmp_path / "taken.bval").write_text("5")
    assert "taken.bval exists" in refusal("denoise", source, tmp_path / "taken.nii")


def test_neither_half_of_a_pair_is_overwritten(tmp_path, stored, refusal):
    source = write_nifti(tmp_path / "in.hdr", stored)
    assert "never overwritten" in refusal("denoise", source, tmp_path / "in.img", "--force")


@pytest.mark.parametrize("name", ["minc1_4d.mnc", "minc2_4d.mnc"])
def test_minc_has_time_last(name):
    theirs = nib.load(NIBABEL_DATA / name)
    volume = unrice.load(NIBABEL_DATA / name)
    np.testing.assert_allclose(volume.data, np.moveaxis(theirs.get_fdata(), 0, -1), rtol=1e-6)
    np.testing.assert_array_equal(volume.affine, theirs.affine)


@pytest.mark.parametrize(
    "name", ["scaled+tlrc.HEAD", "example4d+orig.BRIK.gz", "phantom_varscale.REC"]
)
def test_formats_that_are_only_read_agree_with_nibabel(tmp_path, name, refusal):
    unrice.denoise_file(NIBABEL_DATA / name, tmp_path / "out.nii", strength=0)
    ours = nib.load(tmp_path / "out.nii", mmap=False)
    read = "import sys, nibabel as n; n.save(n.load(sys.argv[1]), sys.argv[2])"
    subprocess.run(
        [sys.executable, "-c", read, NIBABEL_DATA / name, tmp_path / "n.nii"], check=True
    )
    theirs = nib.load(tmp_path / "n.nii", mmap=False)  # made apart, as nibabel leaves a REC open
    peak = theirs.get_fdata().max()
    np.testing.assert_allclose(ours.get_fdata(), theirs.get_fdata(), atol=1e-4 * peak)
    np.testing.assert_allclose(ours.affine, theirs.affine, atol=1e-4)
    assert "not written" in refusal("denoise", NIBABEL_DATA / name, tmp_path / name)


def par_with_noise(tmp_path, name):
    """nibabel ships these headers without their voxels."""
    (tmp_path / name).write_bytes((NIBABEL_DATA / name).read_bytes())
    with (tmp_path / name).open() as text:
        shape = nib.parrec.PARRECHeader.from_fileobj(text).get_rec_shape()
    noise = np.random.default_rng(0).integers(900, 1100, shape, np.uint16)
    noise.tofile((tmp_path / name).with_suffix(".REC"))
    return tmp_path / name


def test_a_field_map_in_a_par_file_is_copied(tmp_path):
    source = par_with_noise(tmp_path, "fieldmap.PAR")
    unrice.denoise_file(source, tmp_path / "same.nii", strength=0)
    assert "field map" in unrice.denoise_file(source, tmp_path / "out.nii").warnings[0]
    same = read_nifti(tmp_path / "out.nii") == read_nifti(tmp_path / "same.nii")
    assert same.all(axis=(0, 1, 2)).tolist() == [False, True]


def test_a_field_mapping_scan_s_magnitude_is_known_by_its_own_code(tmp_path):
    volume = unrice.load(par_with_noise(tmp_path, "umass_anonymized.PAR"))
    assert volume.shape == (80, 80, 37)
    assert "1 volume(s) hold a phase image" in volume.notes[0]


def test_par_gradients_agree_with_dcm2niix(tmp_path):
    source = par_with_noise(tmp_path, "DTI.PAR")
    unrice.save(unrice.load(source), tmp_path / "out.nii")
    theirs = world_gradients(converted([source, source.with_suffix(".REC")], tmp_path, source.name))
    for gradient in theirs:
        assert np.abs(world_gradients(tmp_path / "out.nii") - gradient).max((1, 2)).min() < 2


@pytest.mark.parametrize("suffix", [".png", ".TIF"])
@pytest.mark.parametrize("mode", ["L", "I;16", "RGB", "RGBA", "P"])
def test_a_grey_picture_goes_back_as_it_came(tmp_path, stored, suffix, mode):
    grey = stored[..., 3].T.astype(np.uint16) * 40
    grey = grey if mode == "I;16" else (grey // 256).astype(np.uint8)
    source, text = tmp_path / f"in{suffix}", PngImagePlugin.PngInfo()
    text.add_text("Title", "T1")
    Image.fromarray(grey).convert(mode).save(source, dpi=(50, 50), pnginfo=text, description="T1")
    np.testing.assert_array_equal(unrice.load(source).data, grey.T)
    unrice.denoise_file(source, tmp_path / f"out{suffix}")
    with Image.open(tmp_path / f"out{suffix}") as result:
        assert result.mode == mode.replace("P", "L")
        assert result.info["dpi"] == pytest.approx((50, 50), abs=0.1)
        assert (result.text["Title"] if suffix == ".png" else result.tag_v2[270]) == "T1"
        np.testing.assert_array_equal(np.atleast_3d(result)[..., 0].T, expected(source, grey.dtype))


def test_sixteen_bit_rgb_keeps_all_its_bits(tmp_path, stored):
    rows = np.repeat(stored[..., 3].T, 3, axis=1).astype(">u2")
    chunks = [
        b"IHDR" + struct.pack(">2I5B", 24, 20, 16, 2, 0, 0, 0),
        b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows)),
        b"IEND",
    ]
    framed = [struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks]
    (tmp_path / "in.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    rgb = itk.GetImageFromArray(np.stack([stored[..., 3].T] * 3, -1).astype("u2"), isVector=True)
    itk.WriteImage(rgb, tmp_path / "plain.tif")
    itk.WriteImage(rgb, tmp_path / "packed.tif", True, compressor="LZW")
    for name in ("in.png", "plain.tif", "packed.tif"):
        np.testing.assert_array_equal(unrice.load(tmp_path / name).data, stored[..., 3])


@pytest.mark.parametrize("suffix", [".tiff", ".npy"])
def test_a_stack_of_fractions_survives(tmp_path, stored, suffix):
    unrice.save(stored / 7, tmp_path / f"out{suffix}")
    np.testing.assert_array_equal(
        unrice.load(tmp_path / f"out{suffix}").data, np.float32(stored / 7)
    )


def test_a_signed_tiff_stays_at_sixteen_bits(tmp_path, stored):
    itk.WriteImage(itk.GetImageFromArray(stored.T - 100), tmp_path / "in.tif")
    unrice.denoise_file(tmp_path / "in.tif", tmp_path / "out.tif", strength=0)
    written = itk.GetArrayFromImage(itk.ReadImage(tmp_path / "out.tif"))
    np.testing.assert_array_equal(written, stored.T - 100, strict=True)


def imagej_tiff(path, values, *lines):
    first, *rest = map(Image.fromarray, values.T.reshape(-1, 20, 24).astype(np.uint16))
    description = "\n".join(["ImageJ=1.54f", *lines, ""])
    first.save(path, save_all=True, append_images=rest, description=description)
    return path


@pytest.mark.parametrize("axis", ["frames", "channels"])
def test_a_hyperstack_s_volumes_are_kept_apart(tmp_path, series, axis):
    pages = series if axis == "frames" else series.swapaxes(2, 3)
    source = imagej_tiff(tmp_path / "in.tif", pages, "images=18", "slices=6", f"{axis}=3")
    unrice.denoise_file(source, tmp_path / "out.tif", strength=0)
    for path in (source, tmp_path / "out.tif"):
        np.testing.assert_array_equal(unrice.load(path).data, series)
    with Image.open(tmp_path / "out.tif") as written:
        assert written.tag_v2[270] == f"ImageJ=1.54f\nslices=6\n{axis}=3\n"


def test_imagej_s_offset_for_signed_pixels_is_undone(tmp_path, stored):
    lines = ["images=6", "channels=6", "cf=0", "c0=-32768.0", "c1=1.0"]
    source = imagej_tiff(tmp_path / "in.tif", stored.astype(int) + 32768, *lines)
    unrice.denoise_file(source, tmp_path / "out.tif", strength=0)
    for path in (source, tmp_path / "out.tif"):
        np.testing.assert_array_equal(unrice.load(path).data, stored)


def test_tiff_drops_no_pages_and_merges_no_axes(tmp_path, series, refusal):
    short = imagej_tiff(tmp_path / "in.tif", series[..., :1, 0], "images=6")
    assert "fewer pages" in refusal("denoise", short, tmp_path / "out.tif")
    four = write_nifti(tmp_path / "in.nii", series)
    assert "3 axes" in refusal("denoise", four, tmp_path / "out.tif")


def test_png_is_refused_where_it_would_lose_data(tmp_path, stored, scan, refusal):
    np.save(tmp_path / "slice.npy", stored[..., 0] / 4000)
    assert "axes" in refusal("denoise", scan, tmp_path / "out.png")
    assert "round" in refusal("denoise", tmp_path / "slice.npy", tmp_path / "out.png")


def test_npy_keeps_its_type_but_a_residual_is_not_rounded(tmp_path, stored):
    np.save(tmp_path / "in.npy", stored.astype(np.uint16))
    unrice.denoise_file(tmp_path / "in.npy", tmp_path / "out.npy", residual=tmp_path / "gone.npy")
    assert np.load(tmp_path / "out.npy").dtype == np.uint16
    np.testing.assert_array_equal(np.load(tmp_path / "gone.npy"), stored - unrice.denoise(stored))


def test_complex_input_is_denoised_as_its_magnitude(tmp_path, stored):
    np.save(tmp_path / "in.npy", stored * 1j)
    assert "complex" in unrice.denoise_file(tmp_path / "in.npy", tmp_path / "out.npy").warnings[0]
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), unrice.denoise(stored))


def test_what_is_no_magnitude_is_refused_by_its_metadata(tmp_path, stored):
    labels = nib.Nifti1Image(stored, np.eye(4))
    labels.header.set_intent("label")
    nib.save(labels, tmp_path / "atlas.nii")
    for name in ("sub-1_part-phase_T2starw.nii", "chest.nii"):
        write_nifti(tmp_path / name, stored)
    (tmp_path / "chest.json").write_text(json.dumps({"Modality": "CT"}))
    Image.new("RGB", (9, 9), "red").save(tmp_path / "photo.png")
    causes = {"atlas.nii": "label", "sub*": "phase", "chest.nii": "CT", "photo.png": "colour"}
    for name, cause in causes.items():
        with pytest.raises(unrice.NotMagnitudeError, match=f"it is a {cause}"):
            unrice.denoise_file(next(tmp_path.glob(name)), tmp_path / "out.nii")
    source = write_nifti(tmp_path / "plain.nii", stored)
    assert unrice.denoise_file(source, tmp_path / "out.nii", mask=tmp_path / "atlas.nii").sigma > 0


def test_a_sidecar_s_image_type_may_be_one_string(tmp_path, stored):
    source = write_nifti(tmp_path / "in.nii", stored)
    (tmp_path / "in.json").write_text(json.dumps({"ImageType": r"ORIGINAL\PRIMARY\M\ND"}))
    assert unrice.io.open_scan(source).shape == stored.shape
    (tmp_path / "in.json").write_text(json.dumps({"ImageType": r"ORIGINAL\PRIMARY\P\ND"}))
    with pytest.raises(unrice.NotMagnitudeError, match="phase"):
        unrice.io.open_scan(source)


def test_a_faulty_sidecar_is_noted(tmp_path, stored):
    (tmp_path / "in.json").write_text('{"ImageType": ["P"],}')
    scan = unrice.io.open_scan(write_nifti(tmp_path / "in.nii", stored))
    assert "sidecar cannot be read" in scan.notes[0]


def test_nifti_needs_no_other_format_s_library(scan, tmp_path):
    code = (
        "import sys, unrice; unrice.denoise_file(*sys.argv[1:]);"
        "print({'nrrd', 'SimpleITK', 'h5py', 'unrice.io.dicom'} & set(sys.modules))"
    )
    words = [sys.executable, "-c", code, scan, tmp_path / "out.nii"]
    assert subprocess.run(words, capture_output=True, text=True).stdout == "set()\n"
