"""Arguments that several commands share."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from unrice.options import OptionArguments


def add_force_and_quiet(parser: ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="replace outputs that exist")
    parser.add_argument("--quiet", action="store_true", help="print errors only")


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the run's record as JSON")


def add_threads(parser: ArgumentParser) -> None:
    parser.add_argument("--threads", type=int, metavar="N", help="default: every core allowed")


def add_method(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--method",
        default="unet",
        help="unet (default), dsc-lrn, dncnn, nlm, wnnm, or a model file",
    )


def add_denoising_options(parser: ArgumentParser) -> None:
    add_method(parser)
    parser.add_argument("--fast", action="store_true", help="use unet's narrow, quicker network")
    parser.add_argument(
        "--noise",
        choices=("auto", "rician", "gaussian"),
        default="auto",
        help="auto (default) is Gaussian for signed data, and Rician for the rest",
    )
    parser.add_argument(
        "--coils",
        type=int,
        metavar="N",
        help="in a sum of squares (default: from the air, or 1)",
    )
    parser.add_argument(
        "--strength", type=float, default=1.0, metavar="0..1", help="share of the noise to remove"
    )
    add_threads(parser)
    parser.add_argument(
        "--device", choices=("cpu", "cuda"), default="cpu", help="cuda needs the gpu extra"
    )


def denoising_options(arguments: Namespace) -> "OptionArguments":
    return {
        "method": arguments.method,
        "fast": arguments.fast,
        "noise": arguments.noise,
        "coils": arguments.coils,
        "strength": arguments.strength,
        "threads": arguments.threads,
        "device": arguments.device,
    }


def number_or_path(text: str) -> float | Path:
    try:
        return float(text)
    except ValueError:
        return Path(text)
