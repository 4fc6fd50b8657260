import os
import shutil

import pytest
from phantoms import read_nifti

import unrice
from unrice.batch import denoise_study
from unrice.batch.study import share_cores
from unrice.cli import main

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.fixture
def source(tmp_path, lay_out):
    files = {"a.nii.gz": 6, "a.json": {"EchoTime": 1}, "café 1/b.nii": 6, "notes.txt": "hello"}
    return lay_out(tmp_path / "in", files)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_a_folder_is_mirrored(source, out, command, contents):
    before = contents(source)
    printed = command("batch", source, out).out
    assert contents(out).keys() == {"a.nii.gz", "a.json", "café 1/b.nii"}
    for name in ("a.nii.gz", "café 1/b.nii"):
        assert (read_nifti(out / name) == unrice.denoise(read_nifti(source / name))).all()
    assert contents(source) == before
    assert "Passed over notes.txt" in printed
    assert "[100%, 0:00:00 left]" in printed


def test_a_bad_scan_is_listed_and_the_rest_go_on(source, out, capsys, contents):
    (source / "0-cut.nii.gz").write_bytes((source / "a.nii.gz").read_bytes()[:2000])
    assert main(["batch", str(source), str(out), "--quiet"]) == 1
    printed = capsys.readouterr()
    assert not printed.out
    assert "failed: 0-cut.nii.gz" in printed.err
    assert "truncated" in printed.err
    assert "truncated" in (out / "unrice_summary.tsv").read_text()
    assert contents(out).keys() == {"a.nii.gz", "a.json", "café 1/b.nii"}

    shutil.copy(source / "a.nii.gz", source / "0-cut.nii.gz")
    assert not denoise_study(source, out).failed


def test_a_broken_link_to_a_scan_is_a_failure(source, out):
    (source / "gone.nii.gz").symlink_to("nowhere")
    assert [outcome.scan for outcome in denoise_study(source, out).failed] == ["gone.nii.gz"]


def test_other_formats_keep_their_own(source, out, contents):
    for name in ("pair.hdr", "volume.mgz", "detached.nhdr"):
        unrice.save(unrice.load(source / "a.nii.gz"), source / name)
    assert not denoise_study(source, out).failed
    assert contents(out).keys() == contents(source).keys() - {"notes.txt"}
    assert all(o.earlier for o in denoise_study(source, out).outcomes if o.status == "denoised")


def test_a_dry_run_lists_the_plan_and_writes_nothing(source, out, command, lay_out):
    assert "2 to do, 1 passed over" in command("batch", source, out, "--dry-run").out
    assert not out.exists()
    command("batch", source, out)
    lay_out(source, {"c.nii": 6})
    lines = [
        " ".join(s.split()) for s in command("batch", source, out, "--dry-run").out.split("\n")
    ]
    assert "finished earlier a.nii.gz -> a.nii.gz" in lines
    assert "to do c.nii -> c.nii" in lines


def test_outputs_inside_the_input_folder_are_never_inputs(source, contents):
    for name in ("first", "first", "more/second", "first"):
        study = denoise_study(source, source / name)
        assert [o.scan for o in study.outcomes if o.record] == ["a.nii.gz", "café 1/b.nii"]
    assert [o.scan for o in study.outcomes if o.cause] == ["notes.txt", "more/second"]
    assert contents(source / "first") == contents(source / "more/second")
    (source / "link").symlink_to(source / "first" / "café 1")
    assert len(denoise_study(source, source / "first").outcomes) == 4


@pytest.mark.parametrize("name", ["a.nii.gz", "a.json"])
def test_another_program_s_file_is_replaced_only_by_force(source, out, lay_out, contents, name):
    lay_out(out, {name: "mine"})
    (failure,) = denoise_study(source, out).failed
    assert failure.cause.startswith(f"{name} exists")
    assert contents(out).keys() == {name, "café 1/b.nii"}
    assert (out / name).read_text() == "mine"
    assert not denoise_study(source, out, force=True).failed
    assert (out / name).read_bytes() != b"mine"


def test_scans_may_share_a_sidecar(source, out, lay_out):
    lay_out(source, {"a.nii": 6})
    assert not denoise_study(source, out, jobs=1).failed
    lay_out(source, {"a.json": "changed"})
    assert not denoise_study(source, out, jobs=1).failed
    assert (out / "a.json").read_text() == "changed"


def test_a_name_that_is_not_unicode(source, out):
    name = os.fsdecode(b"caf\xe9.nii.gz")
    shutil.copy(source / "a.nii.gz", source / name)
    assert not denoise_study(source, out, reports=True).failed
    assert (out / name).read_bytes() == (out / "a.nii.gz").read_bytes()


def test_inputs_are_never_overwritten(source, out, tmp_path, lay_out, refusal):
    assert "is the input folder" in refusal("batch", source, source, "--force")
    assert "holds scans of the input" in refusal("batch", source, source / "café 1", "--force")
    lay_out(out, {"linked.nii": 6})
    (source / "linked.nii").symlink_to(out / "linked.nii")
    assert "is an input" in refusal("batch", source, out, "--force")
    lay_out(source, {"in/a.nii.gz": 6})
    assert "would land inside" in refusal("batch", source, tmp_path, "--force")


def test_refusals(source, out, tmp_path, refusal):
    (tmp_path / "empty").mkdir()
    assert "no scan to denoise" in refusal("batch", tmp_path / "empty", out)
    assert "does not exist" in refusal("batch", tmp_path / "absent", out)
    assert "unrice denoise" in refusal("batch", source / "a.nii.gz", out)
    assert "not a folder" in refusal("batch", source, source / "notes.txt")
    assert "jobs must be" in refusal("batch", source, out, "--jobs", 0)
    assert "strength must be" in refusal("batch", source, out, "--strength", 2)
    assert "neither a method" in refusal("batch", source, out, "--method", "absent")
    assert "no fast form" in refusal("batch", source, out, "--method", "nlm", "--fast")
    assert "only on the CPU" in refusal("batch", source, out, "--method", "nlm", "--device", "cuda")
    assert "only unet" in refusal("batch", source, out, "--method", "dncnn", "--fast", "--dry-run")


@pytest.mark.parametrize(
    ("cores", "scans", "jobs", "threads", "expected"),
    [
        (1, 20, None, None, (2, 1)),
        (2, 20, None, None, (2, 1)),
        (64, 20, None, None, (16, 4)),
        (64, 1, None, None, (1, 64)),
        (8, 20, 1, None, (1, 8)),
        (8, 20, None, 2, (4, 2)),
        (2, 0, None, 4, (1, 4)),
    ],
)
def test_the_cores_are_shared(cores, scans, jobs, threads, expected):
    assert share_cores(cores, scans, jobs, threads) == expected


def test_the_summary_does_not_name_the_input_folder(source, out):
    study = denoise_study(source.rename(source.with_name("private-name")), out)
    assert "private-name" not in study.page.read_text()
