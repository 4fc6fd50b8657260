"""An executor of worker processes on this machine, which talk to it through pipes.

Unlike with ProcessPoolExecutor, a worker that crashes fails its own call alone, none outlives a
parent that is killed, and the user's script needs no `__main__` guard.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import partial
from typing import Any, ParamSpec, TypeVar

from unrice.errors import UnriceError

P = ParamSpec("P")
T = TypeVar("T")
START = "from unrice.batch.processes import serve; serve()"


class Processes(Executor):
    """Workers start when they are first needed. Shutting down stops them at once."""

    def __init__(self, count: int) -> None:
        self._threads = ThreadPoolExecutor(count)
        self._workers: dict[int, _Worker] = {}  # one for each thread
        self._lock, self._open = threading.Lock(), True

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        return self._threads.submit(self._call, partial(fn, *args, **kwargs))

    def _call(self, call: Callable[[], T]) -> T:
        thread = threading.get_ident()
        with self._lock:
            if not self._open:
                raise UnriceError("the workers were stopped")
            worker = self._workers[thread] = self._workers.get(thread) or _Worker()
        try:
            return worker.call(call)
        except (EOFError, OSError, pickle.UnpicklingError):
            with self._lock:
                del self._workers[thread]
            raise UnriceError(worker.close()) from None

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        with self._lock:
            self._open = False
            for worker in self._workers.values():
                worker.process.kill()
        self._threads.shutdown()
        while self._workers:
            self._workers.popitem()[1].close()


class _Worker:
    def __init__(self) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        environment = {
            "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
            "OPENBLAS_NUM_THREADS": "1",  # else each worker's NumPy starts one for every core
        }
        self.process: Any = subprocess.Popen(
            [sys.executable, "-P", "-c", START],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | environment,
        )

    def call(self, call: Callable[[], T]) -> T:
        pickle.dump(call, self.process.stdin)
        self.process.stdin.flush()
        result: T = pickle.load(self.process.stdout)
        return result

    def close(self) -> str:
        """Say how the process ended."""
        self.process.kill()
        self.process.communicate()
        with self._log:
            self._log.seek(0)
            last_words = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        if (code := self.process.returncode) >= 0:
            return f"its worker ended with exit code {code}: {last_words}"
        hint = ", as when memory runs out" if code == -signal.SIGKILL else ""
        return f"its worker died of signal {-code}{hint}"


def serve() -> None:
    """A worker's life: answer each call, until the parent's end of the pipe closes."""
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a library's prints must not get in
    calls: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()

    def listen() -> None:
        calls.put(pickle.load(sys.stdin.buffer))

    def answer() -> None:
        pickle.dump(calls.get()(), answers)
        answers.flush()

    threading.Thread(target=_repeat, args=[listen], daemon=True).start()
    _repeat(answer)


def _repeat(step: Callable[[], None]) -> None:
    """Until it fails, which ends the process whatever its other thread is doing."""
    try:
        while True:
            step()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)
