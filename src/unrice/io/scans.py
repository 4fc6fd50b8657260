"""What the readers of all formats have in common."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from unrice.arrays import Floats
from unrice.errors import InputError, NotMagnitudeError, UnriceError
from unrice.volume import COMPLEX_NOTE, as_floats, check_shape, frame_shape, series_frames

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])  # and back


class FileScan:
    """A Scan that was opened from files. A reader sets what its format knows."""

    shape: tuple[int, ...]
    affine: np.ndarray
    header: Any = None
    notes: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()
    gradients: Mapping[str, bytes] | None = None  # as in Volume
    stored_type: np.dtype = np.dtype(np.float32)
    content: str | None = None  # what the header says this is, if no magnitude image
    other_frames: int = 0  # volumes that are no magnitudes, which an output carries after the rest

    def frames(self) -> Iterator[Floats]:
        raise NotImplementedError

    def others(self) -> Iterator[Floats]:
        return iter(())


class ArrayScan(FileScan):
    """Voxels in an array, or in anything that reads them when it is sliced like one."""

    def __init__(self, path: Path, values: Any, affine: np.ndarray, header: Any = None) -> None:
        self._path, self._values, self.affine, self.header = path, values, affine, header
        self.shape = tuple(map(int, values.shape))
        check_shape(self.shape)
        as_floats(np.empty(0, values.dtype))
        self.stored_type = values.dtype.newbyteorder("=")
        self.notes = (COMPLEX_NOTE,) if values.dtype.kind == "c" else ()

    def frames(self) -> Iterator[Floats]:
        for index in series_frames(self.shape):
            with reading(self._path):
                frame = as_floats(np.array(self._values[index]))
            yield frame.reshape(frame_shape(self.shape))


@contextmanager
def explaining(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong in reading into one line that names the file."""
    try:
        yield
    except NotMagnitudeError as error:
        raise NotMagnitudeError(f"{path}: {error}") from error
    except EOFError as error:
        raise InputError(f"cannot read {path}: the file is truncated") from error
    except Exception as error:  # a damaged file can raise nearly anything inside a parser
        if isinstance(error, MemoryError) or type(error) is UnriceError:
            raise
        cause = getattr(error, "strerror", None) or str(error) or "the file is damaged"
        if (other := getattr(error, "filename", None)) and Path(other) != path:
            cause = f"{other}: {cause}"
        raise InputError(f"cannot read {path}: {' '.join(cause.split())}") from error


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """As `explaining`, and without the parsers' remarks on the liberties that scanners take."""
    with explaining(path), warnings.catch_warnings(action="ignore"):
        yield


def is_invertible(affine: np.ndarray) -> bool:
    return bool(np.isfinite(affine).all() and np.linalg.matrix_rank(affine[:3, :3]) == 3)


def rounded(values: np.ndarray, dtype: np.dtype, bits: int | None = None) -> np.ndarray:
    """The nearest values that the type holds, in its lowest `bits` if it is an integer type."""
    if dtype.kind not in "iu":
        return values.astype(dtype, copy=False)
    bits = min(bits or 8 * dtype.itemsize, 53)  # float64 holds no longer integer
    low, high = (-(2 ** (bits - 1)), 2 ** (bits - 1)) if dtype.kind == "i" else (0, 2**bits)
    whole = np.rint(np.nan_to_num(values), dtype=np.float64)
    return np.asarray(whole.clip(low, high - 1), dtype)
