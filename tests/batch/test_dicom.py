import dicom_builder
import pytest
from phantoms import head, rician

import unrice
from unrice.batch import denoise_study

pytestmark = pytest.mark.usefixtures("in_process")

SERIES = "patient/DICOM/001_t1"


@pytest.fixture
def export(tmp_path):
    """A magnitude series and a phase series in one folder."""
    stored = rician(head((20, 20, 6))).round()
    phase = dicom_builder.classic(stored, 2, ImageType=dicom_builder.PHASE)
    dicom_builder.write(tmp_path / "in/patient/DICOM", dicom_builder.classic(stored) + phase)
    return tmp_path / "in"


def statuses(study):
    return ["earlier" if outcome.earlier else outcome.status for outcome in study.outcomes]


def test_each_magnitude_series_is_mirrored_once(export, tmp_path, contents):
    out = export / "denoised"
    assert statuses(denoise_study(export, out, reports=True)) == ["denoised", "passed over"]
    assert statuses(denoise_study(export, out)) == ["earlier", "passed over"]
    unrice.denoise_file(unrice.io.survey(export / "patient").scans[0], tmp_path / "alone")
    assert len(contents(out / SERIES)) == 6
    assert contents(out / SERIES) == contents(tmp_path / "alone")


def test_a_redone_series_keeps_no_old_file_and_loses_no_foreign_one(export, tmp_path):
    out = tmp_path / "out"
    denoise_study(export, out)
    (export / "patient/DICOM/IM0006").unlink()
    assert not denoise_study(export, out).failed
    assert unrice.load(out / SERIES).shape == (20, 20, 5)

    (out / SERIES / ".DS_Store").write_text("left by a file browser")
    (export / "patient/DICOM/IM0005").unlink()
    assert not denoise_study(export, out).failed
    assert unrice.load(out / SERIES).shape == (20, 20, 4)

    (out / SERIES / "notes").write_text("mine")
    (failure,) = denoise_study(export, out, strength=0.5).failed
    assert "notes exists" in failure.cause
    assert not denoise_study(export, out, force=True).failed
    assert (out / SERIES / "notes").read_text() == "mine"


def test_a_damaged_file_fails_under_its_own_name(export, tmp_path):
    (export / "broken.dcm").write_text("not DICOM")
    study = denoise_study(export, tmp_path / "out")
    assert [outcome.scan for outcome in study.failed] == ["broken.dcm"]
    assert (tmp_path / "out" / SERIES).is_dir()
