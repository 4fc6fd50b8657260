"""Results, notes and progress on the terminal."""

import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Literal

from unrice.resources import Progress, silent

if TYPE_CHECKING:
    from unrice.record import Record

PATIENCE_SECONDS = 0.5


def printable(text: str) -> str:
    """One line, in which a file's name cannot send codes to the terminal."""
    return "".join(c if c.isprintable() else " " for c in text)


def tell(kind: Literal["note", "error"], message: object) -> None:
    print(f"unrice: {kind}: {printable(str(message))}", file=sys.stderr)


def print_note(note: object, arguments: Namespace) -> None:
    if not arguments.quiet:
        tell("note", note)


def print_record(record: "Record", arguments: Namespace, summary: str, about: str = "") -> None:
    for warning in record.warnings:
        print_note(about + warning, arguments)
    if arguments.json:
        print(record.to_json())
    elif not arguments.quiet:
        print(printable(summary))


def noise_level(record: "Record") -> str:
    return f"sigma {record.sigma:.4g} ({record.noise_percent:.1f} %, {record.noise})"


@contextmanager
def progress_bar(label: str, *, quiet: bool) -> Iterator[Progress]:
    """A bar that appears on a terminal once the work proves long."""
    if quiet or not sys.stderr.isatty():
        yield silent
        return
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(console=Console(stderr=True), transient=True, speed_estimate_period=300)
    task, started = bar.add_task(label, total=1), time.monotonic()
    with ExitStack() as shown:

        def report(done: float) -> None:
            bar.update(task, completed=done)
            if not bar.live.is_started and time.monotonic() - started > PATIENCE_SECONDS:
                shown.enter_context(bar)

        yield report
