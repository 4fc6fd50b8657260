"""Noise as scanners and pipelines leave it: uneven, correlated, multi-coil, masked, quantised."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.random import Generator
from scipy.fft import dct
from scipy.ndimage import gaussian_filter, shift

from unrice.arrays import Floats, along_axes
from unrice.methods.estimator import NEGLIGIBLE
from unrice.training.simulation.fields import log_uniform, smooth_field, unit_rows

# What was done to the noise, and how often.
HISTORIES = {"white": 0.58, "reconstructed": 0.31, "resampled": 0.11}


@dataclass(frozen=True)
class Acquisition:
    clean: Floats  # what the same protocol gives without noise
    noisy: Floats  # 0 where masked
    sigma: Floats  # the noise's standard deviation in bright tissue, per voxel
    texture: Floats  # see Estimator.forward
    coils: int  # 0 for Gaussian noise


def acquire(
    rng: Generator, clean: Floats, sigma: float, thickness: float, history: str
) -> Acquisition:
    """Image a patch with a random mixture of what makes real noise differ from the textbook's."""
    level = np.full(clean.shape, sigma, np.float32)
    if rng.random() < 0.4:  # parallel imaging and intensity normalisation
        length = rng.uniform(14, 40)
        unevenness = smooth_field(rng, clean.shape, (length / thickness, length, length))
        level *= np.exp(rng.uniform(0.05, 0.4) * (unevenness - unevenness.mean()))
    if rng.random() < 0.22:
        kept = _regularisation(rng, clean, thickness)
        clean, level = clean * kept, level * kept
    coils = int(rng.choice([0, 1, round(log_uniform(rng, 2, 40))], p=[0.08, 0.84, 0.08]))
    if coils == 0 and rng.random() < 0.6:  # a real part or a subtraction
        clean = (clean - rng.uniform(0, 0.7)) * float(rng.choice([-1, 1]))

    texture = np.zeros(4, np.float32)
    if history == "reconstructed":
        filters = _kspace_filters(rng, clean.shape, thickness)
        clean = along_axes(clean, filters)
        clean = np.abs(clean) if coils else clean
        noisy = _detect(rng, clean, level, min(coils, 8), [unit_rows(f) for f in filters])
        coils = min(coils, 8)  # each filtered coil costs two more fields
        texture[:3] = [_neighbour_correlation(f) for f in filters]
    else:
        noisy = _detect(rng, clean, level, coils, None)
    if history == "resampled":
        filters = _interpolators(rng, clean.shape, thickness)
        inside = _mask(rng, clean, thickness) if rng.random() < 0.35 else True  # edges then ring
        clean, noisy = along_axes(clean * inside, filters), along_axes(noisy * inside, filters)
        noisy[np.abs(noisy) < NEGLIGIBLE] = 0
        gain = float(np.prod([np.linalg.norm(f[len(f) // 2]) for f in filters]))
        level *= gain
        texture[:] = [*(_neighbour_correlation(f) for f in filters), -np.log(gain)]

    if rng.random() < 0.15:
        step = float(level.mean()) * log_uniform(rng, 0.1, 2.5)
        noisy = np.round(noisy / step) * np.float32(step)
        noisy[noisy == 0] = 0 if coils else 1e-9  # signed data passes through zero
        unrounded, level = level, np.sqrt(level**2 + step**2 / 12)
        texture[:3] *= np.mean((unrounded / level) ** 2)  # rounding errors are white
    if rng.random() < 0.2:
        noisy = noisy * _mask(rng, clean, thickness)
    if rng.random() < 0.03:  # voxels that were NaN
        noisy = noisy * (rng.random(clean.shape) > log_uniform(rng, 1e-4, 0.05))
    return Acquisition(clean, noisy, level, texture, coils)


def _regularisation(rng: Generator, clean: Floats, thickness: float) -> Floats:
    """The factor by which regularised SENSE fades signal and noise away from the body.

    Without it the estimator would learn that quiet air proves quiet tissue.
    """
    width = rng.uniform(1.5, 4)
    prior = gaussian_filter(clean.clip(max=0.4), (width / thickness, width, width), truncate=3) ** 2
    kept = prior / (prior + log_uniform(rng, 0.02, 0.15) ** 2)
    return np.asarray(np.maximum(kept, log_uniform(rng, 0.03, 0.4)), np.float32)


def _detect(
    rng: Generator, clean: Floats, level: Floats, coils: int, filters: list[Floats] | None
) -> Floats:
    """Gaussian, Rician or noncentral chi noise."""

    def channel() -> Floats:
        white = rng.standard_normal(clean.shape, dtype=np.float32)
        return along_axes(white, filters) if filters else white

    real = clean + level * channel()
    if coils == 0:
        return real
    if coils > 1 and not filters:
        others = 2 * rng.standard_gamma(coils - 0.5, clean.shape, dtype=np.float32)
    else:
        others = np.sum([channel() ** 2 for _ in range(2 * coils - 1)], axis=0)
    magnitude: Floats = np.sqrt(real**2 + level**2 * others)
    return magnitude


@cache
def _cosine_basis(size: int) -> np.ndarray:
    return dct(np.eye(size), axis=0, norm="ortho")


def _kspace_filters(rng: Generator, shape: tuple[int, ...], thickness: float) -> list[Floats]:
    """Zero-filling, apodisation and partial Fourier, in plane and sometimes across slices."""
    shared = rng.choice([1, 0.5, rng.uniform(0.4, 1), rng.uniform(0.7, 1)])
    taper = 0 if rng.random() < 0.45 else rng.uniform(0.1, 1)
    taper_start = rng.uniform(0, 0.8)
    filters = []
    for axis, size in enumerate(shape):
        frequency = np.arange(size) / size
        response = np.ones(size)
        if axis > 0 or (size > 4 and rng.random() < (0.4 if thickness < 2 else 0.1)):
            cutoff = shared if rng.random() < 0.7 else rng.uniform(0.45, 1)
            ramp = np.clip((frequency / cutoff - taper_start) / (1 - taper_start), 0, 1)
            response = (frequency < cutoff) * (1 - taper * np.sin(np.pi / 2 * ramp) ** 2)
            if rng.random() < 0.2:
                response[frequency > cutoff * rng.uniform(0.25, 0.75)] *= np.sqrt(0.5)
        basis = _cosine_basis(size)
        filters.append(((basis.T * response) @ basis).astype(np.float32))
    return filters


def _interpolators(rng: Generator, shape: tuple[int, ...], thickness: float) -> list[Floats]:
    """Linear or spline interpolation, or mild smoothing, after the magnitude is taken."""
    width = rng.uniform(0.35, 0.7) if rng.random() < 0.2 else 0
    order = rng.choice([1, 3, 5], p=[0.55, 0.35, 0.1])
    filters = []
    for axis, size in enumerate(shape):
        distance = np.arange(size) - np.arange(size)[:, None]
        if axis == 0 and (size <= 4 or (thickness > 2 and rng.random() < 0.5)):
            kernel = np.eye(size)
        elif width:
            kernel = np.exp(-0.5 * np.minimum((distance / width) ** 2, 60))
        else:
            kernel = shift(np.eye(size), (rng.uniform(-0.5, 0.5), 0), order=order, mode="mirror")
        filters.append((kernel / kernel.sum(axis=1, keepdims=True)).astype(np.float32))
    return filters


def _neighbour_correlation(matrix: Floats) -> float:
    rows = unit_rows(matrix)
    return float(np.mean((rows[1:] * rows[:-1]).sum(axis=1))) if len(rows) > 1 else 0.0


def _mask(rng: Generator, clean: Floats, thickness: float) -> np.ndarray:
    """What skull stripping, defacing or the scanner's own threshold leaves."""
    length = rng.uniform(5, 20)
    outline = smooth_field(rng, clean.shape, (length / thickness, length, length))
    kept = outline > np.percentile(outline[::2, ::2, ::2], rng.uniform(5, 60))
    kind = rng.random()
    if kind < 0.5:
        tissue = np.abs(clean) > rng.uniform(0.02, 0.2)
        kept = tissue | kept if kind < 0.25 else tissue
    return np.asarray(kept)
