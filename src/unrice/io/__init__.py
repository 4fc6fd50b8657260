"""Reading and writing scans. The suffix picks the format."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from os import PathLike
from pathlib import Path

from unrice.arrays import Floats
from unrice.errors import InputError
from unrice.io import nifti
from unrice.io.entry import Entry, PassedOver, Survey
from unrice.io.staging import staged
from unrice.io.survey import survey
from unrice.volume import Image, Scan, Volume, as_volume, gather

__all__ = [
    "Entry",
    "FilePath",
    "PassedOver",
    "Survey",
    "frame_writer",
    "is_scan_file",
    "load",
    "open_scan",
    "save",
    "survey",
]

FilePath = str | PathLike[str]
SUFFIXES = nifti.SUFFIXES


def is_scan_file(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES)


def open_scan(path: FilePath | Entry) -> Scan:
    """Check the file and read its header. The voxels may be read later, frame by frame."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path} does not exist")
    _check_suffix(path)
    return nifti.NiftiScan(path)


def load(path: FilePath) -> Volume:
    """Read a scan as float32, in physical units and the file's own voxel order."""
    scan = open_scan(path)
    return gather(scan.frames(), scan)


def frame_writer(
    path: Path, like: Scan, stamp: str = ""
) -> AbstractContextManager[Callable[[Floats], None]]:
    """A function to call with each frame in turn. `stamp` says in the header what made the file."""
    _check_suffix(path)
    return nifti.frame_writer(path, like, stamp)


def save(image: Image, path: FilePath, *, force: bool = False) -> None:
    """Write an image through its source's header. The file appears whole or not at all."""
    volume = as_volume(image)
    with staged([Path(path)], force=force) as (draft,), frame_writer(draft, volume) as write:
        for frame in volume.frames():
            write(frame)


def _check_suffix(path: Path) -> None:
    if not is_scan_file(path):
        raise InputError(
            f"{path.name}: unknown format; the name must end in {' or '.join(SUFFIXES)}"
        )
