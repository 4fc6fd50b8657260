"""The results as Markdown, and as a part of an HTML page."""

import re

from unrice.evaluation.safety.results import Figure, Results, Row
from unrice.report.pages import render

NOTHING = "n/a"


def to_html(results: Results) -> str:
    """A fragment with every value escaped, styled by the reports' base page."""
    return render("safety.html", results=results, cells=_cells)


def to_markdown(results: Results) -> str:
    heading = ["", *results.columns, "Count"]
    lines = []
    for table in results.tables:
        lines += [f"### {table.title}", "", table.reading, ""]
        lines += [_line(heading), "|---" * len(heading) + "|"]
        lines += [_line([row.label, *_cells(row)]) for row in table.rows]
        for failure in table.failures:
            lines += ["", _as_text(failure)]
        lines.append("")
    return "\n".join(lines)


def _cells(row: Row) -> list[str]:
    """Each column's figure, then their counts: once if they agree."""
    counts = [f"{figure.count:,}" if figure else NOTHING for figure in row.figures]
    if len(distinct := set(counts) - {NOTHING}) == 1:
        counts = list(distinct)
    figures = [_figure(figure, row.decimals) for figure in row.figures]
    return [*figures, f"{' / '.join(counts)} {row.counted}"]


def _figure(figure: Figure | None, decimals: int) -> str:
    if figure is None:
        return NOTHING
    value = f"{figure.value:z.{decimals}f}"
    if round(figure.error or 0, decimals):
        return f"{value} ± {figure.error:.{decimals}f}"
    return value


def _line(cells: list[str]) -> str:
    return "| " + " | ".join(map(_as_text, cells)) + " |"


def _as_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&#~])", r"\\\1", " ".join(text.split()))
