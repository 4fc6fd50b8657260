"""Errors that a C library prints itself, after which it may return as if all were well."""

import os
import re
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager

STDERR = 2
_REDIRECTING = threading.Lock()


@contextmanager
def complaints(pattern: bytes, failure: Exception) -> Iterator[None]:
    """Keep what is printed off the terminal. Raise `failure` if it matches, or on an error."""
    with _REDIRECTING, tempfile.TemporaryFile() as printed:
        terminal = os.dup(STDERR)
        try:
            os.dup2(printed.fileno(), STDERR)
            yield
        except RuntimeError as error:
            raise failure from error
        finally:
            os.dup2(terminal, STDERR)
            os.close(terminal)
        printed.seek(0)
        if re.search(pattern, printed.read()):
            raise failure
