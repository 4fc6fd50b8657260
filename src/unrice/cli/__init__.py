"""The `unrice` command: parsing and printing only. Each command imports what it needs."""

import argparse
from collections.abc import Sequence
from typing import Any

from unrice.cli import (
    ablate,
    add_noise,
    batch,
    benchmark,
    compare,
    demo,
    denoise,
    noise,
    review,
    segment,
    train,
)
from unrice.cli.running import Parser, run

COMMANDS = (
    denoise,
    batch,
    noise,
    add_noise,
    demo,
    train,
    ablate,
    benchmark,
    compare,
    segment,
    review,
)


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from unrice.version import __version__
        from unrice.weights import SHIPPED, read_model

        print(f"unrice {__version__}")
        for name in SHIPPED:
            print(f"{name} weights sha256:{read_model(name).sha256}")
        parser.exit()


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(
        prog="unrice",
        description="Remove the noise from MR images: blind, offline, on a CPU.",
        epilog="For research use. Not a medical device.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and weights")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in COMMANDS:
        command = commands.add_parser(module.NAME, help=module.__doc__, description=module.__doc__)
        module.configure(command)
        command.set_defaults(command=module.execute)
    arguments = parser.parse_args(argv)
    return run(lambda: arguments.command(arguments))
