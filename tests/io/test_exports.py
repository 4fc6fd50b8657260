import json
import pickle
import shutil

import dicom_builder as build
import numpy as np
import pytest
from phantoms import write_nifti
from pydicom import FileMetaDataset, uid

import unrice
from unrice.cli import main
from unrice.io import survey


@pytest.fixture
def export(tmp_path, stored):
    """Two magnitude series in one folder, among all else that a scanner exports."""
    root = tmp_path / "Export é 1"
    folder = root / "DICOM" / "ST0"
    build.write(
        folder, build.classic(stored, 2, SeriesDescription="../T1 w.") + build.mosaic(stored, 3)
    )
    build.write_series(root / "DICOM" / "ST1", stored, 4, ImageType=build.PHASE)
    shot = build.image(stored[..., 0], 98, SOPClassUID=uid.SecondaryCaptureImageStorage)
    report = build.image(stored[..., 0], 99, SOPClassUID=uid.EnhancedSRStorage, Modality="SR")
    build.write(root / "OTHER", [shot, report])
    index = build.item(FileSetID="EXPORT", DirectoryRecordSequence=[])
    index.file_meta = FileMetaDataset()
    index.file_meta.MediaStorageSOPClassUID = uid.MediaStorageDirectoryStorage
    index.file_meta.MediaStorageSOPInstanceUID = build.new_uid("index")
    build.write(root, [index], "DICOMDIR", uid.ExplicitVRLittleEndian)
    (root / "README.TXT").write_text("Exported")
    return root


def files_in(folder):
    return sum(path.is_file() for path in folder.rglob("*"))


def test_each_magnitude_series_is_denoised_and_the_rest_listed(export, tmp_path, command):
    printed = command("denoise", export, tmp_path / "out", "--json")
    outputs = [json.loads(line)["output"] for line in printed.out.splitlines()]
    folder = tmp_path / "out" / "DICOM" / "ST0"
    assert outputs == [str(folder / "002__T1_w"), str(folder / "003_t1")]
    assert files_in(tmp_path / "out") == 7
    for cause in ("phase", "screenshot", "a report", "DICOMDIR index", "README.TXT"):
        assert cause in printed.err


def test_a_note_names_its_series(export, tmp_path, command):
    (export / "DICOM" / "ST0" / "IM0003").unlink()
    assert "002__T1_w: 1 slice(s) are missing" in command("denoise", export, tmp_path / "out").err


def test_an_earlier_output_inside_the_export_is_not_denoised_again(export, command, refusal):
    command("denoise", export, export / "out")
    assert "--force" in refusal("denoise", export, export / "out")
    command("denoise", export, export / "out", "--force")
    assert files_in(export / "out") == 7


def test_a_damaged_series_does_not_stop_the_rest(export, tmp_path, capsys):
    victim = export / "DICOM" / "ST0" / "IM0002"
    victim.write_bytes(victim.read_bytes()[:-100])
    assert main(["denoise", str(export), str(tmp_path / "out")]) == 1
    assert "IM0002" in capsys.readouterr().err
    assert [path.name for path in (tmp_path / "out" / "DICOM" / "ST0").iterdir()] == ["003_t1"]


def test_the_output_folder_is_no_series_of_the_input(tmp_path, stored, refusal):
    for number in (1, 2, 3):
        build.write_series(tmp_path / "in" / str(number), stored, number)
    assert "series of the input" in refusal("denoise", tmp_path / "in", tmp_path / "in" / "2")


def test_what_needs_one_series_is_refused_for_several(export, tmp_path, refusal):
    assert "2 series" in refusal("denoise", export, tmp_path / "out.nii")
    assert "2 series" in refusal("noise", export)
    assert "one series" in refusal(
        "denoise", export, tmp_path / "o", "--report", tmp_path / "r.html"
    )


def test_one_series_of_a_mixed_folder_is_denoised_through_its_entry(export, tmp_path, stored):
    entry = pickle.loads(pickle.dumps(survey(export).scans[1]))
    unrice.denoise_file(entry, tmp_path / "out.nii", strength=0)
    np.testing.assert_array_equal(unrice.load(tmp_path / "out.nii").data, stored)


def test_a_series_may_be_spread_over_folders_or_be_there_twice(tmp_path, stored):
    files = build.classic(stored)
    build.write(tmp_path / "spread" / "a", files[:4])
    build.write(tmp_path / "spread" / "b", files[4:])
    unrice.denoise_file(tmp_path / "spread", tmp_path / "twice", strength=0)
    np.testing.assert_array_equal(unrice.load(tmp_path / "twice").data, stored)
    shutil.copytree(tmp_path / "twice", tmp_path / "twice" / "copy")
    assert [len(scan.files) for scan in survey(tmp_path / "twice").scans] == [6, 6]


def test_a_survey_names_each_scan_once_and_apart(tmp_path, stored):
    for name in ("a.nii.gz", "pair.hdr", "sub-1_part-phase_T1w.nii", ".hidden.nii"):
        write_nifti(tmp_path / name, stored)
    for name in ("a.PAR", "a.REC", "pair.bval"):
        (tmp_path / name).write_text("0")
    (tmp_path / "loop").symlink_to(tmp_path)
    found = survey(tmp_path)
    assert {str(scan.name): [file.name for file in scan.files] for scan in found.scans} == {
        "a.nii.gz": ["a.nii.gz"],
        "a_2.nii.gz": ["a.PAR", "a.REC"],
        "pair.hdr": ["pair.hdr", "pair.img", "pair.bval"],
    }
    assert ["phase" in item.cause for item in found.passed_over] == [True]


def test_a_report_appears_with_the_series(tmp_path, stored, command):
    source = build.write_series(tmp_path / "in", stored)
    command("denoise", source, tmp_path / "out", "--report", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<html" in page
    assert "Phantom" not in page
