"""compare denoisers on clean scans with added noise, resumably, in one page and CSV files"""

import copy
import re
from argparse import ArgumentError, ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from unrice.cli import arguments as shared
from unrice.cli.contenders import add_contenders, chosen_contenders
from unrice.cli.printing import print_note, printable, progress_bar
from unrice.errors import InputError, UnriceError

if TYPE_CHECKING:
    from unrice.evaluation.benchmark import DataSet

NAME = "benchmark"
CHAPTER_ROTATIONS = (0.0, 30.0, 60.0, 90.0, 180.0)
_SETTING = re.compile(r"[a-z-]+=")


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data", type=Path, nargs="*", metavar="DATA", help="clean scans or folders: one data set"
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="results that it holds are reused"
    )
    parser.add_argument(
        "--set",
        dest="sets",
        action="append",
        nargs="+",
        default=[],
        metavar=("NAME", "DATA"),
        help="another data set, with any image options of its own, as in "
        "--set IXI IXI-T1/ count=4 rotations=chapter; repeatable",
    )
    add_contenders(parser)
    parser.add_argument(
        "--levels",
        type=numbers,
        default="5,10,15,20,25,30,35",
        metavar="P,P,...",
        help="of noise, in percent (default: %(default)s)",
    )
    parser.add_argument(
        "--example-level",
        type=float,
        default=15,
        metavar="P",
        help="for pictures and segmentation (default: the level nearest 15)",
    )
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="of the noise")
    parser.add_argument("--segment-seeds", type=int, default=3, metavar="N", help="default: 3")
    parser.add_argument(
        "--segment-alpha",
        type=float,
        default=2000,
        metavar="A",
        help="lower gives fewer regions (default: 2000)",
    )
    parser.add_argument("--safety", action="store_true", help="run the safety checks too")
    for option, purpose in (
        ("--safety-for", "run the safety checks for this method"),
        ("--redo", "drop this method's stored results first"),
    ):
        parser.add_argument(
            option, action="append", default=[], metavar="NAME", help=f"{purpose}; repeatable"
        )
    parser.add_argument(
        "--page-only", action="store_true", help="compute nothing, and report what is there"
    )
    shared.add_force_and_quiet(parser)
    _add_image_options(parser)


def _add_image_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("image options").add_argument
    add("--by", choices=("slice", "volume"), default="slice", help="default: slice")
    add("--axis", default="auto", help="axial, coronal, sagittal, 0, 1, 2 or auto (the scan's own)")
    add(
        "--range",
        type=span,
        metavar="START:STOP",
        help="default: well inside the head; of BrainWeb, its held-out slab",
    )
    add("--count", type=count, default=10, metavar="N", help="slices a scan, or all (default: 10)")
    add(
        "--rotations",
        type=rotations,
        default="0",
        metavar="DEGREES,...",
        help="applied before the noise; chapter is 0,30,60,90,180",
    )
    add("--rotations-per-slice", type=int, metavar="N", help="taken in turn (default: all)")
    add(
        "--reference",
        type=shared.number_or_path,
        default="auto",
        help="100 %% noise: a number, max, percentile, slice or auto (by the file's name)",
    )
    add("--segment", type=int, default=1, metavar="N", help="slices to segment (default: 1)")
    add("--truth", type=Path, metavar="MAP", help="a T1's tissues: CSF 1, grey 2, white 3")


def numbers(text: str) -> list[float]:
    try:
        return [float(word) for word in text.split(",")]
    except ValueError:
        raise ArgumentTypeError(f"{text} is not numbers with commas between") from None


def rotations(text: str) -> list[float]:
    return list(CHAPTER_ROTATIONS) if text == "chapter" else numbers(text)


def span(text: str) -> tuple[int, int]:
    try:
        start, stop = map(int, text.split(":"))
    except ValueError:
        raise ArgumentTypeError(f"{text} is not START:STOP") from None
    return start, stop


def count(text: str) -> int | None:
    return None if text == "all" else int(text)


def execute(arguments: Namespace) -> None:
    from unrice.evaluation.benchmark import Experiment, run

    data_sets = [_named_set(words, arguments) for words in arguments.sets]
    if paths := arguments.data:
        name = paths[0].resolve().name if len(paths) == 1 else "Scans"
        data_sets.insert(0, _data_set(name, paths, arguments))
    experiment = Experiment(
        data_sets=data_sets,
        levels=arguments.levels,
        example_level=arguments.example_level,
        seed=arguments.seed,
        segment_seeds=arguments.segment_seeds,
        segment_alpha=arguments.segment_alpha,
    )
    contenders = chosen_contenders(arguments)
    with progress_bar("benchmarking", quiet=arguments.quiet) as progress:
        outcome = run(
            experiment,
            contenders,
            arguments.out,
            safety=arguments.safety_for or [each.name for each in contenders if arguments.safety],
            redo=arguments.redo,
            page_only=arguments.page_only,
            force=arguments.force,
            progress=progress,
        )
    for note in [*(n for found in outcome.findings for n in found.group.notes), *outcome.gaps]:
        print_note(note, arguments)
    if not arguments.quiet:
        for found in filter(lambda found: found.compared, outcome.findings):
            means = (f"{name} {found.score('psnr', name).mean:.2f}" for name in found.names)
            print(printable(f"{found.name}, mean PSNR in dB: {', '.join(means)}"))
        print(printable(str(outcome.page)))
    if outcome.gaps and not arguments.page_only:
        raise UnriceError(f"some results are missing; {outcome.page} has the rest, and the causes")


def _named_set(words: list[str], arguments: Namespace) -> "DataSet":
    """A set's KEY=VALUE words are read as the image options, over those of the whole command."""
    name, *rest = words
    settings = [word for word in rest if _SETTING.match(word)]
    parser = ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    _add_image_options(parser)
    try:
        own, unknown = parser.parse_known_args([f"--{s}" for s in settings], copy.copy(arguments))
    except ArgumentError as error:
        raise InputError(f"{name}: {error}") from error
    if unknown:
        raise InputError(f"{name}: {unknown[0][2:]} is no image option")
    return _data_set(name, [Path(word) for word in rest if word not in settings], own)


def _data_set(name: str, paths: list[Path], options: Namespace) -> "DataSet":
    from unrice.evaluation.benchmark import DataSet

    reference = options.reference
    return DataSet(
        name=name,
        paths=paths,
        volumes=options.by == "volume",
        axis=options.axis,
        span=options.range,
        count=options.count,
        rotations=options.rotations,
        rotations_per_slice=options.rotations_per_slice,
        reference=reference if isinstance(reference, float) else str(reference),
        segment=options.segment,
        truth=options.truth,
    )
