"""Finding the scans in a folder, from names and DICOM headers alone."""

from os import PathLike
from pathlib import Path

from unrice.io import nifti
from unrice.io.entry import Entry, PassedOver, Survey


def survey(folder: str | PathLike[str]) -> Survey:
    """Every scan in the folder and below it, and what was passed over. Hidden names are left out."""
    root, scans, passed = Path(folder), [], []
    for path in sorted(root.rglob("*")):
        name = path.relative_to(root)
        if not path.is_file() or any(part.startswith(".") for part in name.parts):
            continue
        if path.name.lower().endswith(nifti.SUFFIXES):
            scans.append(Entry(path, name, (path,)))
        else:
            passed.append(PassedOver(path, "it is not an image"))
    return Survey(tuple(scans), tuple(passed))
