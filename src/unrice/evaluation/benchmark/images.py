"""The clean images of a benchmark: which slices are taken, how they are turned, and their noise."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

import numpy as np
from scipy import ndimage

from unrice.arrays import Floats
from unrice.errors import InputError
from unrice.evaluation.benchmark import scans
from unrice.evaluation.benchmark.settings import PLANES, DataSet
from unrice.evaluation.benchmark.store import key_of
from unrice.evaluation.metrics import head_mask
from unrice.noise import add_rician_noise
from unrice.volume import Volume, spacing_mm

AXIAL = PLANES.index("axial")
WELL_INSIDE = 0.5  # of the largest cross-section of the head
FEWEST_HEAD_PIXELS = 64
T = TypeVar("T")


@dataclass(frozen=True)
class Image:
    """Its voxels are read when they are needed, so that a benchmark may have any number."""

    source: scans.Source
    axis: int  # through the slice; of a volume, through its picture
    index: int | None  # in RAS order; None for a volume
    number: int | None  # in the file
    rotation: float
    rule: str | float
    peak: float
    content: str  # a hash of the unrotated voxels and their size

    @property
    def key(self) -> str:
        return key_of(self.content, self.peak, float(self.rotation % 360))

    def __str__(self) -> str:
        if self.index is None:
            return self.source.name
        turned = f", rotated {self.rotation:g}°" if self.rotation else ""
        return f"{self.source.name}, {PLANES[self.axis]} slice {self.number}{turned}"

    def may_be_training_data(self) -> bool:
        """Whether it is of BrainWeb, and reaches outside the held-out slab."""
        if not self.source.is_brainweb:
            return False
        slices = scans.read(self.source.place).volume.shape[AXIAL]
        return self.axis != AXIAL or self.index not in scans.held_out(slices)

    def clean(self) -> Volume:
        found = _cut(scans.read(self.source.place).volume, self.axis, self.index)
        if fingerprint(found) != self.content:
            raise InputError(f"{self.source.place} changed during the run; run the command again")
        return rotated(found, self.rotation, order=3)

    def alike(self, labels: Floats) -> Volume:
        """A map on the scan's grid, cut and turned as the image is."""
        whole = Volume(labels, scans.read(self.source.place).volume.affine)
        return rotated(_cut(whole, self.axis, self.index), self.rotation, order=0)

    def case(self, level: float, seed: int) -> str:
        """The key of one noisy input, from which its noise is seeded."""
        return key_of(self.key, float(level), seed)

    def noisy(self, clean: Volume, level: float, seed: int) -> Volume:
        own_seed = int(self.case(level, seed), 16)
        return add_rician_noise(clean, level, reference=self.peak, seed=own_seed)


def images_of(data_set: DataSet, source: scans.Source, first_turn: int = 0) -> list[Image]:
    """In an order whose every beginning is spread over the scan, and over the rotations."""
    scan, rule = scans.read(source.place), scans.reference_rule(data_set, source)
    volume, axis = scan.volume, scan.axis(data_set.axis, stack=source.is_stack)
    if data_set.volumes:
        if rule == "slice":
            raise InputError(f"{source.place} stacks unrelated slices, so it is no volume")
        peak = scans.peak_of(volume.data, rule)
        if np.count_nonzero(head_mask(volume.data, peak)) < FEWEST_HEAD_PIXELS:
            raise InputError(f"{source.place} holds no head to score")
        return [Image(source, axis, None, None, 0, rule, peak, fingerprint(volume))]

    planes, numbers = np.moveaxis(volume.data, axis, 0), scan.numbers(axis)
    if rule == "slice":
        peaks = [scans.peak_of(plane, rule) for plane in planes]
    else:
        peaks = [scans.peak_of(volume.data, rule)] * len(planes)
    areas = np.array([np.count_nonzero(head_mask(*at)) for at in zip(planes, peaks, strict=True)])
    wanted = areas >= FEWEST_HEAD_PIXELS
    if data_set.span:
        if data_set.span[1] > len(planes):
            raise InputError(f"{source.place} has {len(planes)} slices, fewer than the range needs")
        wanted &= np.isin(numbers, range(*data_set.span))
    elif source.is_brainweb and axis == AXIAL:
        wanted &= np.isin(range(len(planes)), scans.held_out(len(planes)))
    elif rule != "slice" and data_set.count:
        wanted &= areas >= WELL_INSIDE * areas.max()
    if not wanted.any():
        raise InputError(f"{source.place} has no slice with a head to score, among those asked for")

    chosen = spread(np.flatnonzero(wanted).tolist())[: data_set.count]
    contents = [fingerprint(_cut(volume, axis, index)) for index in chosen]
    angles = data_set.rotations
    return [
        Image(source, axis, index, numbers[index], angle, rule, peaks[index], contents[place])
        for turn in range(data_set.rotations_per_slice or len(angles))
        for place, index in enumerate(chosen)
        for angle in [angles[(first_turn + place + turn) % len(angles)]]
    ]


def spread(items: Sequence[T]) -> list[T]:
    """Those at 1/2, 1/4, 3/4, 1/8, 5/8 and so on (van der Corput's sequence).

    So the first few are always evenly spread, and asking for more keeps those.
    """
    bits = len(items).bit_length() + 1
    fractions = (int(f"{count:0{bits}b}"[::-1], 2) / 2**bits for count in range(1, 2**bits))
    places = dict.fromkeys(int(fraction * len(items)) for fraction in fractions if items)
    return [items[place] for place in places]


def rotated(image: Volume, degrees: float, order: Literal[0, 3]) -> Volume:
    """A slice turned about its centre: exactly by quarters, else within its frame, in mm."""
    quarters, rest = divmod(degrees, 90)
    if not degrees % 360:
        return image
    if not rest:
        sides = np.diag(image.affine)[[1, 0, 2, 3] if quarters % 2 else [0, 1, 2, 3]]
        return Volume(np.ascontiguousarray(np.rot90(image.data, int(quarters))), np.diag(sides))
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    mm, centre = np.diag(image.affine)[:2], (np.array(image.shape) - 1) / 2
    matrix = np.array([[cosine, sine], [-sine, cosine]]) * mm / mm[:, None]
    turned = ndimage.affine_transform(image.data, matrix, centre - matrix @ centre, order=order)
    return Volume(turned.clip(0, image.data.max()), image.affine)


def fingerprint(volume: Volume) -> str:
    voxels = hashlib.sha256(np.ascontiguousarray(volume.data).data).hexdigest()
    return key_of(voxels, volume.shape, np.round(spacing_mm(volume), 4).tolist())


def _cut(volume: Volume, axis: int, index: int | None) -> Volume:
    if index is None:
        return volume
    sides = list(spacing_mm(volume))
    sides.append(sides.pop(axis))
    return Volume(np.moveaxis(volume.data, axis, 0)[index].copy(), np.diag([*sides, 1]))
