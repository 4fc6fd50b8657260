"""Feeding scans to any concurrent.futures.Executor, and outlasting the workers that die."""

import queue
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from typing import NamedTuple

from unrice.batch.job import refusal
from unrice.batch.task import Outcome, Settings, Task
from unrice.errors import UnriceError

Job = Callable[[Task, Settings, bool], Outcome | None]
TICK_SECONDS = 1.0
SCHEDULER_LOST = "the scheduler was lost or cancelled the run; rerun to carry on"


def run_tasks(
    tasks: Iterable[Task],
    settings: Settings,
    job: Job,
    executor: Executor,
    at_once: int,
    for_retries: Callable[[], Executor],
) -> Iterator[Outcome | None]:
    """Each task's outcome as it comes, and None for each second in which none does.

    A worker's death need not be its scan's doing, as when all of them together run out of memory.
    So such scans are tried once more at the end, one at a time.
    """
    lost = []
    for result in _results(tasks, settings, job, executor, at_once):
        if isinstance(result, _Lost):
            lost.append(result.task)
        else:
            yield result
    for result in _results(lost, settings, job, for_retries(), 1) if lost else ():
        yield refusal(result.task, settings, result.error) if isinstance(result, _Lost) else result


class _Lost(NamedTuple):
    task: Task
    error: Exception


def _results(
    tasks: Iterable[Task], settings: Settings, job: Job, executor: Executor, at_once: int
) -> Iterator[Outcome | _Lost | None]:
    waiting = deque((task, False) for task in tasks)
    running: dict[Future[Outcome | None], Task] = {}
    ended: queue.SimpleQueue[Future[Outcome | None]] = queue.SimpleQueue()
    while waiting or running:
        while waiting and len(running) < at_once:
            task, wait = waiting.popleft()
            future = executor.submit(job, task, settings, wait)
            running[future] = task
            future.add_done_callback(ended.put)
        try:
            future = ended.get(timeout=TICK_SECONDS)
        except queue.Empty:
            yield None
            continue
        task = running.pop(future)
        if future.cancelled():
            raise UnriceError(SCHEDULER_LOST)
        try:
            outcome = future.result()
        except Exception as error:
            yield _Lost(task, error)
            continue
        if outcome is None:  # another run has the scan: next time, wait for it
            waiting.append((task, True))
        else:
            yield outcome
