"""What the air around a body tells: how many coils were combined, and whether it is MP2RAGE's.

Frames here are finite and 3-D, with the slice axis first.
"""

from math import prod
from typing import NamedTuple

import numpy as np

from unrice.arrays import Bools, Floats, Sliceable
from unrice.options import MAX_COILS

BLOCK = (4, 6, 6)
MOST_BLOCKS = 16  # along each axis
FEWEST_BLOCKS = 8
AIR_SHARE = 0.03  # of the blocks, at least
# In sigmas, a magnitude's spread is 0.66-0.71 in air for any number of coils, and 1 in tissue.
AIR_SPREAD = (0.5, 0.84)
SPECKLE = 0.17  # of the range: the least mean step between neighbours in MP2RAGE's air


class Floor(NamedTuple):
    coils: int
    correction: float  # the factor on sigma that makes the floor as high as the air is


def noise_floor(image: Floats, valid: Bools, sigma: Sliceable, gain: float) -> Floor | None:
    """What the darkest blocks show, if they are air.

    In air, the square of a sum of squares of L coils has a gamma distribution of shape L, so its
    mean is about 2 sqrt(L) times its spread. `gain` is the factor by which resampling has lowered
    that spread.
    """
    usable = _blocks(valid).all(axis=1)
    if np.count_nonzero(usable) < FEWEST_BLOCKS:
        return None
    centres = _centres(image.shape)
    in_sigmas = _blocks(image)[usable] / sigma[centres].reshape(-1, 1)[usable]
    means = in_sigmas.mean(axis=1)
    darkest = np.quantile(means, AIR_SHARE / 2)
    air = in_sigmas[means < darkest + 0.25 + 0.06 * darkest]
    if len(air) < max(FEWEST_BLOCKS, AIR_SHARE * len(means)):
        return None
    mean, spread = np.median(air.mean(axis=1)), np.median(air.std(axis=1, ddof=1))
    if not AIR_SPREAD[0] < spread < AIR_SPREAD[1]:
        return None
    coils = int(np.clip(round(((mean / spread / gain) ** 2 + 0.4) / 4), 1, MAX_COILS))
    return Floor(coils, float(mean / gain / np.sqrt(2 * coils - 0.5 + 1 / (14 * coils))))


def speckle(image: Floats, valid: Bools) -> Bools | None:
    """The air of an MP2RAGE ratio image, which is mid-grey and noisy from black to white."""
    blocks = _blocks(image)
    if len(blocks) < FEWEST_BLOCKS or not (span := np.ptp(blocks)):
        return None
    middle = blocks.min() + span / 2
    roughness = np.abs(np.diff(blocks, axis=1)).mean(axis=1) / span
    is_air = (roughness > SPECKLE) & (np.abs(blocks.mean(axis=1) - middle) < 0.12 * span)
    is_tissue = (roughness < SPECKLE / 2) & _blocks(valid).all(axis=1)
    if is_air.mean() < 0.1 or is_tissue.mean() < 0.03:
        return None
    from scipy import ndimage  # slow to import, and seldom needed

    # An edge is steep across itself, but speckle is rough along every axis.
    least = np.full(image.shape, np.inf, np.float32)
    for axis in np.flatnonzero(np.array(image.shape) > 1):
        steps = np.abs(np.diff(image, axis=axis, append=image.take([-2], axis)))
        np.minimum(least, ndimage.uniform_filter(steps, 5), out=least)
    return np.asarray(least > 0.55 * span * np.median(roughness[is_air]))


def _layout(shape: tuple[int, ...]) -> list[tuple[int, int, int]]:
    """Along each axis: the side of a block, the distance to the next one, and their number."""
    depth = min(BLOCK[0], shape[0])
    layout = []
    for size, side in zip(shape, (depth, *np.multiply(BLOCK[1:], 1 + (depth < 3))), strict=True):
        side = min(side, size)
        stride = max(side, size // MOST_BLOCKS)
        layout.append((side, stride, (size - side) // stride + 1))
    return layout


def _centres(shape: tuple[int, ...]) -> tuple[slice, ...]:
    return tuple(slice(side // 2, n * stride, stride) for side, stride, n in _layout(shape))


def _blocks(values: np.ndarray) -> np.ndarray:
    """An even sample of small blocks, one to a row."""
    sides, strides, _ = zip(*_layout(values.shape), strict=True)
    windows = np.lib.stride_tricks.sliding_window_view(values, sides)
    return windows[tuple(slice(None, None, stride) for stride in strides)].reshape(-1, prod(sides))
