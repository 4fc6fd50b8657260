"""Random numbers, random smooth fields and separable filters."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from unrice.arrays import Floats, along_axes


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def smooth_field(rng: Generator, shape: Sequence[int], lengths: Sequence[float]) -> Floats:
    """A Gaussian random field of unit variance, smooth over `lengths` voxels along each axis."""
    matrices = []
    for size, length in zip(shape, lengths, strict=True):
        knots = np.arange(-2 * length, size + 2 * length, max(length, 1.0))
        kernel = np.exp(-0.5 * ((np.arange(size)[:, None] - knots) / max(length, 0.3)) ** 2)
        matrices.append(unit_rows(kernel))
    white = rng.standard_normal([matrix.shape[1] for matrix in matrices], dtype=np.float32)
    return along_axes(white, matrices)


def unit_rows(matrix: np.ndarray) -> Floats:
    """The filter, scaled so that white noise of unit variance keeps it."""
    scaled: Floats = (matrix / np.linalg.norm(matrix, axis=1, keepdims=True)).astype(np.float32)
    return scaled
