"""One smooth noise map from many local estimates of unequal worth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from unrice.arrays import Floats

BODY = 0.15  # of the reference intensity
AIR_TRUST = 0.05  # many scanners fade the noise in air, so it must not speak for the body
AIR_SNR = 1.4  # the mean over sigma; it is 1.25 in air
AIR_SHARE = 0.05  # of the cells, at least
AGREEMENT = 1.3  # times the doubt of the body's cells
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
    unit: float = 1.0  # what the readings are in units of: the reference intensity

    @classmethod
    def empty(cls, shape: Sequence[int], size: Sequence[int]) -> Self:
        log_sigma, precision, brightness = np.zeros((3, *shape), np.float32)
        return cls(size, log_sigma, precision, brightness, np.zeros((*shape, 4), np.float32))

    def scaled(self, factor: float) -> Self:
        """The same readings in other units."""
        return replace(self, unit=self.unit * factor)

    @cached_property
    def _bodily(self) -> Floats:
        """How far each cell is in the body, and clear of the noise floor."""
        snr = self.brightness / np.exp(self.log_sigma)
        share = (self.brightness / BODY).clip(max=1) ** 3 * (snr / CLEAR_SNR).clip(0.7, 1) ** 4
        return np.asarray(share * (self.precision > 0), np.float32)

    @cached_property
    def body_precision(self) -> Floats:
        return self.precision * self._bodily

    @cached_property
    def doubt(self) -> float:
        """The standard error of log sigma in a cell of the body; infinite if there is none."""
        total = float(self.body_precision.sum())
        return (float(self._bodily.sum()) / total) ** 0.5 if total else np.inf

    @cached_property
    def median(self) -> float:
        """Of log sigma over the body, before `unit` is applied."""
        weights = self.body_precision
        return float(np.quantile(self.log_sigma, 0.5, weights=weights, method="inverted_cdf"))

    @property
    def typical(self) -> float:
        return self.median + float(np.log(self.unit))


@dataclass(frozen=True)
class NoiseMap:
    """Sigma at each voxel, interpolated between the cells' centres only when it is sliced."""

    at_cells: Floats
    cell: Sequence[int]
    shape: tuple[int, ...]

    def __getitem__(self, box: tuple[slice, ...]) -> Floats:
        values = self.at_cells
        for axis in (2, 1, 0):
            voxels = np.arange(self.shape[axis])[box[axis]]
            position = ((voxels + 0.5) / self.cell[axis] - 0.5).clip(min=0)
            below = position.astype(int)
            steps = np.diff(values, axis=axis, append=values.take([-1], axis))
            rise = steps.take(below, axis)
            rise *= (position - below).astype(np.float32).reshape([-1] + [1] * (2 - axis))
            rise += values.take(below, axis)
            values = rise
        return values


def noise_map(cells: Cells, shape: tuple[int, ...]) -> tuple[NoiseMap, Floats]:
    """The sigma at each voxel, and the noise's texture in the body."""
    in_body = cells.body_precision
    if not in_body.any():
        return NoiseMap(np.zeros((1, 1, 1), np.float32), shape, shape), np.zeros(4, np.float32)
    typical = cells.median
    precision = np.maximum(in_body, _trust_in_air(cells) * cells.precision)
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
    sigma = np.exp(log_sigma) * np.float32(cells.unit)
    return NoiseMap(sigma, cells.size, shape), texture.astype(np.float32)


def _trust_in_air(cells: Cells) -> float:
    """Air speaks for the body if its noise is even, and the body's own reading allows for it."""
    weights = cells.precision * (cells.brightness < AIR_SNR * np.exp(cells.log_sigma))
    if np.count_nonzero(weights) < AIR_SHARE * np.count_nonzero(cells.precision):
        return AIR_TRUST
    level = np.average(cells.log_sigma, weights=weights)
    unevenness = np.sqrt(np.average((cells.log_sigma - level) ** 2, weights=weights))
    agrees = abs(cells.median - level) < AGREEMENT * cells.doubt
    return 1.0 if agrees and unevenness < RIPPLE else AIR_TRUST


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
