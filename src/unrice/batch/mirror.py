"""Finding the scans of any folder that is not a BIDS dataset."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from unrice.batch.ledger import STATE
from unrice.batch.task import Outcome, Status, Task
from unrice.errors import InputError
from unrice.io import Entry, PassedOver, survey
from unrice.io.formats import format_of, stem_of


def find_scans(source: Path, target: Path) -> Iterator[Task | Outcome]:
    """A task for each scan, and a cause for each other file, leaving out what any run wrote."""

    @cache
    def in_target(folder: Path) -> bool:
        return not source.is_relative_to(target) and folder.resolve().is_relative_to(target)

    outputs: set[Path] = set()

    @cache
    def is_output(folder: Path) -> bool:
        if folder in (source, folder.parent):
            return False
        written = target if in_target(folder) else folder
        if (written / STATE).is_dir():
            outputs.add(written)
            return True
        return is_output(folder.parent)

    found = survey(source)
    others = {passed.path for passed in found.passed_over}
    copied: set[Path] = set()
    for entry in found.scans:
        folder = entry.files[0].parent
        if is_output(folder):
            continue
        if in_target(folder):
            raise InputError(f"{target} holds scans of the input; choose another output folder")
        is_series = entry.is_dicom and not entry.damage
        scan = entry.name if is_series else entry.path.relative_to(source)
        has_sidecar = not entry.is_dicom and _sidecar(entry.path) in others
        companions = ((_sidecar(entry.path), _sidecar(entry.name)),) if has_sidecar else ()
        copied.update(dict(companions))
        yield Task(scan=scan.as_posix(), entry=entry, kind=_kind(entry), companions=companions)
    for passed in found.passed_over:
        folder = passed.path if passed.path.is_dir() else passed.path.parent
        if passed.path not in copied and not is_output(folder):
            scan = passed.path.relative_to(source)
            yield Outcome(scan=scan.as_posix(), status=_status(passed), cause=passed.cause)
    for folder in sorted(outputs - {target}):
        scan = folder.relative_to(source)
        cause = "it is the output folder of another run, and so is not searched"
        yield Outcome(scan=scan.as_posix(), status="passed over", cause=cause)


def _status(passed: PassedOver) -> Status:
    """A scan that cannot be reached is a failure: the study would be incomplete without it."""
    unlisted = passed.path.is_dir() and not passed.is_dicom
    broken_link = format_of(passed.path) and not passed.path.exists()
    return "failed" if unlisted or broken_link else "passed over"


def _sidecar(path: Path) -> Path:
    """Where dcm2niix and its like put a scan's metadata."""
    return path.with_name(f"{stem_of(path)}.json")


def _kind(entry: Entry) -> str:
    """The series' description, or the last word of a name such as IXI002-Guys-T1."""
    if entry.is_dicom:
        return re.sub(r"^\d+_?", "", entry.name.name)
    words = [word for word in re.split(r"[_ -]", stem_of(entry.name)) if not word.isdigit()]
    return words[-1] if words else ""
