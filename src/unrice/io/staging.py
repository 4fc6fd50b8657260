"""Outputs that appear whole or not at all, and never in place of an input."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from unrice.errors import InputError, UnriceError

DRAFT_PREFIX = ".unrice-draft-"


def check_targets(targets: Sequence[Path], *, inputs: Sequence[Path] = (), force: bool) -> None:
    """Refuse, before any work is done, what could not or must not be written."""
    if len({target.resolve() for target in targets}) < len(targets):
        raise InputError("two outputs have the same name")
    for target in targets:
        if not target.parent.is_dir():
            raise InputError(f"cannot write {target}: there is no folder {target.parent}")
        if target.exists() and any(s.exists() and target.samefile(s) for s in inputs):
            raise InputError(f"{target} is an input, and inputs are never overwritten")
        if target.exists() and not target.is_file():
            raise InputError(f"cannot write {target}: it is a folder or a device")
        if os.path.lexists(target) and not force:
            raise InputError(f"{target} exists; choose another name, or use --force to replace it")


@contextmanager
def staged(
    targets: Sequence[Path], *, inputs: Sequence[Path] = (), force: bool
) -> Iterator[list[Path]]:
    """Paths to write to, which become the targets together if the block succeeds.

    Each draft has its target's name, in a hidden folder beside the target.
    """
    check_targets(targets, inputs=inputs, force=force)
    try:
        with ExitStack() as cleanup:
            drafts = []
            for target in targets:
                folder = tempfile.TemporaryDirectory(prefix=DRAFT_PREFIX, dir=target.parent)
                drafts.append(Path(cleanup.enter_context(folder), target.name))
            yield drafts
            for draft in drafts:
                with draft.open("rb+") as written:
                    os.fsync(written.fileno())
            check_targets(targets, inputs=inputs, force=force)  # one may have appeared meanwhile
            for draft, target in zip(drafts, targets, strict=True):
                draft.replace(target)
    except OSError as error:
        names = ", ".join(map(str, targets))
        raise UnriceError(f"cannot write {names}: {error.strerror or error}") from error
