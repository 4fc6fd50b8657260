"""Masks and noise maps: images that must lie on the scan's own grid."""

import itertools
from collections.abc import Iterator
from typing import cast

import numpy as np
from nibabel.orientations import aff2axcodes
from nibabel.spatialimages import SpatialImage

from unrice.arrays import Bools, Floats
from unrice.errors import InputError
from unrice.volume import (
    Image,
    Scan,
    Volume,
    as_volume,
    frame_count,
    frame_shape,
    is_bare_array,
    voxel_mm,
)

TOLERANCE = 0.05  # voxels, at the corner of the grid where it is worst


def masks(mask: Image | None, scan: Scan) -> Iterator[Bools | None]:
    """For each frame, the voxels to denoise."""
    if mask is None:
        return itertools.repeat(None)
    frames = [np.abs(frame) > 0 for frame in on_grid("mask", mask, scan)]
    if not any(frame.any() for frame in frames):
        raise InputError("the mask is empty, so nothing would be denoised")
    return itertools.cycle(frames)


def sigmas(sigma: float | Image | None, scan: Scan) -> Iterator[float | Floats | None]:
    """For each frame, the noise level that the user gave."""
    if sigma is None:
        return itertools.repeat(None)
    levels: list[float | Floats]
    if isinstance(sigma, Volume | SpatialImage) or np.ndim(sigma) > 1:
        maps = on_grid("noise map", cast(Image, sigma), scan)
        levels = [np.where(np.isnan(each), 0, each) for each in maps]
    else:
        try:
            levels = [float(value) for value in np.ravel(sigma)]
        except (TypeError, ValueError) as error:
            raise InputError(f"sigma must be a number or a map, not {sigma!r}") from error
        if len(levels) not in (1, frame_count(scan.shape)):
            raise InputError(f"sigma has {len(levels)} values, not one or one for each volume")
    if not all(np.min(level) >= 0 and np.max(level) < np.inf for level in levels):
        raise InputError("sigma must be finite and not negative")
    return itertools.cycle(levels)


def on_grid(role: str, image: Image, scan: Scan) -> Iterator[Floats]:
    volume = as_volume(image)
    counts = (1, frame_count(scan.shape))
    if (
        frame_shape(volume.shape) != frame_shape(scan.shape)
        or frame_count(volume.shape) not in counts
    ):
        raise InputError(f"the {role} has shape {volume.shape}, but the scan has {scan.shape}")
    if not (is_bare_array(volume) or is_bare_array(scan)):  # those are matched by shape alone
        _check_position(role, volume, scan)
    return volume.frames()


def _check_position(role: str, other: Scan, scan: Scan) -> None:
    ends = [(0, size - 1) for size in frame_shape(scan.shape)]
    corners = np.array(list(itertools.product(*ends, [1]))).T
    apart_mm = np.linalg.norm((other.affine - scan.affine) @ corners, axis=0).max()
    if not np.isfinite(apart_mm):
        raise InputError(f"the {role} cannot be placed: its affine, or the scan's, is not finite")
    if apart_mm <= TOLERANCE * min(voxel_mm(scan)):
        return
    theirs, ours = ("".join(map(str, aff2axcodes(s.affine))) for s in (other, scan))
    if theirs != ours:
        raise InputError(
            f"the {role} is flipped or rotated: its axes are {theirs}, the scan's {ours}"
        )
    raise InputError(f"the {role} is off the scan's grid by up to {apart_mm:.3g} mm; resample it")
