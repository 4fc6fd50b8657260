"""Finding the scans of any folder that is not a BIDS dataset."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from unrice.batch.ledger import STATE
from unrice.batch.task import Outcome, Task
from unrice.errors import InputError
from unrice.io import Entry, survey


def find_scans(source: Path, target: Path) -> Iterator[Task | Outcome]:
    """A task for each scan, and a cause for each other file, leaving out what any run wrote."""

    @cache
    def is_output(folder: Path) -> bool:
        return folder != source and ((folder / STATE).is_dir() or is_output(folder.parent))

    found = survey(source)
    others = {passed.path for passed in found.passed_over}
    copied: set[Path] = set()
    for entry in found.scans:
        if is_output(entry.files[0].parent):
            continue
        if target.is_relative_to(source) and entry.path.is_relative_to(target):
            raise InputError(f"{target} holds scans of the input; choose another output folder")
        sidecar = _sidecar(entry.path)
        companions = ((sidecar, _sidecar(entry.name)),) if sidecar in others else ()
        copied.update(dict(companions))
        scan = entry.name if entry.is_dicom else entry.path.relative_to(source)
        yield Task(scan=scan.as_posix(), entry=entry, kind=_kind(entry), companions=companions)
    for passed in found.passed_over:
        folder = passed.path if passed.path.is_dir() else passed.path.parent
        if passed.path not in copied and not is_output(folder):
            scan = passed.path.relative_to(source)
            yield Outcome(scan=scan.as_posix(), status="passed over", cause=passed.cause)


def _stem(path: Path) -> str:
    return Path(re.sub(r"(?i)\.gz$", "", path.name)).stem


def _sidecar(path: Path) -> Path:
    """Where dcm2niix and its like put a scan's metadata."""
    return path.parent / f"{_stem(path)}.json"


def _kind(entry: Entry) -> str:
    """The series' description, or the last word of a name such as IXI002-Guys-T1."""
    if entry.is_dicom:
        return re.sub(r"^[\d_ -]+", "", entry.name.name)
    words = [word for word in re.split(r"[_ -]", _stem(entry.name)) if not word.isdigit()]
    return words[-1] if words else ""
