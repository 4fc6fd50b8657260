"""What the safety checks find, as plain values that `dataclasses.asdict` turns into JSON."""

from dataclasses import dataclass

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Figure:
    value: float
    error: float | None  # the standard error, where the figure is a sample's
    count: int  # the lesions, spots or voxels behind it


@dataclass(frozen=True)
class Row:
    label: str
    decimals: int
    counted: str  # what the figures' counts are of
    figures: tuple[Figure | None, ...]  # by column; None where there is nothing to measure


@dataclass(frozen=True)
class Table:
    check: str
    title: str
    reading: str  # what was done, and what a good result is
    rows: tuple[Row, ...]
    failures: tuple[str, ...]  # why a contender has no figures here


@dataclass(frozen=True)
class Results:
    columns: tuple[str, ...]  # the truth, the noisy input, then each contender
    tables: tuple[Table, ...]
    seed: int
    format_version: int = FORMAT_VERSION
