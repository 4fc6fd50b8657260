"""Timing other processes: whole commands, and calls inside a warm interpreter."""

import os
import subprocess
import sys
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

# A process starts with its parent's peak memory, so a small one stands in between.
LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
WARM_CALL = """
import time
{setup}
if {warm_up}:
    {call}
started = time.perf_counter()
{call}
print(time.perf_counter() - started)
"""


class Timing(NamedTuple):
    seconds: float
    megabytes: float  # peak


def command(words: Sequence[object], **environment: str) -> tuple[Timing, str]:
    """What it took, and what it printed."""
    launch = [sys.executable, "-c", LAUNCHER, *map(str, words)]
    printed = subprocess.check_output(launch, text=True, env=os.environ | environment)
    *lines, measured = printed.splitlines()
    seconds, peak = map(float, measured.split())
    return Timing(seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e6), "\n".join(lines)


def call(python: str, setup: str, call: str, *, warm_up: bool = True, **environment: str) -> float:
    """Seconds for one call, with imports and reading left out."""
    code = WARM_CALL.format(setup=setup, call=call, warm_up=warm_up)
    return float(command([python, "-c", code], **environment)[1].split()[-1])


def summary(rounds: Sequence[Timing]) -> Timing:
    return Timing(median(each.seconds for each in rounds), max(each.megabytes for each in rounds))


def table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    print(f"\n### {title}\n")
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(cells)} |", flush=True)
