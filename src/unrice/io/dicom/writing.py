"""Writing a derived series: one file for each source file, with new pixels in its own scaling."""

import hashlib
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from pydicom import Dataset, FileMetaDataset, dcmwrite, uid

from unrice.arrays import Floats
from unrice.errors import InputError
from unrice.io.dicom.derivation import Derivation
from unrice.io.dicom.headers import read_file, stored_frames
from unrice.io.dicom.planes import Plane
from unrice.io.dicom.scan import Series, padding_value
from unrice.io.scans import reading, rounded
from unrice.io.staging import OWN_UID
from unrice.version import __version__

WORD_BYTES = {"OW": 2, "OF": 4, "OL": 4, "OD": 8, "OV": 8}
LOSSY = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)
# These describe the old pixels, or how they were encoded.
STALE = (
    *("IconImageSequence", "ExtendedOffsetTable", "ExtendedOffsetTableLengths"),
    *("SmallestPixelValueInSeries", "LargestPixelValueInSeries", "DataSetTrailingPadding"),
    *("DigitalSignaturesSequence", "MACParametersSequence"),
)


@contextmanager
def frame_writer(
    path: Path, series: Series, stamp: str, *, as_one_file: bool
) -> Iterator[Callable[[Floats], None]]:
    """The frames wait on disk, since the new UIDs are made from all of them."""
    volumes, digest = iter(series.volumes), hashlib.sha256(stamp.encode())
    offsets: dict[Path, list[tuple[Plane, int]]] = defaultdict(list)
    with tempfile.TemporaryFile(dir=path.parent) as waiting:

        def write(frame: Floats) -> None:
            for index, plane in enumerate(next(volumes)):
                if plane is not None:
                    values = frame[: plane.size[1], : plane.size[0], index].T.tobytes()
                    offsets[plane.file].append((plane, waiting.tell()))
                    waiting.write(values)
                    digest.update(values)

        def new_planes(source: Path) -> Iterator[tuple[Plane, np.ndarray]]:
            for plane, offset in offsets[source]:
                waiting.seek(offset)
                values = waiting.read(4 * plane.size[0] * plane.size[1])
                yield plane, np.frombuffer(values, np.float32).reshape(plane.size)

        yield write
        derivation = Derivation(stamp, digest.hexdigest())
        if not as_one_file:
            path.mkdir()
        for number, (source, name) in enumerate(zip(series.files, _names(series), strict=True)):
            with reading(source):
                dataset = read_file(source, pixels=True)
                _replace_pixels(dataset, new_planes(source))
                derivation.apply(dataset, number, {plane.frame for plane, _ in offsets[source]})
            _save(dataset, source, path if as_one_file else path / name)


def _names(series: Series) -> list[str]:
    """The sources' own names, unless files from several folders share one."""
    names = [file.name for file in series.files]
    if len({name.casefold() for name in names}) == len(names):
        return names
    return [f"{number:06d}.dcm" for number in range(1, len(names) + 1)]


def _replace_pixels(dataset: Dataset, planes: Iterator[tuple[Plane, np.ndarray]]) -> None:
    decoded = stored_frames(dataset)
    frames = decoded.astype(f"<{decoded.dtype.kind}{dataset.BitsAllocated // 8}")
    for plane, values in planes:
        stored = (values.astype(float) - plane.intercept) / plane.slope
        place = plane.within(frames)
        new = rounded(stored, frames.dtype, dataset.BitsStored)
        np.copyto(place, new, where=place != padding_value(dataset))

    for name in ("PixelData", *STALE):
        dataset.pop(name, None)
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax in LOSSY:
        dataset.LossyImageCompression = "01"
    if syntax == uid.ExplicitVRBigEndian:  # pydicom swaps numbers, but not arrays of them
        for element in dataset.iterall():
            if element.VR in WORD_BYTES and element.value:
                words = np.frombuffer(element.value, f"u{WORD_BYTES[element.VR]}")
                element.value = words.byteswap().tobytes()
    dataset.add_new("PixelData", "OW" if frames.itemsize > 1 else "OB", frames.tobytes())
    extremes = {"SmallestImagePixelValue": frames.min(), "LargestImagePixelValue": frames.max()}
    for name, value in extremes.items():
        if dataset.pop(name, None) is not None and frames.itemsize <= 2:
            dataset.add_new(name, "SS" if frames.dtype.kind == "i" else "US", int(value))


def _save(dataset: Dataset, source: Path, path: Path) -> None:
    dataset.preamble = bytes(128)
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.file_meta.ImplementationClassUID = uid.UID(OWN_UID)
    dataset.file_meta.ImplementationVersionName = f"unrice {__version__}"[:16]
    try:
        with warnings.catch_warnings(action="ignore"):  # the scanner's own liberties are kept
            dcmwrite(path, dataset, enforce_file_format=True)
    except (OSError, MemoryError):
        raise
    except Exception as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"cannot rewrite {source}, whose header is faulty: {cause}") from error
