"""The distribution of a magnitude image's values, and its limits in air and in bright tissue.

`amplitude` is the value without noise, and `sigma` the noise on each of the real and imaginary
parts. Arguments broadcast, and every density but the Gaussian is 0 at negative magnitudes.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from unrice.errors import InputError

Doubles = NDArray[np.float64]

SERIES_BELOW = 1.0  # a Bessel function of high order underflows near 0, where its series is exact
LIMIT_ABOVE = 1e8  # SciPy's gives NaN from about 1e9, where its limit is exact
MOST_COILS = 128  # with more, it underflows beyond the series too


def rician_density(
    magnitude: ArrayLike, amplitude: ArrayLike, sigma: ArrayLike, coils: int = 1
) -> Doubles:
    """p(M) = M / s^2 exp(-(M^2 + A^2) / 2 s^2) I0(A M / s^2), finite at any SNR.

    I0 is the modified Bessel function of the first kind. For the sum of squares of several
    `coils`, this is the noncentral chi density with twice that many degrees of freedom.
    """
    if coils not in range(1, MOST_COILS + 1):
        raise InputError(f"coils must be a whole number, 1 to {MOST_COILS}, not {coils}")
    m, a = np.maximum(_in_sigmas(magnitude, sigma), 0), np.abs(_in_sigmas(amplitude, sigma))
    order = coils - 1
    central = special.xlogy(2 * order + 1, m) - order * np.log(2)
    logarithm = central - (m - a) ** 2 / 2 + _log_scaled_bessel(order, m * a)
    return np.asarray(np.exp(logarithm) / np.asarray(sigma))


def rayleigh_density(magnitude: ArrayLike, sigma: ArrayLike) -> Doubles:
    """p(M) = M / s^2 exp(-M^2 / 2 s^2): the limit where there is no signal."""
    m = np.maximum(_in_sigmas(magnitude, sigma), 0)
    return np.asarray(m * np.exp(-(m**2) / 2) / sigma)


def gaussian_density(magnitude: ArrayLike, amplitude: ArrayLike, sigma: ArrayLike) -> Doubles:
    """The limit at high SNR: a normal density of deviation s about sqrt(A^2 + s^2)."""
    distance = _in_sigmas(magnitude, sigma) - np.hypot(_in_sigmas(amplitude, sigma), 1)
    return np.asarray(np.exp(-(distance**2) / 2) / np.sqrt(2 * np.pi) / sigma)


def _in_sigmas(values: ArrayLike, sigma: ArrayLike) -> Doubles:
    if np.less_equal(sigma, 0).any():
        raise InputError("sigma must be above 0")
    return np.asarray(np.divide(values, sigma, dtype=np.float64))


def _log_scaled_bessel(order: int, x: Doubles) -> Doubles:
    """The logarithm of I(x) exp(-x) / (x / 2)^order."""
    near, far = np.minimum(x, SERIES_BELOW), np.maximum(x, SERIES_BELOW)
    series = np.log(special.hyp0f1(order + 1, near**2 / 4)) - near - special.gammaln(order + 1)
    scaled = special.ive(order, far) if order else special.i0e(far)
    limit = (1 - (4 * order**2 - 1) / (8 * far)) / np.sqrt(2 * np.pi * far)
    scaled = np.where(x > LIMIT_ABOVE, limit, scaled)
    return np.where(x < SERIES_BELOW, series, np.log(scaled) - order * np.log(far / 2))
