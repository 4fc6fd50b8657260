"""NIfTI-1 and NIfTI-2, read and written one frame at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from math import prod
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from isal import igzip
from nibabel.brikhead import AFNIHeader
from nibabel.freesurfer.mghformat import MGHHeader
from nibabel.parrec import PARRECHeader

from unrice.arrays import Floats
from unrice.errors import InputError
from unrice.io import content
from unrice.io.scans import FileScan, explaining
from unrice.volume import (
    COMPLEX_NOTE,
    Scan,
    as_floats,
    check_shape,
    frame_count,
    frame_shape,
    voxel_mm,
)

CHUNK = 2**22
NIFTI1_LONGEST_SIDE = 2**15 - 1


class NiftiScan(FileScan):
    def __init__(self, path: Path) -> None:
        self._path = path
        with self._open() as stream:
            image = _parse(stream)
            self.shape = tuple(map(int, image.shape))
            check_shape(self.shape)
            dtype = image.get_data_dtype()
            as_floats(np.empty(0, dtype))
            self._check_length(stream, image.dataobj.offset + prod(self.shape) * dtype.itemsize)
            self.affine = image.affine
            self.header = image.header
            self.notes = (COMPLEX_NOTE,) if dtype.kind == "c" else ()
            self.content = content.from_intent(int(image.header["intent_code"]))

    def frames(self) -> Iterator[Floats]:
        with explaining(self._path), self._open() as stream:
            series = _parse(stream).dataobj.reshape((*frame_shape(self.shape), -1))
            for index in range(frame_count(self.shape)):
                yield as_floats(series[..., index])
            _drain(stream)  # gzip checks its checksum at the end

    def _open(self) -> Any:
        opener: Any = igzip.open if _is_compressed(self._path) else open
        return opener(self._path, "rb")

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


read = NiftiScan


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


def check(path: Path, like: Scan) -> None:
    """nibabel can pass on a header's own faulty affine, but cannot make a header from one."""
    if np.isfinite(like.affine).all() and all(voxel_mm(like)):
        return
    is_nifti = isinstance(like.header, nib.Nifti1Header)
    if not (is_nifti and np.allclose(like.header.get_best_affine(), like.affine)):
        raise InputError(f"{path.name}: the scan's affine holds NaN, Inf or a voxel size of 0")


@contextmanager
def frame_writer(path: Path, like: Scan, stamp: str) -> Iterator[Callable[[Floats], None]]:
    header = float_header(like, stamp)
    with creating(path) as stream:
        header.write_to(stream)
        stream.write(bytes(header.get_data_offset() - stream.tell()))
        yield voxel_writer(stream, header)


@contextmanager
def creating(path: Path, *, compressed: bool = False) -> Iterator[Any]:
    with path.open("wb") as raw:
        # With no name and no date inside, equal images give equal bytes.
        compressed = compressed or _is_compressed(path)
        opened: Any = igzip.IGzipFile("", "wb", 1, raw, mtime=0) if compressed else nullcontext(raw)
        with opened as stream:
            yield stream


def voxel_writer(stream: Any, header: Any) -> Callable[[Floats], None]:
    def write(frame: Floats) -> None:
        for plane in frame.T:
            stream.write(plane.astype(header.get_data_dtype(), copy=False).tobytes())

    return write


def float_header(like: Scan, stamp: str, *, pair: bool = False) -> Any:
    """The source's header where it has one, changed only in how the voxels are stored."""
    source = like.header if isinstance(like.header, nib.AnalyzeHeader) else None
    wide = isinstance(source, nib.Nifti2Header) or max(like.shape) > NIFTI1_LONGEST_SIDE
    kinds: Any = (nib.Nifti1Pair, nib.Nifti2Pair) if pair else (nib.Nifti1Image, nib.Nifti2Image)
    image = kinds[wide](np.broadcast_to(np.float32(0), like.shape), like.affine, source)
    image.update_header()
    header = image.header
    header.set_data_dtype(np.float32)
    header.set_slope_inter(1, 0)
    if not isinstance(source, nib.Nifti1Header):
        _describe_grid(header, like)
    described = b"; ".join(filter(None, [header["descrip"].item(), stamp.encode()]))
    if len(described) < header["descrip"].itemsize:
        header["descrip"] = described
    return header


def _describe_grid(header: Any, like: Scan) -> None:
    """For a scan that came in another format, or in none."""
    seconds = _repetition_seconds(like.header) if len(like.shape) > 3 else 0
    header.set_xyzt_units("mm", "sec" if seconds > 0 else None)
    if seconds > 0:
        header["pixdim"][4] = seconds
    if like.header is not None:
        header.set_sform(like.affine, "scanner")
        header.set_qform(like.affine, "scanner")
        if not np.allclose(header.get_qform(), like.affine, atol=0.01):  # it cannot hold a shear
            header["qform_code"] = 0


def _repetition_seconds(header: Any) -> float:
    if isinstance(header, MGHHeader):
        return float(header["tr"]) / 1000
    if isinstance(header, PARRECHeader):
        return float(header.general_info["repetition_time"][0]) / 1000
    if isinstance(header, AFNIHeader):
        return float(header.get_zooms()[3])
    return getattr(header, "repetition_seconds", 0.0)
