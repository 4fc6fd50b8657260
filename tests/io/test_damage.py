"""Every reader, given files that are truncated, empty or not what their names say."""

import os
import shutil
from pathlib import Path

import dicom_builder as build
import nibabel as nib
import numpy as np
import pytest
from pydicom import uid

import unrice
from unrice.cli import main
from unrice.io import survey

NIBABEL_DATA = Path(nib.__file__).parent / "tests" / "data"
SAMPLES = ["tiny.mnc", "small.mnc", "phantom_varscale.PAR", "scaled+tlrc.HEAD"]
SUFFIXES = [".nii", ".hdr", ".mgz", ".mgh", ".nrrd", ".nhdr", ".mha", ".mhd", ".tif", ".npy"]
DICOM = {
    "classic": (build.classic, None),
    "enhanced": (build.enhanced, None),
    "mosaic": (build.mosaic, None),
    "compressed": (build.classic, uid.RLELossless),
}


@pytest.fixture(params=[*SUFFIXES, ".png", *SAMPLES, *DICOM])
def source(request, tmp_path, stored):
    """A sound scan, alone in a folder."""
    name, folder = request.param, tmp_path / "in"
    folder.mkdir()
    if name in DICOM:
        kind, syntax = DICOM[name]
        return build.write(folder, kind(stored[..., :2]), "{}.dcm", syntax)
    if name in SAMPLES:
        for path in NIBABEL_DATA.glob(f"{Path(name).stem}.*"):
            shutil.copyfile(path, folder / path.name)
        return folder / name
    if name == ".png":
        from PIL import Image

        Image.fromarray(stored[..., 0].astype(np.uint16)).save(folder / "scan.png")
    else:
        unrice.save(stored, folder / f"scan{name}")
    return folder / f"scan{name}"


def test_damage_gets_one_clear_line_and_leaves_nothing(source, tmp_path, capfd):
    generator = np.random.default_rng(5)
    files = sorted((tmp_path / "in").iterdir())
    for victim in files:
        sound = victim.read_bytes()
        cuts = [0, 7, *(generator.uniform(0.01, 0.8, 4) * len(sound)).astype(int)]
        faults = [sound[:cut] for cut in cuts]
        if victim.suffix.lower() not in (".img", ".raw", ".rec", ".brik"):  # any bytes are voxels
            faults += [b"<html>Not found</html>\n" * 40, generator.bytes(len(sound))]
        for fault in faults:
            victim.write_bytes(fault)
            code = main(["denoise", str(source), str(tmp_path / "out.nii")])
            (line,) = capfd.readouterr().err.splitlines()
            assert code == 1
            assert line.startswith(f"unrice: error: cannot read {tmp_path / 'in'}")
            assert [path.name for path in tmp_path.iterdir()] == ["in"]
        victim.write_bytes(sound)


@pytest.mark.parametrize("name", ["scan.hdr", "scan.nhdr", "scan.mhd"])
def test_a_missing_data_file_is_refused(tmp_path, stored, refusal, name):
    unrice.save(stored, tmp_path / name)
    next(path for path in tmp_path.iterdir() if path.name != name).unlink()
    line = refusal("denoise", tmp_path / name, tmp_path / "out.nii")
    assert "No such file" in line or "missing" in line


@pytest.mark.parametrize("name", ["scan.nhdr", "scan.mhd"])
def test_a_header_names_no_share_and_no_pipe(tmp_path, stored, name):
    unrice.save(stored, header := tmp_path / name)
    data, text = next(tmp_path.glob("*.raw*")), header.read_text()
    header.write_text(text.replace(data.name, f"/{data}"))  # spelt as a share, but it is local
    with pytest.raises(unrice.InputError, match="network share"):
        unrice.load(header)
    assert "network share" in survey(tmp_path).scans[0].damage
    header.write_text(text)
    data.unlink()
    os.mkfifo(data)
    with pytest.raises(unrice.InputError, match="no ordinary file"):
        unrice.load(header)


@pytest.mark.parametrize("suffix", [".mha", ".mgz", ".nrrd"])
def test_voxels_of_no_size_stay_in_nifti(tmp_path, stored, refusal, suffix):
    image = nib.Nifti1Image(stored, None)
    image.header["sform_code"] = 1
    nib.save(image, tmp_path / "in.nii")
    assert "no valid size" in refusal("denoise", tmp_path / "in.nii", tmp_path / f"out{suffix}")


@pytest.mark.parametrize(("count", "cause"), [(10**6, "truncated"), (2 * 10**9, "limit")])
def test_dicom_that_claims_too_many_frames_is_refused(tmp_path, stored, refusal, count, cause):
    source = build.write(tmp_path / "in", [build.image(stored[..., 0], NumberOfFrames=count)])
    assert cause in refusal("denoise", source, tmp_path / "out")


def test_npy_is_never_unpickled(tmp_path, refusal):
    np.save(tmp_path / "in.npy", np.array([[{}, {}]]), allow_pickle=True)
    assert "no numeric .npy" in refusal("denoise", tmp_path / "in.npy", tmp_path / "out.npy")


def test_a_failed_move_undoes_those_before_it(tmp_path, stored, monkeypatch, refusal):
    unrice.save(stored, tmp_path / "in.nii")
    unrice.save(stored[::-1], tmp_path / "out.hdr")
    replace = Path.replace

    def failing(path, target):
        if target.suffix == ".hdr":
            raise PermissionError(13, "Permission denied")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", failing)
    assert "cannot write" in refusal(
        "denoise", tmp_path / "in.nii", tmp_path / "out.hdr", "--force"
    )
