"""The description of a scan's noise, and Rician noise made to order."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from unrice.arrays import Floats, Sliceable
from unrice.errors import InputError
from unrice.volume import ImageT, as_volume, gather, like

REFERENCE_PERCENTILE = 99.5
SLIGHT = 0.15  # of the reference intensity: as far below zero as resampling rings


@dataclass(frozen=True)
class Noise:
    """What a method is told about the noise in one 3-D frame."""

    sigma: Sliceable  # per voxel, on each of the real and imaginary parts
    texture: Floats  # neighbours' correlation along each axis, and the log of resampling's gain
    coils: int  # combined by sum of squares; 1 is Rician, and 0 stands for Gaussian


def reference_intensity(values: np.ndarray) -> float:
    """What "100 %" means: the 99.5th percentile of the finite, non-zero magnitudes, or 0."""
    magnitudes = np.abs(values[np.isfinite(values) & (values != 0)])
    if not magnitudes.size:
        return 0.0
    # Without interpolation, so that a hot voxel cannot lend its size to the result.
    return float(np.percentile(magnitudes, REFERENCE_PERCENTILE, method="lower"))


def add_rician_noise(
    image: ImageT, percent: float, *, reference: float | None = None, seed: int | None = None
) -> ImageT:
    """The magnitude of the image after Gaussian noise is added to its real and imaginary parts.

    Parameters
    ----------
    percent
        Sigma, as a percentage of `reference`.
    reference
        By default the 99.5th percentile of the non-zero voxels. BrainWeb studies use the maximum.
    seed
        The same seed gives the same noise.
    """
    volume = as_volume(image)
    sigma = sigma_for(volume.data, percent, reference)
    return like(image, gather(rician_frames(volume.frames(), sigma, seed), volume))


def sigma_for(values: Floats, percent: float, reference: float | None) -> float:
    own = reference_intensity(values)
    if np.count_nonzero(values < -SLIGHT * own) > 0.01 * values.size:
        raise InputError("the image is signed, and Rician noise would make it a magnitude")
    if not 0 <= percent < np.inf:
        raise InputError(f"percent must be 0 or more, not {percent}")
    if reference is None:
        reference = own
        if not reference:
            raise InputError("the image has no signal to take a percentage of; give a reference")
    if not 0 < reference < np.inf:
        raise InputError(f"reference must be above 0, not {reference}")
    return percent / 100 * reference


def rician_frames(frames: Iterable[Floats], sigma: float, seed: int | None) -> Iterator[Floats]:
    if seed is not None and seed < 0:
        raise InputError(f"seed must be 0 or more, not {seed}")
    rng = np.random.default_rng(seed)
    for frame in frames:
        real, imaginary = sigma * rng.standard_normal((2, *frame.shape), dtype=np.float32)
        yield np.hypot(frame + real, imaginary)
