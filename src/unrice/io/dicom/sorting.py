"""Sorting the DICOM files of an export into series."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from unrice.errors import InputError
from unrice.io import content
from unrice.io.dicom.headers import listed, other_image, other_object, read_identity
from unrice.io.entry import Entry, PassedOver, Survey
from unrice.io.scans import reading

LONGEST_NAME = 64


@dataclass(frozen=True)
class _File:
    path: Path
    label: str
    instance: str
    content: str | None


def sort_into_series(paths: list[Path], root: Path) -> Survey:
    scans, passed = [], []
    series: dict[object, list[_File]] = defaultdict(list)
    for path in paths:
        try:
            key, file = _identify(path)
            series[key].append(file)
        except InputError as error:
            name = path.relative_to(root).with_name(_safe(path.name) or "damaged")
            scans.append(Entry(path, name, (path,), is_dicom=True, damage=str(error)))
    for files in (copy for whole in series.values() for copy in _copies(whole)):
        folder = Path(os.path.commonpath([file.path.parent for file in files]))
        first = files[0]
        if first.content and all(file.content for file in files):
            which = f" (series {first.label}, {len(files)} files)" * (len(files) > 1)
            place = folder if which else first.path
            passed.append(PassedOver(place, content.cause(first.content) + which, is_dicom=True))
        else:
            name = folder.relative_to(root) / first.label
            scans.append(Entry(folder, name, tuple(file.path for file in files), is_dicom=True))
    return Survey(tuple(scans), tuple(passed))


def _identify(path: Path) -> tuple[object, _File]:
    """The file, and a key that it shares with the rest of its series."""
    with reading(path):
        dataset = read_identity(path)
        other = other_object(dataset)
        number = "".join(map(str, listed(dataset.get("SeriesNumber"))))
        title = dataset.get("SeriesDescription") or dataset.get("ProtocolName") or ""
        label = _safe(f"{number.zfill(3) if number else 'series'}_{title}")
        series = dataset.get("SeriesInstanceUID") or (path if other else path.parent)
        key = (str(series), number, other)
        # An enhanced file's own type need not hold for all of its frames.
        mixed = "MIXED" in listed(dataset.get("ImageType"))
        found = other or (None if mixed else other_image(dataset))
        return key, _File(path, label, str(dataset.get("InstanceNumber")), found)


def _copies(files: list[_File]) -> Iterator[list[_File]]:
    """A series may be spread over folders, but where its numbering restarts each is a copy."""
    folders: dict[Path, list[_File]] = defaultdict(list)
    for file in files:
        folders[file.path.parent].append(file)
    places = {(file.path.parent, file.instance) for file in files}
    repeated = len(places) > len({file.instance for file in files})
    yield from folders.values() if repeated and len(folders) < len(files) else [files]


def _safe(text: str) -> str:
    """A name with no suffix, that any file system takes."""
    return re.sub(r"[^\w-]+", "_", text, flags=re.ASCII)[:LONGEST_NAME].strip("_-")
