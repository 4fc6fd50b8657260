"""What a frame's values say about it: what was measured, its scale, and whether it is signed.

Frames here are finite and 3-D, with the slice axis first.
"""

import itertools
from math import prod

import numpy as np

from unrice.arrays import Bools, Floats, Sliceable
from unrice.noise import reference_intensity

SAMPLE_SIZE = 100_000
PATCH = 5  # voxels a side, in plane: noise never leaves a square this large at one value
FILL_SHARE = 0.1  # of the voxels at a fill value, at least this many lie in such squares
MAX_FILLS = 3
SIGNED_SHARE = 0.001
RINGING_RATIO = 5.0
TIE = 1.01  # where noise is all there is, slices count as thin, and not by chance
HOT = 2.0  # of the reference intensity


def sample(values: Sliceable) -> np.ndarray:
    """An even sample of a 3-D array, large enough for a percentile."""
    step = max(round((prod(values.shape) / SAMPLE_SIZE) ** 0.5), 1)
    return values[:, ::step, ::step]


def intensity_scale(frame: Floats) -> float:
    """The reference intensity, quickly."""
    few = sample(frame)
    return reference_intensity(few if np.count_nonzero(few) > 1000 else frame)


def measured(frame: Floats, *, only_patches: bool = False) -> Bools:
    """The voxels that hold a measurement, not a value left by masking, padding or clipping.

    With `only_patches`, a value that is scattered is noise, even if it was clipped.
    """
    kept = np.ones(frame.shape, bool)
    squares = _flat_squares(frame)
    corners = frame[:, : squares.shape[1], : squares.shape[2]][squares]
    values, counts = np.unique(corners[:: len(corners) // SAMPLE_SIZE + 1], return_counts=True)
    for value in {0.0, *values[np.argsort(-counts)[:MAX_FILLS]].tolist()}:
        same = frame == value
        if not same.any():
            continue
        in_squares = np.count_nonzero(corners == value)
        patchy = in_squares > FILL_SHARE * np.count_nonzero(same)
        crossed = _is_crossed(frame, value)
        if not (patchy or (value == 0 and not crossed)):
            continue
        if not (crossed or only_patches):
            kept &= ~same
        elif in_squares:
            kept &= ~_patches(same, squares)
    return kept


def _flat_squares(frame: Floats) -> Bools:
    """Whether the square that starts at each voxel holds one value."""
    flat = (frame[:, :-1, :-1] == frame[:, 1:, :-1]) & (frame[:, :-1, :-1] == frame[:, :-1, 1:])
    for _ in range(PATCH - 2):
        flat = flat[:, :-1] & flat[:, 1:]
        flat = flat[:, :, :-1] & flat[:, :, 1:]
    return np.asarray(flat)


def _is_crossed(frame: Floats, value: float) -> bool:
    """Whether measurements also land on this value, as whole numbers on both sides of it do."""
    few = sample(frame)
    few = few[few != value]
    below = np.count_nonzero(few < value)
    on_both_sides = min(below, len(few) - below) > 0.005 * len(few)
    return bool(on_both_sides and len(np.unique(few)) < len(few) / 4)


def _patches(same: Bools, squares: Bools) -> Bools:
    from scipy import ndimage  # slow to import, and seldom needed

    seeds = np.zeros_like(same)
    seeds[:, : squares.shape[1], : squares.shape[2]] = squares
    return np.asarray(ndimage.binary_dilation(seeds & same, iterations=3 * PATCH, mask=same))


def is_signed(frame: Floats, sigma: Floats | float) -> bool:
    """Whether the frame holds true negative values, and so is no magnitude image.

    Spline resampling also leaves negatives. They are slight beside the noise, or lie next to a far
    larger value, or die away within a few voxels into what was a mask.
    """
    if frame.min() >= 0:
        return False
    negative = np.flatnonzero(frame < -0.5 * sigma)
    enough = max(SIGNED_SHARE * np.count_nonzero(frame), 1)
    if len(negative) <= enough:
        return False
    where = np.array(np.unravel_index(negative[:: len(negative) // 5000 + 1], frame.shape))
    last = np.array(frame.shape)[:, None] - 1
    depth = -frame[tuple(where)]

    def at(offset: np.ndarray) -> Floats:
        return np.asarray(frame[tuple(np.clip(where + offset[:, None], 0, last))])

    around = [at(np.array(offset)) for offset in itertools.product((-1, 0, 1), repeat=3)]
    ringing = np.max(around, axis=0) / RINGING_RATIO > depth
    for direction in (*np.eye(3, dtype=int), *-np.eye(3, dtype=int)):
        beyond = np.abs([at(distance * direction) for distance in (3, 4, 5)]).max(axis=0)
        ringing |= beyond < depth / RINGING_RATIO
    return bool(np.mean(~ringing) * len(negative) > enough)


def has_thin_slices(image: Floats, valid: Bools) -> bool:
    """Whether neighbouring slices differ less than voxels two apart within a slice do.

    White noise adds the same to both. Where slices differ more, looking across them does harm.
    The image's reference intensity is 1.
    """
    image = image.clip(-HOT, HOT)

    def difference(axis: int, distance: int) -> float:
        values, known = np.moveaxis(image, axis, 0), np.moveaxis(valid, axis, 0)
        steps = (values[distance:] - values[:-distance])[known[distance:] & known[:-distance]]
        return float(np.mean(steps**2)) if steps.size else np.nan

    return difference(0, 1) < TIE * (difference(1, 2) + difference(2, 2)) / 2
