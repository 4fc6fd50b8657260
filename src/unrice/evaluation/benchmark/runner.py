"""A benchmark from start to finish."""

from collections.abc import Collection, Sequence
from pathlib import Path

from unrice.errors import InputError
from unrice.evaluation.benchmark import outputs
from unrice.evaluation.benchmark.denoising import Denoising
from unrice.evaluation.benchmark.images import Image
from unrice.evaluation.benchmark.plan import Group, Plan, make_plan
from unrice.evaluation.benchmark.safety import Safety
from unrice.evaluation.benchmark.segmenting import score_regions, score_tissues
from unrice.evaluation.benchmark.settings import Experiment
from unrice.evaluation.benchmark.store import STATE, Store, open_store
from unrice.evaluation.contenders import Contender
from unrice.io.staging import check_targets
from unrice.resources import Progress, part_of, silent


def run(
    experiment: Experiment,
    contenders: Sequence[Contender],
    out: Path,
    *,
    safety: Collection[str] = (),
    redo: Collection[str] = (),
    page_only: bool = False,
    force: bool = False,
    progress: Progress = silent,
) -> outputs.Outcome:
    """Compute what `out` does not hold yet, then write its page and tables, even if interrupted.

    Parameters
    ----------
    safety
        The names of the contenders to put through the safety checks.
    redo
        The names of the contenders whose stored results are to be dropped first.
    page_only
        Compute nothing.
    force
        Replace files of the outputs' names in a folder that holds no benchmark.
    """
    names = [contender.name for contender in contenders]
    if unknown := sorted({*safety, *redo} - set(names)):
        raise InputError(f"{unknown[0]} is not among the methods: {', '.join(names)}")
    if redo and page_only:
        raise InputError("--redo with --page-only would drop results and compute none")
    if not (experiment.data_sets or safety):
        raise InputError("name a scan, a folder or a --set to benchmark on")
    _check_folder(out, page_only=page_only, force=force)
    plan = make_plan(experiment, contenders)
    with open_store(out) as store:
        store.forget(each.identity for each in contenders if each.name in redo)
        checked = [each for each in contenders if each.name in safety]
        checks = Safety(plan, store, checked) if checked else None
        try:
            if not page_only:
                parts = bool(plan.groups) + bool(checks)
                _complete(plan, store, part_of(progress, 0, parts))
                if checks:
                    checks.complete(part_of(progress, parts - 1, parts))
        except KeyboardInterrupt:
            outputs.write(plan, store, checks, out)
            raise
        return outputs.write(plan, store, checks, out)


def _check_folder(out: Path, *, page_only: bool, force: bool) -> None:
    if (out / STATE).is_dir():
        return
    if page_only:
        raise InputError(f"{out} holds no benchmark to make a page from")
    if out.is_dir():
        check_targets([out / name for name in outputs.FILES], force=force)
    elif out.exists():
        raise InputError(f"{out} is not a folder")


def _complete(plan: Plan, store: Store, progress: Progress) -> None:
    """An image that another run is busy with is left to the end, so that runs share the work."""
    denoising, blocks = Denoising(plan, store), plan.blocks()

    def finish(group: Group, image: Image, done: Progress, *, wait: bool) -> bool:
        done(0)
        with store.claimed(image.key, wait=wait) as ours:
            if ours:
                denoising.complete(group, image, done)
                if image in group.segmented:
                    score_regions(plan, store, image)
                if group.truth:
                    score_tissues(plan, store, group, image)
            return ours

    busy = [
        block
        for place, block in enumerate(blocks)
        if not finish(*block, part_of(progress, place, len(blocks)), wait=False)
    ]
    for block in busy:
        finish(*block, silent, wait=True)
    for group in plan.groups:
        with store.claimed(group.images[0].key, wait=True):
            denoising.time_warm(group)
