"""Finding the scans in a folder, from names and DICOM headers alone."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from unrice.errors import InputError, NotMagnitudeError
from unrice.io import content, gradients
from unrice.io.entry import Entry, FilePath, PassedOver, Survey
from unrice.io.formats import (
    DICOM_SUFFIXES,
    data_file,
    format_of,
    header_file,
    stem_of,
    suffix_of,
)
from unrice.io.staging import is_ours

PREAMBLE = 128
# The first tag of a file with no preamble is in group 2 or 8, in either byte order.
BARE_STARTS = (b"\x02\x00", b"\x08\x00", b"\x00\x08\x00")


def survey(folder: FilePath) -> Survey:
    """Every scan in and below the folder, and what was passed over. Hidden names are left out."""
    root = Path(folder)
    if not root.is_dir():
        raise InputError(f"{root} is not a folder")
    scans: list[Entry] = []
    passed: list[PassedOver] = []
    dicom, unknown = [], []
    for path in _walk(root, passed, set()):
        name, kind = path.relative_to(root), format_of(path)
        try:
            if is_dicom(path):
                dicom.append(path)
            elif kind is None or (header_file(path) != path and header_file(path).is_file()):
                unknown.append(path)
            elif found := content.from_name(path):
                passed.append(PassedOver(path, content.cause(found)))
            else:
                name = name if kind.writable else name.with_name(f"{stem_of(name)}.nii.gz")
                scans.append(Entry(path, name, files_of(path)))
        except OSError as error:
            scans.append(Entry(path, name, (path,), damage=f"cannot read {path}: {error.strerror}"))
        except InputError as error:
            scans.append(Entry(path, name, (path,), damage=f"cannot read {path}: {error}"))
    parts = {file for scan in scans for file in scan.files}
    passed += [PassedOver(path, "it is not a scan") for path in unknown if path not in parts]
    if dicom:
        from unrice.io.dicom.sorting import sort_into_series

        series = sort_into_series(dicom, root)
        scans, passed = [*scans, *series.scans], [*passed, *series.passed_over]
    return Survey(_named_apart(scans), tuple(passed))


def survey_export(folder: Path, without: Path | None = None) -> Survey:
    """The DICOM series of a folder, of which there must be some, less any in the output folder
    `without`, where an earlier run may have left them.
    """
    if without is not None and folder.resolve().is_relative_to(without.resolve()):
        raise InputError(f"{without} holds the input, and inputs are never overwritten")
    found = survey(folder)

    def counts(path: Path) -> bool:
        return without is None or not path.resolve().is_relative_to(without.resolve())

    if any(s.is_dicom and not (counts(s.path) or is_ours(s.files[0])) for s in found.scans):
        raise InputError(f"{without} holds a series of the input; choose another folder")
    scans = [scan for scan in found.scans if counts(scan.path)]
    others = [PassedOver(s.path, "it is not DICOM") for s in scans if not s.is_dicom]
    passed = [item for item in found.passed_over if counts(item.path)]
    if len(others) == len(scans):
        if series := [f"{item.path}: {item.cause}" for item in passed if item.is_dicom]:
            more = f" (and {len(series) - 3} more)" * (len(series) > 3)
            raise NotMagnitudeError("; ".join(series[:3]) + more)
        raise InputError(f"{folder} holds no DICOM series; for other scans, use unrice batch")
    return Survey(tuple(scan for scan in scans if scan.is_dicom), (*passed, *others))


def is_dicom(path: Path) -> bool:
    """By content, as exports have no suffixes. Some archives call DICOM files .img."""
    suffix = suffix_of(path)
    if suffix in DICOM_SUFFIXES:
        return True
    if format_of(path) and (suffix != ".img" or header_file(path).is_file()):
        return False
    with path.open("rb") as stream:
        start = stream.read(PREAMBLE + 4)
    if start[PREAMBLE:] == b"DICM":
        return True
    return start.startswith(BARE_STARTS) and b"1.2." in start  # the start of a UID


def files_of(path: Path) -> tuple[Path, ...]:
    """Every file that makes up a scan that is not DICOM."""
    files = (path, data_file(path), *gradients.table_files(path).values())
    return tuple(dict.fromkeys(file for file in files if file and file.is_file()))


def _walk(folder: Path, passed: list[PassedOver], above: set[Path]) -> Iterator[Path]:
    """Links are followed, but not round in a circle."""
    if (real := folder.resolve()) in above:
        return
    try:
        with os.scandir(folder) as listing:
            items = sorted(listing, key=lambda item: item.name)
    except OSError as error:
        passed.append(PassedOver(folder, f"it cannot be listed: {error.strerror}"))
        return
    for item in items:
        if item.name.startswith("."):
            continue
        if item.is_dir():
            yield from _walk(folder / item.name, passed, above | {real})
        elif item.is_file():
            yield folder / item.name
        else:
            passed.append(PassedOver(folder / item.name, "it is a broken link or a device"))


def _named_apart(scans: list[Entry]) -> tuple[Entry, ...]:
    """Number the names that clash with another's or with a folder's, in any case.

    Scans that keep their own name come first, so that they never have to give it up.
    """
    taken = {str(folder).casefold() for scan in scans for folder in scan.name.parents}
    named = {}
    for scan in sorted(scans, key=lambda scan: scan.is_dicom or scan.name.name != scan.path.name):
        name, number, stem = scan.name, 1, stem_of(scan.name)
        while str(name).casefold() in taken:
            number += 1
            name = scan.name.with_name(f"{stem}_{number}{scan.name.name[len(stem) :]}")
        taken.add(str(name).casefold())
        named[scan] = replace(scan, name=name)
    return tuple(named[scan] for scan in scans)
