"""Small lesions near the limit of visibility, which a denoiser would otherwise learn to erase."""

import numpy as np
from numpy.random import Generator

from unrice.arrays import Floats
from unrice.training.simulation.fields import log_uniform

REACH = 4
OFFSETS = np.mgrid[-REACH : REACH + 1, -REACH : REACH + 1, -REACH : REACH + 1].reshape(3, -1).T


def with_lesions(
    rng: Generator, clean: Floats, sigma: float, thickness: float, grain: float
) -> tuple[Floats, Floats]:
    """The patch with bright and dark spots (round, angular, flat or long), and where they are."""
    change, cover = np.zeros((2, *np.array(clean.shape) + 2 * REACH), np.float32)
    for _ in range(rng.integers(1, 3 + clean.size // 2500)):
        centre = rng.integers(clean.shape)
        if clean[tuple(centre)] < 0.1:
            continue
        radii = log_uniform(rng, 0.8 * grain, 2.2) * np.exp(rng.normal(0, 0.17, 3))
        radii[0] = max(radii[0] / thickness, 0.6)
        position = (OFFSETS - rng.uniform(-0.5, 0.5, 3)) / radii
        if rng.random() < 0.5:
            position = position @ np.linalg.qr(rng.standard_normal((3, 3)))[0]
        squareness = rng.choice([2, 2, 4, 8])
        radius = (np.abs(position) ** squareness).sum(axis=1) ** (1 / squareness)
        profile = np.clip(0.5 + (1 - radius) * log_uniform(rng, 1, 8), 0, 1)
        contrast = min(sigma * log_uniform(rng, 1.8 * grain, 7), 0.7) * rng.choice([-1, 1])
        around = tuple(slice(c, c + 2 * REACH + 1) for c in centre)
        profile = profile.reshape(change[around].shape)
        change[around] += contrast * profile
        cover[around] += profile
    if rng.random() < 0.1:  # a hot voxel
        change[tuple(rng.integers(clean.shape) + REACH)] += sigma * log_uniform(rng, 10, 300)
    inner = (slice(REACH, -REACH),) * 3
    return np.maximum(clean + change[inner], 0), cover[inner].clip(max=1)
