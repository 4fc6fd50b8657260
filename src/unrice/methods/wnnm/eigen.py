"""The eigenvalues of a small Gram matrix that pass a threshold, and their vectors.

Lanczos steps reduce the matrix to a tridiagonal one, and stop once no more such values are to be
found. Bisection and inverse iteration then solve that for sixteen values at a time.
"""

from typing import NamedTuple

import numpy as np

from unrice.arrays import Floats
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
    spread,
    store,
)
from unrice.methods.wnnm.products import dot, multiply_row

RESIDUAL = 1e-5  # at 1e-3, a small picture's PSNR can move by 0.02 dB
BISECTIONS = 14
INVERSE_ITERATIONS = 3
DIAGONAL, BESIDE = 0, 1  # the rows that hold a tridiagonal matrix


class Workspace(NamedTuple):
    start: Floats  # one row, in no special direction
    basis: Floats  # a row for each step
    basis_by_column: Floats
    tridiagonal: Floats
    residual: Floats
    overlaps: Floats
    excess: Floats
    pivots: Floats
    values: Floats  # one row, from the largest down
    vectors: Floats  # a column for each value, in terms of the basis


def workspace(size: int) -> Workspace:
    work = Workspace(*(aligned_zeros(size, size) for _ in Workspace._fields))
    work.start[0, :size] = np.random.default_rng(0).standard_normal(size)
    return work


@compiled
def tridiagonalise(gram: Floats, size: int, threshold: float, work: Workspace) -> tuple[int, int]:
    """Returns the number of steps taken, and of eigenvalues found above the threshold."""
    basis, by_column, residual = work.basis, work.basis_by_column, work.residual
    multiply_row(work.start, 0, gram, residual, size, size)
    length = np.sqrt(dot(residual, 0, residual, size))
    found, pivot, unresolved = 0, np.inf, 1.0
    for step in range(size):
        for j in range(0, size, LANES):
            store(basis, step, j, load(residual, 0, j) * (1 / length))
        for j in range(size):
            by_column[j, step] = basis[step, j]
        multiply_row(basis, step, gram, residual, size, size)
        diagonal, beside = dot(basis, step, residual, size), length if step else 0.0
        work.tridiagonal[DIAGONAL, step], work.tridiagonal[BESIDE, step] = diagonal, beside
        for j in range(0, size, LANES):
            known = diagonal * load(basis, step, j) + beside * load(basis, max(step - 1, 0), j)
            store(residual, 0, j, load(residual, 0, j) - known)
        # Rounding brings back directions that have been found already.
        multiply_row(residual, 0, by_column, work.overlaps, size, step + 1)
        multiply_row(work.overlaps, 0, basis, work.excess, step + 1, size)
        for j in range(0, size, LANES):
            store(residual, 0, j, load(residual, 0, j) - load(work.excess, 0, j))
        length = np.sqrt(dot(residual, 0, residual, size))

        # Each positive pivot of (T - threshold) is one more eigenvalue above the threshold.
        # The product of length / pivot is how far the residual there has fallen since the last.
        pivot = diagonal - threshold - beside**2 / pivot
        if pivot > 0:
            found, unresolved = found + 1, 1.0
        else:
            unresolved *= length / -pivot
        if unresolved < RESIDUAL or length < 1e-4 * threshold:
            return step + 1, found
    return size, found


@compiled
def solve_tridiagonal(steps: int, count: int, low: float, high: float, work: Workspace) -> None:
    """Fill in the `count` largest values, which lie between `low` and `high`, and their vectors."""
    work.tridiagonal[BESIDE, steps] = 0
    for first in range(0, count, LANES):
        values = _bisect(work.tridiagonal, steps, first + lane_numbers(), low, high)
        store(work.values, 0, first, values)
        _inverse_iteration(work.tridiagonal, steps, values, work.pivots, work.vectors, first)


@compiled
def _bisect(matrix: Floats, steps: int, ranks: Lanes, low: float, high: float) -> Lanes:
    lows, highs = full(low), full(high)
    for _ in range(BISECTIONS):
        middle = root(lows * highs)
        pivot, above = full(1), full(0)
        for i in range(steps):
            beside = spread(matrix, BESIDE, i)
            pivot = spread(matrix, DIAGONAL, i) - middle - beside * beside / pivot
            above += if_less(pivot, 0, 0, 1)
        lows, highs = if_less(ranks, above, middle, lows), if_less(ranks, above, highs, middle)
    return root(lows * highs)


@compiled
def _inverse_iteration(
    matrix: Floats, steps: int, values: Lanes, inverses: Floats, vectors: Floats, first: int
) -> None:
    # Factorised from the far end: a converged value would make the leading pivots vanish.
    inverse, least = full(0), 1e-7 * values
    for i in range(steps - 1, -1, -1):
        beside = spread(matrix, BESIDE, i + 1)
        pivot = spread(matrix, DIAGONAL, i) - values - beside * beside * inverse
        inverse = 1 / if_less(pivot * pivot, least * least, least, pivot)
        store(inverses, i, 0, inverse)
        store(vectors, i, first, 1 / (i + 1))
    scale = full(1)
    for _ in range(INVERSE_ITERATIONS):
        x = full(0)
        for i in range(steps - 1, -1, -1):
            x = scale * values * load(vectors, i, first) - spread(matrix, BESIDE, i + 1) * x
            x *= load(inverses, i, 0)
            store(vectors, i, first, x)
        x = squares = full(0)
        for i in range(steps):
            x = load(vectors, i, first) - spread(matrix, BESIDE, i) * load(inverses, i, 0) * x
            store(vectors, i, first, x)
            squares += x * x
        scale = 1 / root(squares)
    for i in range(steps):
        store(vectors, i, first, scale * load(vectors, i, first))
