"""Shrinking the singular values of each group of patches, and laying the patches back."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unrice.arrays import Floats
from unrice.methods.wnnm import eigen
from unrice.methods.wnnm.lanes import (
    LANES,
    Lanes,
    aligned_zeros,
    compiled,
    full,
    if_less,
    lane_numbers,
    load,
    root,
    store,
    total,
)
from unrice.methods.wnnm.matching import Matches, position
from unrice.methods.wnnm.products import multiply

WEIGHT = 2 * 2**0.5  # the paper's c
REWEIGHTINGS = 3
PRECISION = 1e-7  # of a Gram matrix in float32, beside its trace


class Workspace(NamedTuple):
    group: Floats  # a row for each patch, less the mean
    mean: Floats
    gram: Floats
    directions: Floats  # a row for each singular value that is kept
    directions_by_column: Floats
    amounts: Floats  # of each direction in each patch
    rebuilt: Floats
    eigen: eigen.Workspace


def workspace(side: int, patches: int) -> Workspace:
    size = side**2
    matrices = [aligned_zeros(max(patches, size), size) for _ in Workspace._fields[:-1]]
    return Workspace._make([*matrices, eigen.workspace(size)])


def smallest_kept(patches: int) -> float:
    """The square of the singular value below which `_gains` is 0, for unit noise."""
    weight = WEIGHT * patches**0.5
    squares = patches + np.linspace(0, 4 * weight, 2000)[1:]
    shrunk = np.sqrt(squares - patches)
    for _ in range(REWEIGHTINGS):
        shrunk = np.maximum(np.sqrt(squares) - weight / shrunk, 1e-9)
    return float(squares[np.argmax(shrunk > 1e-9) - 1])


@compiled
def shrink_groups(
    image: Floats,
    side: int,
    top: int,
    lefts: NDArray[np.intp],
    matches: Matches,
    variances: Floats,
    cutoff: float,
    sums: Floats,
    uses: Floats,
    work: Workspace,
) -> None:
    """Denoise the groups of one row of patches. Add them to `sums`, and count them in `uses`."""
    size, patches = side**2, matches.shape[1]
    for index in range(len(lefts)):
        for k in range(patches):
            row, column = position(matches[index, k], top, lefts[index])
            for i in range(side):
                store(work.group, k, i * side, load(image, row + i, column))
            store(work.group, k, size, 0)
        _centre(work.group, work.mean, patches, size)
        is_sound = _shrink(patches, size, variances[index], cutoff, work)
        result = work.rebuilt if is_sound else work.group
        for k in range(patches):
            row, column = position(matches[index, k], top, lefts[index])
            uses[row, column] += 1
            for i in range(side):
                values = load(result, k, i * side) + load(work.mean, 0, i * side)
                values = if_less(lane_numbers(), side, values, 0)
                store(sums, row + i, column, load(sums, row + i, column) + values)


@compiled
def _centre(group: Floats, mean: Floats, patches: int, size: int) -> None:
    for j in range(0, size, LANES):
        average = full(0)
        for k in range(patches):
            average += load(group, k, j)
        average /= patches
        store(mean, 0, j, average)
        for k in range(patches):
            store(group, k, j, load(group, k, j) - average)


@compiled
def _shrink(patches: int, size: int, variance: float, cutoff: float, work: Workspace) -> bool:
    """Fill in `work.rebuilt`, and return whether it can be trusted."""
    group, gram, inner = work.group, work.gram, work.eigen
    multiply(group.T, group, gram, size, patches, size)
    trace = 0.0
    for j in range(size):
        trace += gram[j, j]
    threshold = max(cutoff * variance, PRECISION * trace)
    steps = rank = 0
    if trace > threshold:
        # Scaled to a trace of 1, or the squares of its entries could overflow.
        for i in range(size):
            for j in range(0, size, LANES):
                store(gram, i, j, load(gram, i, j) * (1 / trace))
        steps, rank = eigen.tridiagonalise(gram, size, threshold / trace, inner)
        eigen.solve_tridiagonal(steps, rank, threshold / trace, 1.001, inner)

    multiply(inner.vectors.T, inner.basis, work.directions, rank, steps, size)
    multiply(inner.basis.T, inner.vectors, work.directions_by_column, size, steps, rank)
    multiply(group, work.directions_by_column, work.amounts, patches, size, rank)
    for j in range(0, rank, LANES):
        gains = _gains(load(inner.values, 0, j) * trace, patches, variance)
        for k in range(patches):
            store(work.amounts, k, j, gains * load(work.amounts, k, j))
    multiply(work.amounts, work.directions, work.rebuilt, patches, rank, size)

    # No singular value may lose more than the threshold. Lanczos steps can miss one of two that
    # are equal, which happens only in a drawing without noise, and that is best left alone.
    lost = _squared_distance(group, work.rebuilt, patches, size)
    return lost <= min(patches, size) * threshold


@compiled
def _gains(squares: Lanes, patches: int, variance: float) -> Lanes:
    """The share that is kept of each singular value, given its square."""
    values, weight = root(squares), WEIGHT * np.sqrt(patches) * variance
    shrunk = squares - patches * variance
    shrunk = root(if_less(shrunk, 0, 0, shrunk))
    for _ in range(REWEIGHTINGS):
        shrunk = values - weight / (shrunk + 1e-16)
        shrunk = if_less(shrunk, 0, 0, shrunk)
    return shrunk / values


@compiled
def _squared_distance(a: Floats, b: Floats, rows: int, columns: int) -> float:
    sums = full(0)
    for i in range(rows):
        in_row = full(0)
        for j in range(0, columns, LANES):
            difference = load(a, i, j) - load(b, i, j)
            in_row += difference * difference
        sums += in_row
    return float(total(sums))
