"""One page that shows what denoising did to a scan."""

from pathlib import Path

from unrice.denoising.series import Result
from unrice.record import Record
from unrice.report.pages import render
from unrice.volume import Scan


class ScanReport:
    def __init__(self, scan: Scan) -> None:
        self._scan = scan

    def add(self, result: Result) -> None:
        """Call with each frame in turn, with its sigma."""

    def write(self, path: Path, record: Record) -> None:
        path.write_text(render("scan.html", record=record), encoding="utf-8")
