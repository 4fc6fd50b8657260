"""Finding training scans, and splitting them by subject."""

import hashlib
import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from unrice.errors import InputError
from unrice.io import Entry, is_scan_file, survey

VALIDATION_SHARE = 0.1


@dataclass(frozen=True)
class ScanFile:
    source: Path | Entry
    name: str  # below the folder that all the data share, so that a card shows no private path
    subject: str


def find_scans(data: Sequence[Path]) -> list[ScanFile]:
    """Each file that is named, and each volume or DICOM series in the folders."""
    if missing := [root for root in data if not root.exists()]:
        raise InputError(f"{missing[0]} does not exist")
    roots = [Path(os.path.normpath(root.absolute())) for root in data]
    shared = os.path.commonpath([root if root.is_dir() else root.parent for root in roots])
    found = {}
    for root in roots:
        for source, path in _in_folder(root) if root.is_dir() else [(root, root)]:
            name = path.relative_to(shared)
            found[name] = ScanFile(source, name.as_posix(), subject_of(name, Path(shared)))
    if not found:
        raise InputError(f"no scans in {', '.join(map(str, data))}")
    return [found[name] for name in sorted(found)]


def _in_folder(root: Path) -> list[tuple[Path | Entry, Path]]:
    found = survey(root)
    labelled = [item.path for item in found.passed_over]  # tissue maps among them
    files = [scan.path for scan in found.scans if not scan.is_dicom] + labelled
    return [
        *((path, path) for path in files if is_scan_file(path)),
        *((scan, root / scan.name) for scan in found.scans if scan.is_dicom),
    ]


def subject_of(name: Path, folder: Path = Path()) -> str:
    """A BIDS label, else the first folder, else the file's name up to its first underscore."""
    if labels := re.findall(r"(?:^|[/_])(sub-[A-Za-z0-9]+)", (folder / name).as_posix()):
        return str(labels[-1])
    if len(name.parts) > 1:
        return name.parts[0]
    return re.sub(r"(_.*|\.\w+(\.gz)?)$", "", name.name, flags=re.IGNORECASE)


def validation_subjects(subjects: Collection[str], named: Sequence[str]) -> set[str]:
    """Those named, or else a tenth of the subjects, the same ones on every run."""
    subjects = set(subjects)
    if unknown := ", ".join(sorted(set(named) - subjects)):
        known = ", ".join(sorted(subjects)[:8])
        raise InputError(f"no subject {unknown}; subjects are named like {known}")
    if set(named) == subjects:
        raise InputError("every subject is held out for validation, so none is left to train on")
    shuffled = sorted(subjects, key=lambda subject: hashlib.sha256(subject.encode()).digest())
    count = max(round(VALIDATION_SHARE * len(subjects)), 1) if len(subjects) > 1 else 0
    return set(named or shuffled[:count])
