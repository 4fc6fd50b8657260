"""A scanner's export of several DICOM series, denoised series by series."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Unpack

from unrice.errors import InputError, NotMagnitudeError, UnriceError
from unrice.io import FilePath, PassedOver, Survey
from unrice.io.formats import DICOM_SUFFIXES, format_of, suffix_of
from unrice.io.staging import check_targets
from unrice.io.survey import survey_export
from unrice.options import OptionArguments, Options
from unrice.pipeline import denoise_file
from unrice.record import Record
from unrice.resources import Progress, part_of, silent


@dataclass(frozen=True)
class ExportOutcome:
    records: list[Record] = field(default_factory=list)
    passed_over: list[PassedOver] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # each names its file and its cause


def denoise_export(
    source: FilePath,
    target: FilePath,
    *,
    found: Survey | None = None,
    sigma: float | None = None,
    force: bool = False,
    progress: Progress = silent,
    **options: Unpack[OptionArguments],
) -> ExportOutcome:
    """Denoise each MR magnitude series in a folder, into a folder of its own under `target`.

    Each series appears whole or not at all, and one that fails does not stop the rest. `found` is
    the folder's survey, if it has been made already. The other options are those of `denoise_file`.
    """
    source, target = Path(source), Path(target)
    found = found or survey_export(source, without=target)
    Options(**options)  # a bad option is one error, not one for each series
    if not target.is_dir() and (format_of(target) or suffix_of(target) in DICOM_SUFFIXES):
        raise InputError(f"{source} holds {len(found.scans)} series, so name a folder for them")
    if not target.parent.is_dir():
        raise InputError(f"cannot write {target}: there is no folder {target.parent}")
    earlier = [target / scan.name for scan in found.scans if (target / scan.name).exists()]
    for folder in earlier:
        check_targets([folder], folders=[folder], force=force)

    done = ExportOutcome(passed_over=list(found.passed_over))
    for index, scan in enumerate(found.scans):
        folder, share = target / scan.name, part_of(progress, index, len(found.scans))
        try:
            with _made(folder.parent):
                record = denoise_file(
                    scan, folder, sigma=sigma, force=force, progress=share, **options
                )
            done.records.append(record)
        except NotMagnitudeError as error:
            cause = f"{str(error).rpartition(': ')[2]} (series {scan.name.name})"
            done.passed_over.append(PassedOver(scan.path, cause, is_dicom=True))
        except UnriceError as error:
            done.failures.append(str(error))
    return done


@contextmanager
def _made(folder: Path) -> Iterator[None]:
    """Make the folder and those above it, and take away again any that stay empty."""
    new = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        for path in new:
            with suppress(OSError):
                path.rmdir()
