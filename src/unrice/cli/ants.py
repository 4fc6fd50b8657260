"""`unrice-DenoiseImage`: the options of ANTs' DenoiseImage, for pipelines that already call it."""

import os
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from unrice.cli.printing import noise_level, printable, tell
from unrice.cli.running import Parser, run
from unrice.version import __version__

# In the order that ITK heeds them. Nipype's num_threads arrives as NSLOTS.
THREAD_VARIABLES = ("ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS", "NSLOTS")
UNUSED = {"-s": "--shrink-factor", "-p": "--patch-radius", "-r": "--search-radius"}


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    arguments = parser.parse_args(argv)
    targets = _targets(arguments.output)
    if len(targets) > 2 or not all(targets):
        parser.error("-o takes OUT or [OUT,NOISE]")
    return run(lambda: _denoise(arguments, *map(Path, targets)))


def _parser() -> Parser:
    parser = Parser(
        prog="unrice-DenoiseImage",
        description="Denoise with unrice, taking the options of ANTs' DenoiseImage.",
        epilog="For research use. Not a medical device.",
    )
    add = parser.add_argument
    add("-d", "--image-dimensionality", type=int, choices=(2, 3, 4), help="OUT keeps IN's shape")
    add("-i", "--input-image", type=Path, metavar="IN", required=True, help="the scan")
    add(
        "-o",
        "--output",
        nargs="+",
        metavar="OUT",
        required=True,
        help="OUT or [OUT,NOISE], where NOISE is IN less OUT; files that exist are replaced",
    )
    add(
        "-n",
        "--noise-model",
        type=str.capitalize,
        choices=("Rician", "Gaussian"),
        default="Gaussian",
        help="Rician also removes a magnitude image's bias (default: Gaussian, as in ANTs)",
    )
    add("-x", "--mask-image", type=Path, metavar="MASK", help="keep the input outside it")
    for short, long in UNUSED.items():
        add(short, long, dest=short, metavar="N", help="accepted, but does not apply")
    add("-v", "--verbose", type=int, nargs="?", const=1, default=0, metavar="0|1")
    add("--version", action="version", version=f"unrice {__version__}")
    return parser


def _targets(words: Sequence[str]) -> list[str]:
    """A shell splits `[ a, b ]` into words, which ANTs joins again."""
    text = " ".join(words)
    if text.startswith("[") and text.endswith("]"):
        return [name.strip() for name in text[1:-1].split(",")]
    unclosed = text.startswith("[") and "]" not in text
    return [""] if unclosed or len(words) > 1 else [text]


def _threads() -> int | None:
    limits = (os.environ.get(name, "") for name in THREAD_VARIABLES)
    return next((int(limit) for limit in limits if limit.isdecimal() and int(limit)), None)


def _denoise(arguments: Namespace, target: Path, residual: Path | None = None) -> None:
    from unrice.pipeline import denoise_file

    record = denoise_file(
        arguments.input_image,
        target,
        mask=arguments.mask_image,
        residual=residual,
        force=True,
        # Scripts give -n Rician for every scan, and "auto" saves a signed one from being clipped.
        noise="auto" if arguments.noise_model == "Rician" else "gaussian",
        threads=_threads(),
    )
    notes = [*record.warnings]
    if unused := [short for short in UNUSED if vars(arguments)[short] is not None]:
        notes.append(f"ignored {', '.join(unused)}: ANTs' filter settings do not apply to unrice")
    axes = sum(side > 1 for side in record.shape)
    if (arguments.image_dimensionality or axes) < axes:
        notes.append(f"the image has {axes} dimensions, more than -d says; all of it was denoised")
    for note in notes:
        tell("note", note)
    if arguments.verbose:
        print(printable(f"{record.output}: {noise_level(record)}, {record.seconds:.1f} s"))
