"""The arguments by which a command chooses the denoisers that it compares."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING

from unrice.cli.arguments import add_threads

if TYPE_CHECKING:
    from unrice.evaluation.contenders import Contender


def add_contenders(parser: ArgumentParser, *, default: str = "every shipped method") -> None:
    """Adds --method, --command, --command-timeout and --threads."""
    parser.add_argument(
        "--method",
        dest="methods",
        action="append",
        default=[],
        metavar="METHOD",
        help=f"nlm, wnnm, dncnn, dsc-lrn, unet or a model file; repeatable (default: {default})",
    )
    parser.add_argument(
        "--command",
        dest="templates",
        action="append",
        default=[],
        metavar="NAME=TEMPLATE",
        help="an outside denoiser, such as 'ants=DenoiseImage -i {in} -o {out}'; {sigma} is "
        "unrice's estimate of the noise; repeatable",
    )
    parser.add_argument(
        "--command-timeout",
        type=float,
        default=3600,
        metavar="SECONDS",
        help="for an outside denoiser on one image (default: 3600)",
    )
    add_threads(parser)


def chosen_contenders(
    arguments: Namespace, *, default: Sequence[str] | None = None
) -> "list[Contender]":
    """`default` stands in when no method is named; without it, every shipped method does."""
    from unrice.evaluation.contenders import METHODS, choose

    return choose(
        arguments.methods or (METHODS if default is None else default),
        arguments.templates,
        threads=arguments.threads,
        seconds=arguments.command_timeout,
    )
