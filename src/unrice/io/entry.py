"""What a survey finds in a folder. Each item is small, and can be sent to another process."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Entry:
    """One scan, which `open_scan` and `denoise_file` take in place of a path.

    Attributes
    ----------
    path
        The scan's main file, or the folder that holds a DICOM series.
    name
        Where its output goes, relative to an output folder: a file name with a suffix that can be
        written, or a folder name for a DICOM series. No two in a survey are the same.
    files
        Every file that the scan is read from, gradient tables included.
    is_dicom
        Whether `files` are one DICOM series.
    """

    path: Path
    name: Path
    files: tuple[Path, ...]
    is_dicom: bool = False

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return f"{self.path} ({self.name.name})" if self.is_dicom else str(self.path)


@dataclass(frozen=True)
class PassedOver:
    """A file or DICOM series that is no scan to denoise."""

    path: Path
    cause: str


@dataclass(frozen=True)
class Survey:
    """A damaged file is among the `scans`, so that opening it fails with its cause.

    Only names and DICOM headers are read, so opening a scan may still raise NotMagnitudeError.
    """

    scans: tuple[Entry, ...]
    passed_over: tuple[PassedOver, ...]
