"""From PyTorch to ONNX and back. The graphs hold the only copy of a model's weights."""

import copy
import io
import warnings
from collections.abc import Sequence

import onnx
import torch
from torch import Tensor, nn

from unrice.errors import InputError
from unrice.weights import ModelFile

OPSET = 17


def to_onnx(network: nn.Module, inputs: dict[str, Tensor], outputs: Sequence[str]) -> bytes:
    """A graph that takes images of any size, with its weights under their PyTorch names."""
    sides = {4: {2: "rows", 3: "columns"}, 5: {2: "depth", 3: "rows", 4: "columns"}}
    graph = io.BytesIO()
    with warnings.catch_warnings():
        # The newer exporter takes far longer, and writes this machine's paths into the graph.
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.filterwarnings("ignore", "Constant folding")
        torch.onnx.export(
            copy.deepcopy(network).cpu().eval(),
            tuple(inputs.values()),
            graph,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes={name: sides[x.ndim] for name, x in inputs.items() if x.ndim in sides},
            opset_version=OPSET,
            do_constant_folding=False,
            dynamo=False,
        )
    return graph.getvalue()


def load_weights(networks: nn.Module, model: ModelFile) -> None:
    """Set each network's weights from the model's graph of the same name."""
    try:
        for name, network in networks.named_children():
            stored = onnx.load_from_string(model.graphs[name]).graph.initializer
            weights = {w.name: torch.tensor(onnx.numpy_helper.to_array(w)) for w in stored}
            network.load_state_dict(weights)
    except (KeyError, RuntimeError) as error:
        raise InputError(f"{model.name} is another kind of network than this recipe's") from error
