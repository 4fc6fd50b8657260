"""One page that shows what denoising did to a scan, and names no file and no person."""

from dataclasses import dataclass
from pathlib import Path

from unrice.denoising.series import Result
from unrice.record import Record
from unrice.report.measures import ANATOMY_LIMIT, Measures, measure, summarise
from unrice.report.pages import render
from unrice.report.planes import evenly, planes
from unrice.report.views import Stack, View
from unrice.volume import Scan, spacing_mm

PICTURE_BYTES = 2_700_000  # leaves the page under 3 MB
MOST_CHART_POINTS = 1000
MOST_WARNINGS = 50
PASSED_OVER = "passed over "

Pictures = dict[Stack, dict[int, list[str]]]


@dataclass(frozen=True)
class _Shown:
    index: int
    measures: Measures
    view: View


class ScanReport:
    """Of a series it keeps three volumes' slices at most, so memory does not grow with length."""

    def __init__(self, scan: Scan) -> None:
        self._spacing, self._planes = spacing_mm(scan), planes(scan)
        self._measures: list[Measures] = []
        self._shown: dict[str, _Shown] = {}

    def add(self, result: Result) -> None:
        """Call with each frame in turn, with its sigma."""
        measures = measure(result, self._spacing)
        if reasons := self._reasons_to_show(measures):
            view = View(result, self._planes, measures.sigma)
            self._shown |= dict.fromkeys(reasons, _Shown(len(self._measures), measures, view))
        self._measures.append(measures)

    def _reasons_to_show(self, new: Measures) -> list[str]:
        lowest, worst = self._shown.get("lowest SNR"), self._shown.get("most anatomy removed")
        reasons = {
            "first": not self._shown,
            "lowest SNR": new.snr and not (lowest and (lowest.measures.snr or 0) <= new.snr),
            "most anatomy removed": new.shows_anatomy
            and not (worst and (worst.measures.anatomy or 0) >= (new.anatomy or 0)),
        }
        return [reason for reason, holds in reasons.items() if holds]

    def write(self, path: Path, record: Record) -> None:
        volumes: dict[_Shown, list[str]] = {}
        for reason, shown in self._shown.items():
            volumes.setdefault(shown, []).append(reason)
        views = [shown.view for shown in volumes]
        maps = {s: view.noise.data_url(s.sigma) for view in views for s in view.stacks}
        charted = evenly(0, len(self._measures) - 1, MOST_CHART_POINTS)
        page = render(
            "scan.html",
            record=record,
            warnings=_without_names(record.warnings)[:MOST_WARNINGS],
            spacing=self._spacing,
            overall=summarise(self._measures),
            anatomy_limit=ANATOMY_LIMIT,
            series=[self._measures[index] for index in charted],
            volume_count=len(self._measures),
            volumes=volumes,
            maps=maps,
            pictures=_fit(views, PICTURE_BYTES - sum(map(len, maps.values()))),
        )
        path.write_text(page, encoding="utf-8")


def _fit(views: list[View], budget: int) -> Pictures:
    """A slice of every stack, and then one more of each in turn for as long as they fit."""
    pictures: Pictures = {stack: {} for view in views for stack in view.stacks}
    queue = [
        (rank, view, stack, index)
        for view in views
        for stack in view.stacks
        for rank, index in enumerate(stack.by_priority())
    ]
    for rank, view, stack, index in sorted(queue, key=lambda entry: entry[0]):
        urls = view.data_urls(stack, index)
        budget -= sum(map(len, urls))
        if budget < 0 and rank:
            break
        pictures[stack][index] = urls
    return pictures


def _without_names(warnings: tuple[str, ...]) -> list[str]:
    """Notes on what was passed over quote paths and series' titles, so they are only counted."""
    kept = [warning for warning in warnings if not warning.startswith(PASSED_OVER)]
    if count := len(warnings) - len(kept):
        kept.append(f"{count} other file(s) or series in the folder were passed over")
    return kept
