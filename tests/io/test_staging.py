import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from phantoms import read_nifti, write_nifti

import unrice

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


def test_an_output_is_replaced_only_by_force(scan, tmp_path, denoised, command, refusal):
    target = tmp_path / "out.nii"
    target.write_text("earlier work")
    assert "--force" in refusal("denoise", scan, target)
    command("denoise", scan, target, "--force")
    np.testing.assert_array_equal(read_nifti(target), denoised)


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_the_input_is_never_overwritten(scan, tmp_path, refusal, link):
    target = tmp_path / "link.nii.gz" if link else scan
    if link:
        link(scan, target)
    assert "never overwritten" in refusal("denoise", scan, target, "--force")


def test_nor_is_a_mask_or_another_output(scan, tmp_path, clean, refusal):
    mask, out = write_nifti(tmp_path / "mask.nii", clean), tmp_path / "out.nii"
    assert "never overwritten" in refusal("denoise", scan, mask, "--mask", mask, "--force")
    assert "same name" in refusal("denoise", scan, out, "--residual", out)


def test_an_output_that_appears_during_the_run_is_kept(scan, tmp_path):
    target = tmp_path / "out.nii"
    with pytest.raises(unrice.InputError, match="exists"):
        unrice.denoise_file(scan, target, progress=lambda done: target.write_text("theirs"))
    assert target.read_text() == "theirs"


@posix_only
@pytest.mark.parametrize("name", ["out.nii", "out.nii.gz"])
def test_a_full_disk_leaves_the_old_output(scan, tmp_path, refusal, name):
    import resource

    (tmp_path / name).write_text("earlier work")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        line = refusal("denoise", scan, tmp_path / name, "--force")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "cannot write" in line


@posix_only
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_nothing(tmp_path, noisy, stop):
    source = write_nifti(tmp_path / "in.nii", np.stack([noisy] * 100, axis=-1))
    with subprocess.Popen(
        [sys.executable, "-m", "unrice", "denoise", source, tmp_path / "out.nii"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # as in a terminal
    ) as process:
        while process.poll() is None and not any(p.stat().st_size for p in tmp_path.glob(".*/*")):
            time.sleep(0.01)
        process.send_signal(stop)
        assert process.stderr.read() == "unrice: error: interrupted\n"
    assert process.returncode == 130
    assert list(tmp_path.iterdir()) == [source]
