"""How any command ends: with an exit code and at most one line of error."""

import argparse
import io
import logging
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from unrice.cli.printing import printable, tell
from unrice.errors import UnriceError

FAILED, BAD_USAGE, INTERRUPTED = 1, 2, 130


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(BAD_USAGE, f"{self.prog}: error: {printable(message)} (see {self.prog} --help)\n")


def run(command: Callable[[], None]) -> int:
    logging.getLogger("nibabel.global").disabled = True  # it prints the header fields it mends
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the locale cannot spell
    # Being killed by a job scheduler, or hung up on, cleans up just as Ctrl-C does.
    stops = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    stops = [stop for stop in stops if signal.getsignal(stop) == signal.SIG_DFL]  # respects nohup
    for stop in stops:
        signal.signal(stop, signal.default_int_handler)
    try:
        _import_nibabel_alone()
        # OpenVINO imports its model converter if it can, which is half of its start-up.
        sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
        command()
        return 0
    except (UnriceError, OSError) as error:
        return _fail(str(error), FAILED)
    except MemoryError:
        return _fail("out of memory", FAILED)
    except KeyboardInterrupt:
        return _fail("interrupted", INTERRUPTED)
    finally:
        for stop in stops:
            signal.signal(stop, signal.SIG_DFL)


def _import_nibabel_alone() -> None:
    """It imports pydicom if it can, which takes longer than denoising a slice.

    All it wants that for is to parse a NIfTI header's DICOM extension, which is only passed on.
    """
    if "pydicom" in sys.modules:
        return
    sys.modules["pydicom"] = None  # type: ignore[assignment]
    try:
        import nibabel  # noqa: F401
    finally:
        del sys.modules["pydicom"]


def _fail(message: str, code: int) -> int:
    tell("error", message)
    return code
