"""An 8-bit copy of a denoiser's graph, which x86 processors run about twice as fast."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
import onnx
import torch
from onnx.helper import make_node
from torch import Tensor, nn

CLIPPED = 2e-5  # the share of a layer's inputs that may fall outside its range
WEIGHT_LIMIT = 63  # seven bits: without VNNI, a processor's sums of eight-bit products overflow
# These take little time, and carry the noise itself, which eight bits would round too coarsely.
KEPT_IN_FLOAT = ("stem", "down_half", "down_quarter", "bridge_full", "bridge_half")

Ranges = dict[str, tuple[float, float]]


def input_ranges(network: nn.Module, batches: Iterable[Sequence[Tensor]]) -> Ranges:
    """What each convolution sees when the network is called on these, by the name of its weight."""
    seen: dict[str, list[np.ndarray]] = {}

    def note(name: str, _: nn.Module, inputs: tuple[Tensor]) -> None:
        seen.setdefault(f"{name}.weight", []).append(inputs[0].flatten()[::7].cpu().numpy().copy())

    hooks = [
        layer.register_forward_pre_hook(partial(note, name))
        for name, layer in network.named_modules()
        if isinstance(layer, nn.Conv3d) and not name.endswith(KEPT_IN_FLOAT)
    ]
    with torch.no_grad():
        for batch in batches:
            network(*batch)
    for hook in hooks:
        hook.remove()
    ends = {
        name: np.quantile(np.concatenate(v), [CLIPPED, 1 - CLIPPED]) for name, v in seen.items()
    }
    return {name: (float(low), float(high)) for name, (low, high) in ends.items()}


def quantised(graph: bytes, ranges: Ranges) -> bytes:
    """The graph with each of those convolutions between quantising and dequantising nodes."""
    model = onnx.load_from_string(graph)
    constants = {each.name: onnx.numpy_helper.to_array(each) for each in model.graph.initializer}
    constants["lowest"] = np.array(-1e30, np.float32)
    nodes = []
    for node in model.graph.node:
        if node.op_type == "Conv" and (name := node.input[1]) in ranges:
            (low, high), weights = ranges[name], constants.pop(name)
            levels, zero = (255, np.uint8(0)) if low >= 0 else (127, np.int8(0))
            steps = np.abs(weights).max(axis=(1, 2, 3, 4), keepdims=True).clip(1e-9) / WEIGHT_LIMIT
            constants |= {
                f"{name}.whole": np.round(weights / steps).astype(np.int8),
                f"{name}.steps": steps.ravel(),
                f"{name}.step": np.array(max(high, -low, 1e-6) / levels, np.float32),
                f"{name}.zero": np.array(zero),
            }
            scale = [f"{name}.step", f"{name}.zero"]
            nodes += [
                # Changes nothing, but OpenVINO fuses the rounding into it, sparing two copies.
                make_node("Max", [node.input[0], "lowest"], [f"{name}.same"]),
                make_node("QuantizeLinear", [f"{name}.same", *scale], [f"{name}.rounded"]),
                make_node("DequantizeLinear", [f"{name}.rounded", *scale], [f"{name}.input"]),
                make_node("DequantizeLinear", [f"{name}.whole", f"{name}.steps"], [name], axis=0),
            ]
            node.input[0] = f"{name}.input"
        nodes.append(node)
    stored = [onnx.numpy_helper.from_array(values, name) for name, values in constants.items()]
    inputs, outputs = model.graph.input, model.graph.output
    model.graph.CopyFrom(onnx.helper.make_graph(nodes, model.graph.name, inputs, outputs, stored))
    return bytes(model.SerializeToString())
