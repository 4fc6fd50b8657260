"""Small lesions near the limit of visibility, which a denoiser would otherwise learn to erase."""

import numpy as np
from numpy.random import Generator

from unrice.arrays import Floats
from unrice.training.simulation.fields import log_uniform

REACH = 4
OFFSETS = np.mgrid[-REACH : REACH + 1, -REACH : REACH + 1, -REACH : REACH + 1].reshape(3, -1).T


def with_lesions(rng: Generator, clean: Floats, sigma: float, thickness: float) -> Floats:
    """The patch with bright and dark spots in its tissue: round, angular, flat or long."""
    change = np.zeros(np.array(clean.shape) + 2 * REACH, np.float32)
    for _ in range(rng.integers(1, 12)):
        centre = rng.integers(clean.shape)
        if clean[tuple(centre)] < 0.1:
            continue
        radii = log_uniform(rng, 0.8, 2.4) * np.exp(rng.normal(0, 0.2, 3))
        radii[0] = max(radii[0] / thickness, 0.6)
        position = (OFFSETS - rng.uniform(-0.5, 0.5, 3)) / radii
        if rng.random() < 0.5:
            position = position @ np.linalg.qr(rng.standard_normal((3, 3)))[0]
        squareness = rng.choice([2, 2, 4, 8])
        radius = (np.abs(position) ** squareness).sum(axis=1) ** (1 / squareness)
        profile = np.clip(0.5 + (1 - radius) * log_uniform(rng, 1, 8), 0, 1)
        contrast = min(sigma * log_uniform(rng, 1.5, 7), 0.7) * rng.choice([-1, 1])
        around = change[tuple(slice(c, c + 2 * REACH + 1) for c in centre)]
        around += contrast * profile.reshape(around.shape)
    if rng.random() < 0.1:  # a hot voxel
        change[tuple(rng.integers(clean.shape) + REACH)] += sigma * log_uniform(rng, 10, 300)
    inner = slice(REACH, -REACH)
    return np.maximum(clean + change[inner, inner, inner], 0)
