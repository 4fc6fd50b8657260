"""Local response normalisation and PReLU, in forms that run several times faster than PyTorch's."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, prelu

K, ALPHA, BETA = 2.0, 0.1, 0.75
WINDOW = 5


class LocalResponseNorm(nn.Module):
    """b_i = a_i / (K + ALPHA * sum of a_j^2 over the WINDOW channels around i) ^ BETA.

    This is the chapter's equation 6.7. MATLAB, PyTorch and ONNX divide ALPHA by WINDOW instead.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        index = torch.arange(channels)
        near = (index[:, None] - index).abs() <= WINDOW // 2
        # Not buffers: they are no weights, and a model file should not store them as such.
        self._band, self._k = ALPHA * near[:, :, None, None], torch.full((channels,), K)
        self.multiplications = 4 * channels  # the square, ALPHA, the power and the quotient

    def forward(self, x: Tensor) -> Tensor:
        band, k = self._band.to(x), self._k.to(x)
        if self.training:
            normalised: Tensor = _Normalise.apply(x, band, k)  # type: ignore[no-untyped-call]
            return normalised
        root = conv2d(x * x, band, k).sqrt()
        return x / (root * root.sqrt())  # BETA is 1/2 + 1/4


class _Normalise(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, band: Tensor, k: Tensor) -> Tensor:
        total = conv2d(x * x, band, k)
        gain = total.rsqrt()
        gain *= gain.sqrt()
        y = x * gain
        context.save_for_backward(x, band, gain, torch.div(y, total, out=total))
        return y

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        x, band, gain, ratio = context.saved_tensors
        neighbours = conv2d(gradient * ratio, -2 * BETA * band)  # the band is symmetric
        return neighbours.mul_(x).addcmul_(gradient, gain), None, None


class PReLU(nn.PReLU):
    def forward(self, input: Tensor) -> Tensor:
        if not self.training:
            return super().forward(input)
        slopes = self.weight.to(input.dtype)
        rectified: Tensor = _Rectify.apply(input, slopes)  # type: ignore[no-untyped-call]
        return rectified


class _Rectify(torch.autograd.Function):
    """On a CPU, PyTorch's own gradient of PReLU takes longer than all the rest of a block."""

    @staticmethod
    def forward(context: Any, x: Tensor, slopes: Tensor) -> Tensor:
        context.save_for_backward(x, slopes)
        return prelu(x, slopes)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        x, slopes = context.saved_tensors
        above = torch.ops.aten.threshold_backward(gradient, x, 0)
        below = gradient - above
        return above.addcmul_(below, slopes[:, None, None]), below.mul_(x).sum((0, 2, 3))
