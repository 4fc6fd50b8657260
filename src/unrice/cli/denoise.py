"""remove the noise from a scan"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from unrice.cli import arguments as shared
from unrice.cli.printing import noise_level, print_record, progress_bar

NAME = "denoise"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="IN", help="a 2-D, 3-D or 4-D scan")
    parser.add_argument("target", type=Path, metavar="OUT", help="its suffix picks the format")
    shared.add_denoising_options(parser)
    parser.add_argument(
        "--sigma",
        type=shared.number_or_path,
        metavar="VALUE|FILE",
        help="the noise level in the scan's units (default: estimated)",
    )
    parser.add_argument("--mask", type=Path, metavar="FILE", help="keep the input outside it")
    parser.add_argument("--noise-map", type=Path, metavar="FILE", help="also write sigma")
    parser.add_argument("--residual", type=Path, metavar="FILE", help="also write IN less OUT")
    shared.add_force_and_quiet(parser)
    shared.add_json(parser)


def execute(arguments: Namespace) -> None:
    from unrice.pipeline import denoise_file
    from unrice.record import provenance

    with progress_bar("Denoising", quiet=arguments.quiet) as progress:
        record = denoise_file(
            arguments.source,
            arguments.target,
            sigma=arguments.sigma,
            mask=arguments.mask,
            noise_map=arguments.noise_map,
            residual=arguments.residual,
            force=arguments.force,
            progress=progress,
            **shared.denoising_options(arguments),
        )
    made_by = provenance(record.method, record.weights)
    summary = f"{record.output}: {noise_level(record)}, {record.seconds:.1f} s, {made_by}"
    print_record(record, arguments, summary)
