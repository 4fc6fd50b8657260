"""A whole run: from a plan to the outputs and their summary."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from unrice.batch import derivative, earlier, ledger, summary
from unrice.batch.job import run_task
from unrice.batch.plan import Plan, plan_study
from unrice.batch.processes import Processes
from unrice.batch.runner import run_tasks
from unrice.batch.task import Outcome, Settings, Task
from unrice.errors import InputError
from unrice.io import FilePath
from unrice.options import OptionArguments
from unrice.resources import Progress, silent, thread_count

CORES_PER_JOB = 4  # beyond this, more workers gain more than more threads do
QUEUED_ON_CLUSTER = 2000  # enough for an adaptive cluster to see that it should grow


@dataclass(frozen=True)
class Study:
    """What a run did. `table` and `page` are the summary's files."""

    outcomes: tuple[Outcome, ...]
    outliers: dict[str, str]  # why each such scan stands out
    table: Path
    page: Path

    @property
    def failed(self) -> tuple[Outcome, ...]:
        return tuple(outcome for outcome in self.outcomes if outcome.status == "failed")


def denoise_study(
    source: FilePath,
    target: FilePath,
    *,
    participants: Iterable[str] = (),
    datatypes: Iterable[str] = (),
    reports: bool = False,
    force: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
    **options: Unpack[OptionArguments],
) -> Study:
    """Denoise a BIDS dataset into a derivative, or any other folder into its mirror.

    What an earlier run finished is skipped. A bad scan raises nothing: see `Study.failed`.

    Parameters
    ----------
    participants, datatypes
        What to take from a BIDS dataset. By default, everyone's "anat" scans.
    reports
        Also write a page for each scan.
    force
        Redo what is finished, and replace files that unrice did not write.
    jobs
        How many scans to work on at once.
    scheduler
        The address of a Dask scheduler, whose workers see both folders at the same paths.
    progress
        Called with the share of the work that is done.
    options
        As for `unrice.denoise`. `threads` is for each job.
    """
    plan = plan_study(
        source,
        target,
        participants=participants,
        datatypes=datatypes,
        reports=reports,
        force=force,
        **options,
    )
    return run_study(plan, jobs=jobs, scheduler=scheduler, progress=progress)


def run_study(
    plan: Plan,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
    announce: Callable[[Outcome], None] = lambda outcome: None,
) -> Study:
    """Carry out a plan. `announce` is called as each scan that needed work ends."""
    if jobs is not None and not (isinstance(jobs, int) and jobs >= 1):
        raise InputError(f"jobs must be a whole number from 1, not {jobs}")
    settings = plan.settings
    outcomes = {task.scan: earlier.finished(task, settings, "dates") for task in plan.tasks}
    pending = [task for task in plan.tasks if outcomes[task.scan] is None]
    sizes = {task.scan: _size(task) for task in pending}
    done, total = 0, sum(sizes.values())
    with _workers(pending, settings, jobs, scheduler) as results:
        ledger.prepare(settings.target)
        ledger.clear_dead_drafts(settings.target)
        if plan.is_bids:
            derivative.describe(settings)
        for outcome in results:
            if outcome is not None:
                outcomes[outcome.scan] = outcome
                done += sizes[outcome.scan]
            progress(done / total)
            if outcome is not None:
                announce(outcome)
    own = (*filter(None, outcomes.values()), *plan.left_out)
    outliers = summary.write(settings, lambda: [*own, *_as_other_runs_left(plan)])
    return Study(own, outliers, settings.target / summary.TABLE, settings.target / summary.PAGE)


@contextmanager
def _workers(
    tasks: Sequence[Task], settings: Settings, jobs: int | None, scheduler: str | None
) -> Iterator[Iterator[Outcome | None]]:
    """The tasks' outcomes, on which work begins when the first is asked for."""
    with ExitStack() as stack:
        stack.callback(_tidy, settings.target)
        if scheduler is not None:
            from unrice.batch import cluster

            first = stack.enter_context(cluster.connected(scheduler))
            at_once = jobs or QUEUED_ON_CLUSTER
            yield run_tasks(tasks, settings, cluster.denoise_scan, first, at_once, lambda: first)
        else:
            jobs, threads = share_cores(thread_count(), len(tasks), jobs, settings.options.threads)
            first = stack.enter_context(Processes(jobs))

            def alone() -> Executor:
                first.shutdown()  # idle workers hold memory too
                return stack.enter_context(Processes(1))

            yield run_tasks(tasks, settings.with_threads(threads), run_task, first, 2 * jobs, alone)


def _tidy(target: Path) -> None:
    with suppress(OSError):
        ledger.clear_dead_drafts(target)


def share_cores(cores: int, scans: int, jobs: int | None, threads: int | None) -> tuple[int, int]:
    """Jobs, and threads for each. With two or more, one reads or writes while another infers."""
    jobs = jobs or (cores // threads if threads else max(cores // CORES_PER_JOB, 2))
    jobs = max(min(jobs, scans), 1)
    return jobs, threads or -(-cores // jobs)


def _size(task: Task) -> int:
    """A stand-in for the time that a scan takes."""
    try:
        return max(sum(path.stat().st_size for path in task.entry.files), 1)
    except OSError:
        return 1


def _as_other_runs_left(plan: Plan) -> Iterator[Outcome]:
    """So that runs on one participant each add up to one summary."""
    for item in plan.unselected:
        yield item if isinstance(item, Outcome) else earlier.unselected(item, plan.settings)
