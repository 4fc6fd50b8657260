"""remove the noise from a scan"""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from unrice.cli import arguments as shared
from unrice.cli.printing import noise_level, print_note, print_record, progress_bar, tell
from unrice.errors import InputError, UnriceError

if TYPE_CHECKING:
    from unrice.io import FilePath, Survey
    from unrice.record import Record

NAME = "denoise"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "source", type=Path, metavar="IN", help="a scan, or a folder of one or more DICOM series"
    )
    parser.add_argument(
        "target", type=Path, metavar="OUT", help="its suffix picks the format; none means DICOM"
    )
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
    parser.add_argument(
        "--report", type=Path, metavar="FILE.html", help="also show what was removed"
    )
    shared.add_force_and_quiet(parser)
    shared.add_json(parser)


def execute(arguments: Namespace) -> None:
    if not arguments.source.is_dir():
        _denoise_one(arguments.source, arguments)
        return
    from unrice.io.survey import survey_export

    found = survey_export(arguments.source, without=arguments.target)
    if found.has_several:
        _denoise_several(found, arguments)
        return
    _denoise_one(found.only_scan(arguments.source), arguments)
    for item in found.passed_over:
        print_note(item, arguments)


def _denoise_one(source: "FilePath", arguments: Namespace) -> None:
    from unrice.pipeline import denoise_file

    with progress_bar("Denoising", quiet=arguments.quiet) as progress:
        record = denoise_file(
            source,
            arguments.target,
            sigma=arguments.sigma,
            mask=arguments.mask,
            noise_map=arguments.noise_map,
            residual=arguments.residual,
            report=arguments.report,
            force=arguments.force,
            progress=progress,
            **shared.denoising_options(arguments),
        )
    _print(record, arguments)


def _denoise_several(found: "Survey", arguments: Namespace) -> None:
    from unrice.pipeline.export import denoise_export

    for name in ("sigma", "mask", "noise_map", "residual", "report"):
        if isinstance(getattr(arguments, name), Path):
            raise InputError(
                f"--{name.replace('_', '-')} FILE goes with one series, "
                f"but {arguments.source} holds {len(found.scans)}"
            )
    with progress_bar("Denoising", quiet=arguments.quiet) as progress:
        done = denoise_export(
            arguments.source,
            arguments.target,
            found=found,
            sigma=arguments.sigma,
            force=arguments.force,
            progress=progress,
            **shared.denoising_options(arguments),
        )
    for record in done.records:
        _print(record, arguments, about=f"{record.output}: ")
    for item in done.passed_over:
        print_note(item, arguments)
    for failure in done.failures:
        tell("error", failure)
    if done.failures or not done.records:
        raise UnriceError(f"{len(done.records)} series denoised, {len(done.failures)} failed")


def _print(record: "Record", arguments: Namespace, about: str = "") -> None:
    from unrice.record import provenance

    made_by = provenance(record.method, record.weights, record.fast)
    summary = f"{record.output}: {noise_level(record)}, {record.seconds:.1f} s, {made_by}"
    print_record(record, arguments, summary, about)
