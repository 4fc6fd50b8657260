"""What the chapter's two networks share: a slice goes in, and its noise comes out."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

DEPTH = 17  # layers; each is 3x3, so this is also how many pixels the network reaches
WIDTH = 64
MIDDLE, SPREAD = 0.4, 0.25  # about the mean and deviation of a noisy slice
OUTPUT_SCALE = 0.04  # so that Adam's first steps on the last layer do not overshoot the noise


class PlanarNetwork(nn.Module):
    """A first convolution, the hidden layers, and a last convolution down to one channel."""

    def __init__(self, hidden: Iterable[nn.Module]) -> None:
        super().__init__()
        self.first = nn.Conv2d(1, WIDTH, 3, padding=1)
        self.hidden = nn.Sequential(*hidden)
        self.last = nn.Conv2d(WIDTH, 1, 3, padding=1, bias=False)
        filters = nn.init.kaiming_normal_(self.first.weight).data
        filters -= 0.8 * filters.mean((2, 3), keepdim=True)  # or brightness would drown the noise
        nn.init.zeros_(self.last.weight)  # training starts from the noisy image, not from worse

    def forward(self, image: Tensor) -> Tensor:
        """The noise, Rician bias included, of (N, 1, H, W) slices with 0 where they are masked."""
        features = self.first((image - MIDDLE) / SPREAD)
        if not torch.onnx.is_in_onnx_export():
            features = features.contiguous(memory_format=torch.channels_last)
        noise: Tensor = self.last(self.hidden(features))
        return noise.float() * OUTPUT_SCALE


def parameter_count(network: nn.Module) -> int:
    return sum(weight.numel() for weight in network.parameters())


def multiplication_count(network: nn.Module) -> int:
    """Per pixel. With no pooling, a convolution multiplies by each of its weights once.

    Batch normalisation costs nothing, because inference folds it into the convolution before it.
    """
    return sum(
        layer.weight.numel()
        if isinstance(layer, nn.Conv2d | nn.PReLU)
        else getattr(layer, "multiplications", 0)
        for layer in network.modules()
    )
