"""One smooth noise map from many local estimates of unequal worth."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from unrice.arrays import Floats

BODY = 0.15  # of the reference intensity
AIR_TRUST = 0.05  # many scanners fade the noise in air, so it must not speak for the body
CLEAR_SNR = 4.0  # below it, dark tissue is easily taken for noisier air
RIPPLE = 0.06
QUIET = np.log(8)  # this far below the body's noise, a cell was filled in or filtered, not measured
# From wide to narrow: a Gaussian's width in voxels, and the precision per cell that the
# neighbourhood must have to count as much as the wider estimate.
SCALES = ((32.0, 1.0), (12.0, 3.0), (8.0, 20.0))


@dataclass(frozen=True)
class Cells:
    size: Sequence[int]  # in voxels
    log_sigma: Floats
    precision: Floats
    brightness: Floats
    texture: Floats

    @classmethod
    def empty(cls, shape: Sequence[int], size: Sequence[int]) -> Self:
        log_sigma, precision, brightness = np.zeros((3, *shape), np.float32)
        return cls(size, log_sigma, precision, brightness, np.zeros((*shape, 4), np.float32))


def noise_map(cells: Cells, shape: Sequence[int]) -> tuple[Floats, Floats]:
    """The sigma at each voxel, and the noise's texture in the body."""
    if not cells.precision.any():
        return np.zeros(shape, np.float32), np.zeros(4, np.float32)
    in_body = cells.precision * (cells.brightness / BODY).clip(max=1) ** 3
    snr = cells.brightness / np.exp(cells.log_sigma)
    in_body *= (snr / CLEAR_SNR).clip(0.7, 1) ** 4
    typical = np.quantile(cells.log_sigma, 0.5, weights=in_body, method="inverted_cdf")
    precision = np.maximum(in_body, AIR_TRUST * cells.precision)
    precision *= cells.log_sigma > typical - QUIET

    log_sigma = np.full(precision.shape, typical, np.float32)
    for width, doubt in SCALES:
        widths = [width / side for side in cells.size]
        support = _blur(precision, widths) + doubt * _blur(np.ones_like(precision), widths)
        log_sigma += _blur(precision * (cells.log_sigma - log_sigma), widths) / support

    # Anatomy ripples the estimates a little, so a map that varies only that much is evened out.
    mean = np.average(log_sigma, weights=precision)
    variance = np.average((log_sigma - mean) ** 2, weights=precision)
    log_sigma += (mean - log_sigma) / (1 + (variance / RIPPLE**2) ** 2)

    texture = np.average(cells.texture, axis=(0, 1, 2), weights=in_body)
    return _enlarge(np.exp(log_sigma), cells.size, shape), texture.astype(np.float32)


def _blur(values: Floats, widths: Sequence[float]) -> Floats:
    """An unnormalised Gaussian filter, in NumPy because importing SciPy takes longer."""
    for axis, width in enumerate(widths):
        lines = np.moveaxis(values, axis, 0)
        blurred = lines.copy()
        for shift in range(1, min(int(3 * width) + 1, len(lines))):
            weight = np.float32(np.exp(-0.5 * (shift / width) ** 2))
            blurred[shift:] += weight * lines[:-shift]
            blurred[:-shift] += weight * lines[shift:]
        values = np.moveaxis(blurred, 0, axis)
    return values


def _enlarge(values: Floats, cell: Sequence[int], shape: Sequence[int]) -> Floats:
    """Linear interpolation from the cells' centres to the voxels."""
    for axis in (2, 1, 0):
        position = ((np.arange(shape[axis]) + 0.5) / cell[axis] - 0.5).clip(min=0)
        below = position.astype(int)
        steps = np.diff(values, axis=axis, append=values.take([-1], axis))
        rise = steps.take(below, axis)
        rise *= (position - below).astype(np.float32).reshape([-1] + [1] * (2 - axis))
        rise += values.take(below, axis)
        values = rise
    return values
