"""The compiled loops of segmentation by local centres of mass (Aganj et al. 2018)."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])


def _compiled(function: Function) -> Function:
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def pointers(image: np.ndarray, alpha: float, power: float, angles: int) -> np.ndarray:
    """(pixels, angles): the flat index of each pixel's centre of mass along each direction.

    A line takes one pixel from each row, or from each column if it runs nearer that way, so every
    pixel lies on one line per angle and nothing is interpolated.
    """
    found = np.empty((angles, *image.shape), np.int32)
    index = np.arange(image.size, dtype=np.int32).reshape(image.shape)
    radians = np.pi * np.arange(angles) / angles
    down, across = np.cos(radians), np.sin(radians)
    steep = np.abs(down) >= np.abs(across)
    for axes, chosen, along, aside in (
        ((0, 1), steep, down, across),
        ((1, 0), ~steep, across, down),
    ):
        links, names = _links(image.transpose(axes), alpha, power), index.transpose(axes).copy()
        for angle in np.flatnonzero(chosen):
            drift = np.rint(np.arange(len(names)) * aside[angle] / along[angle]).astype(np.int64)
            found[angle] = _centres(links, drift, names).transpose(axes)
    return np.ascontiguousarray(found.reshape(angles, -1).T)


def _links(image: np.ndarray, alpha: float, power: float) -> np.ndarray:
    """q from each pixel to the three below it, left first; 0 off the image, or beside a NaN."""
    below = np.pad(image[1:], ((0, 1), (1, 1)), constant_values=np.nan)
    steps = np.stack([below[:, start : start + image.shape[1]] - image for start in range(3)])
    links = np.exp(-alpha * np.abs(steps) ** power)
    # Faint links change no centre, and their products are denormal numbers, which are slow.
    return np.ascontiguousarray(np.where(links > 1e-30, links, 0))


@_compiled
def _centres(links: np.ndarray, drift: np.ndarray, names: np.ndarray) -> np.ndarray:
    """Along every line that is `drift[row]` columns aside at each row, the pixel at the centre."""
    rows, columns = names.shape
    # The weights of the pixels further down each line, and their moment about this pixel.
    mass, moment = np.zeros((rows, columns + 2)), np.zeros((rows, columns + 2))
    for row in range(rows - 2, -1, -1):
        step = drift[row + 1] - drift[row]
        for column in range(columns):
            link, onward = links[step + 1, row, column], column + step + 1
            mass[row, column + 1] = link * (1 + mass[row + 1, onward])
            moment[row, column + 1] = link * moment[row + 1, onward] + mass[row, column + 1]

    centres = np.empty_like(names)
    above, passed = np.zeros((2, columns + 2)), np.zeros((2, columns + 2))  # likewise, further up
    for row in range(rows):
        step = drift[min(row + 1, rows - 1)] - drift[row]
        passed[:] = 0
        for column in range(columns):
            here = column + 1
            up_mass, up_moment = above[0, here], above[1, here]
            centre = row + (moment[row, here] - up_moment) / (1 + mass[row, here] + up_mass)
            nearest = int(centre + 0.5)
            centres[row, column] = names[nearest, column + drift[nearest] - drift[row]]
            link = links[step + 1, row, column]
            passed[0, here + step] = link * (1 + up_mass)
            passed[1, here + step] = link * (1 + up_mass + up_moment)
        above, passed = passed, above
    return centres


@_compiled
def vote(labels: np.ndarray, targets: np.ndarray, rounds: int) -> np.ndarray:
    """Give all pixels at once the commonest label among their targets, until nothing changes.

    A pixel is counted again only once enough of its targets have changed to cancel its winner's
    lead, which gives the same labels as counting every pixel in every round.
    """
    starts, voters = _inverted(targets)
    labels, chosen = labels.copy(), labels.copy()
    lead, tally = np.zeros(len(labels), np.int32), np.zeros(len(labels), np.int32)
    ballots = np.empty(targets.shape[1], np.int32)
    for _ in range(rounds):
        due = np.flatnonzero(lead <= 0)
        for pixel in due:
            for angle in range(len(ballots)):
                ballots[angle] = labels[targets[pixel, angle]]
            chosen[pixel], lead[pixel] = _commonest(ballots, tally)
        changed = due[chosen[due] != labels[due]]
        if not len(changed):
            break
        for pixel in changed:
            labels[pixel] = chosen[pixel]
            for voter in voters[starts[pixel] : starts[pixel + 1]]:
                lead[voter] -= 2
    return labels


@_compiled
def _commonest(ballots: np.ndarray, tally: np.ndarray) -> tuple[int, int]:
    """The winner (the lowest, in a tie) and its lead, at least 1. `tally` is left as zeros."""
    for label in ballots:
        tally[label] += 1
    winner, most, second = 0, 0, 0
    for label in ballots:
        count, tally[label] = tally[label], 0
        if count > most or (count == most and label < winner):
            winner, most, second = label, count, most
        elif count > second:
            second = count
    return winner, max(most - second, 1)


@_compiled
def _inverted(targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those that point at pixel n are voters[starts[n] : starts[n + 1]], once per pointer."""
    starts = np.zeros(len(targets) + 1, np.int64)
    for target in targets.ravel():
        starts[target + 1] += 1
    starts = np.cumsum(starts)
    free, voters = starts.copy(), np.empty(targets.size, np.int32)
    for pixel in range(len(targets)):
        for target in targets[pixel]:
            voters[free[target]] = pixel
            free[target] += 1
    return starts, voters
