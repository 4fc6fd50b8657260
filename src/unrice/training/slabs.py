"""Splitting a scan into slabs of slices: one held out, one for validation, the rest to train on."""

from dataclasses import dataclass
from math import ceil

VALIDATION_SHARE = 0.02
GAP_MM = 4.0  # neighbouring slices are near twins
FEWEST_SLICES = 20


@dataclass(frozen=True)
class Slabs:
    training: tuple[range, ...]
    validation: range
    held_out: range


def split_slices(count: int, spacing_mm: float) -> Slabs:
    """Hold out the middle fifth. A scan too thin to split is all for training."""
    gap = ceil(GAP_MM / spacing_mm)
    held_out = range(2 * count // 5, -(-3 * count // 5))
    start = held_out.stop + gap
    validation = range(start, start + ceil(VALIDATION_SHARE * count))
    training = range(held_out.start - gap), range(validation.stop + gap, count)
    if count < FEWEST_SLICES or not all(training):
        return Slabs((range(count),), range(0), range(0))
    return Slabs(training, validation, held_out)
