"""Feeding scans to any concurrent.futures.Executor, and outlasting the workers that die."""

import queue
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from dataclasses import dataclass, replace

from unrice.batch.job import refusal
from unrice.batch.task import Outcome, Settings, Task
from unrice.errors import UnriceError

Job = Callable[[Task, Settings, bool], Outcome | None]
TICK_SECONDS = 1.0


@dataclass(frozen=True)
class _Attempt:
    task: Task
    wait: bool = False  # another run had the scan: this time, wait for it
    last: bool = False  # a worker died on it, which need not have been the scan's doing


def run_tasks(
    tasks: Iterable[Task], settings: Settings, executor: Executor, job: Job, at_once: int
) -> Iterator[Outcome | None]:
    """Each task's outcome as it comes, and None for each second in which none does."""
    waiting = deque(map(_Attempt, tasks))
    running: dict[Future[Outcome | None], _Attempt] = {}
    ended: queue.SimpleQueue[Future[Outcome | None]] = queue.SimpleQueue()
    while waiting or running:
        while waiting and len(running) < at_once:
            attempt = waiting.popleft()
            future = executor.submit(job, attempt.task, settings, attempt.wait)
            running[future] = attempt
            future.add_done_callback(ended.put)
        try:
            future = ended.get(timeout=TICK_SECONDS)
        except queue.Empty:
            yield None
            continue
        attempt = running.pop(future)
        if future.cancelled():
            raise UnriceError("the scheduler was lost or cancelled the run; rerun to carry on")
        try:
            outcome = future.result()
        except Exception as error:
            if attempt.last:
                yield refusal(attempt.task, settings, error)
            else:
                waiting.append(replace(attempt, last=True))
            continue
        if outcome is None:
            waiting.append(replace(attempt, wait=True))
        else:
            yield outcome
