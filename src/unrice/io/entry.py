"""What a survey finds in a folder. Each item is small, and can be sent to another process."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from unrice.errors import InputError

FilePath = str | PathLike[str]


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
    damage
        The error that opening it will raise, where the survey could not even read its header.
    """

    path: Path
    name: Path
    files: tuple[Path, ...]
    is_dicom: bool = False
    damage: str | None = None

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return (
            f"{self.path} ({self.name.name})"
            if self.is_dicom and not self.damage
            else str(self.path)
        )


@dataclass(frozen=True)
class PassedOver:
    """A file or DICOM series that is no scan to denoise."""

    path: Path
    cause: str
    is_dicom: bool = False

    def __str__(self) -> str:
        return f"passed over {self.path}: {self.cause}"


@dataclass(frozen=True)
class Survey:
    """A damaged file is among the `scans`, so that opening it fails with its cause.

    Only names and DICOM headers are read, so opening a scan may still raise NotMagnitudeError.
    """

    scans: tuple[Entry, ...]
    passed_over: tuple[PassedOver, ...]

    @property
    def has_several(self) -> bool:
        return sum(not scan.damage for scan in self.scans) > 1

    def only_scan(self, folder: Path) -> Entry:
        """The one scan, unless a damaged file beside it may be a part of it."""
        if self.has_several:
            names = ", ".join(s.name.name for s in self.scans[:4]) + ", ..." * (len(self.scans) > 4)
            raise InputError(
                f"{folder} holds {len(self.scans)} series ({names}); "
                "name one series' folder, or denoise them all into a folder"
            )
        if damage := next((scan.damage for scan in self.scans if scan.damage), None):
            raise InputError(damage)
        return self.scans[0]
