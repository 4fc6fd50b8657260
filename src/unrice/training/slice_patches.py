"""The chapter's training pairs: rotated pieces of slices, with 5-35 % Rician noise."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from unrice.arrays import THICK_RATIO, Floats
from unrice.inspection import intensity_scale, sample
from unrice.noise import rician_frames
from unrice.training.simulation.anatomy import Source

BATCH = 25
SIDE = 32
MARGIN = 8  # around a patch, so that its corners hold anatomy after a rotation
ROTATIONS = (0, 30, 60, 90, 180)
LOWEST_SIGMA, HIGHEST_SIGMA = 0.05, 0.35
GAINS = (0.85, 1.5)  # with the scalp's fat stripped or out of view, brain is the brightest tissue
BODY = 0.15  # of the reference intensity
ANYWHERE_SHARE = 0.1  # of the patches; the rest are centred in the body
MASKED_SHARE = 0.1


def add_noise(clean: Floats, sigma: float, seed: int) -> Floats:
    return next(rician_frames([clean], sigma, seed))


class Slab:
    """Neighbouring slices of a scan, whose reference intensity is 1."""

    def __init__(self, source: Source, slices: range) -> None:
        self.data: Floats = source.data[slices.start : slices.stop]
        self.body = np.flatnonzero(self.data > BODY)
        # A denoiser is given slices in any plane, so train in each plane that is as fine.
        is_fine = max(source.voxel_mm) <= THICK_RATIO * min(source.voxel_mm)
        self.axes = 3 if is_fine and len(slices) >= SIDE else 1
        few = sample(source.data)
        self._sigmas = np.linspace(0, HIGHEST_SIGMA, 8)
        self._scales = [intensity_scale(add_noise(few, float(s), 0)) for s in self._sigmas]

    def scale(self, sigma: float) -> float:
        """What inference would divide the scan by: the reference intensity after adding noise."""
        return float(np.interp(sigma, self._sigmas, self._scales))

    def patch(self, rng: Generator) -> Floats:
        anywhere = rng.random() < ANYWHERE_SHARE
        voxel = rng.integers(self.data.size) if anywhere else rng.choice(self.body)
        centre, axis = list(np.unravel_index(voxel, self.data.shape)), rng.integers(self.axes)
        plane = np.moveaxis(self.data, axis, 0)[centre.pop(axis)]
        piece = plane[np.ix_(*map(_around, map(int, centre), plane.shape))]
        angle = rng.choice(ROTATIONS)
        if angle % 90:
            piece = ndimage.rotate(piece, angle, reshape=False, mode="mirror").clip(min=0)
        else:
            piece = np.rot90(piece, angle // 90)
        return np.asarray(piece[MARGIN:-MARGIN, MARGIN:-MARGIN], np.float32)


def _around(centre: int, size: int) -> np.ndarray:
    """The indices of a patch and its margins, mirrored at the slab's faces."""
    half = SIDE // 2 + MARGIN
    return np.pad(np.arange(size), half, mode="reflect")[centre : centre + 2 * half]


def draw_batch(slabs: Sequence[Slab], rng: Generator) -> dict[str, Floats]:
    """Noisy and clean patches, each (BATCH, 1, SIDE, SIDE), and 1 where they are not masked."""
    # The root gives a contrast with few thick slices a useful share beside one with many thin ones.
    shares = np.sqrt([len(slab.body) for slab in slabs])
    chosen = rng.choice(len(slabs), BATCH, p=shares / shares.sum())
    # Every batch spans the levels evenly, which steadies the gradient and batch normalisation.
    places = (np.arange(BATCH) + rng.random(BATCH)) / BATCH
    sigmas = LOWEST_SIGMA * (HIGHEST_SIGMA / LOWEST_SIGMA) ** places
    image, clean, valid = np.empty((3, BATCH, 1, SIDE, SIDE), np.float32)
    for index, sigma in enumerate(sigmas.tolist()):
        slab, gain = slabs[chosen[index]], rng.uniform(*GAINS)
        clean[index], valid[index] = gain * slab.patch(rng), _mask(rng)
        image[index] = valid[index] * add_noise(clean[index], sigma, int(rng.integers(2**32)))
        for values in (image, clean):
            values[index] /= slab.scale(sigma)
    return {"image": image, "clean": clean, "valid": valid}


def _mask(rng: Generator) -> np.ndarray:
    """Now and then, the edge of a skull-stripping or a scanner's mask."""
    if rng.random() >= MASKED_SHARE:
        return np.ones((SIDE, SIDE), bool)
    field = ndimage.gaussian_filter(rng.standard_normal((SIDE, SIDE)), rng.uniform(3, 10))
    return np.asarray(field > np.quantile(field, rng.uniform(0.1, 0.6)))
