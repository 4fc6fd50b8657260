"""Finding training scans, telling their subjects apart, and preparing them as clean targets."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from unrice.arrays import Floats, slice_axis_first
from unrice.denoising import denoise, estimate_noise
from unrice.errors import InputError, NotMagnitudeError
from unrice.inspection import is_signed, sample
from unrice.io import is_scan_file, load, open_scan
from unrice.noise import reference_intensity
from unrice.training.simulation.anatomy import Source
from unrice.volume import Scan, Volume, voxel_mm

MAX_CLASSES = 32
SMALLEST_SIDE = 16
VALIDATION_SHARE = 0.1
BODY = 0.15  # of the reference intensity
RAW_LOWEST_SIGMA = 0.04  # real scans hold 1-3 % noise of their own
CLEANED_MARGIN = 1.25  # cleaning also takes detail that is much fainter than the scan's own noise


@dataclass(frozen=True)
class ScanFile:
    path: Path
    name: str  # relative to the folder that was given, so that a card shows no private path
    subject: str


def find_scans(data: Sequence[Path]) -> list[ScanFile]:
    found = {}
    for root in data:
        if not root.exists():
            raise InputError(f"{root} does not exist")
        for path in sorted(root.rglob("*")) if root.is_dir() else [root]:
            name = path.relative_to(root if root.is_dir() else root.parent)
            hidden = any(part.startswith(".") for part in name.parts)
            if not root.is_dir() or (not hidden and is_scan_file(path) and _is_usable(path)):
                found[path.resolve()] = ScanFile(path, name.as_posix(), subject_of(name))
    if not found:
        raise InputError(f"no scans in {', '.join(map(str, data))}")
    return list(found.values())


def _is_usable(path: Path) -> bool:
    try:
        _open(path)
    except NotMagnitudeError:
        return False
    return True


def _open(path: Path) -> Scan:
    """A magnitude image or a tissue map, but no phase image, mask or the like."""
    try:
        return open_scan(path)
    except NotMagnitudeError:
        volume = load(path)
        if not _is_tissue_map(next(volume.frames())):
            raise
        return volume


def subject_of(name: Path) -> str:
    """A BIDS label, else the first folder, else the file's name up to its first underscore."""
    if label := re.search(r"(?:^|[/_])(sub-[A-Za-z0-9]+)", name.as_posix()):
        return label[1]
    if len(name.parts) > 1:
        return name.parts[0]
    return re.sub(r"(_.*|\.\w+(\.gz)?)$", "", name.name, flags=re.IGNORECASE)


def validation_subjects(scans: Sequence[ScanFile], named: Sequence[str]) -> set[str]:
    """Those named, or else a tenth of the subjects, the same ones on every run."""
    subjects = {scan.subject for scan in scans}
    if unknown := set(named) - subjects:
        known = ", ".join(sorted(subjects)[:8])
        raise InputError(
            f"no subject {', '.join(sorted(unknown))}; subjects are named like {known}"
        )
    if set(named) == subjects:
        raise InputError("every subject is held out for validation, so none is left to train on")
    shuffled = sorted(subjects, key=lambda subject: hashlib.sha256(subject.encode()).digest())
    count = max(round(VALIDATION_SHARE * len(subjects)), 1) if len(subjects) > 1 else 0
    return set(named or shuffled[:count])


def load_source(scan: ScanFile, clean_with: str | Path | None, threads: int | None) -> Source:
    """The scan, or the first volume of a series, with its own noise removed by `clean_with`."""
    opened = _open(scan.path)
    values = next(opened.frames())
    values = np.where(np.isfinite(values), values, 0)
    spacing = tuple(side if side > 0 else 1.0 for side in voxel_mm(opened))
    axes = slice_axis_first(values.shape, spacing)
    scale = reference_intensity(values)
    if not scale or min(values.shape[axis] for axis in axes[1:]) < SMALLEST_SIDE:
        raise InputError(f"{scan.path} is empty, or under {SMALLEST_SIDE} voxels wide in plane")
    if is_signed(values, scale):
        raise InputError(f"{scan.path} holds signed values; train on magnitude images")

    data: np.ndarray
    lowest_sigma = 0.0
    if _is_tissue_map(values):
        data = np.searchsorted(np.unique(np.append(sample(values), 0)), values).astype(np.uint8)
    elif clean_with is None:
        data, lowest_sigma = values.clip(0, 3 * scale) / scale, RAW_LOWEST_SIGMA
    else:
        volume = Volume(values.clip(0, 3 * scale) / scale, opened.affine)
        noise = estimate_noise(volume, method=clean_with, threads=threads)
        data = denoise(volume, method=clean_with, threads=threads).data
        lowest_sigma = CLEANED_MARGIN * noise.sigma
    data = np.ascontiguousarray(data.transpose(axes))
    body = np.argwhere(data[:, ::4, ::4] > BODY) * (1, 4, 4)
    if not len(body):
        raise InputError(f"{scan.path} holds too little signal to train on")
    centres = body[:: len(body) // 20_000 + 1].copy()
    return Source(scan.subject, data, tuple(spacing[axis] for axis in axes), centres, lowest_sigma)


def _is_tissue_map(values: Floats) -> bool:
    classes = np.unique(sample(values))
    return 2 < len(classes) <= MAX_CLASSES and bool((classes == classes.round()).all())
