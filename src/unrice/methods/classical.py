"""What lets a filter made for white Gaussian noise take MR images, masks and noise maps."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from scipy import ndimage

from unrice.arrays import Bools, Floats, Sliceable
from unrice.inspection import HOT, sample
from unrice.methods.estimator import SharedEstimator
from unrice.methods.stabiliser import stabiliser
from unrice.noise import Noise, reference_intensity
from unrice.resources import Progress

SMALLEST_SIGMA = 1e-6
BRIGHTEST = 1e5  # sigmas: a hot voxel would leave no precision for its neighbours
BODY = 0.1  # of the reference intensity
MARGIN = 4  # voxels of a mask that are filled in around the measured ones

Settings = TypeVar("Settings")


@dataclass(frozen=True)
class Plan:
    """How to filter one volume. `smooth` is given slices with unit noise, and which are valid."""

    smooth: Callable[[Floats, Bools], Floats]
    slices: int = 1  # denoised by each call
    reach: int = 0  # slices on each side that it must also see


class ClassicalMethod(SharedEstimator, ABC):
    def __init__(self, threads: int) -> None:
        super().__init__(threads)
        self._threads = threads

    @abstractmethod
    def plan(self, image: Floats, valid: Bools, level: float) -> Plan:
        """`level` is the noise as a share of the noise-free image's peak."""

    def find_noise(self, image: Floats, valid: Bools, noise: Noise, progress: Progress) -> Floats:
        found = np.zeros(image.shape, np.float32)
        plan = self.plan(image, valid, noise_level(image, valid, noise.sigma))
        curves = stabiliser(noise.coils) if noise.coils else None

        def denoise_from(first: int) -> None:
            start, stop = max(first - plan.reach, 0), first + plan.slices
            if not valid[first:stop].any():
                return
            slab = slice(start, stop + plan.reach)
            rows, columns = _in_plane_box(valid[slab])
            box = slab, rows, columns
            sigma = np.maximum(noise.sigma[box], SMALLEST_SIGMA)
            noisy = (image[box] / sigma).clip(-BRIGHTEST, BRIGHTEST)
            even = curves.forward(noisy).astype(np.float32) if curves else noisy
            smooth = plan.smooth(_filled(even, valid[box]), valid[box])
            change = (noisy - (curves.inverse(smooth) if curves else smooth)) * sigma * valid[box]
            found[first:stop, rows, columns] = change[first - start : stop - start]

        _in_parallel(denoise_from, range(0, len(image), plan.slices), self._threads, progress)
        return found


def noise_level(image: Floats, valid: Bools, sigma: Sliceable) -> float:
    """The body's sigma over the image's peak, which heavy noise raises unless it is smoothed."""
    some = image[:: max(len(image) // 16, 1)]
    peak = reference_intensity(ndimage.uniform_filter(some.clip(-HOT, HOT), (1, 3, 3))) or 1.0
    body = sample(valid) & (np.abs(sample(image)) > BODY)
    return float(np.median(sample(sigma)[body] if body.any() else sample(sigma))) / peak


def for_level(table: Mapping[float, Settings], level: float) -> Settings:
    """From a table whose keys, in rising order, are the highest level for each row."""
    return next(settings for highest, settings in table.items() if level <= highest)


def _in_plane_box(valid: Bools) -> tuple[slice, slice]:
    rows, columns = (np.flatnonzero(valid.any(axis=(0, other))) for other in (2, 1))
    return (
        slice(max(rows[0] - MARGIN, 0), rows[-1] + 1 + MARGIN),
        slice(max(columns[0] - MARGIN, 0), columns[-1] + 1 + MARGIN),
    )


def _filled(image: Floats, valid: Bools) -> Floats:
    """The image carried on smoothly into its mask, with noise there too, so that it has no edge."""
    if valid.all():
        return image
    width = (0, 0.7, 0.7)
    weight = ndimage.gaussian_filter(valid.astype(np.float32), width)
    local = ndimage.gaussian_filter(image * valid, width) / np.maximum(weight, 1e-9)
    unknown = weight < 0.1  # a lone valid voxel gives itself 0.32
    nearest = ndimage.distance_transform_edt(unknown, return_distances=False, return_indices=True)
    noise = np.random.default_rng(0).standard_normal(image.shape, np.float32)
    return np.where(valid, image, local[tuple(np.asarray(nearest))] + noise)


def _in_parallel(
    work: Callable[[int], None], parts: Sequence[int], threads: int, progress: Progress
) -> None:
    pool = ThreadPoolExecutor(threads)
    results = pool.map(work, parts) if min(threads, len(parts)) > 1 else map(work, parts)
    try:
        for done, _ in enumerate(results, 1):
            progress(done / len(parts))
    finally:
        pool.shutdown(cancel_futures=True)  # so that Ctrl-C waits only for the parts under way
