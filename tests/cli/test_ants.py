import os
import sysconfig
from pathlib import Path

import numpy as np
import pytest
from phantoms import gain, head, read_nifti, rician, write_nifti

import unrice
import unrice.pipeline
from unrice.cli.ants import THREAD_VARIABLES, main

CLEAN = head((16, 20, 24))
NOISY = rician(CLEAN)


@pytest.fixture
def drop_in(tmp_path, monkeypatch, capsys):
    """Run in a folder that holds in.nii, and return the exit code and what was printed."""
    monkeypatch.chdir(tmp_path)
    write_nifti("in.nii", NOISY)

    def run(*words):
        try:
            code = main(["-i", "in.nii", *words])
        except SystemExit as stop:
            code = stop.code
        return code, *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("words", "noise"),
    [("", "gaussian"), ("-n Gaussian", "gaussian"), ("--noise-model rician -v 0", "rician")],
)
def test_the_noise_model_is_as_in_ants_and_nothing_is_printed(drop_in, words, noise):
    assert drop_in("-d", "3", "-o", "out.nii", *words.split()) == (0, "", "")
    np.testing.assert_array_equal(read_nifti("out.nii"), unrice.denoise(NOISY, noise=noise))


def test_rician_does_not_clip_signed_data(drop_in):
    write_nifti("in.nii", NOISY - 50)
    assert "signed" in drop_in("-n", "Rician", "-o", "out.nii")[2]
    assert read_nifti("out.nii").min() < -30


@pytest.mark.parametrize(
    "words",
    [
        ["[o ut.nii,noise.nii]"],
        ["[ o ut.nii , noise.nii ]"],
        ["[", "o ut.nii,", "noise.nii", "]", "-v"],
    ],
)
def test_the_second_output_is_input_less_output(drop_in, words):
    assert drop_in("-o", *words)[0] == 0
    np.testing.assert_allclose(read_nifti("o ut.nii") + read_nifti("noise.nii"), NOISY, atol=1e-4)
    assert read_nifti("noise.nii").std() > 2


@pytest.mark.parametrize(("word", "name"), [("[out.nii]", "out.nii"), ("[1]a,b.nii", "[1]a,b.nii")])
def test_one_output_is_overwritten(drop_in, word, name):
    Path(name).write_text("old")
    assert drop_in("-o", word)[0] == 0
    assert gain(read_nifti(name), NOISY, CLEAN) > 1


def test_the_input_is_kept_outside_the_mask(drop_in):
    mask = CLEAN > 50
    write_nifti("mask.nii", mask.astype(np.uint8))
    drop_in("-x", "mask.nii", "-o", "out.nii")
    changed = read_nifti("out.nii") != NOISY
    assert not changed[~mask].any()
    assert changed[mask].mean() > 0.99


def test_options_that_do_not_apply_get_a_note(drop_in):
    code, out, err = drop_in("-s", "2", "-p", "1x1x1", "-r", "2", "-d", "2", "-v", "-o", "out.nii")
    assert code == 0
    assert "sigma" in out
    assert "-s, -p, -r" in err
    assert "more than -d" in err
    assert read_nifti("out.nii").shape == NOISY.shape


@pytest.mark.parametrize(
    "words",
    [
        "-o in.nii",
        "-o [a.nii,in.nii]",
        "-o [a.nii,a.nii]",
        "-o [a.nii,b.nii,c.nii]",
        "-o [a.nii,b.nii",
        "-o [,b.nii]",
        "-o a.nii b.nii",
        "-o a.nii -n Poisson",
        "-o a.nii -x absent.nii",
        "-d 3",
    ],
)
def test_bad_usage_gets_one_line_and_changes_nothing(drop_in, tmp_path, words):
    code, _, err = drop_in(*words.split())
    assert code != 0
    assert len(err.splitlines()) == 1
    assert [path.name for path in tmp_path.iterdir()] == ["in.nii"]
    np.testing.assert_array_equal(read_nifti("in.nii"), NOISY)


@pytest.mark.parametrize(
    ("limits", "threads"), [(("", ""), None), (("", "1"), 1), (("2", "1"), 2), (("-1", "0"), None)]
)
def test_itks_thread_limit_is_heeded(drop_in, monkeypatch, limits, threads):
    for name, limit in zip(THREAD_VARIABLES, limits, strict=True):
        monkeypatch.setenv(name, limit)
    given, denoise_file = {}, unrice.pipeline.denoise_file

    def spy(*files, **options):
        given.update(options)
        return denoise_file(*files, **options)

    monkeypatch.setattr(unrice.pipeline, "denoise_file", spy)
    drop_in("-o", "out.nii")
    assert given["threads"] == threads


def test_nipype_runs_it_as_it_would_ants(drop_in, monkeypatch, tmp_path):
    monkeypatch.setenv("NIPYPE_NO_ET", "1")  # or nipype asks a server for its latest version
    monkeypatch.setenv("NO_ET", "1")
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    monkeypatch.setattr("socket.getaddrinfo", lambda *_, **__: pytest.fail("a host was looked up"))
    from nipype.interfaces.ants import DenoiseImage

    step = DenoiseImage(command="unrice-DenoiseImage", input_image="in.nii", dimension=3)
    outputs = step.run(noise_model="Rician", save_noise=True, verbose=True).outputs
    denoised = read_nifti(outputs.output_image)
    assert Path(outputs.output_image) == tmp_path / "in_noise_corrected.nii"
    np.testing.assert_allclose(denoised, unrice.denoise(NOISY), atol=0.05)
    np.testing.assert_allclose(denoised + read_nifti(outputs.noise_image), NOISY, atol=1e-4)
