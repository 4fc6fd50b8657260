"""Scores on subjects that training never sees, over regions far larger than a patch."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from unrice.arrays import Floats, network_inputs
from unrice.methods.tiling import cut, round_up
from unrice.noise import add_rician_noise
from unrice.training.networks.estimator import CELL
from unrice.training.networks.unet import TEXTURE_SIZE
from unrice.training.simulation.anatomy import Source, render

PERCENTS = (4, 9, 25)
REGION = (48, 128, 128)
MAX_SCANS = 4
HEAD = 0.04  # of the reference intensity: air would flatter the score

Case = tuple[int, Floats, Floats]  # percent, clean, noisy


def validation_cases(sources: Sequence[Source]) -> list[Case]:
    cases = []
    for index, source in enumerate(sources[:MAX_SCANS]):
        clean = source.data
        if source.is_tissue_map:
            clean = render(np.random.default_rng(index), source).clean
        starts = np.maximum((np.array(clean.shape) - REGION) // 2, 0)
        clean = clean[tuple(slice(a, a + n) for a, n in zip(starts, REGION, strict=True))]
        cases += [(p, clean, add_rician_noise(clean, p, reference=1, seed=p)) for p in PERCENTS]
    return cases


def score(
    denoiser: nn.Module, estimator: nn.Module, cases: Sequence[Case], device: torch.device
) -> dict[str, float]:
    """Per level, the gain in dB when told sigma; and the estimator's mean error in percent."""
    scores: dict[str, list[float]] = {}
    for percent, *volumes in cases:
        box = tuple(slice(0, round_up(n, c)) for n, c in zip(volumes[0].shape, CELL, strict=True))
        seen = network_inputs(cut(volumes[1], box), cut(volumes[1] != 0, box))
        clean, noisy, valid, steps = (
            torch.from_numpy(volume).to(device) for volume in (cut(volumes[0], box), *seen.values())
        )
        sigma = torch.full_like(noisy, percent / 100)
        white, one_coil = noisy.new_zeros(1, TEXTURE_SIZE), noisy.new_ones(1, 1)
        denoised = noisy - sigma * denoiser(noisy, valid, steps, sigma, white, one_coil)
        before, after = ((x - clean)[clean > HEAD].square().mean() for x in (noisy, denoised))
        scores.setdefault(f"gain at {percent} % (dB)", []).append(
            10 * (before / after).log10().item()
        )

        log_sigma, spread, _ = estimator(noisy, valid, steps)
        precision = nn.functional.avg_pool3d(valid, CELL) / spread**2
        estimate = ((precision * log_sigma).sum() / precision.sum()).exp().item()
        scores.setdefault("error in sigma (%)", []).append(100 * abs(100 * estimate / percent - 1))
    return {name: float(np.mean(values)) for name, values in scores.items()}
