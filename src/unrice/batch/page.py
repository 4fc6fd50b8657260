"""The summary as one offline page."""

import os
from collections import Counter
from collections.abc import Sequence
from math import log
from typing import Any
from urllib.parse import quote

from unrice.batch.outliers import FEWEST, Group
from unrice.batch.table import Row
from unrice.report.pages import render

SHOWN_AT_FIRST = 300  # rows; a browser takes long to lay out 50,000
MOST_DOTS = 1000  # for each group, besides its outliers
TICKS = [step * 10.0**power for power in range(-3, 4) for step in (1, 2, 5)]
GOLDEN = 0.618034  # its multiples scatter dots evenly, and the same way each time


def page(
    name: str, rows: Sequence[Row], groups: Sequence[Group], passed_over: dict[str, list[str]]
) -> str:
    denoised = [row for row in rows if row["status"] == "denoised"]
    denoised.sort(key=lambda row: (not row["outlier"], not row["warnings"]))
    return render(
        "study.html",
        name=name,
        counts=Counter(row["status"] for row in rows),
        denoised=denoised,
        failed=[row for row in rows if row["status"] == "failed"],
        passed_over=passed_over,
        made_by=Counter(row["made_by"] for row in denoised),
        chart=_chart(groups) if groups else None,
        link=lambda path: quote(os.fsencode(path)),
        shown_at_first=SHOWN_AT_FIRST,
        fewest=FEWEST,
    )


def _chart(groups: Sequence[Group]) -> dict[str, Any]:
    """Positions, in percent of the width, on a log axis of noise that all groups share."""
    levels = [level for group in groups for level in group.levels.values()]
    low, high = min(levels) / 1.6, max(levels) * 1.6

    def x(level: float) -> float:
        return round(100 * min(max(log(level / low) / log(high / low), 0), 1), 2)

    def strip(group: Group) -> dict[str, Any]:
        outliers, usual = group.outliers(), group.usual_range()
        step = len(group.levels) // MOST_DOTS + 1
        dots = [
            (scan, level, x(level), round(8 + 28 * ((0.5 + i * GOLDEN) % 1), 1), scan in outliers)
            for i, (scan, level) in enumerate(group.levels.items())
            if i % step == 0 or scan in outliers
        ]
        band = usual and tuple(map(x, usual))
        return {"group": group, "median": x(group.typical), "band": band, "dots": dots}

    ticks = [(f"{tick:g}", x(tick)) for tick in TICKS if low < tick < high]
    return {"ticks": ticks, "strips": list(map(strip, groups))}
