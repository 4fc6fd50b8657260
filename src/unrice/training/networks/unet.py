"""The default denoiser: a three-level 3-D residual U-Net that predicts the noise."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, relu

from unrice.training.networks.layout import channels_last

GRID = (4, 4, 4)  # input sides are multiples of this
REACH = 24  # no voxel further than this from a grid-aligned tile changes the result inside it
TEXTURE_SIZE = 4
STRONG_STEP = 10.0  # in sigmas: larger steps level off, so a hot voxel is just another edge
MAX_NOISE = 6.0  # in sigmas, beyond the floor: the most that any voxel is changed


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv3d(width, width, 3, padding=1)
        self.second = nn.Conv3d(width, width, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        return x + _convolve(self.second, _gated(x, _convolve(self.first, x)))


def _gated(features: Tensor, gate: Tensor) -> Tensor:
    """Lets a layer switch filters off at an edge, which a ReLU learns far more slowly."""
    return features * torch.sigmoid(gate).mul(2)


def _convolve(layer: nn.Conv3d, x: Tensor) -> Tensor:
    # On a CPU in bfloat16, PyTorch 2.13 gives garbage weight gradients for exactly two slices.
    if layer.training and x.shape[2] == 2:
        return layer.forward(pad(x, (0, 0, 0, 0, 0, 1)))[:, :, :2]
    return layer.forward(x)


class UNet(nn.Module):
    """Works in units of the local sigma, so the scanner's units never reach a weight."""

    def __init__(self, widths: tuple[int, int, int] = (16, 64, 128)) -> None:
        super().__init__()
        full, half, quarter = widths
        self.stem = nn.Conv3d(6, full, 3, padding=1)
        self.encode_full = nn.Conv3d(full, full, 3, padding=1)
        self.down_half = nn.Conv3d(full, half, 2, stride=2)
        self.condition = nn.Sequential(
            nn.Linear(TEXTURE_SIZE + 1, 32), nn.ReLU(), nn.Linear(32, half)
        )
        self.encode_half = Residual(half)
        self.down_quarter = nn.Conv3d(half, quarter, 2, stride=2)
        self.core = Residual(quarter)
        self.up_half = nn.ConvTranspose3d(quarter, half, 2, stride=2)
        self.decode_half = Residual(half)
        self.up_full = nn.ConvTranspose3d(half, full, 2, stride=2)
        self.decode_full = nn.Conv3d(full, full, 3, padding=1)
        self.head = nn.Conv3d(full, 1, 3, padding=1, bias=False)
        nn.init.zeros_(self.head.weight)

    def forward(
        self,
        image: Tensor,
        valid: Tensor,
        steps: Tensor,
        sigma: Tensor,
        texture: Tensor,
        coils: Tensor,
    ) -> Tensor:
        """The noise, Rician bias included, in units of sigma.

        Parameters
        ----------
        image, valid, sigma
            (N, 1, D, H, W). `valid` is 0 where the image is masked, missing or padding.
        steps
            (N, 3, D, H, W), from `network_inputs`.
        texture
            (N, 4), as the estimator gives it.
        coils
            (N, 1): the coils combined by sum of squares, or 0 for Gaussian noise.
        """
        floor = (2 * coils - 0.5).clamp(min=0).sqrt()[:, :, None, None, None]
        level = image / sigma
        steps = 5 * torch.tanh(steps / (STRONG_STEP * sigma))
        near_floor = torch.exp((floor - level).clamp(-60, 3) / 3) * floor.clamp(max=1)
        plateau = 4 * torch.tanh((level - floor) / 16)
        features = torch.cat([steps, near_floor * valid, (plateau - 1) * valid, 1 - valid], dim=1)
        condition = self.condition(torch.cat([2 * texture, torch.log(coils.clamp(min=1))], dim=1))

        stem = self.stem(channels_last(features))
        full = _gated(stem, self.encode_full(relu(stem)))
        half = self.encode_half(self.down_half(full) + condition[:, :, None, None, None])
        half = self.decode_half(half + self.up_half(self.core(self.down_quarter(half))))
        full = full + self.up_full(half)
        noise: Tensor = self.head(_gated(full, self.decode_full(relu(full)))).float()
        return torch.minimum(noise.clamp(min=-MAX_NOISE), floor + MAX_NOISE)
