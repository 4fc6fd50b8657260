"""Reading a DICOM file, and telling from its header what it holds."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.encaps import generate_frames
from pydicom.filereader import read_partial
from pydicom.tag import Tag

from unrice.errors import InputError
from unrice.io import content
from unrice.io.complaints import complaints

MR_IMAGES = (
    uid.MRImageStorage,
    uid.EnhancedMRImageStorage,
    uid.LegacyConvertedEnhancedMRImageStorage,
)
IDENTITY = [
    Tag(name)
    for name in (
        *("ImageType", "SOPClassUID", "Modality", "SeriesDescription", "ProtocolName"),
        *("SeriesInstanceUID", "SeriesNumber", "InstanceNumber", "PhotometricInterpretation"),
    )
]
# Words in the name of a SOP class.
CLASSES = {
    "Directory": "a DICOMDIR index",
    " SR ": "a report",
    "PDF": "a report",
    "Secondary Capture": "a screenshot or secondary capture",
    "Segmentation": content.LABELS,
    "Color": content.COLOUR,
}
JPEG_ERRORS = rb"Premature end|Corrupt JPEG data: (?!\d extraneous)"  # a little padding is fine
JPEG_END = b"\xff\xd9"
GE_IMAGE_TYPES = {1: content.PHASE, 2: content.REAL, 3: content.IMAGINARY}


def read_identity(path: Path) -> Dataset:
    """Only what sorts a file into a series, which is quick."""
    last = int(max(IDENTITY))
    with path.open("rb") as stream:
        return read_partial(
            stream, lambda tag, *_: int(tag) > last, force=True, specific_tags=list(IDENTITY)
        )


def read_file(path: Path, *, pixels: bool) -> Dataset:
    dataset = pydicom.dcmread(path, stop_before_pixels=not pixels, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:  # an old file, with no preamble
        implicit, little = dataset.original_encoding
        explicit = uid.ExplicitVRLittleEndian if little else uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
    return dataset


def stored_frames(dataset: Dataset) -> np.ndarray:
    """Frames by rows by columns, decoded, and cleared of any junk above the stored bits."""
    if "PixelData" not in dataset:
        raise EOFError
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax in (uid.JPEG2000Lossless, uid.JPEG2000):
        dataset.pixel_array_options(decoding_plugin="pillow")  # GDCM aborts on a damaged one
    damaged = InputError(f"its pixels are damaged, or cannot be decoded from {syntax.name}")
    if syntax in uid.JPEGTransferSyntaxes:  # a stream that ends in zeros decodes without a word
        count = int(dataset.get("NumberOfFrames") or 1)
        streams = generate_frames(dataset.PixelData, number_of_frames=count)
        if not all(JPEG_END in stream for stream in streams):
            raise damaged
    with complaints(JPEG_ERRORS, damaged) if syntax.is_compressed else nullcontext():
        try:
            pixels = dataset.pixel_array
        except ValueError as error:
            raise InputError("its pixels are truncated, or do not fit its header") from error
    return pixels.reshape(-1, dataset.Rows, dataset.Columns)


def other_object(dataset: Dataset) -> str | None:
    """What the file is, if it is no greyscale MR image. Raises if it has lost its header."""
    kind = dataset.get("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID")
    if not kind or not uid.UID(kind).is_valid:
        raise InputError("it is truncated, or has no DICOM header")
    modality, colours = dataset.get("Modality"), dataset.get("PhotometricInterpretation")
    if kind in MR_IMAGES:
        if not colours:
            raise EOFError
        if modality in ("MR", "", None):
            return None if colours.startswith("MONOCHROME") else content.COLOUR
    elif uid.MRImageStorage.startswith(kind):  # cut off within this very element
        raise EOFError
    if named := next((what for word, what in CLASSES.items() if word in kind.name), None):
        return named
    if modality not in ("MR", "", None) and colours:
        return f"a {modality} image"
    return f"a DICOM object of class {kind.name}"


def other_image(dataset: Dataset, frame_type: Dataset | None = None) -> str | None:
    """What an MR image, or one frame of it, holds if that is not a magnitude."""
    if frame_type is not None and "FrameType" in frame_type:
        words = [*listed(frame_type.FrameType), frame_type.get("ComplexImageComponent")]
    else:
        words = [*listed(dataset.get("ImageType")), dataset.get("ComplexImageComponent")]
    ge_type = private(dataset, "GE", 0x0043102F, "<i2")
    return content.from_image_type(words[2:]) or GE_IMAGE_TYPES.get(int((*ge_type, 0)[0]))


def listed(value: Any) -> list[Any]:
    """An element's values, whether it has none, one or several."""
    if value is None or (isinstance(value, str | bytes) and not value):
        return []
    several = isinstance(value, Sequence) and not isinstance(value, str | bytes)
    return list(value) if several else [value]


def numbers(value: Any) -> tuple[float, ...]:
    """Nothing, if the element is absent, empty or not numeric."""
    try:
        return tuple(float(item) for item in listed(value))
    except (TypeError, ValueError):
        return ()


def private(
    dataset: Dataset, vendor: str, tag: int, binary: str | None = None, item: Dataset | None = None
) -> tuple[float, ...]:
    """The numbers in a vendor's own element, of the dataset or of an item within it.

    Archives often strip the type from these. Then the bytes are `binary` numbers, or else text.
    """
    holder = dataset if item is None else item
    if tag not in holder or not str(dataset.get("Manufacturer")).upper().startswith(vendor):
        return ()
    value = holder[tag].value
    if not isinstance(value, bytes):
        return numbers(value)
    if binary is None:
        return numbers(value.rstrip(b"\0 ").split(b"\\"))
    whole = len(value) % np.dtype(binary).itemsize == 0
    return numbers(np.frombuffer(value, binary).tolist()) if whole else ()
