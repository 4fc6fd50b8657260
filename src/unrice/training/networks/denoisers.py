"""The default model's denoisers: two U-Nets in a row, a narrow one, and one for single slices.

They work in units of the local sigma, so the scanner's units never reach a weight. Each takes

image, valid, sigma
    (N, 1, D, H, W). `valid` is 0 where the image is masked, missing or padding.
steps
    (N, 3, D, H, W), from `network_inputs`.
texture
    (N, 4), as the estimator gives it.
coils
    (N, 1): the coils combined by sum of squares, or 0 for Gaussian noise.

and gives the noise, Rician bias included, in units of sigma.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from unrice.training.networks.unet import Features, UNet

WIDTHS, FAST_WIDTHS, SLICE_WIDTHS = (16, 64, 128), (16, 32, 64), (32, 64, 128)
STRONG_STEP = 10.0  # in sigmas: larger steps level off, so a hot voxel is just another edge
MAX_NOISE = 6.0  # in sigmas, beyond the floor: the most that any voxel is changed
AXES = (2, 3, 4)


class _View(NamedTuple):
    inputs: Tensor
    steps: Tensor  # in sigmas
    conditions: Tensor
    highest: Tensor

    def limited(self, noise: Tensor) -> Tensor:
        return torch.minimum(noise.clamp(min=-MAX_NOISE), self.highest)


def _view(
    image: Tensor, valid: Tensor, steps: Tensor, sigma: Tensor, texture: Tensor, coils: Tensor
) -> _View:
    floor = (2 * coils - 0.5).clamp(min=0).sqrt()[:, :, None, None, None]
    level, steps = image / sigma, steps / sigma
    near_floor = torch.exp((floor - level).clamp(-60, 3) / 3) * floor.clamp(max=1)
    plateau = 4 * torch.tanh((level - floor) / 16)
    inputs = [5 * torch.tanh(steps / STRONG_STEP), near_floor * valid, (plateau - 1) * valid]
    conditions = torch.cat([2 * texture, torch.log(coils.clamp(min=1))], dim=1)
    # Resampling lowers sigma but not the floor, which is then more sigmas high.
    highest = floor * texture[:, 3:, None, None, None].clamp(min=0).exp() + MAX_NOISE
    return _View(torch.cat([*inputs, 1 - valid], dim=1), steps, conditions, highest)


def _neighbour(values: Tensor, axis: int, offset: int) -> Tensor:
    """The next (1) or previous (-1) voxel along an axis, and 0 beyond the ends."""
    kept = (slice(None),) * axis + (slice(1, None) if offset > 0 else slice(-1),)
    return pad(values[kept], (0, 0) * (4 - axis) + ((0, 1) if offset > 0 else (1, 0)))


def _curvature(steps: Tensor, axes: tuple[int, ...]) -> Tensor:
    """Second differences, which show the noise on slopes so steep that the steps level off."""
    along = [steps[:, axis - 2 : axis - 1] for axis in axes]
    bends = [step - _neighbour(step, axis, -1) for step, axis in zip(along, axes, strict=True)]
    return 3 * torch.tanh(torch.cat(bends, dim=1) / STRONG_STEP)


class Refiner(nn.Module):
    """Looks at the image again, knowing what the first U-Net made of it."""

    def __init__(self) -> None:
        super().__init__()
        self.unet = UNet(13, 2, WIDTHS)
        self.bridge_full = nn.Conv3d(WIDTHS[0], WIDTHS[0], 1, bias=False)
        self.bridge_half = nn.Conv3d(WIDTHS[1], WIDTHS[1], 1, bias=False)
        nn.init.zeros_(self.bridge_full.weight)
        nn.init.zeros_(self.bridge_half.weight)

    def forward(self, view: _View, valid: Tensor, draft: Tensor, earlier: Features) -> Tensor:
        known = draft * valid
        draft_steps = torch.cat([_neighbour(known, axis, 1) - known for axis in AXES], dim=1)
        edges = torch.tanh(view.steps - draft_steps)
        inputs = torch.cat([view.inputs, _curvature(view.steps, AXES), edges, known], dim=1)
        bridged = Features(self.bridge_full(earlier.full), self.bridge_half(earlier.half))
        output, _ = self.unet(inputs, view.conditions, bridged)
        return view.limited(draft + (output[:, :1] - draft) * torch.sigmoid(output[:, 1:]))

    @torch.no_grad()
    def start_from(self, first: UNet) -> None:
        """Copy the first U-Net with rows and columns exchanged, if this one is untrained.

        The two then err differently, so that their mean is at once better than either.
        """
        if self.bridge_full.weight.any():
            return
        for name, weight in first.named_parameters():
            copy = weight.transpose(3, 4) if weight.ndim == 5 else weight
            if name in ("stem.weight", "condition.0.weight"):
                copy = copy[:, [0, 2, 1, *range(3, copy.shape[1])]]
            self.unet.get_parameter(name).zero_()[tuple(map(slice, copy.shape))] = copy


class VolumeDenoiser(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first, self.refiner = UNet(6, 1, WIDTHS), Refiner()

    def forward(self, *inputs: Tensor, refine: bool = True) -> tuple[Tensor, ...]:
        """The first U-Net's draft and its refinement. An exported graph gives only the second."""
        view = _view(*inputs)
        draft, features = self.first(view.inputs, view.conditions)
        draft = view.limited(draft)
        if not refine:
            return (draft,)
        refined = self.refiner(view, inputs[1], draft, features)
        return (refined,) if torch.onnx.is_in_onnx_export() else (draft, refined)


class FastDenoiser(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.unet = UNet(6, 1, FAST_WIDTHS)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        view = _view(*inputs)
        return (view.limited(self.unet(view.inputs, view.conditions)[0]),)


class SliceDenoiser(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.unet = UNet(8, 1, SLICE_WIDTHS, flat=True)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        view = _view(*inputs)
        seen = torch.cat([view.inputs, _curvature(view.steps, AXES[1:])], dim=1)
        return (view.limited(self.unet(seen, view.conditions)[0]),)
