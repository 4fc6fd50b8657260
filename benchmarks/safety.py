"""Measure the default method beside DIPY, and rewrite the results in docs/safety.md.

python benchmarks/safety.py T1 TISSUE_MAP --dipy-python PYTHON
"""

import argparse
import math
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

import unrice
from unrice.evaluation import contenders, safety

HERE = Path(__file__).resolve().parent
PAGE = HERE.parent / "docs" / "safety.md"
MARKER = "<!-- benchmarks/safety.py writes the rest of this page. -->\n"
SERIES = ("diffusion", "relaxometry", "fmri")  # MP-PCA takes nothing else
STANDARD_ERRORS = 2


def losses(results: safety.Results) -> Iterator[str]:
    """A line for each table in which another column is clearly nearer the truth than the first
    contender. The edge ratio is left out, because a figure below the truth's is no fault."""
    for table in results.tables:
        beaten: dict[str, list[str]] = {}
        rows = [row for row in table.rows if not row.label.startswith("Edge ratio")]
        for row in rows:
            truth, _, ours, *_ = row.figures
            for name, other in zip(results.columns[1:], row.figures[1:], strict=True):
                lead = abs(ours.value - truth.value) - abs(other.value - truth.value)
                if lead > STANDARD_ERRORS * math.hypot(ours.error or 0, other.error or 0):
                    beaten.setdefault(name, []).append(row.label)
        for name, labels in beaten.items():
            which = "Every row" if len(labels) == len(table.rows) else "; ".join(labels)
            yield f"| {table.title} | {name} | {which} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tissue", type=Path, nargs=2, help="BrainWeb's T1, and its crisp map")
    parser.add_argument("--dipy-python", default=sys.executable, help="a Python that has DIPY")
    arguments = parser.parse_args()
    peer = shlex.join([arguments.dipy_python, str(HERE / "dipy_peer.py")])
    commands = [f"DIPY {name}={peer} {name} {{in}} {{out}}" for name in ("nlmeans", "mppca")]
    chosen = contenders.choose(["unet"], commands)
    t1, tissue_map = map(unrice.load, arguments.tissue)
    single = [check for check in safety.CHECKS if check not in SERIES]
    runs = [
        safety.run(chosen[:2], checks=single, tissue=(t1, tissue_map)),
        safety.run(chosen, checks=SERIES),
    ]
    if failures := [why for each in runs for table in each.tables for why in table.failures]:
        sys.exit(failures[0])
    lines = [
        "## Where unet loses\n",
        f"Every row in which another column is nearer the truth by over {STANDARD_ERRORS} standard"
        " errors.\n",
        "| Check | Nearer the truth | Rows |\n|---|---|---|",
        *(line for each in runs for line in losses(each)),
        "\n## Results\n",
        f"With unet's {chosen[0].identity[:20]}, and seed {runs[0].seed}.\n",
        *map(safety.to_markdown, runs),
    ]
    introduction = PAGE.read_text("utf-8").partition(MARKER)[0]
    PAGE.write_text(introduction + MARKER + "\n" + "\n".join(lines), "utf-8")


if __name__ == "__main__":
    main()
