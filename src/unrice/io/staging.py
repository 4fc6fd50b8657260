"""Outputs that appear whole or not at all, and never in place of an input."""

import os
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from unrice.errors import InputError, UnriceError

DRAFT_PREFIX = ".unrice-draft-"
# The Implementation Class UID, by which a DICOM file says that unrice wrote it.
OWN_UID = "2.25.161803417253960483726451908273645519027"


def check_targets(
    targets: Sequence[Path],
    *,
    inputs: Sequence[Path] = (),
    folders: Collection[Path] = (),
    force: bool,
) -> None:
    """Refuse, before any work is done, what could not or must not be written.

    `folders` are those of the targets that will be folders of DICOM files.
    """
    if len({target.resolve() for target in targets}) < len(targets):
        raise InputError("two outputs have the same name")
    for target in targets:
        if any(folder.resolve() in target.resolve().parents for folder in folders):
            raise InputError(f"cannot write {target} inside the folder of a DICOM series")
        if not target.parent.is_dir():
            raise InputError(f"cannot write {target}: there is no folder {target.parent}")
        if target.exists() and any(s.exists() and target.samefile(s) for s in inputs):
            raise InputError(f"{target} is an input, and inputs are never overwritten")
        if target in folders:
            if _is_free(target, inputs):
                continue
        elif target.exists() and not target.is_file():
            raise InputError(f"cannot write {target}: it is a folder or a device")
        if os.path.lexists(target) and not force:
            raise InputError(f"{target} exists; choose another name, or use --force to replace it")


def _is_free(folder: Path, inputs: Sequence[Path]) -> bool:
    """Whether it is absent or empty. Raises if not even --force may replace it."""
    if not os.path.lexists(folder):
        return True
    if not folder.is_dir():
        raise InputError(f"cannot write a DICOM series to {folder}: it is not a folder")
    if any(folder.resolve() in source.resolve().parents for source in inputs):
        raise InputError(f"{folder} holds an input, and inputs are never overwritten")
    if folder.samefile(".") or os.path.ismount(folder.resolve()):
        raise InputError(f"{folder.resolve()} cannot be replaced; name a new folder inside it")
    held = sorted(folder.iterdir())
    if foreign := next((path for path in held if not is_ours(path)), None):
        raise InputError(
            f"{folder} exists and holds {foreign.name}, which unrice did not write; "
            "choose another folder"
        )
    return not held


def is_ours(path: Path) -> bool:
    """Whether it is a DICOM file that unrice wrote."""
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return OWN_UID.encode() in stream.read(512)


@contextmanager
def staged(
    targets: Sequence[Path],
    *,
    inputs: Sequence[Path] = (),
    folders: Collection[Path] = (),
    force: bool,
) -> Iterator[list[Path]]:
    """Paths to write to, which become the targets together if the block succeeds.

    Each draft has its target's name, in a hidden folder beside the target. Targets that share a
    folder have drafts that share one.
    """
    check_targets(targets, inputs=inputs, folders=folders, force=force)
    places = [target.resolve() if target in folders else target for target in targets]
    try:
        with ExitStack() as cleanup:
            hidden = {}
            for parent in dict.fromkeys(place.parent for place in places):
                folder = tempfile.TemporaryDirectory(prefix=DRAFT_PREFIX, dir=parent)
                hidden[parent] = Path(cleanup.enter_context(folder))
            drafts = [hidden[place.parent] / place.name for place in places]
            yield drafts
            for draft in drafts:
                for file in draft.iterdir() if draft.is_dir() else [draft]:
                    with file.open("rb+") as written:
                        os.fsync(written.fileno())
            # One may have appeared meanwhile.
            check_targets(targets, inputs=inputs, folders=folders, force=force)
            _publish(drafts, places)
    except OSError as error:
        names = ", ".join(map(str, targets))
        raise UnriceError(f"cannot write {names}: {error.strerror or error}") from error


def _publish(drafts: list[Path], targets: list[Path]) -> None:
    """Move the drafts into place, the first one last. If a move fails, undo those before it."""
    moves = list(zip(drafts, targets, strict=True))
    with ExitStack() as undo:
        for draft, target in reversed(moves):
            # The last move needs no undoing, and one file replaces another in a single step.
            if os.path.lexists(target) and (target is not targets[0] or target.is_dir()):
                aside = Path(tempfile.mkdtemp(dir=draft.parent), target.name)
                target.rename(aside)
                undo.callback(aside.rename, target)
            draft.replace(target)
            if target is not targets[0]:
                undo.callback(target.rename, draft)
        undo.pop_all()
