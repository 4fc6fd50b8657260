"""train dsc-lrn without each of its parts in turn, and compare them"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from unrice.cli import arguments as shared
from unrice.cli.printing import printable, progress_bar

NAME = "ablate"


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, nargs="+", metavar="DATA", help="clean scans, or their folders")
    add("--out", type=Path, required=True, metavar="DIR", help="rerun to resume")
    add("--steps", type=int, default=500, metavar="N", help="for each network (default: 500)")
    add("--seed", type=int, default=0, metavar="N")
    add("--device", choices=("cpu", "cuda"), default="cpu")
    shared.add_threads(parser)
    shared.add_force_and_quiet(parser)


def execute(arguments: Namespace) -> None:
    from unrice.training import ablate

    with progress_bar("Training", quiet=arguments.quiet) as progress:
        variants = ablate(
            arguments.data,
            arguments.out,
            steps=arguments.steps,
            seed=arguments.seed,
            device=arguments.device,
            threads=arguments.threads,
            force=arguments.force,
            progress=progress,
        )
    if arguments.quiet:
        return
    for variant in variants:
        if variant.failure:
            print(f"{variant.preset}: {variant.failure}")
            continue
        print(
            f"{variant.preset}: {variant.parameters:,} parameters, "
            f"{variant.multiplications_per_pixel:,} multiplications a pixel, "
            f"final loss {variant.loss[-1][1]:.3f}"
        )
        for scores in variant.validation[-1:]:
            print("  " + ", ".join(f"{k} {v:.2f}" for k, v in scores.items() if k != "step"))
    print(printable(f"The learning curves are in {arguments.out / 'ablation.png'}"))
