"""The same jobs on Dask distributed. No other module imports Dask."""

import threading
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from unrice.batch.job import run_task
from unrice.batch.runner import SCHEDULER_LOST
from unrice.batch.task import Outcome, Settings, Task
from unrice.errors import UnriceError, needs_extra

with needs_extra("cluster"):
    from distributed import Client, get_worker
    from distributed.client import ClosedClientError

# A worker's threads share one model. Two scans keep it busy; more would only fill memory.
_TURNS = threading.Semaphore(2)


@contextmanager
def connected(address: str) -> Iterator[Executor]:
    """The scheduler's workers. A client only connects: it listens on no port."""
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UnriceError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client:  # on closing, the scheduler drops the jobs that have not begun
        try:
            yield client.get_executor(pure=False)
        except ClosedClientError as error:  # it was lost between one result and the next scan
            raise UnriceError(SCHEDULER_LOST) from error


def denoise_scan(task: Task, settings: Settings, wait: bool) -> Outcome | None:
    """`run_task`, on as many cores as Dask has given this worker."""
    threads = settings.options.threads or get_worker().state.nthreads
    with _TURNS:
        return run_task(task, settings.with_threads(threads), wait)
