"""What a report measures in one frame: noise, SNR, and anatomy in what was removed."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from unrice.arrays import Floats, slice_axis_first
from unrice.denoising.frame import BODY
from unrice.denoising.series import Result
from unrice.noise import reference_intensity

SAMPLE_SIZE = 200_000
EDGE_SHARE, FLAT_SHARE = 0.2, 0.4  # of the body
FEWEST_EDGE_VOXELS = 300
LOWEST_SNR = 2  # below this a magnitude's noise is narrower than sigma, so air would look quiet
# The bias of a magnitude falls from its floor to nothing around these SNRs, for 1 to 64 coils.
BIAS_KNEES = np.array([0.5, 1.5, 4, 10])
INVISIBLE = 0.005  # of the reference intensity: about one grey level on a screen
ANATOMY_LIMIT = 1.15


@dataclass(frozen=True)
class Measures:
    """Medians over the body. None stands for what this frame cannot tell."""

    sigma: float
    snr: float | None
    anatomy: float | None

    @property
    def shows_anatomy(self) -> bool:
        return self.anatomy is not None and self.anatomy > ANATOMY_LIMIT


def measure(result: Result, voxel_mm: tuple[float, ...]) -> Measures:
    assert result.sigma is not None
    shape, size = result.noisy.shape, result.noisy.size
    chosen = np.random.default_rng(0).choice(
        size, min(size, SAMPLE_SIZE), replace=False, shuffle=False
    )
    where = np.unravel_index(np.sort(chosen), shape)
    noisy, denoised, sigma = (
        values[where].astype(float) for values in (result.noisy, result.denoised, result.sigma)
    )
    reference = reference_intensity(denoised)
    body = np.isfinite(denoised) & (np.abs(denoised) > BODY * reference) & (sigma > 0)
    if not body.any():
        return Measures(0.0, None, None)
    noisy, denoised, sigma = noisy[body], denoised[body], sigma[body]
    snr = np.abs(denoised) / sigma
    in_plane = slice_axis_first(shape, np.diag(voxel_mm))[1:]
    edginess = _edginess(result.denoised, [index[body] for index in where], in_plane)
    anatomy = _anatomy((noisy - denoised) / reference, edginess, snr, sigma / reference)
    return Measures(float(np.median(sigma)), float(np.median(snr)), anatomy)


def summarise(series: Sequence[Measures]) -> Measures:
    """A series' median sigma and SNR, and the most anatomy in any of its volumes."""
    snrs = [each.snr for each in series if each.snr is not None]
    anatomy = max((each.anatomy for each in series if each.anatomy is not None), default=None)
    return Measures(median(each.sigma for each in series), median(snrs) if snrs else None, anatomy)


def _edginess(image: Floats, where: list[np.ndarray], axes: tuple[int, ...]) -> np.ndarray:
    """How much each voxel's neighbours differ. It is left out itself, lest its noise choose it."""
    neighbours = []
    for axis, step in itertools.product(axes, (-2, -1, 1, 2)):
        beside = list(where)
        beside[axis] = (where[axis] + step).clip(0, image.shape[axis] - 1)
        neighbours.append(image[tuple(beside)])
    with np.errstate(invalid="ignore"):  # beside an Inf
        return np.asarray(np.std(neighbours, axis=0, dtype=float))


def _anatomy(
    removed: np.ndarray, edginess: np.ndarray, snr: np.ndarray, sigma: np.ndarray
) -> float | None:
    """How much was removed at edges over how much in flat tissue, each as an RMS in sigmas.

    Noise knows nothing of edges, so removing only noise gives 1 or less; a blur gives more. (The
    residual's correlation with the output would not do: every denoiser has some, by Stein's lemma.)
    The removed bias follows the anatomy too, and rightly, so whatever has its form, a falling
    function of SNR, is fitted and set aside first. Intensities are shares of the reference.
    """
    usable = (removed != 0) & np.isfinite(edginess) & (snr > LOWEST_SNR)
    if EDGE_SHARE * np.count_nonzero(usable) < FEWEST_EDGE_VOXELS:
        return None
    removed, edginess, snr, sigma = (each[usable] for each in (removed, edginess, snr, sigma))
    removed = _without_outliers(removed / sigma)
    biases = 1 / np.hypot(snr[:, None], BIAS_KNEES)
    removed -= biases @ np.linalg.lstsq(biases, removed)[0]
    ranked = removed[np.argsort(edginess)] ** 2
    at_edges = ranked[-int(EDGE_SHARE * len(ranked)) :].mean()
    in_flat = ranked[: int(FLAT_SHARE * len(ranked))].mean()
    return float(np.sqrt(at_edges) / max(np.sqrt(in_flat), INVISIBLE / np.median(sigma)))


def _without_outliers(values: np.ndarray) -> np.ndarray:
    limit = np.quantile(np.abs(values), 0.995)
    return np.asarray(values.clip(-limit, limit))
