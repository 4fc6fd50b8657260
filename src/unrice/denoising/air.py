"""What the air around a body tells: how many coils were combined, and whether it is MP2RAGE's.

Frames here are finite and 3-D, with the slice axis first.
"""

import itertools
from dataclasses import replace
from math import prod
from typing import NamedTuple

import numpy as np

from unrice.arrays import Bools, Floats, Sliceable
from unrice.methods.noise_map import Cells, NoiseMap
from unrice.options import MAX_COILS

BLOCK = (4, 6, 6)
MOST_BLOCKS = 16  # along each axis
FEWEST_BLOCKS = 8
AIR_SHARE = 0.03  # of the blocks, at least
# In sigmas, a magnitude's spread is 0.66-0.71 in air for any number of coils, and 1 in tissue.
AIR_SPREAD = 0.92
AIR_SKEW = 0.55  # times the mean over the spread: about 1 in air, and near 0 in tissue
TREND_DEGREE = 3
SHARP_EDGE = 4.5  # spreads: a block with a voxel this far out has cut the corner of one
BODY_CONTRAST = 1.6
AIR_PRECISION = 0.04**-2
RAYLEIGH_MEAN = 1.25  # in sigmas
SPECKLE = 0.16  # of the range: the least median step between neighbours in MP2RAGE's air
SATURATED = 0.1  # of a block


class Floor(NamedTuple):
    coils: int
    height: float  # the mean of air, in sigmas
    seen: float  # the same, in the sigmas of the map that it was judged by


def noise_floor(
    image: Floats, valid: Bools, sigma: Sliceable, texture: Floats, given_coils: int | None = None
) -> Floor | None:
    """The floor of several coils, if the darkest blocks are air and show one.

    In air, a sum of squares of L coils has a chi distribution, whose mean is about 2 sqrt(L) times
    its spread. Taking flat tissue for that would erase it, so air must prove itself three times:
    by a far brighter body, by a narrower spread than the body's, and by its skew.
    """
    usable = _blocks(valid).all(axis=1)
    if np.count_nonzero(usable) < FEWEST_BLOCKS:
        return None
    blocks, levels = _blocks(image)[usable], sigma[_centres(image.shape)].ravel()[usable]
    means = blocks.mean(axis=1) / levels
    darkest = np.quantile(means, AIR_SHARE / 2)
    is_air, is_body = means < 1.06 * darkest + 0.25, means > BODY_CONTRAST * darkest
    if min(is_air.sum(), is_body.sum()) < max(FEWEST_BLOCKS, AIR_SHARE * len(means)):
        return None
    air = blocks[is_air].astype(float)
    mean, spread = air.mean(axis=1), air.std(axis=1, ddof=1)
    if not 0 < np.median(spread) < AIR_SPREAD * np.median(levels[is_body]) or not spread.all():
        return None
    ratio = np.median(mean / spread)
    if not _is_skewed((air - mean[:, None]) / spread[:, None], AIR_SKEW / ratio, errors=2.5):
        return None
    # The foot of a bright edge skews flat tissue too, but smoothly, so a polynomial takes it away.
    # It takes much of the skew of correlated noise as well.
    grain, skew_kept = _without_trends(air, image.shape)
    grain = grain[np.abs(grain).max(axis=1) < SHARP_EDGE]
    correlation = (1 + 2 * texture[:3].clip(min=0)).prod()
    if not _is_skewed(grain, skew_kept * AIR_SKEW / ratio / correlation, errors=2):
        return None

    # Resampling also narrows the spread: by the estimator's gain, or at worst by as much as linear
    # interpolation would have to, to correlate the noise so.
    gain = np.exp(max(texture[3], 0))
    worst = max(gain, np.sqrt(correlation))
    coils, fewest = (min(round(((ratio / g) ** 2 + 0.4) / 4), MAX_COILS) for g in (gain, worst))
    if fewest < 2:
        return None
    coils = given_coils or coils
    floor = Floor(coils, float(gain * np.sqrt(2 * coils - 0.5)), float(np.median(means[is_air])))
    return floor if 0.7 < floor.seen / floor.height < 1.45 else None


def _is_skewed(standardised: np.ndarray, least: float, errors: float) -> bool:
    """Whether the blocks' median skew is above `least`, and so many standard errors above 0."""
    if len(standardised) < FEWEST_BLOCKS:
        return False
    skews = (standardised**3).mean(axis=1)
    error = 1.86 * np.median(np.abs(skews - np.median(skews))) / np.sqrt(len(skews))
    return bool(np.median(skews) >= max(least, errors * error))


def _without_trends(blocks: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, float]:
    """Each block less its polynomial, standardised, and the share of white noise's skew left."""
    sides = [side for side, _, _ in _layout(shape)]
    places = np.indices(sides).reshape(3, -1).T / sides
    powers = [
        p for p in itertools.product(range(TREND_DEGREE + 1), repeat=3) if sum(p) <= TREND_DEGREE
    ]
    terms = (places[:, None] ** np.array(powers)).prod(axis=2)
    remover = np.eye(len(terms)) - terms @ np.linalg.pinv(terms, 1e-9)
    grain = blocks @ remover
    skew_kept = (remover**3).sum(axis=1).mean() / max(remover.diagonal().mean(), 1e-9) ** 1.5
    return grain / grain.std(axis=1, keepdims=True).clip(min=1e-30), float(skew_kept)


def with_air_read(cells: Cells, judged_by: NoiseMap, floor: Floor) -> Cells:
    """The readings, with sigma in air taken from the height of its floor, which is far surer."""
    level = cells.brightness * cells.unit / judged_by.at_cells / floor.seen
    is_air, is_darker = (level > 0.9) & (level < 1.06), level <= 0.9  # a darker cell is part empty
    sigma = np.maximum(cells.brightness, 1e-9) / np.float32(floor.height)
    return replace(
        cells,
        log_sigma=np.where(is_air, np.log(sigma), cells.log_sigma),
        precision=np.where(is_air, AIR_PRECISION, cells.precision * ~is_darker).astype(np.float32),
        brightness=np.where(is_air, RAYLEIGH_MEAN * sigma, cells.brightness),
    )


def speckle(image: Floats, valid: Bools) -> Bools | None:
    """The air of an MP2RAGE ratio image, which is mid-grey and noisy from black to white."""
    blocks = _blocks(image).astype(float)
    black, white = np.percentile(blocks[::3], [0.2, 99.8])
    if len(blocks) < FEWEST_BLOCKS or blocks.shape[1] < BLOCK[1] or black == white:
        return None
    middle, span = (black + white) / 2, white - black
    roughness = np.median(np.abs(np.diff(blocks[:, :48], axis=1)), axis=1) / span
    shade = (blocks.mean(axis=1) - middle) / span
    is_grain = roughness > 0.75 * blocks.std(axis=1) / span  # anatomy varies more gradually
    is_air = (roughness > SPECKLE) & is_grain & (np.abs(shade) < 0.12)
    if is_air.mean() < 0.1:
        return None
    typical = np.median(roughness[is_air])
    is_smooth = (roughness < 0.3 * typical) & _blocks(valid).all(axis=1)
    is_smooth &= (blocks >= white).mean(axis=1) < SATURATED  # clipping flattens any noise
    # Under other noise this strong nothing is smooth and bright, and other air is smooth and dark.
    bright, dark = (is_smooth & (shade > 0.1)).mean(), (is_smooth & (shade < -0.4)).mean()
    if is_air.mean() < 2 * dark or bright < 0.01:
        return None
    from scipy import ndimage  # slow to import, and seldom needed

    # An edge is steep across itself, but speckle is rough along every axis.
    shades = (image.clip(black, white) - np.float32(middle)) / np.float32(span)
    least = np.full(image.shape, np.inf, np.float32)
    for axis in np.flatnonzero(np.array(image.shape) > 1):
        steps = np.abs(np.diff(shades, axis=axis, append=shades.take([-2], axis)))
        np.minimum(least, ndimage.uniform_filter(steps, 5), out=least)
    return np.asarray(least > 0.6 * typical)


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
