"""denoise a real scan that comes with the install, and draw the result"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from unrice.cli import arguments as shared
from unrice.cli.printing import printable

NAME = "demo"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=Path, nargs="?", default=Path("unrice-demo"), help="default: unrice-demo"
    )
    shared.add_force_and_quiet(parser)


def execute(arguments: Namespace) -> None:
    from unrice.demo import run_demo

    summary = run_demo(arguments.folder, force=arguments.force)
    if not arguments.quiet:
        print(*map(printable, summary), sep="\n")
