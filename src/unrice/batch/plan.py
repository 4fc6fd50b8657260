"""Deciding what a run will do, and refusing what it must not. Nothing here writes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

from unrice.batch import bids, derivative, earlier, mirror, summary
from unrice.batch.job import refusal
from unrice.batch.task import Outcome, Settings, Task
from unrice.errors import InputError
from unrice.io import FilePath
from unrice.methods import CLASSICAL, check_method, weights_hash
from unrice.options import OptionArguments, Options
from unrice.weights import SHIPPED


@dataclass(frozen=True, kw_only=True)
class Plan:
    settings: Settings
    is_bids: bool
    tasks: tuple[Task, ...]
    left_out: tuple[Outcome, ...]  # passed over, or in a folder that cannot be read
    unselected: tuple[Task | Outcome, ...]  # another run may see to these

    def preview(self) -> Iterator[Outcome]:
        """Each scan as it stands: "to do", denoised earlier, or left out with its cause."""
        yield from map(self._foreseen, self.tasks)
        yield from self.left_out

    def _foreseen(self, task: Task) -> Outcome:
        if outcome := earlier.finished(task, self.settings):
            return outcome
        try:
            earlier.check_output(task, self.settings)
        except InputError as error:
            return refusal(task, self.settings, error)
        return replace(task.outcome("to do"), output=task.output.as_posix())


def plan_study(
    source: FilePath,
    target: FilePath,
    *,
    participants: Iterable[str] = (),
    datatypes: Iterable[str] = (),
    reports: bool = False,
    force: bool = False,
    **options: Unpack[OptionArguments],
) -> Plan:
    """Find a study's scans and check its folders. The arguments are those of `denoise_study`."""
    participants, datatypes = _words(participants), _words(datatypes)
    settings = _settings(Path(source), Path(target), Options(**options), reports, force)
    is_bids = bids.is_dataset(settings.source)
    _check_folders(settings, is_bids)
    if is_bids:
        derivative.check_target(settings)
        found = list(bids.find_scans(settings.source))
    elif participants or datatypes:
        raise InputError(
            f"participants and datatypes select from a BIDS dataset, but {source} "
            f"lacks a {bids.DESCRIPTION} or sub-* folders"
        )
    else:
        found = list(mirror.find_scans(settings.source, settings.target))
    found += list(earlier.orphans(found, settings))
    chosen, unselected = (
        _select(found, participants, datatypes, settings.source) if is_bids else (found, [])
    )
    plan = Plan(
        settings=settings,
        is_bids=is_bids,
        tasks=tuple(item for item in chosen if isinstance(item, Task)),
        left_out=tuple(item for item in chosen if isinstance(item, Outcome)),
        unselected=tuple(unselected),
    )
    _check_not_empty(plan)
    _check_inputs_are_safe(plan)
    summary.check_target(settings)
    return plan


def _words(words: Iterable[str]) -> set[str]:
    return {words} if isinstance(words, str) else set(words)


def _settings(source: Path, target: Path, options: Options, reports: bool, force: bool) -> Settings:
    check_method(options)
    weights = weights_hash(options.method)
    if str(options.method) not in (*SHIPPED, *CLASSICAL):
        options = replace(options, method=Path(options.method).absolute())
    return Settings(
        source=source.resolve(),
        target=target.resolve(),
        options=options,
        weights=weights,
        reports=reports,
        force=force,
    )


def _check_folders(settings: Settings, is_bids: bool) -> None:
    source, target = settings.source, settings.target
    if not source.is_dir():
        cause = "is a file: use `unrice denoise`" if source.exists() else "does not exist"
        raise InputError(f"{source} {cause}")
    if any(path.exists() and not path.is_dir() for path in (target, *target.parents)):
        raise InputError(f"cannot write in {target}: it is not a folder")
    if target.exists() and target.samefile(source):
        raise InputError(f"{target} is the input folder, and inputs are never overwritten")
    inside = target.relative_to(source).parts if target.is_relative_to(source) else ("",)
    if is_bids and inside[0].startswith("sub-"):
        raise InputError(f"{target} is among the raw scans; use {source / 'derivatives/unrice'}")


def _select(
    found: list[Task | Outcome], participants: set[str], datatypes: set[str], source: Path
) -> tuple[list[Task | Outcome], list[Task | Outcome]]:
    if unknown := sorted(datatypes - bids.MAGNITUDES.keys()):
        raise InputError(f"a datatype is one of {', '.join(bids.MAGNITUDES)}, not {unknown[0]}")
    folders = {f"sub-{label.removeprefix('sub-').rstrip('/')}" for label in participants}
    if missing := sorted(folder for folder in folders if not (source / folder).is_dir()):
        raise InputError(f"{source} has no participant {', '.join(missing)}")
    chosen: list[Task | Outcome] = []
    unselected: list[Task | Outcome] = []
    for item in found:
        parts = item.scan.split("/")
        wanted = (not folders or parts[0] in folders) and (
            isinstance(item, Outcome) or parts[-2] in (datatypes or {"anat"})
        )
        (chosen if wanted else unselected).append(item)
    return chosen, unselected


def _check_not_empty(plan: Plan) -> None:
    if plan.tasks:
        return
    hint = ""
    if others := [item for item in plan.unselected if isinstance(item, Task)]:
        hint = f"; {others[0].scan} is outside the chosen participants or --datatype"
    elif plan.left_out:
        hint = f"; {plan.left_out[0].scan}: {plan.left_out[0].cause}"
    raise InputError(f"there is no scan to denoise in {plan.settings.source}{hint}")


def _check_inputs_are_safe(plan: Plan) -> None:
    source, target = plan.settings.source, plan.settings.target
    if source.is_relative_to(target):
        inside = source.relative_to(target)
        if any(task.output.is_relative_to(inside) for task in plan.tasks):
            raise InputError(f"outputs would land inside {source}; choose another output folder")
    if target.exists():  # a link may lead from the input folder to the output folder
        inputs = {path.resolve() for task in plan.tasks for path in task.inputs}
        places = inputs | {path.parent for path in inputs}
        for task in plan.tasks:
            for name in (task.output, *dict(task.companions).values()):
                if ((target / name).parent.resolve() / name.name) in places:
                    raise InputError(
                        f"{target / name} is an input, and inputs are never overwritten"
                    )
