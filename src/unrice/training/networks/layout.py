"""The memory layout of the networks' features."""

import torch
from torch import Tensor


def channels_last(features: Tensor) -> Tensor:
    """The layout in which convolutions train fastest; the inference runtime picks its own."""
    if torch.onnx.is_in_onnx_export():
        return features
    return features.contiguous(memory_format=torch.channels_last_3d)
