"""What goes to a worker, and what comes back: paths and a Record, never voxels."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

from unrice.io import Entry
from unrice.io.formats import stem_of
from unrice.options import Options
from unrice.record import Record
from unrice.version import __version__

REPORTS = "unrice_reports"

Status = Literal["denoised", "failed", "passed over", "not selected", "to do"]


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What became of one scan. Names are relative to the study's input and output folders."""

    scan: str
    status: Status
    cause: str = ""
    kind: str = ""  # scans of one kind should have much the same noise
    output: str = ""
    report: str = ""
    record: Record | None = None
    earlier: bool = False  # whether another run did the work


def passed_over_by_cause(outcomes: Iterable[Outcome]) -> dict[str, list[str]]:
    scans: dict[str, list[str]] = {}
    for outcome in outcomes:
        if outcome.status == "passed over":
            scans.setdefault(outcome.cause, []).append(outcome.scan)
    return scans


@dataclass(frozen=True, kw_only=True)
class Task:
    """One scan to denoise."""

    scan: str
    entry: Entry
    kind: str
    companions: tuple[tuple[Path, Path], ...] = ()  # files to copy, each with its output name
    sidecars: tuple[Path, ...] | None = None  # in BIDS: those that apply, the nearest last

    @property
    def output(self) -> Path:
        return self.entry.name

    @property
    def sidecar(self) -> Path | None:
        """The one that is written for it in a BIDS derivative."""
        if self.sidecars is None:
            return None
        return self.output.with_name(f"{stem_of(self.output)}.json")

    @property
    def report(self) -> Path:
        return Path(REPORTS, f"{self.output}.html")

    @property
    def inputs(self) -> tuple[Path, ...]:
        return (*self.entry.files, *dict(self.companions), *(self.sidecars or ()))

    def outcome(self, status: Status, cause: str = "") -> Outcome:
        return Outcome(scan=self.scan, kind=self.kind, status=status, cause=cause)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What the scans of a run share. Paths are absolute, since workers start elsewhere."""

    source: Path
    target: Path
    options: Options
    weights: str
    reports: bool
    force: bool
    version: str = __version__

    @property
    def recipe(self) -> dict[str, Any]:
        """All that decides an output, besides its inputs."""
        options = asdict(self.options)
        del options["method"], options["threads"], options["device"]
        return {"version": self.version, "weights": self.weights, **options}

    @property
    def source_key(self) -> str:
        """Tells one input folder from another, without naming it."""
        return hashlib.sha256(os.fsencode(self.source)).hexdigest()[:16]

    def named(self, inputs: Iterable[Path]) -> dict[str, Path]:
        """By their names in the input folder. A detached header's voxels may lie anywhere."""
        source = self.source
        return {
            (path.relative_to(source) if path.is_relative_to(source) else path).as_posix(): path
            for path in inputs
        }

    def with_threads(self, threads: int) -> "Settings":
        return replace(self, options=replace(self.options, threads=threads))

    def without_folders(self, text: str) -> str:
        """A message fit for a summary that will be shared."""
        for folder in sorted((self.source, self.target), key=lambda path: -len(str(path))):
            text = text.replace(str(folder / "_")[:-1], "").replace(str(folder), ".")
        return text
