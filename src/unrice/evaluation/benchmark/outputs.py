"""Writing the page and the tables from whatever results there are, and saying what is missing."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from unrice.evaluation.benchmark.findings import Findings
from unrice.evaluation.benchmark.page import page
from unrice.evaluation.benchmark.plan import NOISY, Plan
from unrice.evaluation.benchmark.safety import Safety
from unrice.evaluation.benchmark.store import Store
from unrice.evaluation.benchmark.tables import TABLES, tables
from unrice.evaluation.safety import to_html, to_markdown
from unrice.io.staging import staged

PAGE = "index.html"
FILES = (PAGE, *TABLES, "safety.json", "safety.md")
MOST_CAUSES = 3  # for each method and data set; the table of scores has them all


@dataclass(frozen=True)
class Outcome:
    page: Path
    findings: Sequence[Findings]
    gaps: Sequence[str]  # what was asked for and is not there, a sentence each


def write(plan: Plan, store: Store, safety: Safety | None, out: Path) -> Outcome:
    with store.claimed("outputs", wait=True):
        findings = [Findings(plan, group, store) for group in plan.groups]
        gaps = [f"{found.name}: {gap}" for found in findings for gap in _gaps(found)]
        texts, fragment = tables(findings), ""
        if safety and (missing := safety.missing()):
            gaps.append(f"Safety: not yet checked: {', '.join(missing)}")
        if safety and (results := safety.results()):
            causes = Counter(cause for table in results.tables for cause in table.failures)
            gaps += [f"Safety: {count} check(s) failed: {cause}" for cause, count in causes.items()]
            texts["safety.json"] = json.dumps(asdict(results), indent=1)
            texts["safety.md"], fragment = to_markdown(results), to_html(results)
        texts[PAGE] = page(plan, findings, store, gaps, fragment)
        with staged([out / name for name in texts], force=True) as drafts:
            for draft, text in zip(drafts, texts.values(), strict=True):
                draft.write_text(text, "utf-8", "replace")
        for name in set(FILES) - texts.keys():  # an earlier run's, which would not match the page
            (out / name).unlink(missing_ok=True)
    return Outcome(out / PAGE, findings, gaps)


def _gaps(found: Findings) -> Iterator[str]:
    yield from found.group.faults
    total = len(found.cases)
    if len(found.compared) < total:
        yield f"{len(found.compared):,} of {total:,} cases are compared"
    for name, count in found.unscored.items():
        failures = [(cause, n) for (of, cause), n in found.failures.most_common() if of == name]
        if name != NOISY and (waiting := count - sum(n for _, n in failures)):
            yield f"{name} has not yet run on {waiting:,} of {total:,} cases"
        for cause, times in failures[:MOST_CAUSES]:
            yield f"{times:,} case(s) failed: {cause}"
        if others := sum(n for _, n in failures[MOST_CAUSES:]):
            yield f"{name} failed on {others:,} more case(s)"
    if found.regions_missing:
        yield f"{found.regions_missing:,} segmentation(s) lack a method"
    if found.tissues_missing:
        yield f"{found.tissues_missing:,} tissue classification(s) lack a method"
