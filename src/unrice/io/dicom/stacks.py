"""Arranging slices into volumes: by their positions, never by their instance numbers."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from unrice.io.dicom.planes import Plane
from unrice.io.scans import LPS_TO_RAS

SAME_AXES = 1e-3  # of a pixel's width
SAME_PLACE_MM = 0.01
OFF_GRID = 0.05  # of a slice step
FOLLOWED_MM, FOLLOWED_AXES = 15, 0.1  # how far prospective motion correction moves a volume
LEADING_LABELS = ("echo", "echo number", "time", "acquisition")

Slices = list[Plane | None]  # None is a missing slice


@dataclass(frozen=True)
class Stack:
    """Volumes on one grid. `irregularity` says why the affine does not hold, if it does not."""

    volumes: list[Slices]
    affine: np.ndarray
    irregularity: str | None = None


def arrange(planes: list[Plane]) -> list[Stack]:
    """One stack for each orientation and size of slice, the largest first."""
    groups: list[list[Plane]] = []
    for plane in _held_still(sorted(planes, key=lambda plane: plane.order)):
        group = next((group for group in groups if _alike(group[0], plane, SAME_AXES)), None)
        if group is None:
            groups.append([plane])
        else:
            group.append(plane)
    return [_stack(group) for group in sorted(groups, key=len, reverse=True)]


def _alike(one: Plane, other: Plane, tolerance: float) -> bool:
    return (
        one.size == other.size
        and (one.position is None) == (other.position is None)
        and np.abs(one.axes - other.axes).max() <= tolerance * np.abs(one.axes).max()
    )


def _held_still(planes: list[Plane]) -> list[Plane]:
    """Files of a volume each that follow a moving head are one series, on the first one's grid."""
    firsts: dict[object, Plane] = {}
    times: dict[Path, list[object]] = defaultdict(list)
    for plane in planes:
        times[plane.file].append(plane.labels["time"])
    time_points = {file for file, each in times.items() if len(each) > len(set(each)) == 1}

    def held(plane: Plane) -> Plane:
        first = firsts.setdefault((plane.frame, plane.corner), plane)
        later = plane.file in time_points and plane.labels["time"] != first.labels["time"]
        follows = (plane.is_tile or later) and _alike(first, plane, FOLLOWED_AXES)
        if plane.position is None or not follows:
            return plane
        near = np.linalg.norm(plane.position - first.position) < FOLLOWED_MM
        return replace(plane, position=first.position, axes=first.axes) if near else plane

    return list(map(held, planes))


def _stack(planes: list[Plane]) -> Stack:
    first = planes[0]
    normal = first.normal
    upright = normal * first.thickness
    if first.position is None:
        unplaced = "the slices have no positions" if len(planes) > 1 else None
        return Stack([[plane] for plane in planes], _affine(first, np.zeros(3), upright), unplaced)

    places = _by_place(planes, normal)
    positions = np.array([place[0].position for place in places])
    indices, step = _grid(positions, normal) if len(places) > 1 else (np.zeros(1, int), upright)
    affine = _affine(first, positions[0], step)
    volumes = _volumes(places)
    if volumes is None:
        unclear = "some positions have more slices than others, in no clear order"
        return Stack([[plane] for plane in planes], affine, unclear)
    expected = positions[0] + np.repeat(indices, list(map(len, places)))[:, None] * step
    actual = np.array([plane.position for place in places for plane in place])
    on_grid = np.abs(actual - expected).max() <= OFF_GRID * np.linalg.norm(step)
    if not on_grid or indices[-1] >= 2 * len(places):
        return Stack(volumes, affine, "the slices are unevenly spaced")
    slots = {int(index): slot for slot, index in enumerate(indices)}
    filled = [[v[slots[i]] if i in slots else None for i in range(max(slots) + 1)] for v in volumes]
    return Stack(filled, affine)


def _by_place(planes: list[Plane], normal: np.ndarray) -> list[list[Plane]]:
    """The slices at each depth, along the normal."""
    depths = np.array([plane.position for plane in planes]) @ normal
    order = np.argsort(depths, kind="stable")
    starts = np.flatnonzero(np.diff(depths[order]) > SAME_PLACE_MM) + 1
    return [[planes[index] for index in sorted(place)] for place in np.split(order, starts)]


def _grid(positions: np.ndarray, normal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each position's index on an even grid, which may have gaps, and the grid's step."""
    distances = np.diff(positions @ normal)
    indices = np.cumsum([0, *np.rint(distances / distances.min())]).astype(int)
    return indices, (positions[-1] - positions[0]) / indices[-1]


def _affine(plane: Plane, origin: np.ndarray, step: np.ndarray) -> np.ndarray:
    affine = np.eye(4)
    affine[:3] = np.column_stack([*plane.axes, step, origin])
    return np.asarray(LPS_TO_RAS @ affine)


def _volumes(places: list[list[Plane]]) -> list[Slices] | None:
    """Match the slices across places, or give None if a missing one leaves that in doubt."""
    key = _volume_key(places)
    keyed = []
    for place in places:
        seen: Counter[Any] = Counter()
        slices = {}
        for plane in place:  # those with the same key are matched in their order
            slices[key(plane), seen[key(plane)]] = plane
            seen[key(plane)] += 1
        keyed.append((seen, slices))
    counts, fullest = max(keyed, key=lambda pair: len(pair[1]))
    if any(count != counts[label] for seen, _ in keyed for label, count in seen.items()):
        return None

    def rank(slot: Any) -> Any:
        plane = fullest[slot]
        return [plane.labels[name] for name in LEADING_LABELS], plane.order

    return [[slices.get(slot) for _, slices in keyed] for slot in sorted(fullest, key=rank)]


def _volume_key(places: list[list[Plane]]) -> Callable[[Plane], tuple[Any, ...]]:
    """A key of as many labels as it takes to tell the volumes apart.

    A label counts only if every complete place has the same values of it, since some scanners
    give each slice its own trigger time or acquisition number.
    """
    count = max(map(len, places))
    complete = [place for place in places if len(place) == count]
    start = min(plane.instance for place in places for plane in place)
    candidates: list[Callable[[Plane], Any]] = [
        *(_label(name) for name in places[0][0].labels),
        lambda plane: (plane.instance - start) // len(places),  # numbered volume by volume
    ]
    chosen: list[Callable[[Plane], Any]] = []

    def key(plane: Plane) -> tuple[Any, ...]:
        return tuple(label(plane) for label in chosen)

    for label in candidates:
        distinct = len(set(map(key, complete[0])))
        chosen.append(label)
        values = [Counter(map(key, place)) for place in complete]
        if len(values[0]) == distinct or any(other != values[0] for other in values):
            chosen.pop()
    return key


def _label(name: str) -> Callable[[Plane], Any]:
    return lambda plane: plane.labels[name]
