"""What a rerun skips, what it redoes, and what it leaves alone."""

import itertools
import json
import os
import shutil
from pathlib import Path

import pytest

from unrice import InputError
from unrice.batch import denoise_study, ledger
from unrice.weights import read_model, write_model

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.fixture
def source(tmp_path, lay_out):
    return lay_out(tmp_path / "in", {"a.nii": 6, "a.json": {}, "b.nii": 6})


@pytest.fixture
def out(source, tmp_path):
    denoise_study(source, tmp_path / "out")
    return tmp_path / "out"


@pytest.fixture
def redone(source, out):
    def rerun(source=source, out=out, **options):
        study = denoise_study(source, out, **options)
        assert not study.failed
        return [outcome.scan for outcome in study.outcomes if not outcome.earlier]

    return rerun


def test_what_is_finished_is_skipped(out, redone):
    before = (out / "a.nii").stat().st_mtime_ns, (out / "unrice_summary.tsv").read_text()
    assert redone() == redone(threads=1, jobs=1) == []
    assert before == ((out / "a.nii").stat().st_mtime_ns, (out / "unrice_summary.tsv").read_text())
    assert redone(force=True) == ["a.nii", "b.nii"]


def test_a_study_that_was_copied_elsewhere_is_still_finished(source, out, tmp_path, redone):
    copies = [
        shutil.copytree(folder, tmp_path / "copy" / folder.name, copy_function=shutil.copy)
        for folder in (source, out)
    ]
    assert redone(*copies) == []


def test_a_changed_input_is_redone_even_with_its_old_size_and_date(source, out, redone):
    before = (source / "a.nii").stat()
    shutil.copyfile(source / "b.nii", source / "a.nii")
    os.utime(source / "a.nii", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert redone() == ["a.nii"]
    assert (out / "a.nii").read_bytes() == (out / "b.nii").read_bytes()


def test_changed_options_are_redone(redone):
    assert redone(strength=0.5) == ["a.nii", "b.nii"]
    assert redone(strength=0.5) == []


def test_changed_weights_are_redone(tmp_path, redone):
    model, path = read_model("unet"), tmp_path / "own.unrice"
    for edition in (1, 2):
        write_model(path, model.manifest | {"edition": edition}, model.graphs)
        assert redone(method=path) == ["a.nii", "b.nii"]
    assert redone(method=path) == []


@pytest.mark.parametrize("name", ["a.nii", "a.json"])
def test_a_deleted_output_is_redone(out, redone, name):
    (out / name).unlink()
    assert redone() == ["a.nii"]


def test_reports_are_added_kept_and_never_left_stale(out, redone):
    report = out / "unrice_reports" / "a.nii.html"
    assert redone(reports=True) == ["a.nii", "b.nii"]
    assert redone() == []
    assert "unrice_reports/a.nii.html" in (out / "unrice_summary.html").read_text()
    assert report.is_file()
    redone(strength=0.5)
    assert not report.exists()


def test_files_that_the_user_changed_are_kept(source, out):
    (out / "a.nii").write_text("edited")
    (failure,) = denoise_study(source, out, strength=0.5).failed
    assert "not as unrice wrote it" in failure.cause
    assert (out / "a.nii").read_text() == "edited"
    (out / "unrice_summary.tsv").write_text("annotated")
    with pytest.raises(InputError, match=r"unrice_summary\.tsv exists"):
        denoise_study(source, out)


def test_only_dead_drafts_are_cleared(out, redone):
    dead = out / ".unrice" / "drafts" / "of-a-killed-run"
    (dead / "new").mkdir(parents=True)
    live = ledger.Slot(out, "another.nii")
    with live.claimed(wait=False):
        redone()
        assert live.draft.is_dir()
    assert not dead.exists()


def test_a_rerun_mends_a_stop_between_any_two_renames(source, out, monkeypatch, redone, contents):
    expected, rename = contents(out), Path.replace

    class Killed(BaseException):
        pass

    for step in itertools.count():
        (source / "a.json").write_text(f"edition {step}")
        calls = itertools.count()

        def replace(path, target, step=step, calls=calls):
            if next(calls) >= step:
                raise Killed
            return rename(path, target)

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", replace)
            try:
                denoise_study(source, out, jobs=1, strength=0.5)
                break
            except Killed:
                (source / "a.json").write_text("{}")
        redone()
        assert contents(out) == expected
    assert step > 8


def test_state_from_other_versions(source, out, redone):
    def edit(change):
        for path in (out / ".unrice" / "receipts").iterdir():
            receipt = json.loads(path.read_text())
            if receipt["outcome"]:
                change(receipt)
                path.write_text(json.dumps(receipt))

    edit(lambda receipt: receipt["outcome"]["record"].update(unknown=1))
    assert redone() == ["a.nii", "b.nii"]
    edit(lambda receipt: receipt.update(format_version=ledger.FORMAT_VERSION + 1))
    with pytest.raises(InputError, match="newer unrice"):
        redone()
