"""denoise a whole study: a BIDS dataset or any folder"""

import logging
import sys
import time
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterable
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from unrice.cli import arguments as shared
from unrice.cli.printing import noise_level, printable, progress_bar
from unrice.errors import UnriceError

if TYPE_CHECKING:
    from unrice.batch import Outcome, Plan

NAME = "batch"
EXAMPLES = 3  # of each cause for passing over; the summary has them all


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="IN_DIR", help="a BIDS dataset or any folder")
    parser.add_argument("target", type=Path, metavar="OUT_DIR", help="a rerun carries on in it")
    parser.add_argument(
        "level", nargs="?", choices=["participant"], help="as BIDS Apps are called; optional"
    )
    parser.add_argument(
        "--participant-label",
        "--participant_label",
        dest="participants",
        nargs="+",
        action="extend",
        default=[],
        metavar="LABEL",
        help="BIDS: with or without sub- (default: all)",
    )
    parser.add_argument(
        "--datatype",
        dest="datatypes",
        nargs="+",
        action="extend",
        default=[],
        metavar="TYPE",
        help="BIDS: any of anat (default), dwi, func and perf",
    )
    parser.add_argument("--reports", action="store_true", help="also write a page for each scan")
    parser.add_argument("--dry-run", action="store_true", help="list the plan, and write nothing")
    parser.add_argument(
        "--jobs",
        type=int,
        metavar="N",
        help="scans at once, with --threads each (default: by cores)",
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    shared.add_denoising_options(parser)
    parser.add_argument(
        "--force",
        action="store_true",
        help="redo every scan, and replace files that are in the way",
    )
    parser.add_argument("--quiet", action="store_true", help="print errors only")


def execute(arguments: Namespace) -> None:
    from unrice.batch import plan_study

    plan = plan_study(
        arguments.source,
        arguments.target,
        participants=arguments.participants,
        datatypes=arguments.datatypes,
        reports=arguments.reports,
        force=arguments.force,
        **shared.denoising_options(arguments),
    )
    if arguments.dry_run:
        _list(plan)
    else:
        _run(plan, arguments)


def _list(plan: "Plan") -> None:
    outcomes = list(plan.preview())
    for outcome in outcomes:
        detail = f": {outcome.cause}" if outcome.cause else f" -> {outcome.output}"
        _say(f"{_status(outcome):<16} {outcome.scan}{detail}")
    _say(_tally(outcomes, plan))


def _run(plan: "Plan", arguments: Namespace) -> None:
    from unrice.batch import run_study

    logging.getLogger("distributed.client").disabled = True  # it prints what the run recovers from
    started, share = time.monotonic(), 0.0

    def advance(done: float) -> None:
        nonlocal share
        share = done
        bar(done)

    def announce(outcome: "Outcome") -> None:
        if outcome.status == "failed":
            print(printable(f"unrice: failed: {outcome.scan}: {outcome.cause}"), file=sys.stderr)
        elif outcome.record and not (arguments.quiet or outcome.earlier or sys.stderr.isatty()):
            left = timedelta(seconds=round((time.monotonic() - started) * (1 - share) / share))
            _say(f"[{share:4.0%}, {left} left] {outcome.scan}: {noise_level(outcome.record)}")

    for outcome in plan.left_out:
        announce(outcome)
    with progress_bar("Denoising", quiet=arguments.quiet) as bar:
        study = run_study(
            plan,
            jobs=arguments.jobs,
            scheduler=arguments.scheduler,
            progress=advance,
            announce=announce,
        )
    page = arguments.target / study.page.name
    if not arguments.quiet:
        _list_passed_over(study.outcomes)
        _say(_tally(study.outcomes, plan))
        _say(f"Summary: {page} ({len(study.outliers):,} flagged for their noise)")
    if study.failed:
        raise UnriceError(f"{len(study.failed):,} failed; the causes are above and in {page}")


def _list_passed_over(outcomes: Iterable["Outcome"]) -> None:
    from unrice.batch.task import passed_over_by_cause

    for cause, names in passed_over_by_cause(outcomes).items():
        more = f" and {len(names) - EXAMPLES:,} more" if len(names) > EXAMPLES else ""
        _say(f"Passed over {', '.join(names[:EXAMPLES])}{more}: {cause}")


def _status(outcome: "Outcome") -> str:
    return "finished earlier" if outcome.earlier else outcome.status


def _tally(outcomes: Iterable["Outcome"], plan: "Plan") -> str:
    counts = Counter(map(_status, outcomes))
    if plan.unselected:
        counts["not selected by --participant-label and --datatype"] = len(plan.unselected)
    return ", ".join(f"{count:,} {status}" for status, count in counts.items())


def _say(line: str) -> None:
    print(printable(line), flush=True)
