import shlex
import shutil
import sys
import tempfile
import time
from math import inf, nan

import numpy as np
import psutil
import pytest

import unrice
from unrice import InputError, Volume
from unrice.evaluation.contenders import Command, ContenderError, Method, choose
from unrice.weights import SHIPPED, read_model, write_model


@pytest.fixture
def volume(noisy):
    return Volume(noisy[:, :, 20:26].copy(), np.diag([1.0, 1, 3, 1]))


@pytest.fixture
def script(tmp_path):
    """A command whose code finds its arguments in `words`."""

    def make(code, arguments="{in} {out}", **options):
        path = tmp_path / "my script.py"
        path.write_text(f"import shutil, sys\nwords = sys.argv[1:]\n{code}")
        return Command("mine", f"{shlex.join([sys.executable, str(path)])} {arguments}", **options)

    return make


def test_a_method_is_the_default_denoising(volume):
    assert np.array_equal(Method("unet")(volume), unrice.denoise(volume).data)


def test_new_denoiser_weights_leave_the_classical_methods_identity(tmp_path, monkeypatch):
    def identities():
        return [Method(name).identity for name in ("nlm", "wnnm", "unet")]

    def ship(**graphs):
        write_model(tmp_path / "unet.unrice", {}, model.graphs | graphs)
        monkeypatch.setitem(SHIPPED, "unet", tmp_path / "unet.unrice")

    model, before = read_model("unet"), identities()
    assert len(set(before)) == 3
    ship(denoiser=b"new")
    assert [a == b for a, b in zip(before, identities(), strict=True)] == [True, True, False]
    ship(estimator=b"new")
    assert not set(before) & set(identities())


def test_weights_replaced_during_a_run_give_no_result(tmp_path, volume):
    path, model = shutil.copy(SHIPPED["unet"], tmp_path / "mine.unrice"), read_model("unet")
    method = Method(str(path))
    write_model(path, model.manifest | {"note": "retrained"}, model.graphs)
    with pytest.raises(ContenderError, match="changed during the run"):
        method(volume)


def test_paths_stay_one_argument_and_no_shell_reads_them(script, volume, tmp_path, monkeypatch):
    (odd := tmp_path / "a b; $(c) {out}").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(odd))
    code = "assert words[2:] == ['>', '$HOME', '{other}']; shutil.copy(words[0], words[1][2:])"
    assert np.array_equal(script(code, "{in} o={out} > $HOME {other}")(volume), volume.data)


def test_sigma_is_the_estimate(script, volume):
    sigma = unrice.estimate_noise(volume).sigma
    code = f"assert abs(float(words[2]) - {sigma}) < 1e-3; shutil.copy(*words[:2])"
    assert np.array_equal(script(code, "{in} {out} {sigma}")(volume), volume.data)


@pytest.mark.parametrize(
    "output",
    [
        "image.as_reoriented([[1, -1], [0, 1], [2, -1]])",
        "nib.Nifti1Image(image.get_fdata(), np.diag([-1, -1, 1, 1]))",
    ],
    ids=["reoriented", "with no real geometry"],
)
def test_an_output_comes_back_in_the_inputs_order(script, volume, output):
    code = f"import nibabel as nib, numpy as np; image = nib.load(words[0]); nib.save({output}, "
    assert np.array_equal(script(code + "words[1])")(volume), volume.data)


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("sys.exit('no licence')", "mine: exit status 1: no licence"),
        ("pass", "wrote no"),
        ("open(words[1], 'w').write('text')", "cannot read"),
    ],
)
def test_a_failure_names_its_cause(script, volume, code, cause):
    with pytest.raises(ContenderError, match=cause):
        script(code)(volume)


@pytest.mark.parametrize(
    ("spoil", "cause"), [(lambda v: v[1:], "has shape"), (lambda v: v * np.nan, "NaN")]
)
def test_an_unusable_output_is_a_failure(script, volume, tmp_path, spoil, cause):
    unrice.save(Volume(spoil(volume.data), volume.affine), bad := tmp_path / "bad.nii.gz")
    with pytest.raises(ContenderError, match=cause):
        script(f"shutil.copy({str(bad)!r}, words[1])")(volume)


def test_a_command_that_hangs_is_stopped(script, volume):
    with pytest.raises(ContenderError, match="was stopped"):
        script("import time; time.sleep(60)", seconds=0.1)(volume)


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.skipif(sys.platform == "win32", reason="it has no process groups")
def test_stopping_a_script_stops_what_it_started(volume, tmp_path, monkeypatch):
    def interrupt(process, timeout=None):
        while not (pid.exists() and pid.read_text()):
            time.sleep(0.01)
        monkeypatch.undo()
        raise KeyboardInterrupt

    pid = tmp_path / "pid"
    template = shlex.join(["sh", "-c", 'sleep 60 & echo $! > "$0"; wait', str(pid)])
    monkeypatch.setattr("subprocess.Popen.wait", interrupt)
    with pytest.raises(KeyboardInterrupt):
        Command("mine", template + " {in} {out}")(volume)
    deadline = time.monotonic() + 30
    while is_running(int(pid.read_text())):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_timeout_may_be_infinite_but_must_be_positive(script, volume):
    assert np.array_equal(script("shutil.copy(*words)", seconds=inf)(volume), volume.data)
    for seconds in (0, -1, nan):
        with pytest.raises(InputError, match="timeout must be above 0"):
            script("pass", seconds=seconds)


def test_a_command_that_writes_a_file_it_names_is_told_so(script, volume, tmp_path):
    (log := tmp_path / "run.log").touch()
    code = "shutil.copy(*words[:2]); open(words[2], 'a').write('done')"
    with pytest.raises(ContenderError, match=r"run\.log changed .* if it writes that file"):
        script(code, f"{{in}} {{out}} {shlex.quote(str(log))}")(volume)


def test_an_edited_script_is_another_contender(script):
    assert script("pass").identity == script("pass").identity != script("pass  # edited").identity


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("cp {in} {out}", "NAME="),
        ("mine=cp {in}", "needs both"),
        ("mine=no-such-denoiser {in} {out}", "not found"),
        ("mine=cp '{in} {out}", "quotation"),
        ("unet=cp {in} {out}", "taken"),
        ("noisy=cp {in} {out}", "taken"),
    ],
)
def test_a_faulty_command_is_refused_before_any_work(command, cause):
    with pytest.raises(InputError, match=cause):
        choose(["unet"], [command])
