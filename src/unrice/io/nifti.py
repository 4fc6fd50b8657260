"""NIfTI-1 and NIfTI-2, read and written one frame at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from math import prod
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from isal import igzip

from unrice.arrays import Floats
from unrice.errors import InputError
from unrice.volume import COMPLEX_NOTE, Scan, as_floats, check_shape, frame_count, frame_shape

SUFFIXES = (".nii", ".nii.gz")
CHUNK = 2**22
NIFTI1_LONGEST_SIDE = 2**15 - 1


class NiftiScan:
    def __init__(self, path: Path) -> None:
        self._path = path
        with self._open() as stream:
            image = _parse(stream)
            self.shape: tuple[int, ...] = tuple(map(int, image.shape))
            check_shape(self.shape)
            dtype = image.get_data_dtype()
            as_floats(np.empty(0, dtype))
            self._check_length(stream, image.dataobj.offset + prod(self.shape) * dtype.itemsize)
            self.affine: np.ndarray = image.affine
            self.header = image.header
            self.notes = (COMPLEX_NOTE,) if dtype.kind == "c" else ()

    def frames(self) -> Iterator[Floats]:
        with self._open() as stream:
            series = _parse(stream).dataobj.reshape((*frame_shape(self.shape), -1))
            for index in range(frame_count(self.shape)):
                yield as_floats(series[..., index])
            _drain(stream)  # gzip checks its checksum at the end

    @contextmanager
    def _open(self) -> Iterator[Any]:
        opener: Any = igzip.open if _is_compressed(self._path) else open
        try:
            with opener(self._path, "rb") as stream:
                yield stream
        except MemoryError:
            raise
        except EOFError as error:
            raise InputError(f"cannot read {self._path}: the file is truncated") from error
        except Exception as error:  # a damaged file can raise nearly anything inside a parser
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"cannot read {self._path}: {cause}") from error

    def _check_length(self, stream: Any, needed: int) -> None:
        held = self._path.stat().st_size
        if _is_compressed(self._path):
            with self._path.open("rb") as raw:
                raw.seek(-4, 2)
                if int.from_bytes(raw.read(), "little") == needed:  # gzip's own count
                    return
            held = stream.tell() + _drain(stream, needed)
        if held < needed:
            raise InputError(f"it is truncated: the header needs {needed:,} bytes, not {held:,}")


def _is_compressed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _drain(stream: Any, limit: float = np.inf) -> int:
    count = 0
    while count < limit and (chunk := stream.read(CHUNK)):
        count += len(chunk)
    return count


def _parse(stream: Any) -> Any:
    start = stream.read(nib.Nifti2Header.sizeof_hdr)
    stream.seek(0)
    for kind in (nib.Nifti1Image, nib.Nifti2Image):
        if kind.header_class.may_contain_header(start):
            return kind.from_file_map(kind.make_file_map({"image": stream}), mmap=False)
    if start.startswith(b"\x1f\x8b"):
        raise InputError("it is gzip-compressed once more than its name says")
    raise InputError("it has no NIfTI header" if start else "the file is empty")


@contextmanager
def frame_writer(path: Path, like: Scan, stamp: str) -> Iterator[Callable[[Floats], None]]:
    header = _float_header(like, stamp)
    with path.open("wb") as raw:
        # With no name and no date inside, equal images give equal bytes.
        compressed = _is_compressed(path)
        opened: Any = igzip.IGzipFile("", "wb", 1, raw, mtime=0) if compressed else nullcontext(raw)
        with opened as stream:
            header.write_to(stream)
            stream.write(bytes(header.get_data_offset() - stream.tell()))

            def write(frame: Floats) -> None:
                for plane in frame.T:
                    stream.write(plane.astype(header.get_data_dtype(), copy=False).tobytes())

            yield write


def _float_header(like: Scan, stamp: str) -> Any:
    """The source's header where it has one, changed only in how the voxels are stored."""
    source = like.header if isinstance(like.header, nib.Nifti1Header) else None
    wide = isinstance(source, nib.Nifti2Header) or max(like.shape) > NIFTI1_LONGEST_SIDE
    kind: Any = nib.Nifti2Image if wide else nib.Nifti1Image
    image = kind(np.broadcast_to(np.float32(0), like.shape), like.affine, source)
    image.update_header()
    header = image.header
    header.set_data_dtype(np.float32)
    header.set_slope_inter(1, 0)
    if source is None:
        header.set_xyzt_units("mm")
    described = b"; ".join(filter(None, [header["descrip"].item(), stamp.encode()]))
    if len(described) < header["descrip"].itemsize:
        header["descrip"] = described
    return header
