"""ONNX graphs on OpenVINO. No other module imports the inference runtime."""

import os
from typing import Any

from unrice.arrays import Floats

# Importing OpenVINO sends usage statistics unless this is set first.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import openvino


class Graph:
    """A network, compiled for the shapes of its latest inputs. For one thread at a time."""

    def __init__(self, onnx: bytes, threads: int, *, exact: bool = False) -> None:
        """With `exact`, use float32 even on a processor that has bfloat16."""
        self._core = openvino.Core()
        self._model = self._core.read_model(onnx)
        has_bfloat16 = "BF16" in self._core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        self.uses_bfloat16 = has_bfloat16 and not exact and not os.environ.get("UNRICE_FLOAT32")
        self._config = {
            # Named outright: on Arm the default is float16, whose range is too small.
            "INFERENCE_PRECISION_HINT": "bf16" if self.uses_bfloat16 else "f32",
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_HYPER_THREADING": True,
            "ENABLE_CPU_PINNING": False,  # pinned processes would all pick the same cores
            # What these fuse depends on the number of threads, and so would the rounding.
            "SNIPPETS_MODE": "DISABLE",
        }
        self._shapes: dict[str, list[int]] = {}
        self._request: Any = None

    def __call__(self, **inputs: Floats) -> list[Floats]:
        shapes = {name: list(values.shape) for name, values in inputs.items()}
        if shapes != self._shapes:
            self._shapes, self._request = {}, None  # frees the old buffers first
            model = self._model.clone()
            model.reshape(shapes)
            compiled = self._core.compile_model(model, "CPU", self._config)
            self._shapes, self._request = shapes, compiled.create_infer_request()
        return list(self._request.infer(inputs, share_inputs=True).to_tuple())
