"""Errors whose message is one line for the user."""

from collections.abc import Iterator
from contextlib import contextmanager


class UnriceError(Exception):
    """Anything that unrice refuses or fails to do, with the cause."""


class InputError(UnriceError, ValueError):
    """A file, array or option that cannot be used."""


class NotMagnitudeError(InputError):
    """A sound file whose metadata says that it holds no MR magnitude image, such as phase or CT."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into an error that names the extra to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise UnriceError(
            f"{error.name} is not installed: install unrice with its '{extra}' extra "
            f"(pip install '.[{extra}]' in its source folder)"
        ) from error
