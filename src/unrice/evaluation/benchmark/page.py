"""The findings as one offline page."""

from collections.abc import Sequence
from typing import Any

from unrice.evaluation.benchmark import charts, panels
from unrice.evaluation.benchmark.findings import METRICS, Findings, agreement
from unrice.evaluation.benchmark.plan import Plan
from unrice.evaluation.benchmark.settings import PLANES
from unrice.evaluation.benchmark.store import Store
from unrice.report.pages import render
from unrice.version import __version__

TRAINED_ON_BRAINWEB = ("dncnn", "dsc-lrn")
REFERENCES = {
    "max": "the scan's maximum",
    "percentile": "the 99.5th percentile of the scan's non-zero voxels",
    "slice": "the 99.5th percentile of the slice's non-zero pixels",
}


def page(
    plan: Plan, findings: Sequence[Findings], store: Store, gaps: Sequence[str], safety: str
) -> str:
    """`safety` is a fragment of HTML whose values are already escaped."""
    styles = charts.styles([contender.name for contender in plan.contenders])
    return render(
        "benchmark.html",
        plan=plan,
        sections=[_section(plan, found, store, styles) for found in findings],
        legend={name: (colour, charts.MARKERS[mark]) for name, (colour, mark) in styles.items()},
        metrics=charts.LABELS,
        agreement=agreement,
        gaps=gaps,
        safety=safety,
        versions=sorted({__version__}.union(*(found.versions for found in findings))),
    )


def _section(
    plan: Plan, found: Findings, store: Store, styles: dict[str, charts.Style]
) -> dict[str, Any]:
    rules, seen = {image.rule for image in found.group.images}, found.group.reaches_training_data
    return {
        "found": found,
        "contents": _contents(found),
        "favoured": [n for n in found.methods if n in TRAINED_ON_BRAINWEB and seen],
        "unrelated": rules == {"slice"},
        "charts": {m: charts.chart(found, m, styles) for m in METRICS if found.compared},
        "tests": {metric: tests for metric in METRICS if (tests := found.tests(metric))},
        "examples": panels.examples(plan, found, store),
        "regions": panels.regions(plan, found, store),
        "tissues": panels.tissues(plan, found, store),
    }


def _contents(found: Findings) -> str:
    images = found.group.images
    sources = {image.source.name for image in images}
    text = f"{len(images):,} whole volume(s)"
    if not found.group.data_set.volumes:
        planes = " and ".join(sorted({PLANES[image.axis] for image in images}))
        text = f"{len({image.content for image in images}):,} {planes} slice(s)"
    if len(sources) > 1:
        text += f" of {len(sources):,} scans"
    elif numbers := [image.number for image in images if image.number is not None]:
        ends = " to ".join(map(str, sorted({min(numbers), max(numbers)})))
        text += f" ({ends}) of {images[0].source.name}"
    else:
        text += f": {images[0].source.name}"
    if any(angles := sorted({image.rotation for image in images})):
        text += f", as {len(images):,} image(s) at {', '.join(f'{a:g}°' for a in angles)}"
    rules = {REFERENCES[i.rule] if isinstance(i.rule, str) else f"{i.rule:g}" for i in images}
    return f"{text}. Noise and both scores are relative to {' or '.join(sorted(rules))}."
