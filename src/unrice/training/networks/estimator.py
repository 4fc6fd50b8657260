"""The noise estimator: the level in each small cell of a block, and how far to trust it."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool3d, interpolate, relu, softplus

from unrice.training.networks.layout import channels_last

CELL = (4, 8, 8)
TEXTURE_SIZE = 4
TINY = 1e-7  # of the image's typical intensity, which the caller scales to about 1
MIN_SPREAD = 0.02


def _pointwise(*widths: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Conv3d(inputs, outputs, 1), nn.ReLU()]
    return nn.Sequential(*layers[:-1])


class Estimator(nn.Module):
    """Equivariant to scale by construction.

    Filters without biases measure local energies, and the layers after them see only the ratios
    of those energies. Cells full of anatomy learn to report a wide spread, so that flat tissue
    and air decide the map.
    """

    def __init__(self, filters: int = 32, width: int = 64) -> None:
        super().__init__()
        self.stem = nn.Conv3d(3, filters, 4, stride=2, padding=1, bias=False)
        self.refine = nn.Conv3d(filters, filters, (1, 3, 3), padding=(0, 1, 1), bias=False)
        self.describe = _pointwise(3 * filters + 6, width, width)
        self.gather = nn.Conv3d(width, width, (1, 2, 2), stride=(1, 2, 2))
        self.summarise = _pointwise(width, width, width + 1)
        self.level = _pointwise(2 * width, width, width, 2)
        self.texture = _pointwise(width, width, TEXTURE_SIZE)

    def forward(self, image: Tensor, valid: Tensor, steps: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each cell's log sigma and the standard error of that, and the block's noise texture.

        The texture is the noise's correlation between neighbours along each axis, and the log of
        the factor by which resampling has lowered sigma since the magnitude was taken.
        """
        linear = self.stem(channels_last(steps))
        rectified = linear.abs()
        responses = torch.cat([rectified, self.refine(rectified).abs()], dim=1)
        filled = avg_pool3d(valid, 4)
        share = filled + 1e-3
        energy = torch.log(avg_pool3d(responses.float(), 2) / share + TINY)
        brightness, shape = _histogram(image, valid, filled)

        local = energy.mean(dim=1, keepdim=True)
        occupied = avg_pool3d(filled, (1, 2, 2))
        scale = avg_pool3d(local * filled, (1, 2, 2)) / (occupied + 1e-6)
        offset = local - scale.repeat_interleave(2, dim=3).repeat_interleave(2, dim=4)
        snr = (brightness - local).clamp(-2, 6) - 2
        spectrum = 2 * (energy - local).clamp(-4, 4)
        calm = 3 * (_calm_energy(rectified.float(), valid) - local).clamp(-4, 4)
        ratios = torch.cat([spectrum, 2 * offset, snr, filled, shape, calm], dim=1)
        present = (filled * 64).clamp(max=1)
        cells = relu(self.gather(relu(self.describe(channels_last(ratios))) * present))

        summary = self.summarise(cells).float()
        attention = occupied * torch.exp(summary[:, :1].clamp(-8, 8))
        context = _total(attention * summary[:, 1:]) / (_total(attention) + 1e-9)
        level = self.level(torch.cat([cells, context.expand_as(cells)], dim=1)).float()
        spread = MIN_SPREAD + softplus(level[:, 1:] - 1)
        return scale + level[:, :1], spread, self.texture(context).float().flatten(1)


def _calm_energy(responses: Tensor, valid: Tensor) -> Tensor:
    """Each small block's log responses where it is calmest, which is between its edges."""
    unrest = responses.detach().mean(dim=1, keepdim=True)
    typical = avg_pool3d(unrest, 2) + TINY
    ratio = unrest / interpolate(typical, scale_factor=2.0)
    weight = avg_pool3d(valid, 2) / (ratio + 0.1) ** 3
    return torch.log(avg_pool3d(responses * weight, 2) / (avg_pool3d(weight, 2) + 1e-6) + TINY)


def _histogram(image: Tensor, valid: Tensor, filled: Tensor) -> tuple[Tensor, Tensor]:
    """Each small block's log mean, and three ratios of its other means to that.

    These tell air from dark tissue, whatever the correlation of the noise.
    """
    size = image.abs() * valid

    def log_mean(values: Tensor) -> Tensor:
        return torch.log(avg_pool3d(values, 4) / (filled + 1e-6) + TINY**2)

    brightness = torch.log(avg_pool3d(image * valid, 4).abs() / (filled + 1e-3) + TINY)
    mean = log_mean(size)
    above, below = log_mean(size * size) / 2 - mean, mean - 2 * log_mean(size.sqrt())
    shape = [30 * above.clamp(0, 0.25) - 2, 50 * below.clamp(0, 0.15) - 2]
    return brightness, torch.cat([*shape, 100 * (above - 2 * below).clamp(-0.05, 0.05)], dim=1)


def _total(cells: Tensor) -> Tensor:
    return cells.sum(dim=(2, 3, 4), keepdim=True)
