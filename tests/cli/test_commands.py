import hashlib
import json
import sys

import numpy as np
import pytest
from matplotlib.image import imread
from phantoms import read_nifti, write_nifti

import unrice
from unrice.cli import main, printing
from unrice.weights import SHIPPED

WEIGHTS = hashlib.sha256(SHIPPED["unet"].read_bytes()).hexdigest()


def test_denoise_writes_what_the_library_gives(scan, tmp_path, denoised, command):
    printed = command("denoise", scan, tmp_path / "out.nii.gz")
    np.testing.assert_array_equal(read_nifti(tmp_path / "out.nii.gz"), denoised)
    assert WEIGHTS[:12] in printed.out
    assert {path.name for path in tmp_path.iterdir()} == {"scan.nii.gz", "out.nii.gz"}


def test_the_record_names_the_weights_and_the_noise(scan, tmp_path, command):
    record = json.loads(command("denoise", scan, tmp_path / "out.nii", "--json").out)
    assert (record["version"], record["weights"]) == (unrice.__version__, WEIGHTS)
    assert (record["noise"], record["coils"], record["coils_assumed"]) == ("rician", 1, True)
    assert record["sigma"] == pytest.approx(6, rel=0.05)


def test_version_names_the_weights(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert WEIGHTS in capsys.readouterr().out


def test_the_noise_map_and_residual_are_written(scan, tmp_path, noisy, denoised, command):
    sigma, removed = tmp_path / "sigma.nii", tmp_path / "removed.nii"
    command("denoise", scan, tmp_path / "a.nii", "--noise-map", sigma, "--residual", removed)
    np.testing.assert_array_equal(read_nifti(removed), noisy - denoised)
    np.testing.assert_allclose(read_nifti(sigma), 6, rtol=0.15)
    command("denoise", scan, tmp_path / "b.nii", "--sigma", sigma)
    np.testing.assert_allclose(read_nifti(tmp_path / "b.nii"), denoised, atol=0.2)


def test_notes_go_to_stderr_unless_quiet(tmp_path, noisy, command):
    source = write_nifti(tmp_path / "in.nii", np.where(noisy > 110, np.nan, noisy))
    assert f"{np.sum(noisy > 110):,} NaN" in command("denoise", source, tmp_path / "a.nii").err
    assert command("denoise", source, tmp_path / "b.nii", "--quiet") == ("", "")


def test_long_work_on_a_terminal_shows_a_bar(scan, tmp_path, command, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(printing, "PATIENCE_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm")
    assert "Denoising" in command("denoise", scan, tmp_path / "out.nii").err


def test_noise_finds_what_add_noise_added(tmp_path, clean, command):
    source, target = write_nifti(tmp_path / "clean.nii", clean), tmp_path / "noisy.nii"
    command("add-noise", source, target, "--percent", 9, "--seed", 3)
    np.testing.assert_array_equal(read_nifti(target), unrice.add_rician_noise(clean, 9, seed=3))
    record = json.loads(command("noise", target, tmp_path / "map.nii", "--json").out)
    assert record["sigma"] == pytest.approx(9, rel=0.05)
    assert np.median(read_nifti(tmp_path / "map.nii")) == pytest.approx(9, rel=0.05)


def test_the_demo_denoises_and_draws(tmp_path, command):
    command("demo", tmp_path / "demo")
    names = ("scan", "noisy", "noisy_denoised")
    truth, before, after = (read_nifti(tmp_path / "demo" / f"{name}.nii.gz") for name in names)
    assert np.std((after - truth)[truth > 0]) < 0.65 * np.std((before - truth)[truth > 0])
    assert imread(tmp_path / "demo" / "demo.png")[..., 0].std() > 0.1


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("denoise absent.nii out.nii", "does not exist"),
        ("denoise scan.nii.gz out.xyz", "format"),
        ("denoise scan.nii.gz nowhere/out.nii", "no folder"),
        ("denoise scan.nii.gz out.nii --strength 2", "strength"),
        ("denoise scan.nii.gz out.nii --threads many", "--threads"),
        ("denoise scan.nii.gz out.nii --method scan.nii.gz", "not a usable unrice model"),
        ("denoise scan.nii.gz", "OUT"),
        ("add-noise scan.nii.gz out.nii --percent -1", "percent"),
        ("add-noise scan.nii.gz out.nii --percent 1 --seed -1", "seed"),
        ("noise scan.nii.gz scan.nii.gz --force", "never overwritten"),
    ],
)
def test_a_bad_call_gets_one_clear_line(scan, tmp_path, monkeypatch, refusal, words, cause):
    monkeypatch.chdir(tmp_path)
    assert cause in refusal(*words.split())


def test_a_file_name_cannot_send_codes_to_the_terminal(tmp_path, refusal):
    assert "\x1b" not in refusal("noise", tmp_path / "a\x1b[2J\nb.nii")
