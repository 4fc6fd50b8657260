"""A DICOM series as a scan: its magnitude slices, in volumes that are read one at a time."""

import filecmp
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import ClassVar

import numpy as np
from pydicom import Dataset

from unrice.arrays import Floats
from unrice.errors import InputError, NotMagnitudeError
from unrice.io import content
from unrice.io.dicom.diffusion import gradient_tables
from unrice.io.dicom.headers import other_object, read_file, stored_frames
from unrice.io.dicom.planes import Frame, Plane, planes_of
from unrice.io.dicom.stacks import Slices, Stack, arrange
from unrice.io.scans import FileScan, reading
from unrice.volume import Scan, check_shape


@dataclass(frozen=True, repr=False, eq=False)
class Series:
    """The header of a DICOM scan: where each of its slices is in the source files."""

    is_dicom: ClassVar[bool] = True
    files: tuple[Path, ...]
    volumes: list[Slices]
    shape: tuple[int, ...]
    affine: np.ndarray
    irregularity: str | None
    repetition_seconds: float

    def check_output(self, like: Scan, *, as_one_file: bool) -> None:
        if like.shape != self.shape or not np.allclose(like.affine, self.affine):
            raise InputError("the image is no longer on its DICOM series' grid; save it as NIfTI")
        if as_one_file and len(self.files) > 1:
            raise InputError(f"the series has {len(self.files)} files, so name a folder for it")


class DicomScan(FileScan):
    """Axes are column, row, slice and volume. Missing slices are zeros.

    Where a series has several stacks, as a localiser does, each is a volume, padded with zeros.
    """

    def __init__(self, files: tuple[Path, ...]) -> None:
        self.files = files
        planes, seconds = _read_headers(files)
        others = Counter(plane.content for plane in planes if plane.content)
        if others.total() == len(planes):
            where = files[0] if len(files) == 1 else files[0].parent
            raise NotMagnitudeError(f"{where}: {content.cause(' and '.join(others))}")
        stacks = arrange([plane for plane in planes if not plane.content])
        volumes = [volume for stack in stacks for volume in stack.volumes]
        rows, columns = np.max([plane.size for v in volumes for plane in v if plane], 0).tolist()
        series = [len(volumes)] if len(volumes) > 1 else []
        self.shape = (columns, rows, max(map(len, volumes)), *series)
        check_shape(self.shape)
        self.affine = stacks[0].affine

        several = f"the slices have {len(stacks)} orientations or sizes" * (len(stacks) > 1)
        irregularity = several or stacks[0].irregularity
        distinct = tuple(dict.fromkeys(plane.file for plane in planes))
        self.header = Series(distinct, volumes, self.shape, self.affine, irregularity, seconds)
        weightings = [next(filter(None, slices)).diffusion for slices in volumes]
        self.gradients = gradient_tables(weightings, self.affine)
        notes = [irregularity, *map(_gaps, stacks)]
        if self.gradients and ".bvec" not in self.gradients:
            notes.append("the headers give b-values but no directions, so there is no .bvec")
        notes += [
            f"{count} slice(s) hold {what}: DICOM output copies them, other formats leave them out"
            for what, count in others.items()
        ]
        if copies := len(files) - len(distinct):
            notes.append(f"{copies} file(s) were exact copies of others, and were left out")
        self.notes = tuple(filter(None, notes))

    def frames(self) -> Iterator[Floats]:
        decode = lru_cache(maxsize=1)(_decode)
        for slices in self.header.volumes:
            volume = np.zeros(self.shape[:3], np.float32, "F")
            for index, plane in enumerate(slices):
                if plane is not None:
                    frames, padding = decode(plane.file)
                    stored = plane.within(frames).T
                    values = np.where(stored == padding, 0, stored * plane.slope + plane.intercept)
                    volume[: plane.size[1], : plane.size[0], index] = values
            yield volume


def padding_value(dataset: Dataset) -> float:
    """The stored value that marks pixels outside the image. NaN equals none."""
    value = dataset.get("PixelPaddingValue")
    return value if isinstance(value, int) else np.nan


def _decode(path: Path) -> tuple[np.ndarray, float]:
    with reading(path):
        dataset = read_file(path, pixels=True)
        frames = stored_frames(dataset)
        if len(frames) < int(dataset.get("NumberOfFrames") or 1):
            raise EOFError
        return frames, padding_value(dataset)


def _read_headers(files: tuple[Path, ...]) -> tuple[list[Plane], float]:
    """Every slice, once even if its file is there twice, and the repetition time."""
    planes, milliseconds = [], 0.0
    seen: dict[object, list[Path]] = defaultdict(list)
    for path in files:
        with reading(path):
            dataset = read_file(path, pixels=False)
            if other := other_object(dataset):
                raise NotMagnitudeError(content.cause(other))
            found = planes_of(path, dataset)
            twins = seen[dataset.get("SOPInstanceUID"), found[0].instance, str(found[0].position)]
            if not any(filecmp.cmp(path, twin, shallow=False) for twin in twins):
                twins.append(path)
                planes += found
            timing = Frame(dataset, 0).numbers(
                "MRTimingAndRelatedParametersSequence", "RepetitionTime"
            )
            milliseconds = (*timing, milliseconds)[0]
    return planes, milliseconds / 1000


def _gaps(stack: Stack) -> str | None:
    missing = [index + 1 for v in stack.volumes for index, plane in enumerate(v) if plane is None]
    if not missing:
        return None
    places = sorted(set(missing))
    shown = ", ".join(map(str, places[:8])) + ", ..." * (len(places) > 8)
    return (
        f"{len(missing)} slice(s) are missing (a gap at {shown} of {len(stack.volumes[0])}); "
        "formats other than DICOM hold zeros there"
    )
