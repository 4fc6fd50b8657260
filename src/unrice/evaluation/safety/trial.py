"""What every check consists of: scans whose truth is known, and a way to score their outputs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from unrice.arrays import Bools, Floats
from unrice.evaluation.safety.results import Figure
from unrice.volume import Volume

TILE = 12  # voxels: wider than the reach of the errors that a denoiser makes alike


class Case(NamedTuple):
    truth: Floats
    noisy: Volume


class Score(NamedTuple):
    label: str
    figure: Figure | None
    decimals: int
    counted: str = "voxels"


@dataclass(frozen=True)
class Trial:
    title: str
    reading: str
    cases: Sequence[Case]
    score: Callable[[Sequence[Floats]], Iterable[Score]]  # from one output for each case


def mean_of(samples: np.ndarray | Sequence[float]) -> Figure:
    """The mean of independent samples."""
    count = len(samples)
    error = float(np.std(samples, ddof=1) / np.sqrt(count)) if count > 1 else None
    return Figure(float(np.mean(samples)), error, count)


def mean_over(values: np.ndarray, region: Bools, weights: np.ndarray | None = None) -> Figure:
    """The mean of a value for each voxel of the region.

    Denoising makes neighbours alike, so the standard error takes tiles, not voxels, as independent.
    """
    weights = np.ones(len(values)) if weights is None else weights
    mean = np.average(values.astype(float), weights=weights)
    _, tile = np.unique(np.argwhere(region) // TILE @ [2**40, 2**20, 1], return_inverse=True)
    pulls = np.bincount(tile, weights * (values - mean)) / weights.sum()
    error = float(np.sqrt(pulls @ pulls * len(pulls) / (len(pulls) - 1)))
    return Figure(float(mean), error, len(values))
