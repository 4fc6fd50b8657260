import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from phantoms import head, rician, write_nifti

SHAPE = (16, 20, 20)
PATIENCE_SECONDS = 180  # only so that a fault cannot hang the suite


@pytest.fixture
def in_process(monkeypatch):
    """Threads in place of worker processes, which take a second each to start."""
    monkeypatch.setattr("unrice.batch.study.Processes", ThreadPoolExecutor)


@pytest.fixture(scope="session")
def lay_out():
    """Make a folder from names and contents. A number stands for a scan with that sigma."""

    def make(folder, files, shape=SHAPE):
        for seed, (name, content) in enumerate(files.items()):
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, int):
                volumes = [rician(head(shape), content, (seed, volume)) for volume in range(2)]
                is_series = any(word in name for word in ("_dwi.", "_bold.", "_asl."))
                write_nifti(path, np.stack(volumes, -1) if is_series else volumes[0])
            else:
                path.write_text(content if isinstance(content, str) else json.dumps(content))
        return folder

    return make


@pytest.fixture(scope="session")
def contents():
    """Every output's bytes. The summary is left out, since it holds times."""

    def read(folder):
        names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
        return {
            name.as_posix(): (folder / name).read_bytes()
            for name in names
            if not name.parts[0].startswith((".unrice", "unrice_summary"))
        }

    return read


@pytest.fixture(scope="session")
def until():
    def wait(condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (result := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.005)
        return result

    return wait


@pytest.fixture
def start(tmp_path):
    """Start a Python module as a process of its own, which ends with the test at the latest."""
    started = []

    def run(*words, **environment):
        log = tmp_path / f"process-{len(started)}.log"
        with log.open("w") as stream:
            process = subprocess.Popen(
                [sys.executable, "-m", *map(str, words)],
                stdout=stream,
                stderr=stream,
                env=os.environ | environment,
                cwd=tmp_path,
            )
        process.log = log
        started.append(process)
        return process

    yield run
    for process in started:
        process.kill()
        process.wait()
