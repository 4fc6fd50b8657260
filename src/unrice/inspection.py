"""What a frame's values say about it: its scale, whether it is signed, and what was masked."""

import itertools

import numpy as np

from unrice.arrays import Bools, Floats
from unrice.noise import reference_intensity

SAMPLE_SIZE = 100_000
SIGNED_SHARE = 0.002
NEGLIGIBLE = 1e-4  # of the scale
RINGING_RATIO = 2.5


def sample(values: np.ndarray) -> np.ndarray:
    """An even sample of a 3-D array, large enough for a percentile."""
    step = max(round((values.size / SAMPLE_SIZE) ** 0.5), 1)
    return values[:, ::step, ::step]


def intensity_scale(frame: Floats) -> float:
    """The reference intensity, quickly."""
    few = sample(frame)
    return reference_intensity(few if np.count_nonzero(few) > 1000 else frame)


def is_signed(frame: Floats, scale: float) -> bool:
    """Whether a finite frame holds true negative values, and so is no magnitude image.

    Spline resampling also leaves negatives, but each lies beside a much larger positive value.
    """
    negative = np.flatnonzero(frame < -NEGLIGIBLE * scale)
    enough = SIGNED_SHARE * np.count_nonzero(frame)
    if len(negative) <= max(enough, 1):
        return False
    chosen = negative[:: len(negative) // 5000 + 1]
    where = np.array(np.unravel_index(chosen, frame.shape))
    last = np.array(frame.shape)[:, None] - 1
    neighbours = [
        frame[tuple(np.clip(where + np.array(offset)[:, None], 0, last))]
        for offset in itertools.product((-1, 0, 1), repeat=3)
    ]
    freestanding = np.max(neighbours, axis=0) / RINGING_RATIO < -frame[tuple(where)]
    return bool(freestanding.mean() * len(negative) > enough)


def measured(frame: Floats, *, signed: bool) -> Bools:
    """The voxels that hold a measurement, rather than the zero that a mask leaves.

    Signed whole numbers pass through zero all the time, so there a mask is a patch of zeros.
    """
    zero = frame == 0
    if not signed or not zero.any() or not _is_quantised(frame):
        return np.asarray(~zero)
    from scipy import ndimage  # slow to import, and seldom needed

    plane = np.ones((1, 3, 3), bool)
    patches = ndimage.binary_erosion(zero, plane, border_value=1)
    return np.asarray(~ndimage.binary_dilation(patches, plane, iterations=3, mask=zero))


def _is_quantised(frame: Floats) -> bool:
    few = sample(frame)
    few = few[few != 0]
    return len(np.unique(few)) < len(few) / 4
