"""A slab of a head, as each voxel's share of each tissue, and the noise of scanning it.

It shares no code with the training simulator, so no model has learnt its shapes.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
from numpy.random import Generator

from unrice.arrays import Bools, Floats
from unrice.evaluation.safety.trial import Case
from unrice.volume import Volume

Tissue = Literal["csf", "grey", "white", "nuclei", "skull", "scalp"]
T1: Mapping[Tissue, float] = {
    "csf": 25,
    "grey": 65,
    "white": 100,  # so that a sigma is a percentage of white matter
    "nuclei": 82,
    "skull": 10,
    "scalp": 125,
}

SHAPE = (144, 180, 48)  # at 1 mm; divisible by 2 and 3
BRAIN_RADII = (57, 74, 68)
FOLD_MM, SULCUS_DEPTH_MM, SULCUS_HALF_WIDTH_MM, CORTEX_MM = 24, 17, 0.6, 2.6
WAVES = 48
PURE = 0.95


@dataclass(frozen=True)
class Head:
    shares: Mapping[Tissue, Floats]
    shading: Floats  # near 1: the coil's profile, and the unevenness of real tissue
    mm: int

    def image(self, intensities: Mapping[Tissue, float | np.ndarray]) -> Floats:
        """Tissues that are not named give no signal. Intensities may have an axis of volumes."""
        parts = (self.shares[name][..., None] * value for name, value in intensities.items())
        image = np.asarray(sum(parts) * self.shading[..., None], np.float32)
        return image[..., 0] if image.shape[3] == 1 else image

    def pure(self, tissue: Tissue) -> Bools:
        return self.shares[tissue] > PURE

    def mostly(self, *tissues: Tissue) -> Bools:
        return np.asarray(sum(self.shares[tissue] for tissue in tissues) > 0.7)

    def scan(
        self, rng: Generator, truth: Floats, sigma: float, *, coils: int = 1, filled: bool = False
    ) -> Case:
        """The magnitude of a noisy image. If `filled`, the noise is that of zero-filled k-space."""
        power = np.zeros_like(truth)
        for part in range(2 * coils):
            noise = rng.standard_normal(truth.shape, np.float32)
            noise = sigma * (_zero_filled(noise) if filled else noise)
            # The sum of squares is the same however the signal is shared among the coils.
            power += (noise if part else truth + noise) ** 2
        return Case(truth, Volume(np.sqrt(power), np.diag([self.mm] * 3 + [1])))


@cache
def head(mm: int = 1) -> Head:
    """The same head each time, with voxels of 1, 2 or 3 mm."""
    if mm > 1:
        fine = head()
        shares = {tissue: _averaged(share, mm) for tissue, share in fine.shares.items()}
        return Head(shares, _averaged(fine.shading, mm), mm)
    rng = np.random.default_rng(0)
    depth = _depth((0, 0, -6), BRAIN_RADII)
    # Sulci are the sheets where a wavy field is zero, cut off at their depth.
    folds = waves(rng, FOLD_MM, SHAPE)
    from_sheet = np.abs(folds) / np.linalg.norm(np.gradient(folds), axis=0).clip(0.02)
    from_sulcus = np.hypot(from_sheet, (depth - SULCUS_DEPTH_MM).clip(0))
    under_pia = np.minimum(depth, from_sulcus - SULCUS_HALF_WIDTH_MM)
    layers: list[tuple[Tissue, np.ndarray]] = [  # each covers those before it
        ("scalp", depth + 11),
        ("skull", depth + 7),
        ("csf", depth + 2),
        ("grey", under_pia),
        ("white", under_pia - CORTEX_MM),
        ("nuclei", _depth((21, 4, -12), (6, 15, 10))),
        ("csf", _depth((7, 0, 2), (4.5, 26, 9))),
    ]
    shares = {tissue: np.zeros(SHAPE, np.float32) for tissue in T1}
    for tissue, inside_mm in layers:
        cover = (inside_mm + 0.5).clip(0, 1).astype(np.float32)
        for share in shares.values():
            share *= 1 - cover
        shares[tissue] += cover
    shading = 1 + 0.04 * waves(rng, 200, SHAPE) + 0.01 * waves(rng, 18, SHAPE)
    return Head(shares, shading, mm)


def waves(rng: Generator, wavelength: float, shape: tuple[int, ...]) -> Floats:
    """A smooth random field of variance 1: plane waves, with about this wavelength in voxels."""
    directions = rng.standard_normal((3, WAVES))
    lengths = wavelength * rng.uniform(0.75, 1.25, WAVES)
    numbers = 2 * np.pi * directions / np.linalg.norm(directions, axis=0) / lengths
    x, y, z = (np.exp(1j * np.outer(np.arange(n), k)) for n, k in zip(shape, numbers, strict=True))
    phases = np.exp(2j * np.pi * rng.random(WAVES))
    field = (x[:, None] * y * phases) @ z.T
    return np.asarray(field.real * np.sqrt(2 / WAVES), np.float32)


def lattice(rng: Generator, region: Bools, spacing: int) -> np.ndarray:
    """The region's voxels on a randomly placed grid, shuffled, and off the volume's faces."""
    voxels = np.argwhere(region)
    on_grid = (voxels % spacing == rng.integers(spacing, size=3)).all(axis=1)
    margin = spacing // 2
    inside = ((voxels >= margin) & (voxels < np.array(region.shape) - margin)).all(axis=1)
    return rng.permutation(voxels[on_grid & inside])


def ball(site: np.ndarray, diameter: float, shift: np.ndarray) -> tuple[tuple[slice, ...], Floats]:
    """A box around the site, and the share of each of its voxels that a ball covers."""
    reach, fine = int(np.ceil(diameter / 2)), 4
    steps = (np.arange((2 * reach + 1) * fine) + 0.5) / fine - reach - 0.5
    x, y, z = np.ix_(*(steps - offset for offset in shift))
    inside = x**2 + y**2 + z**2 < diameter**2 / 4
    return tuple(slice(at - reach, at + reach + 1) for at in site), _averaged(inside, fine)


def _depth(centre: tuple[float, ...], radii: tuple[float, ...]) -> np.ndarray:
    """Roughly how many mm inside an ellipsoid each voxel is. Left mirrors right."""
    x, y, z = np.ix_(*(np.arange(side, dtype=np.float32) - (side - 1) / 2 for side in SHAPE))
    scaled = [(at - c) / r for at, c, r in zip((np.abs(x), y, z), centre, radii, strict=True)]
    radius = np.sqrt(sum(part**2 for part in scaled))
    slope = np.sqrt(sum((part / r) ** 2 for part, r in zip(scaled, radii, strict=True))) / radius
    return np.asarray((1 - radius) / slope)


def _averaged(values: np.ndarray, factor: int) -> Floats:
    blocks = [size for side in values.shape for size in (side // factor, factor)]
    return np.asarray(values.reshape(blocks).mean(axis=(1, 3, 5)), np.float32)


def _zero_filled(noise: Floats) -> Floats:
    """With only the central half of k-space along both axes of a slice, at the same variance."""
    rows, columns = np.fft.fftfreq(noise.shape[0]), np.fft.rfftfreq(noise.shape[1])
    acquired = (np.abs(rows[:, None]) < 0.25) & (columns < 0.25)
    spectrum = np.fft.rfft2(noise, axes=(0, 1)) * acquired[..., None]
    filtered = np.fft.irfft2(spectrum, noise.shape[:2], axes=(0, 1))
    return np.asarray(filtered / filtered.std(), np.float32)
