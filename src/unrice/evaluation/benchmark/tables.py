"""The findings as CSV files, in which no name can act as a spreadsheet's formula."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence

from unrice.evaluation.benchmark.findings import METRICS, Findings, Labelling
from unrice.evaluation.benchmark.images import Image
from unrice.evaluation.benchmark.settings import PLANES

Row = dict[str, object]


def _scores(found: Findings) -> Iterator[Row]:
    compared = set(map(id, found.compared))
    for case in found.cases:
        for name, result in case.results.items():
            yield (
                _place(case.image)
                | {"noise_percent": case.level, "sigma": case.level / 100 * case.image.peak}
                | {"peak": case.image.peak, "method": name}
                | {field: result.get(field) for field in (*METRICS, "seconds", "cpu_seconds")}
                | {"warm": result.get("warm"), "compared": id(case) in compared}
                | {"failure": result.get("failure"), "unrice": result.get("version")}
            )


def _summary(found: Findings) -> Iterator[Row]:
    for level in found.levels:
        for name in found.names:
            row: Row = {"noise_percent": level, "method": name}
            for metric in METRICS:
                mean, deviation, size = found.score(metric, name, level)
                row |= {"images": size, metric: mean, f"{metric}_sd": deviation}
            yield row


def _tests(found: Findings) -> Iterator[Row]:
    for metric in METRICS:
        if tests := found.tests(metric):
            for name, rank in tests.friedman.mean_ranks.items():
                p, p_holm = tests.wilcoxon.get(name, (None, None))
                yield (
                    {"metric": metric, "samples": tests.samples, "method": name, "mean_rank": rank}
                    | {"friedman_statistic": tests.friedman.statistic}
                    | {"friedman_p": tests.friedman.p, "best": tests.friedman.best}
                    | {"wilcoxon_p": p, "wilcoxon_p_holm": p_holm}
                )


def _times(found: Findings) -> Iterator[Row]:
    for name in found.methods:
        if timing := found.timing(name):
            yield {"method": name, **timing._asdict()}


def _segmentation(found: Findings) -> Iterator[Row]:
    kinds: dict[str, list[Labelling]] = {"regions": found.regions, "tissues": found.tissues}
    for kind, labellings in kinds.items():
        for image, seed, results in labellings:
            for name, result in results.items():
                yield (
                    _place(image)
                    | {"kind": kind, "seed": seed, "method": name}
                    | {field: result.get(field) for field in ("miou", "bf", "accuracy", "regions")}
                )


TABLES: dict[str, Callable[[Findings], Iterator[Row]]] = {
    "scores.csv": _scores,
    "summary.csv": _summary,
    "tests.csv": _tests,
    "times.csv": _times,
    "segmentation.csv": _segmentation,
}


def tables(findings: Sequence[Findings]) -> dict[str, str]:
    """The text of each table that has rows, by file name."""
    texts = {}
    for file, rows_of in TABLES.items():
        if rows := [{"data_set": found.name} | row for found in findings for row in rows_of(found)]:
            text = io.StringIO()
            # All text is quoted, as some spreadsheets also split on semicolons by default.
            writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
            writer.writerows([list(rows[0]), *(list(map(_cell, row.values())) for row in rows)])
            texts[file] = text.getvalue()
    return texts


def _place(image: Image) -> Row:
    plane = None if image.index is None else PLANES[image.axis]
    scan = image.source.name
    return {"scan": scan, "plane": plane, "slice": image.number, "rotation": image.rotation}


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return int(value)
    if isinstance(value, float):
        return float(f"{value:.7g}")
    if not isinstance(value, str):
        return value
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in value)
    return text if text[:1].isalnum() else f"'{text}"
