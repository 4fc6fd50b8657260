"""estimate a scan's noise, and nothing else"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from unrice.cli import arguments as shared
from unrice.cli.printing import noise_level, print_record, progress_bar

NAME = "noise"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="IN", help="a 2-D, 3-D or 4-D scan")
    parser.add_argument("map", type=Path, nargs="?", metavar="MAP", help="write sigma per voxel")
    shared.add_method(parser)
    shared.add_threads(parser)
    shared.add_force_and_quiet(parser)
    shared.add_json(parser)


def execute(arguments: Namespace) -> None:
    from unrice.pipeline import estimate_file

    with progress_bar("Estimating", quiet=arguments.quiet) as progress:
        record = estimate_file(
            arguments.source,
            arguments.map,
            force=arguments.force,
            progress=progress,
            method=arguments.method,
            threads=arguments.threads,
        )
    print_record(record, arguments, noise_level(record))
