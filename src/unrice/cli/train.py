"""train or fine-tune a model on your own scans"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from unrice.cli import arguments as shared
from unrice.cli.printing import printable, progress_bar

NAME = "train"


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, nargs="+", metavar="DATA", help="scans or tissue maps, or their folders")
    add("--out", type=Path, required=True, metavar="MODEL_FILE", help="rerun to resume")
    add("--preset", metavar="NAME", help="unet (default), dsc-lrn or dncnn; --init sets it")
    add("--minutes", type=float, metavar="M", help="time budget (default for unet: 60)")
    add("--steps", type=int, metavar="N", help="step budget (default for the others: 50 epochs)")
    add("--init", metavar="MODEL", help="fine-tune a shipped model, or a model file")
    add(
        "--only",
        nargs="+",
        default=(),
        choices=("first", "refiner", "fast", "slices", "estimator"),
        help="with --init: train these pieces of unet, and keep the rest",
    )
    add(
        "--clean-with",
        default="auto",
        metavar="MODEL|none",
        help="removes the scans' own noise before training (default: unet for unet, else none)",
    )
    add("--validate", nargs="+", default=(), metavar="SUBJECT", help="default: a tenth of them")
    add("--rate", type=float, help="peak learning rate (default: the preset's)")
    add("--seed", type=int, default=0, metavar="N")
    add("--device", choices=("cpu", "cuda"), default="cpu")
    shared.add_threads(parser)
    shared.add_force_and_quiet(parser)


def execute(arguments: Namespace) -> None:
    from unrice.training import train

    with progress_bar("Training", quiet=arguments.quiet) as progress:
        model = train(
            arguments.data,
            arguments.out,
            preset=arguments.preset,
            minutes=arguments.minutes,
            steps=arguments.steps,
            init=arguments.init,
            only=arguments.only,
            clean_with=None if arguments.clean_with == "none" else arguments.clean_with,
            validate=arguments.validate,
            rate=arguments.rate,
            seed=arguments.seed,
            device=arguments.device,
            threads=arguments.threads,
            force=arguments.force,
            progress=progress,
        )
    if not arguments.quiet:
        run = model.manifest["runs"][-1]
        print(printable(f"{arguments.out}: {run['steps']} steps, sha256:{model.sha256}"))
        for name in run["passed_over"]:
            print(printable(f"passed over {name}: not an image that this preset can train on"))
        for name, value in run["validation"].items():
            print(f"validation {name}: {value:.2f}")
        if not run["validation"]:
            print("not validated: the data holds too few subjects or slices")
