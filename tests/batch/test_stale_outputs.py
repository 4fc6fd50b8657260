"""Outputs that no longer answer to their input are never lost, and never pass for finished."""

import gzip
import shutil

import pytest

from unrice import InputError
from unrice.batch import denoise_study, plan_study

pytestmark = pytest.mark.usefixtures("in_process")

ONE, TWO = (f"sub-{n}/anat/sub-{n}_T1w.nii" for n in (1, 2))
DATASET = {"dataset_description.json": {"Name": "Phantoms"}, ONE: 6, TWO: 6}


def denoised(scan, extension=".nii"):
    return scan.replace("_T1w.nii", f"_desc-denoised_T1w{extension}")


@pytest.fixture
def raw(tmp_path, lay_out):
    return lay_out(tmp_path / "raw", DATASET)


@pytest.fixture
def out(raw, tmp_path):
    denoise_study(raw, tmp_path / "out")
    return tmp_path / "out"


def summary_row(study, scan):
    (row,) = (row for row in study.table.read_text().splitlines() if row.startswith(scan))
    return row


def test_another_folder_s_scans_do_not_replace_outputs(raw, out, tmp_path, lay_out, contents):
    before, other = contents(out), lay_out(tmp_path / "other", DATASET | {ONE: 9})
    (failure,) = denoise_study(other, out).failed
    assert "from a scan in another folder" in failure.cause
    assert contents(out) == before
    assert all(outcome.earlier for outcome in denoise_study(raw, out).outcomes)
    assert not denoise_study(other, out, force=True).failed
    assert contents(out) != before


def test_a_moved_study_still_follows_its_inputs(raw, out, lay_out):
    moved = raw.rename(raw.with_name("moved"))
    assert all(outcome.earlier for outcome in denoise_study(moved, out).outcomes)
    lay_out(moved, {ONE: 9})
    assert not denoise_study(moved, out).failed


@pytest.mark.parametrize("change", ["input", "sidecar", "output"])
def test_an_unselected_scan_that_changed_is_not_counted(raw, out, lay_out, change):
    if change == "output":
        (out / denoised(ONE)).unlink()
    else:
        lay_out(raw, {ONE: 9} if change == "input" else {"T1w.json": {}})
    assert "\tnot selected\t" in summary_row(denoise_study(raw, out, participants="2"), ONE)


def test_the_summary_tells_options_apart(raw, out):
    study = denoise_study(raw, out, participants="2", strength=0.5)
    assert "strength 0.5" in summary_row(study, TWO)
    assert "\tdenoised\t" in summary_row(study, ONE)
    assert "strength" not in summary_row(study, ONE)


def test_an_output_whose_input_is_gone_is_listed_until_it_is_deleted(raw, out):
    shutil.rmtree(raw / "sub-1")
    assert "output remains" in summary_row(denoise_study(raw, out), ONE)
    assert [o.output for o in plan_study(raw, out).preview() if o.cause] == [denoised(ONE)]
    shutil.rmtree(out / "sub-1")
    assert [outcome.scan for outcome in denoise_study(raw, out).outcomes] == [TWO]


def test_a_refused_scan_says_that_its_earlier_output_remains(raw, out, lay_out):
    scan = (raw / ONE).read_bytes()
    lay_out(raw, {ONE: "damaged", "sub-2/sub-2_T1w.json": {"Units": "rad"}})
    outcomes = denoise_study(raw, out).outcomes
    assert [outcome.status for outcome in outcomes] == ["failed", "passed over"]
    assert all("output remains" in outcome.cause for outcome in outcomes)
    assert "\tfailed\t" in summary_row(denoise_study(raw, out, participants="2"), ONE)
    (raw / ONE).write_bytes(scan)
    assert denoise_study(raw, out).outcomes[0].earlier


def test_compressing_a_scan_replaces_its_output(raw, out):
    (raw / f"{ONE}.gz").write_bytes(gzip.compress((raw / ONE).read_bytes()))
    (raw / ONE).unlink()
    assert not denoise_study(raw, out).failed
    assert list(out.glob("sub-1/anat/*.nii*")) == [out / denoised(ONE, ".nii.gz")]


def test_an_edited_sidecar_is_kept_and_refused_before_any_work(raw, out, lay_out):
    sidecar = lay_out(out, {denoised(ONE, ".json"): "mine"}) / denoised(ONE, ".json")
    assert [outcome.status for outcome in plan_study(raw, out).preview()] == ["failed", "denoised"]
    assert denoise_study(raw, out).failed
    assert sidecar.read_text() == "mine"


def test_an_output_that_became_an_input_is_not_replaced(raw, out):
    (raw / TWO).unlink()
    (raw / TWO).symlink_to(out / denoised(TWO))
    with pytest.raises(InputError, match="is an input"):
        denoise_study(raw, out)


def test_content_that_datalad_dropped_is_still_finished(raw, tmp_path, lay_out):
    def annex(key):
        (raw / ONE).unlink(missing_ok=True)
        (raw / ONE).symlink_to(f"../../.git/annex/objects/{key}")

    store = lay_out(raw / ".git/annex/objects", {"MD5E-1.nii": 6})
    (store / "MD5E-1.nii").chmod(0o444)
    annex("MD5E-1.nii")
    assert not denoise_study(raw, tmp_path / "out").failed
    (store / "MD5E-1.nii").unlink()
    assert all(outcome.earlier for outcome in denoise_study(raw, tmp_path / "out").outcomes)
    annex("MD5E-2.nii")
    (failure,) = denoise_study(raw, tmp_path / "out").failed
    assert "datalad get" in failure.cause
