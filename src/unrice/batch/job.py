"""One scan of a study, from its claim to its receipt. This is what a worker runs."""

import shutil
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from unrice.batch import derivative
from unrice.batch.earlier import REMAINS, check_output, finished, has_output
from unrice.batch.ledger import STATE, BusyError, Receipt, Slot, renewed
from unrice.batch.stamps import Stamp
from unrice.batch.task import Outcome, Settings, Task
from unrice.errors import InputError, NotMagnitudeError, UnriceError


def run_task(task: Task, settings: Settings, wait: bool) -> Outcome | None:
    """None means that another run has the scan, which `wait` would wait for. Never raises."""
    slot = Slot.of(settings.target, task)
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
    draft = Slot.of(settings.target, task).draft
    cause = settings.without_folders(cause.replace(str(draft), str(settings.target)))
    return task.outcome("failed", cause)


def _run_claimed(task: Task, settings: Settings, slot: Slot) -> Outcome:
    if outcome := finished(task, settings):
        _renew(slot, settings, outcome)
        return outcome
    is_stale = False
    try:
        check_output(task, settings)
        is_stale = has_output(slot.read(), settings)
        inputs = {name: _stamp(path) for name, path in settings.named(task.inputs).items()}
        outcome = _denoise(task, settings, slot.draft)
        receipt = Receipt(
            outcome=outcome, source_key=settings.source_key, recipe=settings.recipe, inputs=inputs
        )
        slot.publish(receipt, force=settings.force)
    except Exception as error:
        outcome = refusal(task, settings, error)
        if is_stale:
            outcome = replace(outcome, cause=f"{outcome.cause}; {REMAINS}")
        with suppress(OSError):  # a full disk must not hide the cause
            slot.write(replace(slot.read(), refusal=outcome))
    return outcome


def _renew(slot: Slot, settings: Settings, outcome: Outcome) -> None:
    """Note the new dates of unchanged files, so that the next run need not read them."""
    receipt = slot.read()
    outputs = {name: stamp for name, stamp in slot.owned().items() if name in receipt.outputs}
    slot.write(
        replace(
            receipt,
            outcome=replace(outcome, earlier=False),
            refusal=None,
            source_key=settings.source_key,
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
    if task.sidecar:
        text = derivative.sidecar(task, metadata, record)
        (draft / task.sidecar).write_text(text, encoding="utf-8")
    return replace(
        task.outcome("denoised"),
        output=task.output.as_posix(),
        report=task.report.as_posix() if report else "",
        record=record,
    )


def _stamp(path: Path) -> Stamp:
    try:
        if path.is_fifo():  # opening it would wait for ever
            raise InputError(f"cannot read {path}: it is a pipe")
        return Stamp.of(path)
    except OSError as error:
        broken = path.is_symlink() and not path.exists()
        cause = "it links to a missing file (`datalad get` may fetch it)" if broken else None
        raise InputError(f"cannot read {path}: {cause or error.strerror}") from error
