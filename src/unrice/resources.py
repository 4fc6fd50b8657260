"""Where and on how many threads work runs, and how long work reports its progress."""

import os
from collections.abc import Callable
from typing import NamedTuple

Progress = Callable[[float], None]  # called with the share that is done, from 0 to 1


class Engine(NamedTuple):
    """How a network is to be run."""

    threads: int
    device: str = "cpu"
    fast: bool = False


def silent(done: float) -> None:
    """The Progress that shows nothing."""


def part_of(progress: Progress, index: int, count: int) -> Progress:
    """Report one of `count` equal parts of the work."""
    return lambda done: progress((index + done) / count)


def thread_count(requested: int | None = None) -> int:
    """The request, or else every core that this process may run on, but never more than those."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(requested or cores or 1, cores or 1)
