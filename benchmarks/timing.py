"""Timing other processes: whole commands, and calls inside a warm interpreter."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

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
    words, started = [str(word) for word in words], time.perf_counter()
    with subprocess.Popen(words, stdout=subprocess.PIPE, env=os.environ | environment) as process:
        printed = process.stdout.read().decode() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    if status:
        sys.exit(f"failed: {' '.join(words)}")
    return Timing(
        seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    ), printed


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
