"""DnCNN (Zhang et al. 2017), the network that the chapter starts from and compares with."""

import torch
from torch import nn

from unrice.training.networks.planar import DEPTH, WIDTH, PlanarNetwork

MOMENTUM = 0.05  # a batch of 25 patches gives rough statistics, so many batches are averaged
HALF = WIDTH // 2


class DnCNN(PlanarNetwork):
    """Starts as a linear filter: channels come in opposite pairs, and relu(x) - relu(-x) is x.

    From independent random weights, a plain stack this deep scrambles its input, and spends much
    of a short training run on finding it again.
    """

    def __init__(self) -> None:
        super().__init__([nn.ReLU(), *(_layer() for _ in range(DEPTH - 2))])
        for values in self.first.parameters():
            values.data[HALF:] = -values.data[:HALF]


def _layer() -> nn.Module:
    convolution = nn.Conv2d(WIDTH, WIDTH, 3, padding=1, bias=False)
    rotation = nn.init.orthogonal_(torch.empty(HALF, HALF)).contiguous()
    pairs = torch.tensor([[1.0, -1.0], [-1.0, 1.0]])
    convolution.weight.data.zero_()[:, :, 1, 1] = torch.kron(pairs, rotation)
    return nn.Sequential(convolution, nn.BatchNorm2d(WIDTH, momentum=MOMENTUM), nn.ReLU())
