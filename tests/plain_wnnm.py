"""WNNM as the paper states it, with a full SVD in float64: what the fast version must equal."""

import itertools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def shrink(group, sigma):
    n, mean = len(group), group.mean(axis=0)
    left, z, right = np.linalg.svd(group - mean, full_matrices=False)
    u = np.sqrt(np.maximum(z**2 - n * sigma**2, 0))
    for _ in range(3):
        u = np.maximum(z - 2 * np.sqrt(2) * np.sqrt(n) * sigma**2 / (u + 1e-16), 0)
    return (left * u) @ right + mean


def nearest(patches, row, column, n, radius=30):
    top, left = max(row - radius, 0), max(column - radius, 0)
    window = patches[top : row + radius + 1, left : column + radius + 1]
    distances = ((window - patches[row, column]) ** 2).sum(axis=(2, 3))
    rows, columns = np.unravel_index(np.argsort(distances, axis=None)[:n], distances.shape)
    return rows + top, columns + left


def plain_wnnm(y, settings):
    """For noise of sigma 1."""
    side, n, x = settings.side, settings.patches, y.astype(np.float64)
    starts = [sorted({*range(0, size - side, settings.stride), size - side}) for size in y.shape]
    references = list(itertools.product(*starts))
    down, across = np.mgrid[:side, :side].reshape(2, -1)
    for done in range(settings.rounds):
        x = x + 0.1 * (y - x)
        if done % 2 == 0:
            n -= 10
            groups = [nearest(sliding_window_view(x, (side, side)), *at, n) for at in references]
        sums, counts = np.zeros_like(x), np.zeros_like(x)
        for (row, column), (rows, columns) in zip(references, groups, strict=True):
            removed = np.mean((y - x)[row : row + side, column : column + side] ** 2)
            sigma = settings.caution * np.sqrt(abs(1 - removed)) if done else 1
            pixels = rows[:, None] + down, columns[:, None] + across
            np.add.at(sums, pixels, shrink(x[pixels], sigma))
            np.add.at(counts, pixels, 1)
        x = sums / counts
    return x
