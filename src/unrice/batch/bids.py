"""Finding the scans of a BIDS dataset, and the files that each inherits, from names alone."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from unrice.batch.task import Outcome, Task
from unrice.io import Entry

DESCRIPTION = "dataset_description.json"
NIFTI = (".nii", ".nii.gz")
MAGNITUDES = {
    "anat": {
        *("T1w", "T2w", "PDw", "T2starw", "FLAIR", "inplaneT1", "inplaneT2", "PDT2", "angio"),
        *("UNIT1", "MP2RAGE", "MEGRE", "MESE", "VFA", "IRT1", "MPM", "MTS", "MTR"),
        *("FLASH", "PD", "T2star"),  # deprecated, but still in many datasets
    },
    "dwi": {"dwi", "sbref"},
    "func": {"bold", "cbv", "sbref"},
    "perf": {"asl", "m0scan"},
}
DATATYPES = {*MAGNITUDES, "fmap", "pet"}
LAYOUT = re.compile(rf"sub-[^/]*(/ses-[^/]*)?(/({'|'.join(DATATYPES)}))?")
OTHER_MAPS = {"MTsat", "T1rho", "ADC", "expADC", "FA", "colFA", "trace"}
MASKS = {"defacemask", "mask", "dseg", "probseg"}
REPEATS = {"sub", "ses", "run"}  # the entities that leave the protocol as it is


@dataclass(frozen=True)
class Name:
    """A file name such as sub-01_run-2_T1w.nii.gz."""

    entities: dict[str, str]
    suffix: str
    extension: str

    @classmethod
    def parse(cls, name: str) -> "Name":
        *pairs, last = name.split("_")
        suffix, dot, extension = last.partition(".")
        return cls(dict(pair.partition("-")[::2] for pair in pairs), suffix, dot + extension)

    def __str__(self) -> str:
        pairs = (f"{key}-{value}" if value else key for key, value in self.entities.items())
        return "_".join([*pairs, self.suffix + self.extension])

    def denoised(self, extension: str) -> str:
        entities = dict(self.entities)
        described = entities.pop("desc", "")
        entities["desc"] = f"{described}Denoised" if described else "denoised"
        return str(Name(entities, self.suffix, extension))


Level = dict[tuple[str, str], list[tuple[Name, Path]]]  # a folder's files by suffix and extension


def is_dataset(folder: Path) -> bool:
    return os.path.lexists(folder / DESCRIPTION) and any(map(Path.is_dir, folder.glob("sub-*")))


def find_scans(root: Path) -> Iterator[Task | Outcome]:
    """A task for each magnitude image of every participant, and a cause for each other image."""
    return _walk(root, Path(), [])


def _walk(root: Path, inside: Path, above: list[Level]) -> Iterator[Task | Outcome]:
    folder = root / inside
    try:
        with os.scandir(folder) as listing:
            items = {item.name: item for item in listing if not item.name.startswith(".")}
    except NotADirectoryError:
        return
    except OSError as error:
        fault = f"cannot read the folder: {error.strerror}"
        yield Outcome(scan=inside.as_posix(), status="failed", cause=fault)
        return
    level: Level = defaultdict(list)
    images, below = [], []
    for name in sorted(items):
        parsed = Name.parse(name)
        if _leads_to_scans(inside, items[name]):
            below.append(name)
        elif parsed.extension.lower() not in NIFTI:
            level[parsed.suffix, parsed.extension.lower()].append((parsed, folder / name))
        elif inside.parts:
            images.append((name, parsed))
    levels = [*above, level]
    datatype = inside.name if LAYOUT.fullmatch(inside.as_posix()) else ""
    owners: dict[str, str] = {}
    for name, parsed in images:
        scan = (inside / name).as_posix()
        if cause := _objection(datatype, parsed, twinned=f"{name}.gz" in items):
            yield Outcome(scan=scan, status="passed over", cause=cause)
        elif (owner := owners.setdefault(parsed.denoised(""), name)) != name:
            clash = f"its output would have the name of {owner}'s; rename one of them"
            yield Outcome(scan=scan, status="failed", cause=clash)
        else:
            yield _task(folder / name, inside, parsed, levels)
    for name in below:
        yield from _walk(root, inside / name, levels)


def _leads_to_scans(inside: Path, item: os.DirEntry[str]) -> bool:
    """Derivatives, source data and code are left alone, and so our own outputs are too.

    A participant's other folders are searched, so that the images in them can be listed.
    """
    if LAYOUT.fullmatch((inside / item.name).as_posix()):  # a broken link is then reported
        return "." not in item.name or os.path.isdir(item)  # noqa: PTH112
    return bool(inside.parts) and item.is_dir(follow_symlinks=False)


def _objection(datatype: str, name: Name, *, twinned: bool) -> str | None:
    if datatype == "fmap":
        return "it belongs to a field map"
    if name.entities.get("part") == "phase" or name.suffix == "phase":
        return "it is a phase image"
    if datatype not in MAGNITUDES:
        return f"it is not in a folder of MR scans ({', '.join(MAGNITUDES)})"
    if name.suffix.endswith("map") or name.suffix in OTHER_MAPS:
        return "it is a quantitative map"
    if name.suffix in MASKS:
        return "it is a mask or label map"
    if name.suffix not in MAGNITUDES[datatype]:
        return f"BIDS names no magnitude image in {datatype} with the suffix {name.suffix}"
    if name.entities.get("desc", "").lower().endswith("denoised"):
        return "it is denoised already"
    return "its .nii.gz twin is used instead" if twinned else None


def _task(path: Path, inside: Path, name: Name, levels: list[Level]) -> Task:
    def inherited(suffix: str, extension: str) -> list[Path]:
        """The files that apply to this scan, the most specific last."""
        return [
            file
            for level in levels
            for other, file in sorted(level.get((suffix, extension), ()), key=_specificity)
            if other.entities.items() <= name.entities.items()
        ]

    companions = [
        (file, inside / name.denoised(extension))
        for extension in (".bval", ".bvec")
        for file in inherited(name.suffix, extension)[-1:]
    ]
    if name.suffix == "asl":  # its table may not have a `desc`, and applies without one
        tables = inherited("aslcontext", ".tsv")
        companions += [(file, inside / _context(name)) for file in tables[-1:]]
    protocol = {key: value for key, value in name.entities.items() if key not in REPEATS}
    return Task(
        scan=(inside / path.name).as_posix(),
        entry=Entry(path, inside / name.denoised(name.extension.lower()), (path,)),
        kind=f"{inside.name}/{Name(protocol, name.suffix, '')}",
        companions=tuple(companions),
        sidecars=tuple(inherited(name.suffix, ".json")),
    )


def _specificity(file: tuple[Name, Path]) -> int:
    return len(file[0].entities)


def _context(name: Name) -> str:
    allowed = ("sub", "ses", "acq", "rec", "dir", "run")
    entities = {key: value for key, value in name.entities.items() if key in allowed}
    return str(Name(entities, "aslcontext", ".tsv"))
