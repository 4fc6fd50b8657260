"""Real processes, stopped at their worst moment. Every output must equal an undisturbed run's."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial
from importlib import import_module

import psutil
import pytest
from distributed import Client

from unrice.batch import cluster, denoise_study, ledger, plan_study
from unrice.batch.job import run_task
from unrice.errors import UnriceError

SCANS = {f"sub-{n}/anat/sub-{n}_T1w.nii.gz": 6 for n in range(8)}


@pytest.fixture(scope="module")
def raw(tmp_path_factory, lay_out):
    description = {"dataset_description.json": {"Name": "Phantoms"}}
    large_enough_to_catch = (48, 56, 56)
    folder = tmp_path_factory.mktemp("study") / "raw"
    return lay_out(folder, description | SCANS, large_enough_to_catch)


@pytest.fixture(scope="module")
def expected(raw, contents):
    assert not denoise_study(raw, raw.with_name("undisturbed"), jobs=1).failed
    files = contents(raw.with_name("undisturbed"))
    assert len(files) == 2 * len(SCANS) + 3
    return files


@pytest.fixture
def out(raw, request):
    return raw.with_name(request.node.name)


def drafts(out):
    return list(out.glob(".unrice/drafts/*"))


def freeze_in_mid_write(process, out):
    """Whether the process is now stopped with a scan half written, and after others are done."""

    def is_writing():
        return any("desc-denoised_T1w.nii" in file.path for file in process.open_files())

    if not (any(out.glob("sub-*/anat/*.nii.gz")) and is_writing()):
        return False
    process.suspend()
    while process.status() != psutil.STATUS_STOPPED:
        time.sleep(0.001)
    if is_writing():
        return True
    process.resume()
    return False


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_leaves_no_part_and_resumes(raw, out, expected, stop, start, until, contents):
    if signal.getsignal(stop) == signal.SIG_IGN:
        pytest.skip("this signal is ignored here, as it is in a background job")
    run = start("unrice", "batch", raw, out, "--jobs", 1)
    (worker,) = until(psutil.Process(run.pid).children)
    until(lambda: freeze_in_mid_write(worker, out))
    run.send_signal(stop)
    if stop == signal.SIGKILL:
        worker.kill()
        run.wait()
        assert drafts(out)
    else:
        assert run.wait() == 130
        assert run.log.read_text().endswith("unrice: error: interrupted\n")
        assert not drafts(out)
    until(partial(has_ended, worker))
    done = len(list(out.glob("sub-*/anat/*.nii.gz")))
    assert 0 < done < len(SCANS)
    assert contents(out).items() < expected.items()

    study = denoise_study(raw, out, jobs=1)
    assert sum(outcome.earlier for outcome in study.outcomes) == done
    assert contents(out) == expected
    assert not drafts(out)


def test_workers_do_not_outlive_a_killed_run(raw, out, start, until):
    ledger.prepare(out)
    with ledger.Slot.of(out, plan_study(raw, out).tasks[0]).claimed(wait=False):
        run = start("unrice", "batch", raw, out, "--jobs", 1, "--participant-label", 0)
        (worker,) = until(psutil.Process(run.pid).children)
        run.kill()
        until(partial(has_ended, worker))


def test_a_local_worker_is_killed(raw, out, expected, start, until, contents):
    run = start("unrice", "batch", raw, out, "--jobs", 1)
    (worker,) = until(psutil.Process(run.pid).children)
    until(lambda: freeze_in_mid_write(worker, out))
    worker.kill()
    assert run.wait() == 0, run.log.read_text()
    assert contents(out) == expected


def test_a_scan_that_crashes_its_worker_fails_alone(raw, out, tmp_path, monkeypatch):
    """sub-1 always crashes, and sub-2 whenever another worker holds memory."""
    (tmp_path / "crashing.py").write_text(
        "import os, pathlib, psutil\n"
        "def job(task, settings, wait):\n"
        "    print('noise on stdout')\n"
        "    tried = pathlib.Path(__file__).with_name(task.scan[:5])\n"
        "    siblings = [p for p in psutil.Process().parent().children() if is_worker(p)]\n"
        "    crowded = not tried.exists() or len(siblings) > 1\n"
        "    tried.touch()\n"
        "    if tried.name == 'sub-1' or tried.name == 'sub-2' and crowded:\n"
        "        os.kill(os.getpid(), 9)\n"
        "    return task.outcome('denoised')\n"
        "def is_worker(process):\n"
        "    try: return process.cmdline() == psutil.Process().cmdline()\n"
        "    except psutil.Error: return False\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("unrice.batch.study.run_task", import_module("crashing").job)
    (failure,) = denoise_study(raw, out, jobs=2).failed
    assert failure.scan.startswith("sub-1")
    assert "died of signal 9" in failure.cause


def test_two_runs_share_one_output_folder(raw, out, expected, start, until, contents):
    first = start("unrice", "batch", raw, out, "--jobs", 1)
    (worker,) = until(psutil.Process(first.pid).children)
    until(lambda: freeze_in_mid_write(worker, out))
    second = start("unrice", "batch", raw, out, "--jobs", 1)
    try:
        until(lambda: len(list(out.glob("sub-*/anat/*.nii.gz"))) == len(SCANS) - 1)
        assert second.poll() is None  # it waits for the scan that the first has claimed
    finally:
        worker.resume()
    assert (first.wait(), second.wait()) == (0, 0)
    assert contents(out) == expected
    assert (first.log.read_text() + second.log.read_text()).count("sigma") == len(SCANS)
    assert (out / "unrice_summary.tsv").read_text().count("\tdenoised\t") == len(SCANS)


def test_a_dask_worker_is_killed(raw, out, expected, tmp_path, start, until, contents):
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    found = tmp_path / "scheduler.json"
    scheduler = start("dask", "scheduler", *local, "--port", 0, "--scheduler-file", found)
    until(lambda: found.exists() and found.read_text().rstrip().endswith("}"))
    address = json.loads(found.read_text())["address"]
    small = ["--no-nanny", "--nthreads", 1, "--local-directory", tmp_path]
    workers = [start("dask", "worker", address, *local, *small) for _ in range(2)]
    with Client(address, set_as_default=False) as client:
        client.wait_for_workers(2)
    victim, survivor = (psutil.Process(worker.pid) for worker in workers)

    # So that the survivor cannot finish all the scans before the victim has begun one.
    survivor.suspend()
    run = start("unrice", "batch", raw, out, "--scheduler", address)
    until(lambda: freeze_in_mid_write(victim, out))
    listening = {
        pid: {c.laddr.ip for c in psutil.Process(pid).net_connections() if c.status == "LISTEN"}
        for pid in (run.pid, scheduler.pid, victim.pid)
    }
    assert list(listening.values()) == [set(), {"127.0.0.1"}, {"127.0.0.1"}]
    victim.kill()
    survivor.resume()
    assert run.wait() == 0, run.log.read_text()
    assert contents(out) == expected
    assert not drafts(out)

    def submit_too_late():
        with cluster.connected(address) as executor:
            executor._client.close()
            executor.submit(int)

    with pytest.raises(UnriceError, match="scheduler was lost"):
        submit_too_late()

    survivor.suspend()
    run = start("unrice", "batch", raw, out, "--scheduler", address, "--force")
    with Client(address, set_as_default=False) as client:
        until(lambda: any(client.processing().values()))
    scheduler.terminate()
    assert run.wait() == 1
    assert run.log.read_text().splitlines() == [
        "unrice: error: the scheduler was lost or cancelled the run; rerun to carry on"
    ]


def test_a_scheduler_that_does_not_answer(raw, out, start):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = "tcp://{}:{}".format(*closed.getsockname())
        words = ["unrice", "batch", raw, out, "--scheduler", address]
        run = start(*words, DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT="0.2s")
        assert run.wait() == 1
    (line,) = run.log.read_text().splitlines()
    assert "cannot reach a Dask scheduler" in line
    assert not out.exists()


def test_a_worker_must_see_the_folders_and_have_the_same_weights(raw, out):
    plan = plan_study(raw, out)
    assert "must be shared" in run_task(plan.tasks[0], plan.settings, False).cause
    ledger.prepare(out)
    other = replace(plan.settings, weights="0" * 64)
    assert "not those that planned" in run_task(plan.tasks[0], other, False).cause
    assert not list(out.glob("sub-*"))


def test_a_local_run_needs_no_dask_no_socket_and_no_main_guard(raw, out, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\n"
        "sys.modules['dask'] = sys.modules['distributed'] = None\n"
        "def watch(event, arguments):\n"
        "    assert not event.startswith('socket.') or event == 'socket.gethostname'\n"
        "sys.addaudithook(watch)\n"
    )
    (tmp_path / "script.py").write_text(
        "import sys\n"
        "from unrice.batch import denoise_study\n"
        "print(denoise_study(*sys.argv[1:], participants=['0']).outcomes[0].status)\n"
        "denoise_study(*sys.argv[1:], scheduler='tcp://127.0.0.1:0')\n"
    )
    done = subprocess.run(
        [sys.executable, tmp_path / "script.py", raw, out],
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.stdout == "denoised\n"
    assert "'cluster' extra" in done.stderr
