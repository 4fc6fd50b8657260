"""A three-level residual U-Net with gated layers, for volumes or for single slices."""

import itertools
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn.functional import conv3d, pad, relu

from unrice.training.networks.layout import channels_last

GRID = (4, 4, 4)  # input sides are multiples of this
CONDITIONS = 5


class Features(NamedTuple):
    full: Tensor
    half: Tensor


class Residual(nn.Module):
    def __init__(self, width: int, flat: bool) -> None:
        super().__init__()
        self.first, self.second = _layer(width, width, flat), _layer(width, width, flat)

    def forward(self, x: Tensor) -> Tensor:
        return x + _convolve(self.second, _gated(x, _convolve(self.first, x)))


def _layer(inputs: int, outputs: int, flat: bool, bias: bool = True) -> nn.Conv3d:
    size, padding = ((1, 3, 3), (0, 1, 1)) if flat else ((3, 3, 3), (1, 1, 1))
    return nn.Conv3d(inputs, outputs, size, padding=padding, bias=bias)


def _gated(features: Tensor, gate: Tensor) -> Tensor:
    """Lets a layer switch filters off at an edge, which a ReLU learns far more slowly."""
    return features * torch.sigmoid(gate).mul(2)


def _convolve(layer: nn.Conv3d, x: Tensor) -> Tensor:
    # On a CPU in bfloat16, PyTorch 2.13 gives garbage weight gradients for exactly two slices.
    if layer.training and x.shape[2] == 2:
        return cast(Tensor, layer(pad(x, (0, 0, 0, 0, 0, 1))))[:, :, :2]
    return cast(Tensor, layer(x))


def _narrow(layer: nn.Conv3d, x: Tensor) -> Tensor:
    """A convolution with one or two outputs, as a strided one with several times as many.

    The result is the same, in a third of the time: processors work on 16 outputs at once.
    """
    depth = min(layer.kernel_size[0], 2)
    corners = itertools.product(range(depth), range(2), range(2))
    shifted = [pad(layer.weight, (c, 1 - c, b, 1 - b, a, depth - 1 - a)) for a, b, c in corners]
    shape = (4 * depth * layer.out_channels, layer.in_channels, depth**2, 4, 4)
    kernels = channels_last(torch.stack(shifted, dim=1).reshape(shape))
    blocks = conv3d(x, kernels, None, (depth, 2, 2), layer.padding)
    count, _, slices, rows, columns = blocks.shape
    blocks = blocks.reshape(count * layer.out_channels, depth, 2, 2, slices, rows, columns)
    voxels = blocks.permute(0, 4, 1, 5, 2, 6, 3)
    return voxels.reshape(count, layer.out_channels, slices * depth, rows * 2, columns * 2)


class UNet(nn.Module):
    def __init__(
        self, inputs: int, outputs: int, widths: tuple[int, int, int], *, flat: bool = False
    ) -> None:
        """With `flat`, no layer looks across slices."""
        super().__init__()
        full, half, quarter = widths
        stride = (1 if flat else 2, 2, 2)
        self.stem = _layer(inputs, full, flat)
        self.encode_full = _layer(full, full, flat)
        self.down_half = nn.Conv3d(full, half, stride, stride)
        self.condition = nn.Sequential(nn.Linear(CONDITIONS, 32), nn.ReLU(), nn.Linear(32, half))
        self.encode_half = Residual(half, flat)
        self.down_quarter = nn.Conv3d(half, quarter, stride, stride)
        self.core = Residual(quarter, flat)
        self.up_half = nn.ConvTranspose3d(quarter, half, stride, stride)
        self.decode_half = Residual(half, flat)
        self.up_full = nn.ConvTranspose3d(half, full, stride, stride)
        self.decode_full = _layer(full, full, flat)
        self.head = _layer(full, outputs, flat, bias=False)
        nn.init.zeros_(self.head.weight)

    def forward(
        self, inputs: Tensor, conditions: Tensor, earlier: Features | None = None
    ) -> tuple[Tensor, Features]:
        """The output and the last features. `earlier` features are added to the first ones."""
        stem = self.stem(channels_last(inputs))
        if earlier:
            stem = stem + earlier.full
        full = _gated(stem, self.encode_full(relu(stem)))
        half = self.down_half(full) + self.condition(conditions)[:, :, None, None, None]
        half = self.encode_half(half + earlier.half if earlier else half)
        half = self.decode_half(half + self.up_half(self.core(self.down_quarter(half))))
        full = full + self.up_full(half)
        full = _gated(full, self.decode_full(relu(full)))
        return _narrow(self.head, full).float(), Features(full, half)
