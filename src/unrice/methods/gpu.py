"""ONNX graphs on an NVIDIA GPU, by ONNX Runtime. No other module imports it."""

import os
from typing import Any

from unrice.arrays import Floats, Shapes
from unrice.errors import InputError, UnriceError

PROVIDER = "CUDAExecutionProvider"
INSTALL = "pip install 'unrice[gpu]'"
ONLY_FATAL = 4


class CudaGraph:
    is_compact = False

    def __init__(self, onnx: bytes) -> None:
        self._session = _session(onnx)

    def prepare(self, shapes: Shapes) -> None:
        """A session takes any shapes as it is."""

    def __call__(self, **inputs: Floats) -> list[Floats]:
        try:
            return list(self._session.run(None, inputs))
        except Exception as error:  # its errors share no base class
            raise UnriceError(f"the GPU failed: {error}") from error


def _session(onnx: bytes) -> Any:
    # Importing ONNX Runtime sends usage statistics unless this is set first.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    try:
        import onnxruntime
    except ImportError as error:
        raise InputError(f"device cuda needs the gpu extra: {INSTALL}") from error
    if PROVIDER not in onnxruntime.get_available_providers():
        raise InputError(f"device cuda needs onnxruntime-gpu in place of onnxruntime: {INSTALL}")
    onnxruntime.set_default_logger_severity(ONLY_FATAL)
    onnxruntime.preload_dlls()  # finds the CUDA libraries that pip installed
    no_gpu = "there is no usable NVIDIA GPU here; use device cpu"
    try:
        session = onnxruntime.InferenceSession(onnx, providers=[PROVIDER], enable_fallback=False)
    except Exception as error:
        raise InputError(f"{no_gpu} ({error})") from error
    if PROVIDER not in session.get_providers():  # or it would quietly run on the CPU
        raise InputError(no_gpu)
    return session
