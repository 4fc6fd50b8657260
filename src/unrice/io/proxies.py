"""Opening files with nibabel, for the formats that it reads alike."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from unrice.errors import InputError
from unrice.io.formats import data_file
from unrice.io.scans import ArrayScan
from unrice.volume import as_floats, check_shape


def file_map(kind: Any, path: Path) -> Any:
    """Both halves of a pair, named here because nibabel finds them only if their cases agree."""
    return kind.make_file_map({"header": str(path), "image": str(data_file(path))})


@contextmanager
def expecting(name: str) -> Iterator[None]:
    """A parser's own words for a file of another format mean little to a user."""
    try:
        yield
    except (FileNotFoundError, PermissionError, EOFError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"it is damaged, or is no {name} file ({error})") from error


def scan_of(path: Path, image: Any, *, compressed: bool) -> ArrayScan:
    """Read frame by frame, unless that would inflate the file again for every frame."""
    check_shape(image.shape)
    as_floats(np.empty(0, image.get_data_dtype()))
    try:
        image.dataobj[(-1,) * len(image.shape)]  # before any room is made for the voxels
    except ValueError as error:
        raise EOFError from error
    values = np.asarray(image.dataobj) if compressed else image.dataobj
    scan = ArrayScan(path, values, image.affine, image.header)
    if (getattr(image.dataobj, "slope", 1), getattr(image.dataobj, "inter", 0)) != (1, 0):
        scan.stored_type = np.dtype(np.float32)
    return scan
