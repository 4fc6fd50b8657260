"""The CUDA path, with ONNX Runtime's CPU provider standing in for the GPU."""

import os
import sys

import pytest
from phantoms import head, rician

from unrice import InputError, denoise, methods
from unrice.methods import gpu

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
onnxruntime = pytest.importorskip("onnxruntime")


@pytest.fixture(autouse=True)
def forget_loaded_models():
    methods.forget()
    yield
    methods.forget()


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((21, 24, 30), {}),
        ((21, 24, 30), {"fast": True}),
        ((50, 61), {}),
        ((50, 61), {"method": "dncnn"}),
        ((50, 61), {"method": "dsc-lrn"}),
    ],
)
def test_the_gpu_runtime_agrees_with_the_cpu(monkeypatch, shape, options):
    monkeypatch.setattr(gpu, "PROVIDER", "CPUExecutionProvider")
    noisy = rician(head(shape))
    difference = denoise(noisy, device="cuda", **options) - denoise(noisy, **options)
    assert 0 < difference.std() < 0.05 * 6


@pytest.mark.skipif(gpu.PROVIDER in onnxruntime.get_available_providers(), reason="it has CUDA")
@pytest.mark.filterwarnings("ignore:Specified provider")
def test_it_never_falls_back_to_the_cpu(monkeypatch, noisy):
    with pytest.raises(InputError, match="onnxruntime-gpu"):
        denoise(noisy, device="cuda")
    providers = [gpu.PROVIDER, "CPUExecutionProvider"]
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: providers)
    with pytest.raises(InputError, match="no usable NVIDIA GPU"):
        denoise(noisy, device="cuda")


def test_a_missing_extra_is_named(monkeypatch, refusal, scan, tmp_path):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "unrice[gpu]" in refusal("denoise", scan, tmp_path / "out.nii", "--device", "cuda")
    assert not (tmp_path / "out.nii").exists()


@pytest.mark.parametrize(
    "options",
    [{"method": "nlm", "device": "cuda"}, {"method": "wnnm", "fast": True}, {"device": "tpu"}],
)
def test_choices_that_cannot_work_are_refused(noisy, options):
    with pytest.raises(InputError, match=r"CPU|cpu or cuda"):
        denoise(noisy, **options)
