"""Scores on subjects that training never sees, over regions far larger than a patch."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from unrice.arrays import Floats, network_inputs
from unrice.methods.tiling import cut, round_up
from unrice.noise import add_rician_noise
from unrice.training.networks.estimator import CELL, TEXTURE_SIZE
from unrice.training.simulation.anatomy import Source, render

PERCENTS = (4, 9, 25)
REGION = (48, 128, 128)
MAX_SCANS = 4
SLICE_GAP = 8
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


def score(networks: nn.ModuleDict, cases: Sequence[Case], device: torch.device) -> dict[str, float]:
    """The gain in dB of each denoiser when told sigma; and the estimator's error in percent."""
    scores: dict[str, list[float]] = defaultdict(list)
    for percent, clean, noisy in cases:
        box = tuple(slice(0, round_up(n, c)) for n, c in zip(clean.shape, CELL, strict=True))
        volume = [cut(each, box) for each in (clean, noisy)]
        slices = [each[0, 0, : len(clean) : SLICE_GAP, None, None] for each in volume]
        truth, seen = _tensors(volume, device)
        draft, refined = _gains(networks["denoiser"], truth, seen, percent)
        scores[f"gain at {percent} % (dB)"].append(refined)
        scores["gain of the first U-Net (dB)"].append(draft)
        scores["gain with fast (dB)"] += _gains(networks["fast"], truth, seen, percent)
        scores["gain on slices (dB)"] += _gains(
            networks["slices"], *_tensors(slices, device), percent
        )

        log_sigma, spread, _ = networks["estimator"](*seen)
        precision = nn.functional.avg_pool3d(seen[1], CELL) / spread**2
        estimate = ((precision * log_sigma).sum() / precision.sum()).exp().item()
        scores["error in sigma (%)"].append(100 * abs(100 * estimate / percent - 1))
    return {name: float(np.mean(values)) for name, values in scores.items()}


def _tensors(pair: Sequence[Floats], device: torch.device) -> tuple[Tensor, list[Tensor]]:
    clean, noisy = pair
    seen = network_inputs(noisy, (noisy != 0).astype(np.float32)).values()
    return torch.tensor(clean, device=device), [torch.tensor(each, device=device) for each in seen]


def _gains(denoiser: nn.Module, clean: Tensor, seen: list[Tensor], percent: int) -> list[float]:
    noisy = seen[0]
    sigma = torch.full_like(noisy, percent / 100)
    white, one_coil = noisy.new_zeros(len(noisy), TEXTURE_SIZE), noisy.new_ones(len(noisy), 1)

    def error(image: Tensor) -> Tensor:
        return (image - clean)[clean > HEAD].square().mean()

    found = denoiser(*seen, sigma, white, one_coil)
    return [10 * (error(noisy) / error(noisy - sigma * noise)).log10().item() for noise in found]
