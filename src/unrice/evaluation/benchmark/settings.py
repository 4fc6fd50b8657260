"""What a benchmark is asked to do, checked before any scan is read."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, isfinite
from pathlib import Path

from unrice.errors import InputError

PLANES = ("sagittal", "coronal", "axial")  # by the RAS axis that runs through them
AXES = ("auto", *PLANES, "0", "1", "2")
REFERENCES = ("auto", "max", "percentile", "slice")


@dataclass(frozen=True, kw_only=True)
class DataSet:
    """Clean scans that are reported together, and which images to take from each.

    Attributes
    ----------
    paths
        Scans, or folders of them.
    volumes
        Whether each scan is one image. If not, each chosen slice is.
    axis
        A plane, a file axis, or "auto" for the scan's own slices.
    span
        The file's slices to choose from, as a Python range. By default, those well inside the head;
        of BrainWeb, those that the shipped 2-D networks never saw.
    count
        Slices per scan, evenly spread; None for all.
    rotations, rotations_per_slice
        In degrees. Each slice gets all of them, or so many, taken in turn.
    reference
        What 100 % noise is, and the peak of PSNR and SSIM: a number, or one of `REFERENCES`.
    segment
        How many of the slices to segment by local centres of mass.
    truth
        The tissue map (CSF 1, grey matter 2, white matter 3) of the set's one T1 scan.
    """

    name: str
    paths: Sequence[Path]
    volumes: bool = False
    axis: str = "auto"
    span: tuple[int, int] | None = None
    count: int | None = 10
    rotations: Sequence[float] = (0,)
    rotations_per_slice: int | None = None
    reference: str | float = "auto"
    segment: int = 1
    truth: Path | None = None

    def __post_init__(self) -> None:
        turns, reference = self.rotations, self.reference
        checks = {
            "it names no scan": self.paths,
            f"axis must be one of {', '.join(AXES)}": self.axis in AXES,
            "range must be START:STOP, with 0 <= START < STOP": (
                self.span is None or 0 <= self.span[0] < self.span[1]
            ),
            "count must be 1 or more": self.count is None or self.count > 0,
            "rotations must be different angles": (
                all(map(isfinite, turns)) and 0 < len(turns) == len({t % 360 for t in turns})
            ),
            f"rotations-per-slice must be from 1 to {len(turns)}": (
                self.rotations_per_slice is None or 0 < self.rotations_per_slice <= len(turns)
            ),
            f"reference must be above 0, or one of {', '.join(REFERENCES)}": (
                reference in REFERENCES if isinstance(reference, str) else 0 < reference < inf
            ),
            "segment must be 0 or more": self.segment >= 0,
            "range and rotations are for slices, not whole volumes": (
                not (self.volumes and (self.span or any(turns)))
            ),
        }
        if fault := next((fault for fault, holds in checks.items() if not holds), None):
            raise InputError(f"{self.name}: {fault}")


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """Levels are percentages. Pictures and segmentations are of the one nearest `example_level`."""

    data_sets: Sequence[DataSet]
    levels: Sequence[float] = (5, 10, 15, 20, 25, 30, 35)
    example_level: float = 15
    seed: int = 0
    segment_seeds: int = 3
    segment_alpha: float = 2000.0

    def __post_init__(self) -> None:
        for name, count in Counter(each.name for each in self.data_sets).items():
            if count > 1:
                raise InputError(f"two data sets are named {name}")
        if not (self.levels and all(0 < level <= 100 for level in self.levels)):
            raise InputError("noise levels must be above 0 and at most 100")
        if not isfinite(self.example_level):
            raise InputError(f"example-level must be a percentage, not {self.example_level}")
        if self.seed < 0:
            raise InputError(f"seed must be 0 or more, not {self.seed}")
        if self.segment_seeds < 1:
            raise InputError(f"segment-seeds must be 1 or more, not {self.segment_seeds}")
        if not 0 < self.segment_alpha < inf:
            raise InputError(f"segment-alpha must be above 0, not {self.segment_alpha}")
        object.__setattr__(self, "levels", sorted(set(map(float, self.levels))))

    @property
    def shown_level(self) -> float:
        return min(self.levels, key=lambda level: abs(level - self.example_level))
