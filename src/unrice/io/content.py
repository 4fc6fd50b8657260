"""What a scan's metadata says it holds, where that is no MR magnitude image."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from unrice.io.formats import beside, stem_of

PHASE, FIELD_MAP, LABELS, COLOUR = "a phase image", "a field map", "a label map", "a colour image"
REAL, IMAGINARY, COMPUTED = "a real-part image", "an imaginary-part image", "a computed map"

# Words in DICOM's Image Type, the most telling first.
_IMAGE_TYPES = {
    FIELD_MAP: {"FIELD_MAP", "FIELDMAP", "FIELDMAPHZ", "B0", "B0_MAP", "B0 MAP"},
    PHASE: {"P", "PHASE", "PHASE MAP", "PHASE_MAP", "VELOCITY MAP"},
    COMPUTED: {"ADC", "EADC", "FA", "EXP", "TENSOR", "TTEST", "B1", "CBF", "RCBF", "RCBV", "MTT"}
    | {f"{name}{gap}MAP" for name in ("T1", "T2", "T2_STAR", "R2", "FLIP ANGLE") for gap in " _"},
    "a projection": {"MIP", "MAX_IP", "MIP_SAG", "MIP_COR", "MIP_TRA", "PROJECTION IMAGE"},
    "a screenshot": {"SCREEN SAVE", "CSA REPORT"},
    REAL: {"R", "REAL"},
    IMAGINARY: {"I", "IMAGINARY"},
}
# File names as BIDS and dcm2niix give them.
_NAMES = {
    PHASE: r"(^|_)part-phase(_|$)|_ph$|^sub-.*_phase(1|2|diff)?$",
    FIELD_MAP: r"_fieldmaphz$|^sub-.*_fieldmap$",
    LABELS: r"^sub-.*_(dseg|probseg|mask)$|\.seg$",
}


def cause(content: str) -> str:
    return f"it is {content}, not an MR magnitude image"


def from_image_type(words: Iterable[object]) -> str | None:
    upper = {str(word).upper() for word in words}
    return next((content for content, marks in _IMAGE_TYPES.items() if marks & upper), None)


def from_name(path: Path) -> str | None:
    return next((kind for kind, mark in _NAMES.items() if re.search(mark, stem_of(path))), None)


def from_sidecar(path: Path) -> str | None:
    """From the JSON file that a converter leaves beside a scan. Raises if that is faulty."""
    if (file := beside(path, ".json")) is None:
        return None
    fields = json.loads(file.read_bytes())
    if (modality := fields.get("Modality")) in ("CT", "PT", "US", "NM"):
        return f"a {modality} image"
    words = fields.get("ImageType") or ()
    content = from_image_type(words.split("\\") if isinstance(words, str) else words)
    return content if content in (PHASE, FIELD_MAP) else None


def from_intent(code: int) -> str | None:
    """From a NIfTI header's intent code."""
    if code in (1002, 1003):
        return LABELS
    if code in (2003, 2004):
        return COLOUR
    if 2 <= code <= 24 or code in (1005, 1006, 2006, 2007, 2008, 2009):
        return COMPUTED
    return "CIFTI surface data" if 3000 <= code < 3100 else None
