"""run a blinded reader study: make its page, then summarise the ratings"""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from unrice.cli import arguments as shared
from unrice.cli.contenders import add_contenders, chosen_contenders
from unrice.cli.printing import print_note, printable, progress_bar, tell
from unrice.cli.slices import slice_list

if TYPE_CHECKING:
    from unrice.evaluation.review import Summary

NAME = "review"


def configure(parser: ArgumentParser) -> None:
    steps = parser.add_subparsers(title="steps", metavar="STEP", required=True)
    about = "write an offline page of blinded, shuffled pictures, and its key"
    _configure_make(steps.add_parser("make", help=about, description=about))
    about = "unblind the files that readers saved, and compare the methods"
    summarise = steps.add_parser("summarise", aliases=["summarize"], help=about, description=about)
    summarise.add_argument("key", type=Path, metavar="KEY", help="the study's .key.json file")
    summarise.add_argument("ratings", type=Path, nargs="+", metavar="RATINGS")
    summarise.add_argument(
        "--json", action="store_true", help="print the summary and every unblinded rating as JSON"
    )
    summarise.set_defaults(step=_summarise)


def _configure_make(parser: ArgumentParser) -> None:
    parser.add_argument("scans", type=Path, nargs="+", metavar="DATA", help="scans, or folders")
    parser.add_argument("--out", type=Path, required=True, metavar="PAGE.html")
    parser.add_argument("--key", type=Path, metavar="FILE.json", help="default: PAGE.key.json")
    add_contenders(parser, default="unet")
    parser.add_argument(
        "--percent",
        type=float,
        action="append",
        default=[],
        metavar="P",
        help="add Rician noise first; repeatable (default: none)",
    )
    parser.add_argument(
        "--reference",
        type=float,
        metavar="VALUE",
        help="for --percent (default: the 99.5th percentile of the non-zero voxels)",
    )
    parser.add_argument("--seed", type=int, metavar="N", help="for the noise, never the shuffle")
    parser.add_argument(
        "--plane",
        choices=("axial", "coronal", "sagittal"),
        help="default: a slab's own plane, else axial",
    )
    slices = parser.add_mutually_exclusive_group()
    slices.add_argument(
        "--slices", type=slice_list, metavar="LIST", help="counted from 0, as 80,90 or 80:100:5"
    )
    slices.add_argument(
        "--slices-per-scan", type=int, default=3, metavar="N", help="spread evenly (default: 3)"
    )
    parser.add_argument(
        "--context",
        type=int,
        metavar="N",
        help="denoise only N slices either side of each one shown (default: the whole volume)",
    )
    shared.add_force_and_quiet(parser)
    parser.set_defaults(step=_make)


def execute(arguments: Namespace) -> None:
    arguments.step(arguments)


def _make(arguments: Namespace) -> None:
    from unrice.evaluation.review import make_study

    with progress_bar("Denoising", quiet=arguments.quiet) as progress:
        study = make_study(
            arguments.scans,
            chosen_contenders(arguments, default=["unet"]),
            arguments.out,
            key=arguments.key,
            percents=arguments.percent,
            reference=arguments.reference,
            seed=arguments.seed,
            plane=arguments.plane,
            slices=arguments.slices,
            slices_per_scan=arguments.slices_per_scan,
            context=arguments.context,
            force=arguments.force,
            progress=progress,
        )
    for warning in study.warnings:
        print_note(warning, arguments)
    if not arguments.quiet:
        cases = study.key.cases
        size = f"{_count(len(cases), 'case')} of {len(cases[0].methods)} pictures"
        print(printable(f"{arguments.out}: {size}; send this to readers"))
        print(printable(f"{study.key_path}: the key; keep it, and keep it from them"))


def _summarise(arguments: Namespace) -> None:
    from dataclasses import asdict

    from unrice.evaluation.review import summarise
    from unrice.version import __version__

    summary = summarise(arguments.key, arguments.ratings)
    for warning in summary.warnings:
        tell("note", warning)
    if arguments.json:
        print(json.dumps({"version": __version__} | asdict(summary)))
    else:
        print(*map(printable, _lines(summary)), sep="\n")


def _lines(summary: "Summary") -> Iterator[str]:
    yield f"Study {summary.study}, read by {', '.join(summary.readers)}. 1 is worst and 5 is best."
    width = max(map(len, summary.cases[0].methods.values())) + 2
    for criterion, result in summary.criteria.items():
        kappa = "" if result.kappa is None else f", readers' weighted kappa {result.kappa:.2f}"
        cases = _count(result.cases, "case")
        yield ""
        yield f"{criterion.capitalize()}: {cases}, Friedman p {result.friedman_p:.2g}{kappa}"
        yield f"{'':{width}} mean  median    1s   2s   3s   4s   5s   rank  p against best (Holm)"
        for name, own in result.methods.items():
            line = f"{name:{width}}{own.mean:5.2f}{own.median:8.1f} "
            line += "".join(f"{count:5}" for count in own.counts)
            if own.mean_rank is not None:
                line += f"{own.mean_rank:7.2f}  "
                line += "best" if own.p_holm is None else f"{own.p_holm:.2g}"
            yield line
    yield ""
    for row in summary.ratings:
        if row.comment:
            yield f"{row.reader} on {row.method} (case {row.case}, {row.image}): {row.comment}"
    yield "Cases from one scan are not independent, so these p-values overstate the evidence."


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
