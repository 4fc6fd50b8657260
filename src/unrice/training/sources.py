"""Preparing scans and tissue maps as the clean targets of training."""

from pathlib import Path

import numpy as np

from unrice.arrays import Floats, slice_axis_first
from unrice.denoising.series import Job
from unrice.errors import NotMagnitudeError
from unrice.inspection import is_signed, sample
from unrice.io import load, open_scan
from unrice.noise import reference_intensity
from unrice.options import Options
from unrice.training.simulation.anatomy import Source
from unrice.training.subjects import ScanFile
from unrice.volume import Scan, Volume, frame_shape, spacing_mm

MAX_CLASSES = 32
SMALLEST_SIDE = 16
BODY = 0.15  # of the reference intensity
RAW_LOWEST_SIGMA = 0.04  # real scans hold 1-3 % noise of their own
CLEANED_MARGIN = 1.25  # cleaning also takes detail that is much fainter than the scan's own noise
KEPT_RESIDUAL = 0.3  # or each model would learn from targets smoother than its teacher's


def load_source(scan: ScanFile, clean_with: str | Path | None, threads: int | None) -> Source:
    """The scan, or the first volume of a series, with its own noise removed by `clean_with`.

    Raises NotMagnitudeError for a sound file that is neither a magnitude image nor a tissue map.
    """
    opened = _open(scan)
    axes = slice_axis_first(frame_shape(opened.shape), opened.affine)
    values = next(opened.frames()).transpose(axes)
    values = np.where(np.isfinite(values), values, 0)
    scale, classes = reference_intensity(values), _classes(values)
    if len(classes) in (1, 2) or not scale or min(values.shape[1:]) < SMALLEST_SIDE:
        raise NotMagnitudeError(
            f"{scan.name} is a mask, empty, or under {SMALLEST_SIDE} voxels wide"
        )
    if is_signed(values, RAW_LOWEST_SIGMA * scale):
        raise NotMagnitudeError(f"{scan.name} holds signed values, not magnitudes")

    data: np.ndarray
    if len(classes):
        data, lowest_sigma = np.searchsorted(np.union1d(classes, 0), values).astype(np.uint8), 0.0
    else:
        data, lowest_sigma = values.clip(0, 3 * scale) / scale, RAW_LOWEST_SIGMA
        if clean_with is not None:
            volume = Volume(data, opened.affine[:, [*axes, 3]])
            job = Job(volume, Options(method=clean_with, threads=threads))
            (result,) = job.denoise()
            in_tissue = (result.denoised / np.float32(3 * job.sigma + 1e-9)).clip(max=1)
            data = result.denoised + KEPT_RESIDUAL * in_tissue * (data - result.denoised)
            lowest_sigma = CLEANED_MARGIN * job.sigma
    body = np.argwhere(data[:, ::4, ::4] > BODY) * (1, 4, 4)
    if not len(body):
        raise NotMagnitudeError(f"{scan.name} holds too little signal")
    centres = body[:: len(body) // 20_000 + 1].copy()
    spacing = tuple(spacing_mm(opened)[axis] for axis in axes)
    return Source(scan.subject, np.ascontiguousarray(data), spacing, centres, lowest_sigma)


def _open(scan: ScanFile) -> Scan:
    try:
        return open_scan(scan.source)
    except NotMagnitudeError:
        volume = load(scan.source)
        if not len(_classes(next(volume.frames()))):
            raise
        return volume


def _classes(values: Floats) -> np.ndarray:
    """The labels of a tissue map or mask; none for a scan."""
    found = np.unique(sample(values))
    return found if len(found) <= MAX_CLASSES and (found == found.round()).all() else found[:0]
