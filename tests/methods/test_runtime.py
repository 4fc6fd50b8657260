import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import current_thread, main_thread

import numpy as np
import pytest
from phantoms import head, read_nifti, rician, write_nifti

from unrice import denoise, methods
from unrice.denoising import series
from unrice.methods import runtime
from unrice.resources import thread_count


@pytest.mark.parametrize("shape", [(40, 44, 48), (90, 101, 77), (128, 128)])
def test_any_number_of_threads_gives_the_same_bytes(tmp_path, command, monkeypatch, shape):
    monkeypatch.setattr(methods, "thread_count", lambda requested: requested)  # past the cores
    source = write_nifti(tmp_path / "in.nii", rician(head(shape)))
    outputs = set()
    for run, threads in enumerate([1, 2, 4, 2]):
        command("denoise", source, tmp_path / f"{run}.nii.gz", "--threads", threads)
        outputs.add((tmp_path / f"{run}.nii.gz").read_bytes())
    assert len(outputs) == 1


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system has no CPU affinity")
def test_threads_obey_the_cpu_affinity():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert thread_count() == thread_count(8) == 1
    finally:
        os.sched_setaffinity(0, allowed)


def test_callers_may_share_the_model_between_threads(noisy):
    images = [noisy, noisy[:20], noisy[::-1], noisy[:, :30]]
    with ThreadPoolExecutor(4) as pool:
        for image, result in zip(images, list(pool.map(denoise, images)), strict=True):
            np.testing.assert_array_equal(result, denoise(image))


def test_float32_agrees_with_bfloat16(scan, tmp_path, denoised):
    words = [sys.executable, "-m", "unrice", "denoise", scan, tmp_path / "exact.nii"]
    subprocess.run(words, env=os.environ | {"UNRICE_FLOAT32": "1"}, check=True)
    assert np.std(read_nifti(tmp_path / "exact.nii") - denoised) < 0.02 * 6


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system does not fork")
def test_a_forked_child_can_denoise():
    code = """
import multiprocessing, numpy, unrice
image = numpy.random.default_rng(0).random((16, 16, 16))
expected = unrice.denoise(image[:8]); unrice.denoise(image)
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert (pool.apply_async(unrice.denoise, [image[:8]]).get(60) == expected).all()
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("shape", [(30, 21, 26), (33, 47)])
def test_the_network_that_is_prepared_is_the_one_that_runs(monkeypatch, shape):
    compiling, compile_model = [], runtime.openvino.Core.compile_model

    def watched(core, model, *arguments):
        compiling.append((len(model.inputs), current_thread() is main_thread()))
        return compile_model(core, model, *arguments)

    monkeypatch.setattr(runtime.openvino.Core, "compile_model", watched)
    methods.forget()
    monkeypatch.setattr(series, "thread_count", lambda _: 2)
    denoise(rician(head(shape)))
    assert sorted(compiling) == [(3, True), (6, False)]  # the estimator, and the denoiser


def test_a_thread_that_outlives_the_main_one_can_denoise():
    code = """
import numpy, threading, unrice
image = numpy.random.default_rng(0).random((8, 16, 16))
def late():
    threading.main_thread().join()
    print(unrice.denoise(image).shape)
threading.Thread(target=late).start()
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "(8, 16, 16)\n"
