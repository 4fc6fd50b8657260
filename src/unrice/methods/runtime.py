"""ONNX graphs on the CPU, by OpenVINO. No other module imports it."""

import os
import platform
from typing import Any, Protocol

from unrice.arrays import Floats, Shapes
from unrice.errors import InputError
from unrice.methods.gpu import CudaGraph
from unrice.resources import Engine
from unrice.weights import ModelFile

# Importing OpenVINO sends usage statistics unless this is set first.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import openvino

HAS_FAST_INTEGERS = platform.machine().lower() in ("x86_64", "amd64")


class Graph(Protocol):
    """A network, for one thread at a time."""

    is_compact: bool  # whether its features take 16 bits or fewer

    def prepare(self, shapes: Shapes) -> None:
        """Do now what the first call on inputs of these shapes would have to."""

    def __call__(self, **inputs: Floats) -> list[Floats]: ...


def load_graph(model: ModelFile, name: str, engine: Engine) -> Graph:
    """The quickest form of a model's graph."""
    exact = bool(os.environ.get("UNRICE_FLOAT32"))
    integers = model.graphs.get(f"{name}-int8") if HAS_FAST_INTEGERS and not exact else None
    try:
        if engine.device == "cuda":
            return CudaGraph(model.graphs[name])
        return CpuGraph(integers or model.graphs[name], engine.threads, exact=exact)
    except (KeyError, RuntimeError) as error:
        raise InputError(f"{model.name} is a damaged model file") from error


class CpuGraph:
    """Compiled for the shapes of its latest inputs."""

    def __init__(self, onnx: bytes, threads: int, *, exact: bool) -> None:
        """With `exact`, use float32 even on a processor that has bfloat16."""
        self._core = openvino.Core()
        self._model = self._core.read_model(onnx)
        has_bfloat16 = "BF16" in self._core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        self.is_compact = has_bfloat16 and not exact
        self._config = {
            # Named outright: on Arm the default is float16, whose range is too small.
            "INFERENCE_PRECISION_HINT": "bf16" if self.is_compact else "f32",
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_HYPER_THREADING": True,
            "ENABLE_CPU_PINNING": False,  # pinned processes would all pick the same cores
            # What these fuse depends on the number of threads, and so would the rounding.
            "SNIPPETS_MODE": "DISABLE",
        }
        self._shapes: Shapes = {}
        self._request: Any = None

    def prepare(self, shapes: Shapes) -> None:
        if shapes != self._shapes:
            self._shapes, self._request = {}, None  # frees the old buffers first
            model = self._model.clone()
            model.reshape(shapes)
            compiled = self._core.compile_model(model, "CPU", self._config)
            self._shapes, self._request = shapes, compiled.create_infer_request()

    def __call__(self, **inputs: Floats) -> list[Floats]:
        self.prepare({name: list(values.shape) for name, values in inputs.items()})
        return list(self._request.infer(inputs, share_inputs=True).to_tuple())
