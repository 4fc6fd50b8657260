"""What earlier runs left in the output folder, and whether it still stands. Nothing here writes."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

from unrice.batch.ledger import Receipt, Slot, other_receipts
from unrice.batch.stamps import Care
from unrice.batch.task import Outcome, Settings, Task
from unrice.errors import InputError

REMAINS = "its earlier output remains"


def finished(task: Task, settings: Settings, care: Care = "content") -> Outcome | None:
    """An earlier run's outcome, if this run would only repeat it."""
    receipt = Slot.of(settings.target, task).read()
    if settings.force or receipt.recipe != settings.recipe:
        return None
    if care == "dates" and (receipt.refusal or receipt.source_key != settings.source_key):
        return None  # a worker must renew the receipt
    outcome = _standing(task, settings, receipt, care)
    return outcome if outcome and (outcome.report or not settings.reports) else None


def unselected(task: Task, settings: Settings) -> Outcome:
    """A scan as other runs left it, with whatever options. No voxels are read."""
    receipt = Slot.of(settings.target, task).read()
    cause = f"its files have changed or were copied; {REMAINS}" * has_output(receipt, settings)
    outcome = receipt.refusal or _standing(task, settings, receipt, "look")
    return outcome or task.outcome("not selected", cause)


def orphans(found: Sequence[Task | Outcome], settings: Settings) -> Iterator[Outcome]:
    """The scans that were renamed or deleted, and whose outputs nothing else would mention."""
    listed = {item.scan for item in found}
    for receipt in other_receipts(settings.target, (t for t in found if isinstance(t, Task))):
        if (made := receipt.outcome) and made.scan not in listed and has_output(receipt, settings):
            cause = f"it is no longer in the input folder; {REMAINS}"
            yield Outcome(scan=made.scan, status="passed over", cause=cause, output=made.output)


def has_output(receipt: Receipt, settings: Settings) -> bool:
    return receipt.outcome is not None and os.path.lexists(settings.target / receipt.outcome.output)


def check_output(task: Task, settings: Settings) -> None:
    """Refuse, before the work is done, to replace a file that is not ours or not this scan's."""
    if settings.force:
        return
    slot, output = Slot.of(settings.target, task), settings.target / task.output
    files = output.glob("[!.]*") if task.entry.is_dicom and output.is_dir() else [output]
    names = [*(file.relative_to(settings.target) for file in files), task.sidecar]
    slot.check_free(name.as_posix() for name in names if name)
    receipt = slot.read()
    if receipt.source_key != settings.source_key and has_output(receipt, settings):
        scan = settings.named(task.entry.files).items()
        if not all(name in receipt.inputs and receipt.inputs[name].fits(at) for name, at in scan):
            raise InputError(
                f"{output} was made from a scan in another folder; "
                "choose another output folder, delete that output, or use --force"
            )


def _standing(task: Task, settings: Settings, receipt: Receipt, care: Care) -> Outcome | None:
    if (outcome := receipt.outcome) is None:
        return None
    inputs, outputs = settings.named(task.inputs), dict(receipt.outputs)
    report = outputs.pop(outcome.report, None)
    if not (
        receipt.inputs.keys() == inputs.keys()
        and all(stamp.fits(inputs[name], care) for name, stamp in receipt.inputs.items())
        and all(stamp.fits(settings.target / name, care) for name, stamp in outputs.items())
    ):
        return None
    has_report = report is not None and report.fits(settings.target / outcome.report, care)
    return replace(outcome, earlier=True, report=outcome.report if has_report else "")
