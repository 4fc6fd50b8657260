"""Blocks of noise-free anatomy at random resolutions, from tissue maps and from scans."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter

from unrice.arrays import THICK_RATIO, Floats, along_axes
from unrice.training.simulation.fields import log_uniform, smooth_field

BLOCK = (40, 72, 72)


@dataclass(frozen=True)
class Source:
    """A scan scaled to a reference intensity of 1, or a tissue map. The slice axis is first."""

    subject: str
    data: np.ndarray  # float32 intensities, or uint8 classes with 0 for air
    voxel_mm: tuple[float, ...]
    centres: np.ndarray  # (N, 3) voxels inside the body
    lowest_sigma: float = 0.0  # below this, the scan's own noise would be learnt as anatomy

    @property
    def is_tissue_map(self) -> bool:
        return bool(self.data.dtype == np.uint8)

    @property
    def is_isotropic(self) -> bool:
        """Whether it can be sliced along any axis."""
        even = max(self.voxel_mm) < THICK_RATIO * min(self.voxel_mm)
        return even and min(self.data.shape) >= BLOCK[0]


@dataclass(frozen=True)
class Block:
    clean: Floats
    thickness: float  # the slice spacing over the spacing in plane
    lowest_sigma: float


def render(rng: Generator, source: Source) -> Block:
    """A block of the source, as another protocol might have imaged it."""
    render_kind = _from_tissue_map if source.is_tissue_map else _from_scan
    block = render_kind(rng, source)
    clean = block.clean
    shading = smooth_field(rng, clean.shape, (40 / block.thickness, 40, 40))
    clean = np.abs(clean) * np.exp(rng.uniform(0, 0.25) * shading)
    return Block(clean, block.thickness, block.lowest_sigma)


def _from_tissue_map(rng: Generator, source: Source) -> Block:
    axes = _any_orientation(rng, source)
    in_plane = log_uniform(rng, 0.75, 1.3) if rng.random() < 0.6 else log_uniform(rng, 1.3, 3.2)
    thickness = 1.0 if rng.random() < 0.72 else log_uniform(rng, 1.3, max(6.5 / in_plane, 1.4))
    target_mm = in_plane * np.array([thickness, 1, 1]) * rng.uniform(0.92, 1.08, 3)
    source_mm = np.array(source.voxel_mm)[axes]
    factors = np.maximum(target_mm / source_mm, 1)
    strides = np.maximum(factors // 2.5, 1).astype(int)  # enough samples for partial volume
    labels = source.data.transpose(axes)[tuple(slice(None, None, step) for step in strides)]
    factors = factors / strides
    labels = _crop(labels, rng.choice(source.centres)[axes] // strides, factors)

    blur_mm = 0.0 if rng.random() < 0.35 else rng.uniform(0.2, 0.8)
    blurs = blur_mm / source_mm / strides
    matrices = _resamplers(rng, labels.shape, factors, blurs, thickness)
    contrast = rng.uniform(0.02, 1, 256) ** rng.uniform(0.7, 1.3)
    if rng.random() < 0.3:  # a few bright classes among dim ones, as fluid is in T2 weighting
        contrast = np.where(
            rng.random(256) < 0.25, 1, rng.uniform(0.1, 0.4) * (0.5 + contrast) / 1.5
        )
    contrast[0] = 0
    clean = along_axes(contrast.astype(np.float32)[labels], matrices)
    clean /= max(float(np.percentile(clean[::2, ::3, ::3], 99.5)), 0.5)
    clean *= 1 + _texture(rng, clean, thickness, strongest=0.09)
    if rng.random() < 0.4:
        clean = _with_vessels_or_sheets(rng, clean, thickness)
    return Block(clean, thickness, 0.0)


def _from_scan(rng: Generator, source: Source) -> Block:
    spacing = np.array(source.voxel_mm)
    axes = _any_orientation(rng, source)
    data, spacing = source.data.transpose(axes), spacing[axes]
    factors = np.ones(3)
    if rng.random() < 0.55:
        factors = np.maximum(spacing.min() * log_uniform(rng, 1.15, 3.2) / spacing, 1)
    if data.shape[0] > 100 and rng.random() < 0.15:
        factors[0] = max(factors[0], rng.uniform(2, 5))
    factors = np.minimum(factors, np.maximum(np.array(data.shape) / 16, 1))
    thickness = float(spacing[0] * factors[0] / (spacing[1] * factors[1]))
    clean = _crop(data, rng.choice(source.centres)[axes], factors)
    matrices = _resamplers(rng, clean.shape, factors, np.zeros(3), thickness)
    clean = np.abs(along_axes(np.ascontiguousarray(clean), matrices))
    lowest_sigma = source.lowest_sigma / float(np.sqrt(factors.prod()))
    if rng.random() < 0.33:
        return Block(_as_tissue_mixture(rng, clean, thickness), thickness, 0.4 * lowest_sigma)
    clean **= log_uniform(rng, 0.8, 1.45)
    if rng.random() < 0.4:
        clean *= 1 + _texture(rng, clean, thickness, strongest=0.04)
    return Block(clean, thickness, lowest_sigma)


def _as_tissue_mixture(rng: Generator, scan: Floats, thickness: float) -> Floats:
    """The scan as a mixture of a few uniform tissues, each with a new intensity.

    This turns real anatomy into a phantom with hardly any noise of its own.
    """
    few = scan[::2, ::3, ::3].ravel()
    levels = np.linspace(0, max(float(np.percentile(few, 98)), 0.3), rng.integers(4, 7))
    for _ in range(6):  # k-means, with air held at zero
        nearest = np.searchsorted((levels[1:] + levels[:-1]) / 2, few)
        sums, counts = (np.bincount(nearest, each, len(levels)) for each in (few, None))
        levels[1:] = ((sums + levels) / (counts + 1))[1:]
    contrast = levels * np.exp(rng.normal(0, 0.1, len(levels))) * rng.uniform(0.55, 1.05)
    pure = np.diff(levels) * rng.uniform(0.02, 0.3, len(levels) - 1)
    knots = np.stack([levels[:-1] + pure, levels[1:] - pure], axis=1).ravel()
    mixture = np.interp(scan, knots, np.repeat(contrast, 2)[1:-1]).astype(np.float32)
    width = rng.uniform(0.2, 0.55)
    return gaussian_filter(mixture, (width / max(thickness, 1), width, width), truncate=3)


def _any_orientation(rng: Generator, source: Source) -> np.ndarray:
    """A random order of axes, unless the source is a slab or has thick slices."""
    return rng.permutation(3) if source.is_isotropic else np.arange(3)


def _crop(data: np.ndarray, centre: np.ndarray, factors: np.ndarray) -> np.ndarray:
    sizes = np.minimum(np.ceil(np.array(BLOCK) * factors).astype(int), data.shape)
    starts = np.clip(centre - sizes // 2, 0, np.array(data.shape) - sizes)
    return data[tuple(slice(a, a + n) for a, n in zip(starts, sizes, strict=True))]


def _resamplers(
    rng: Generator, shape: tuple[int, ...], factors: np.ndarray, blurs: np.ndarray, thickness: float
) -> list[Floats]:
    """Per axis, the matrix that blurs and then samples, by voxel average or in k-space."""
    in_kspace = rng.random() < 0.55
    matrices = []
    for axis, (size, factor, blur) in enumerate(zip(shape, factors, blurs, strict=True)):
        centres = (np.arange(max(int(size / factor), 1)) + 0.5) * factor - 0.5
        distance = np.arange(size) - centres[:, None]
        if in_kspace and (axis > 0 or thickness < 1.3):
            kernel = np.sinc(distance / factor) * np.exp(-0.5 * (distance / (5 * factor)) ** 2)
        elif factor < 2 and not blur:  # a box this narrow would sample unevenly
            kernel = np.sinc(distance / factor) * np.exp(-0.5 * (distance / (1.5 * factor)) ** 2)
        else:
            kernel = np.clip(factor / 2 + 0.5 - np.abs(distance), 0, 1)
        if blur:
            offsets = np.arange(size) - np.arange(size)[:, None]
            kernel = kernel @ np.exp(-0.5 * (offsets / blur) ** 2)
        matrices.append((kernel / kernel.sum(axis=1, keepdims=True)).astype(np.float32))
    return matrices


def _texture(rng: Generator, clean: Floats, thickness: float, strongest: float) -> Floats:
    """Relative variation within tissues. Unlike noise, it is patchy and follows the tissue."""

    def field(length: float) -> Floats:
        return smooth_field(rng, clean.shape, (length / thickness, length, length))

    fine = field(rng.uniform(0.45, 1.2)) * log_uniform(rng, 0.1, 0.8)
    pattern = fine + field(rng.uniform(1.2, 3)) * rng.uniform(0.2, 1) + field(rng.uniform(3, 8))
    by_tissue = np.sin(np.float32(rng.uniform(3, 9)) * clean + np.float32(rng.uniform(0, 6.3)))
    patchiness = np.exp(rng.uniform(0.2, 0.6) * field(rng.uniform(2, 6)) + 0.6 * by_tissue)
    texture: Floats = log_uniform(rng, strongest / 15, strongest) * 0.7 * patchiness * pattern
    return texture.clip(-0.6, 0.6)


def _with_vessels_or_sheets(rng: Generator, clean: Floats, thickness: float) -> Floats:
    """One smooth field is zero on winding sheets, and two are both zero on winding tubes."""
    length = rng.uniform(4, 10)
    first, second, extent = (
        smooth_field(rng, clean.shape, (length / thickness, length, length)) for _ in range(3)
    )
    squared_distance = (first**2 + (second**2 if rng.random() < 0.75 else 0)) * 2 * length**2
    profile = np.exp(-np.minimum(squared_distance / (2 * rng.uniform(0.4, 1.1) ** 2), 30))
    profile *= (2 * extent).clip(0, 1) * (8 * clean).clip(0, 1) * rng.uniform(0.3, 1)
    return np.asarray(clean + profile * (rng.uniform(0, 1.3) - clean), np.float32)
