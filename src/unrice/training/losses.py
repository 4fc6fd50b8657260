"""What the default model's two networks minimise."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool3d

from unrice.training.networks.estimator import CELL

AIR_WEIGHT = 0.15
AIR_LEVEL = 0.03  # of the reference intensity
LESION_WEIGHT = 2.0  # erasing a lesion matters more than its few voxels would say
GOOD_ENOUGH = 0.02  # an error this far below sigma squared is not worth chasing
VOXELS = (1, 2, 3, 4)


def denoising_loss(denoised: Tensor, batch: dict[str, Tensor]) -> Tensor:
    """The log of each patch's mean squared error, so a decibel counts alike at every level."""
    clean, sigma = batch["clean"], batch["sigma"]
    weight = batch["valid"] * torch.where(clean.abs() > AIR_LEVEL, 1.0, AIR_WEIGHT)
    weight = weight * (1 + LESION_WEIGHT * batch["lesions"])
    total = weight.sum(VOXELS) + 1
    error = (weight * ((denoised - clean) / sigma) ** 2).sum(VOXELS) / total
    evidence = (6 * total / clean[0].numel()).clamp(
        max=1
    )  # a nearly empty patch gives a noisy gradient
    return (evidence * torch.log(error + GOOD_ENOUGH)).mean()


def estimation_loss(
    estimate: tuple[Tensor, Tensor, Tensor], sigma: Tensor, texture: Tensor, valid: Tensor
) -> Tensor:
    """A robust negative log likelihood of log sigma, per cell and pooled, plus texture error."""
    log_sigma, spread, estimated_texture = estimate
    error = log_sigma - avg_pool3d(sigma, CELL).log()
    weight = (avg_pool3d(valid, CELL) * 8).clamp(max=1)
    total = weight.sum(VOXELS) + 1e-3
    present = total.clamp(max=1)
    per_cell = spread.log() + 3 * torch.log1p((error / spread) ** 2 / 5)  # Student's t

    # Inference averages cells by their precision, so errors that cells share matter most.
    precision = weight / spread.detach() ** 2
    pooled = (precision * error).sum(VOXELS) / (precision.sum(VOXELS) + 1e-3)
    texture_error = (estimated_texture - texture).square().sum(dim=1)
    per_patch = (
        (weight * per_cell).sum(VOXELS) / total
        + 8 * (pooled**2 + 0.02**2).sqrt()
        + 6 * (texture_error + 0.03**2).sqrt()
    )
    return (present * per_patch).mean()
