"""Finding the patches most like each reference patch, within a window around it."""

import numpy as np
from numpy.typing import NDArray

from unrice.arrays import Floats
from unrice.methods.wnnm.lanes import (
    LANES,
    aligned_zeros,
    compiled,
    full,
    if_less,
    lane_numbers,
    load,
    spread,
    store,
    total,
)

RADIUS = 30
WINDOW = 2 * RADIUS + 1
PITCH = 64  # the window's width in whole lanes
SPAN = 32  # columns of references that are matched together: their distances fit the cache
SEARCH_STEPS = 100

Matches = NDArray[np.uint16]  # a row for each reference, of places in its window


def bordered(image: Floats) -> Floats:
    """The image inside a border of RADIUS or more, which no patch can match."""
    return np.pad(image, (RADIUS, PITCH - RADIUS), constant_values=np.inf)


def match(
    image: Floats, side: int, tops: list[int], lefts: list[NDArray[np.intp]], patches: int
) -> list[Matches]:
    """For each row of references in a bordered image, the `patches` nearest to each."""
    by_column, distances = aligned_zeros(SPAN + side, PITCH), aligned_zeros(SPAN, WINDOW * PITCH)
    places = np.zeros(WINDOW * PITCH + 1, np.uint16)
    matches = [np.zeros((len(row), patches), np.uint16) for row in lefts]
    for top, row, found in zip(tops, lefts, matches, strict=True):
        _match_row(image, side, top, row, by_column, distances, places, found)
    return matches


@compiled
def position(place: int, top: int, left: int) -> tuple[int, int]:
    """The row and column of a match."""
    return top + place // PITCH - RADIUS, left + place % PITCH - RADIUS


@compiled
def _match_row(
    image: Floats,
    side: int,
    top: int,
    lefts: NDArray[np.intp],
    by_column: Floats,
    distances: Floats,
    places: Matches,
    matches: Matches,
) -> None:
    first, limit = 0, 1.0
    while first < len(lefts):
        stop = first + 1
        while stop < len(lefts) and lefts[stop] - lefts[first] < SPAN:
            stop += 1
        _measure(image, side, top, lefts[first:stop], by_column, distances)
        for index in range(stop - first):
            distances[index, RADIUS * PITCH + RADIUS] = -1  # the reference wins every tie
            limit = _select(distances, index, limit, places, matches[first + index])
        first = stop


@compiled
def _measure(
    image: Floats,
    side: int,
    top: int,
    lefts: NDArray[np.intp],
    by_column: Floats,
    distances: Floats,
) -> None:
    """Squared distances to every patch in each window. Neighbours share their columns' sums."""
    start = lefts[0]
    for down in range(WINDOW):
        for column in range(start, lefts[-1] + side):
            a = b = c = d = full(0)
            for row in range(top, top + side):
                own, i, j = spread(image, row, column), row + down - RADIUS, column - RADIUS
                e, f = load(image, i, j) - own, load(image, i, j + LANES) - own
                g, h = load(image, i, j + 2 * LANES) - own, load(image, i, j + 3 * LANES) - own
                a, b, c, d = a + e * e, b + f * f, c + g * g, d + h * h
            store(by_column, column - start, 0, a)
            store(by_column, column - start, LANES, b)
            store(by_column, column - start, 2 * LANES, c)
            store(by_column, column - start, 3 * LANES, d)
        for index in range(len(lefts)):
            first = lefts[index] - start
            for across in range(0, PITCH, LANES):
                sums = if_less(lane_numbers() + across, WINDOW, 0, np.inf)
                for column in range(first, first + side):
                    sums += load(by_column, column, across)
                store(distances, index, down * PITCH + across, sums)


@compiled
def _select(distances: Floats, row: int, limit: float, places: Matches, chosen: Matches) -> float:
    """Choose the nearest by bisecting for the limit that admits just enough, and return that."""
    wanted, low, high = len(chosen), 0.0, np.inf
    for _ in range(SEARCH_STEPS):
        count = _count_below(distances, row, limit)
        if count >= wanted:
            high = limit
        if count <= wanted:
            low = limit
        if high - low <= 1e-7 * low:
            break
        limit = 2 * low if high == np.inf else (low + high) / 2

    count, below, above = 0, np.float32(low), np.float32(high)
    for place in range(WINDOW * PITCH):
        places[np.uintp(count)] = place
        count += distances[row, place] < below
    for place in range(WINDOW * PITCH if count < wanted else 0):  # among equals, the first
        places[count] = place
        count += below <= distances[row, place] < above
    for k in range(wanted):
        chosen[k] = places[k]
    return max(limit, 1e-3)


@compiled
def _count_below(distances: Floats, row: int, limit: float) -> float:
    a = b = full(0)
    for place in range(0, WINDOW * PITCH, 2 * LANES):
        a += if_less(load(distances, row, place), limit, 1, 0)
        b += if_less(load(distances, row, place + LANES), limit, 1, 0)
    return float(total(a + b))
