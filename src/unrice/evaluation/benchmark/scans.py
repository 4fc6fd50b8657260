"""The clean scans of a data set: finding them, turning them to RAS, and their 100 % intensity."""

import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from nibabel import orientations
from scipy import ndimage

from unrice.arrays import FEW_SLICES, Floats, slice_axis_first
from unrice.errors import InputError
from unrice.evaluation.benchmark.settings import PLANES, DataSet
from unrice.evaluation.metrics import as_labels
from unrice.io import Entry, load, open_scan, survey
from unrice.io.formats import stem_of
from unrice.io.scans import is_invertible
from unrice.noise import reference_intensity, sigma_for
from unrice.volume import Scan, Volume, frame_count, frame_shape

# Nothing inside a file says that it is BrainWeb's, so these go by the names that the site gives.
BRAINWEB = re.compile(r"brainweb|_(icbm_normal|ai_msles\d?)_|^subject\d+_t1w|\.rawb", re.IGNORECASE)
TISSUE_MAP = re.compile(r"^phantom_\d|_crisp(_|$)|^subject\d+_[a-z]+_v$", re.IGNORECASE)
UNRELATED_SLICES = re.compile(r"[-_]slices$", re.IGNORECASE)
TISSUES = {"CSF": 1, "grey matter": 2, "white matter": 3}


@dataclass(frozen=True)
class Source:
    name: str
    place: Path | Entry
    listed: bool  # found in a folder, where a faulty file must not stop the others

    @property
    def file(self) -> Path:
        return Path(self.place)

    @property
    def is_brainweb(self) -> bool:
        return bool(BRAINWEB.search(self.file.name))

    @property
    def is_stack(self) -> bool:
        """Whether each slice is of another subject."""
        return bool(UNRELATED_SLICES.search(stem_of(self.file)))


@dataclass(frozen=True, eq=False)
class CleanScan:
    """In RAS order, so that the same scan gives the same images from any format."""

    volume: Volume
    order: np.ndarray  # each file axis's RAS axis and sign
    notes: tuple[str, ...]

    def axis(self, choice: str, *, stack: bool) -> int:
        if choice in PLANES:
            return PLANES.index(choice)
        if choice == "auto" and stack and min(self.volume.shape) >= FEW_SLICES:
            # There may be more subjects than rows, so the shortest axis could cut across them.
            steps = (np.abs(np.diff(self.volume.data, axis=axis)).mean() for axis in range(3))
            return int(np.argmax(list(steps)))
        if choice == "auto":
            return slice_axis_first(self.volume.shape, self.volume.affine)[0]
        return int(self.order[int(choice), 0])

    def numbers(self, axis: int) -> range:
        """The file's own index of each slice along a RAS axis."""
        (sign,) = self.order[self.order[:, 0] == axis, 1]
        return range(self.volume.shape[axis])[:: int(sign)]


def find(data_set: DataSet) -> tuple[list[Source], list[str]]:
    """The scans, and notes on what was passed over."""
    sources: list[Source] = []
    notes: list[str] = []
    for path in data_set.paths:
        if not path.is_dir():
            sources.append(Source(path.name, path, listed=False))
            continue
        found = survey(path)
        notes += map(str, found.passed_over)
        for entry in found.scans:
            if TISSUE_MAP.search(stem_of(entry.path)):
                notes.append(f"passed over {entry.path}: it is a tissue map")
            else:
                name = entry.name if entry.is_dicom else entry.path.relative_to(path)
                sources.append(Source(name.as_posix(), entry, listed=True))
    if len({source.name for source in sources}) < len(sources):
        sources = [Source(str(each.place), each.place, each.listed) for each in sources]
    if data_set.truth and len(sources) > 1:
        raise InputError(f"{data_set.name}: a true map goes with one scan, not {len(sources)}")
    return sources, notes


@lru_cache(maxsize=2)
def read(place: Path | Entry) -> CleanScan:
    scan = open_scan(place)
    values, notes = next(scan.frames()), scan.notes
    if frame_count(scan.shape) > 1:
        notes += ("only the first volume of the series is used",)
    if not (known := np.isfinite(values)).all():
        values, notes = np.where(known, values, 0), (*notes, "NaN and Inf are taken as 0")
    try:
        sigma_for(values, 1, None)
    except InputError as error:
        raise InputError(f"{place}: it is signed or empty, so it is no clean magnitude") from error
    affine = _affine(scan)
    order = orientations.io_orientation(affine)
    turned = orientations.apply_orientation(values.clip(0), order)
    affine = affine @ orientations.inv_ornt_aff(order, values.shape)
    return CleanScan(Volume(turned, affine), order, notes)


@lru_cache(maxsize=1)
def read_truth(path: Path, place: Path | Entry) -> Floats:
    """The map's three tissues on the scan's grid, by position: the two grids often differ."""
    labels, scan = load(path), read(place).volume
    try:
        values = as_labels(next(labels.frames()))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    to_map = np.linalg.inv(_affine(labels)) @ scan.affine
    placed = ndimage.affine_transform(
        values, to_map, output_shape=frame_shape(scan.shape), order=0, mode="grid-constant"
    )
    if not all((placed == label).any() for label in TISSUES.values()):
        raise InputError(f"{path} does not have the labels 1, 2 and 3 where {place} lies")
    return np.asarray(placed * np.isin(placed, list(TISSUES.values())), np.float32)


def reference_rule(data_set: DataSet, source: Source) -> str | float:
    if data_set.reference != "auto":
        return data_set.reference
    if source.is_stack:
        return "slice"
    return "max" if source.is_brainweb else "percentile"


def held_out(slices: int) -> range:
    """The axial slab of BrainWeb that dncnn and dsc-lrn never saw: the middle fifth."""
    return range(2 * slices // 5, -(-3 * slices // 5))


def peak_of(values: Floats, rule: str | float) -> float:
    if not isinstance(rule, str):
        return float(rule)
    return float(values.max()) if rule == "max" else reference_intensity(values)


def _affine(scan: Scan) -> np.ndarray:
    return scan.affine if is_invertible(scan.affine) else np.eye(4)
