"""Weighted nuclear norm minimisation (Gu, Zhang, Zuo and Feng, CVPR 2014), slice by slice."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from unrice.arrays import Bools, Floats
from unrice.methods.classical import ClassicalMethod, Plan, for_level
from unrice.methods.wnnm.matching import RADIUS, bordered, match
from unrice.methods.wnnm.shrinkage import shrink_groups, smallest_kept, workspace

FEEDBACK = 0.1  # of what has been removed, put back before each round
FEWER_PATCHES = 10  # at each matching


@dataclass(frozen=True)
class Settings:
    side: int
    stride: int
    patches: int
    rounds: int
    caution: float  # the paper's lambda, which scales the estimate of the noise that is left


# The authors' settings, by the highest sigma for which each is meant, in a picture of 0 to 255.
SETTINGS = {
    20: Settings(side=6, stride=2, patches=70, rounds=8, caution=0.54),
    40: Settings(side=7, stride=2, patches=90, rounds=12, caution=0.56),
    60: Settings(side=8, stride=3, patches=120, rounds=14, caution=0.58),
    np.inf: Settings(side=9, stride=3, patches=140, rounds=14, caution=0.58),
}


class WNNM(ClassicalMethod):
    name = "wnnm"

    def plan(self, image: Floats, valid: Bools, level: float) -> Plan:
        settings = for_level(SETTINGS, 255 * level)
        return Plan(lambda slab, known: denoise_slice(slab[0], known[0], settings)[None])


def denoise_slice(noisy: Floats, valid: Bools, settings: Settings) -> Floats:
    """Remove white Gaussian noise of sigma 1. Patches with no valid pixel get no group."""
    side = min(settings.side, *((size + 1) // 2 for size in noisy.shape))
    tops, lefts = _references(valid, side, min(settings.stride, side))
    in_a_corner = int(np.prod([min(size - side, RADIUS) + 1 for size in noisy.shape]))
    work = workspace(side, settings.patches)
    inside = tuple(slice(RADIUS, RADIUS + size) for size in noisy.shape)

    estimate = noisy
    for done in range(settings.rounds):
        estimate = estimate + FEEDBACK * (noisy - estimate)
        image = bordered(estimate)
        if done % 2 == 0:
            patches = min(settings.patches - FEWER_PATCHES * (done // 2 + 1), in_a_corner)
            matches, cutoff = match(image, side, tops, lefts, patches), smallest_kept(patches)
        removed = _patch_sums(bordered((noisy - estimate) ** 2), side) / side**2
        variances = np.abs(1 - removed) * (settings.caution**2 if done else 1)

        sums, uses = np.zeros_like(image), np.zeros_like(image)
        for top, row, found in zip(tops, lefts, matches, strict=True):
            left_over = variances[top, row]
            shrink_groups(image, side, top, row, found, left_over, cutoff, sums, uses, work)
        covers = _patch_sums(np.pad(uses, (side - 1, 0)), side)[inside]
        np.divide(sums[inside], covers, out=estimate, where=covers > 0)
    return estimate


def _references(valid: Bools, side: int, stride: int) -> tuple[list[int], list[np.ndarray]]:
    """The corners of the patches that get a group, row by row, in the bordered image."""
    wanted = _patch_sums(valid.astype(np.float32), side) > 0
    rows, columns = (np.union1d(np.arange(0, size, stride), size - 1) for size in wanted.shape)
    lefts = [columns[wanted[row, columns]] + RADIUS for row in rows]
    return (rows + RADIUS).tolist(), lefts


def _patch_sums(image: Floats, side: int) -> Floats:
    """The sum over the patch that starts at each pixel."""
    for axis in range(2):
        shifts = np.moveaxis(sliding_window_view(image, side, axis), -1, 0)
        image = sum(shifts[1:], start=shifts[0])
    return image
