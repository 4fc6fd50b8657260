"""add Rician noise to a scan, for experiments"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from unrice.cli import arguments as shared
from unrice.cli.printing import printable

NAME = "add-noise"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="IN")
    parser.add_argument("target", type=Path, metavar="OUT")
    parser.add_argument(
        "--percent", type=float, required=True, metavar="P", help="sigma, in %% of the reference"
    )
    parser.add_argument(
        "--reference",
        type=float,
        metavar="VALUE",
        help="default: the 99.5th percentile of the non-zero voxels",
    )
    parser.add_argument("--seed", type=int, metavar="N", help="the same seed gives the same noise")
    shared.add_force_and_quiet(parser)


def execute(arguments: Namespace) -> None:
    from unrice.pipeline import add_noise_file

    sigma = add_noise_file(
        arguments.source,
        arguments.target,
        arguments.percent,
        reference=arguments.reference,
        seed=arguments.seed,
        force=arguments.force,
    )
    if not arguments.quiet:
        print(printable(f"{arguments.target}: added Rician noise of sigma {sigma:.4g}"))
