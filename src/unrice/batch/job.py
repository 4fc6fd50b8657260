"""One scan of a study, from its claim to its receipt. This is what a worker runs."""

import shutil
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from unrice.batch import derivative
from unrice.batch.ledger import STATE, BusyError, Receipt, Slot, renewed
from unrice.batch.stamps import Stamp
from unrice.batch.task import Outcome, Settings, Task
from unrice.errors import InputError, NotMagnitudeError, UnriceError


def finished(task: Task, settings: Settings, *, read: bool) -> Outcome | None:
    """An earlier run's outcome, if it still stands. See `Stamp.fits` for `read`."""
    receipt = Slot(settings.target, task.output).read()
    outcome = receipt.outcome
    if settings.force or outcome is None or outcome.status != "denoised":
        return None
    outputs = dict(receipt.outputs)
    report = outputs.pop(outcome.report, None)
    has_report = report is not None and report.fits(settings.target / outcome.report, read=read)
    stands = (
        receipt.recipe == settings.recipe
        and (has_report or not settings.reports)
        and receipt.inputs.keys() == _inputs(task, settings).keys()
        and all(s.fits(settings.source / name, read=read) for name, s in receipt.inputs.items())
        and all(s.fits(settings.target / name, read=read) for name, s in outputs.items())
    )
    if not stands:
        return None
    return replace(outcome, earlier=True, report=outcome.report if has_report else "")


def check_output(task: Task, settings: Settings) -> None:
    """Refuse, before the work is done, to replace a file that is not ours."""
    if settings.force:
        return
    output = settings.target / task.output
    files = output.glob("[!.]*") if task.entry.is_dicom and output.is_dir() else [output]
    names = [file.relative_to(settings.target).as_posix() for file in files]
    Slot(settings.target, task.output).check_free(names)


def run_task(task: Task, settings: Settings, wait: bool) -> Outcome | None:
    """None means that another run has the scan, which `wait` would wait for. Never raises."""
    slot = Slot(settings.target, task.output)
    try:
        if not (settings.target / STATE).is_dir():
            raise UnriceError("the worker cannot see the output folder: its path must be shared")
        with slot.claimed(wait=wait):
            return _run_claimed(task, settings, slot)
    except BusyError:
        return None
    except Exception as error:
        return refusal(task, settings, error)


def refusal(task: Task, settings: Settings, error: Exception) -> Outcome:
    if isinstance(error, NotMagnitudeError):
        return task.outcome("passed over", str(error).rpartition(": ")[2])  # less the scan's name
    if isinstance(error, MemoryError):
        cause = "out of memory; fewer --jobs would leave more for each scan"
    elif isinstance(error, UnriceError | OSError):
        cause = str(error)
    else:
        cause = f"{type(error).__name__}: {error}"
    draft = Slot(settings.target, task.output).draft
    cause = settings.without_folders(cause.replace(str(draft), str(settings.target)))
    return task.outcome("failed", cause)


def _run_claimed(task: Task, settings: Settings, slot: Slot) -> Outcome:
    if outcome := finished(task, settings, read=True):
        _renew(slot, settings, outcome)
        return outcome
    try:
        check_output(task, settings)
        inputs = {name: _stamp(path) for name, path in _inputs(task, settings).items()}
        outcome = _denoise(task, settings, slot.draft)
        receipt = Receipt(outcome=outcome, recipe=settings.recipe, inputs=inputs)
        slot.publish(receipt, force=settings.force)
    except Exception as error:
        outcome = refusal(task, settings, error)
        with suppress(OSError):  # a full disk must not hide the cause
            slot.write(replace(slot.read(), outcome=outcome))
    return outcome


def _renew(slot: Slot, settings: Settings, outcome: Outcome) -> None:
    """Note the new dates of unchanged files, so that the next run need not read them."""
    receipt = slot.read()
    outputs = {name: stamp for name, stamp in slot.owned().items() if name in receipt.outputs}
    slot.write(
        replace(
            receipt,
            outcome=replace(outcome, earlier=False),
            inputs=renewed(receipt.inputs, settings.source),
            outputs=renewed(outputs, settings.target),
        )
    )


def _denoise(task: Task, settings: Settings, draft: Path) -> Outcome:
    from unrice.pipeline import denoise_file  # only workers pay for importing the runtime

    metadata = derivative.inherited_metadata(task)
    output, report = draft / task.output, draft / task.report if settings.reports else None
    for path in filter(None, (output, report)):
        path.parent.mkdir(parents=True, exist_ok=True)
    record = denoise_file(task.entry, output, report=report, **asdict(settings.options))
    if (record.version, record.weights) != (settings.version, settings.weights):
        raise UnriceError("the worker's unrice or weights are not those that planned the run")
    warnings = tuple(map(settings.without_folders, record.warnings))
    record = replace(record, input=task.scan, output=task.output.as_posix(), warnings=warnings)
    for source, name in task.companions:
        shutil.copyfile(source, draft / name)
    if task.sidecars is not None:
        path = output.with_name(output.name.removesuffix(".gz")).with_suffix(".json")
        path.write_text(derivative.sidecar(task, metadata, record), encoding="utf-8")
    return replace(
        task.outcome("denoised"),
        output=task.output.as_posix(),
        report=task.report.as_posix() if report else "",
        record=record,
    )


def _inputs(task: Task, settings: Settings) -> dict[str, Path]:
    """A detached header may name its voxels' file by an absolute path, anywhere."""
    source = settings.source
    return {
        (path.relative_to(source) if path.is_relative_to(source) else path).as_posix(): path
        for path in task.inputs
    }


def _stamp(path: Path) -> Stamp:
    try:
        return Stamp.of(path)
    except OSError as error:
        broken = path.is_symlink() and not path.exists()
        cause = "it links to a missing file (`datalad get` may fetch it)" if broken else None
        raise InputError(f"cannot read {path}: {cause or error.strerror}") from error
