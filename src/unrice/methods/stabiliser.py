"""A change of scale that gives magnitude noise a variance near 1, and its unbiased inverse.

The idea is Foi's (ISBI 2011). Here the curve is found by iteration, for any number of coils.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from unrice.rician import Doubles, rician_density

REFINEMENTS = 2
HIGHEST_SNR = 40.0  # for each root of the coil count; past it, the noise is as good as Gaussian
TAILS = 7.0  # sigmas
STEP = 0.1
TABLE_END = 1e6  # sigmas


@dataclass(frozen=True)
class Stabiliser:
    """Two tabulated curves. Magnitudes and amplitudes are in sigmas."""

    magnitudes: Doubles
    stabilised: Doubles
    amplitudes: Doubles
    means: Doubles  # of the stabilised magnitude, at each amplitude

    def forward(self, magnitude: np.ndarray) -> Doubles:
        return np.asarray(np.interp(magnitude, self.magnitudes, self.stabilised))

    def inverse(self, mean: np.ndarray) -> Doubles:
        """The amplitude whose stabilised magnitudes have this mean, or 0 below the noise floor."""
        return np.asarray(np.interp(mean, self.means, self.amplitudes))


@cache
def stabiliser(coils: int) -> Stabiliser:
    amplitudes = HIGHEST_SNR * np.sqrt(coils) * np.linspace(0, 1, 160) ** 2
    magnitudes = np.arange(0, np.hypot(amplitudes[-1], np.sqrt(2 * coils)) + TAILS, STEP)
    chances = rician_density(magnitudes, amplitudes[:, None], 1, coils)
    chances /= chances.sum(axis=1, keepdims=True)
    # Which amplitudes each magnitude comes from. The constant decides where none reaches.
    sources = (chances + 1e-12) * np.gradient(amplitudes)[:, None]
    sources /= sources.sum(axis=0)

    curve, slope = magnitudes, np.ones_like(magnitudes)
    for _ in range(REFINEMENTS):
        deviations = np.sqrt(chances @ curve**2 - (chances @ curve) ** 2)
        slope /= deviations @ sources
        curve = STEP * (np.cumsum(slope) - (slope + slope[0]) / 2)
    means = chances @ curve

    # From there on the curve is straight, and the mean magnitude is sqrt(A^2 + 2 coils - 1).
    bright = np.geomspace(amplitudes[-1], TABLE_END, 100)
    bright_means = np.sqrt(bright**2 + 2 * coils - 1)
    return Stabiliser(
        magnitudes=np.append(magnitudes, magnitudes[-1] + TABLE_END),
        stabilised=np.append(curve, curve[-1] + TABLE_END),
        amplitudes=np.append(amplitudes, bright[1:]),
        means=np.append(means, means[-1] + bright_means[1:] - bright_means[0]),
    )
