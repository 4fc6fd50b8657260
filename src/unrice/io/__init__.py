"""Reading and writing scans. The suffix picks the format; DICOM is known by its content."""

from pathlib import Path

from unrice.io.entry import Entry, FilePath, PassedOver, Survey
from unrice.io.formats import format_of, suffix_of
from unrice.io.opening import load, open_scan
from unrice.io.survey import survey
from unrice.io.writing import Output, save

__all__ = [
    "Entry",
    "FilePath",
    "Output",
    "PassedOver",
    "Survey",
    "is_scan_file",
    "load",
    "open_scan",
    "save",
    "survey",
]


def is_scan_file(path: Path) -> bool:
    """Whether the name is that of a volume's main file. Pictures and bare arrays do not count."""
    kind = format_of(path)
    return kind is not None and kind.has_geometry and suffix_of(path) in kind.suffixes
