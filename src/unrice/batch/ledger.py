"""A study's memory, in a hidden folder of its output: a lock, a draft and a receipt for each scan.

Only the holder of a scan's lock touches its draft, receipt or outputs. The system frees the lock of
a process that dies, so a draft whose lock is free is dead.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from unrice.batch.stamps import Stamp
from unrice.batch.task import Outcome, Task
from unrice.errors import InputError
from unrice.record import Record

STATE = ".unrice"
FORMAT_VERSION = 1


class BusyError(Exception):
    """Another process has claimed the scan."""


@dataclass(frozen=True, kw_only=True)
class Receipt:
    """Files are named relative to the input or the output folder."""

    outcome: Outcome | None = None  # of the run that wrote the outputs
    refusal: Outcome | None = None  # of a later run, which left them as they were
    source_key: str = ""
    recipe: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, Stamp] = field(default_factory=dict)
    outputs: dict[str, Stamp] = field(default_factory=dict)
    former: dict[str, Stamp] = field(default_factory=dict)  # ours too, and about to be replaced


def prepare(target: Path) -> None:
    for name in ("locks", "drafts", "receipts"):
        (target / STATE / name).mkdir(parents=True, exist_ok=True)
    # `datalad save` would turn the locks into read-only links, which cannot be locked.
    with suppress(FileExistsError), (target / STATE / ".gitignore").open("x") as ignored:
        ignored.write("locks\ndrafts\n")


def other_receipts(target: Path, tasks: Iterable[Task]) -> Iterator[Receipt]:
    """Those of every slot but these tasks'."""
    paths = set((target / STATE / "receipts").glob("*.json"))
    for path in sorted(paths and paths - {Slot.of(target, task).receipt for task in tasks}):
        yield _read(path, target)


def clear_dead_drafts(target: Path) -> None:
    for draft in (target / STATE / "drafts").iterdir():
        with suppress(BusyError), _locked(target, draft.name, wait=False):
            shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def _locked(target: Path, key: str, *, wait: bool) -> Iterator[None]:
    try:
        held = FileLock(target / STATE / "locks" / key).acquire(blocking=wait)
    except Timeout:
        raise BusyError from None
    with held:
        yield


class Slot:
    """The state of one output, and of the files that go with it."""

    def __init__(self, target: Path, name: str | Path, known_as: Path | None = None) -> None:
        self._target, self._name = target, Path(name).as_posix()
        key = os.fsencode(Path(known_as or name).as_posix())
        self._key = hashlib.sha256(key).hexdigest()[:24]
        self.receipt = target / STATE / "receipts" / f"{self._key}.json"

    @classmethod
    def of(cls, target: Path, task: Task) -> "Slot":
        """A BIDS scan stays the same scan when it is compressed, and so keeps its slot."""
        return cls(target, task.output, task.sidecar)

    @property
    def _scratch(self) -> Path:
        return self._target / STATE / "drafts" / self._key

    @contextmanager
    def claimed(self, *, wait: bool) -> Iterator[None]:
        with _locked(self._target, self._key, wait=wait):
            shutil.rmtree(self._scratch, ignore_errors=True)
            self.draft.mkdir(parents=True)
            try:
                yield
            finally:
                shutil.rmtree(self._scratch, ignore_errors=True)

    @property
    def draft(self) -> Path:
        """A folder that stands in for the output folder while the slot is claimed."""
        return self._scratch / "new"

    def read(self) -> Receipt:
        return _read(self.receipt, self._target)

    def write(self, receipt: Receipt) -> None:
        draft = self._scratch / "receipt"
        draft.write_text(json.dumps({"format_version": FORMAT_VERSION, **asdict(receipt)}), "ascii")
        _flush(draft)
        draft.replace(self.receipt)

    def owned(self) -> dict[str, Stamp]:
        """The files that are still as this slot wrote them."""
        receipt = self.read()
        known = [*receipt.former.items(), *receipt.outputs.items()]
        return {name: stamp for name, stamp in known if stamp.fits(self._target / name)}

    def check_free(self, names: Iterable[str]) -> None:
        """Refuse to replace a file that is not ours."""
        foreign = {name for name in names if os.path.lexists(self._target / name)}
        for _ in range(2):  # without the lock, another run may be replacing the file just now
            if foreign:
                foreign -= self.owned().keys()
        if foreign:
            raise InputError(
                f"{self._target / min(foreign)} exists, and is not as unrice wrote it; "
                "move it, or use --force to replace it"
            )

    def publish(self, receipt: Receipt, *, force: bool) -> None:
        """Put the draft's files in place of this slot's earlier ones, the main output last.

        The receipt comes first, so that wherever a kill falls, each file is known to be ours.
        """
        outputs, owned = {}, self.owned()
        for path in _files(self.draft):
            _flush(path)
            outputs[path.relative_to(self.draft).as_posix()] = Stamp.of(path)
        # Two scans may share a file, such as a gradient table.
        moving = [name for name, stamp in outputs.items() if not stamp.fits(self._target / name)]
        if not force:
            self.check_free(moving)
        self.write(replace(receipt, outputs=outputs, former=owned))

        whole = self._is_whole_series(owned)
        for name in sorted(moving, key=self._is_main):
            if not (whole and self._is_main(name)):
                (self._target / name).parent.mkdir(parents=True, exist_ok=True)
                (self.draft / name).replace(self._target / name)
        if whole:
            (self._target / self._name).parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):
                (self._target / self._name).rename(self._scratch / "old")
            (self.draft / self._name).rename(self._target / self._name)
        for name in owned.keys() - outputs.keys():
            (self._target / name).unlink(missing_ok=True)
        self.write(replace(receipt, outputs=renewed(outputs, self._target)))

    def _is_main(self, name: str) -> bool:
        return f"{name}/".startswith(f"{self._name}/")

    def _is_whole_series(self, owned: dict[str, Stamp]) -> bool:
        """Whether the output is a folder that can appear in one step, as none but we use it."""
        present = self._target / self._name
        return (
            (self.draft / self._name).is_dir()
            and not present.is_file()
            and all(path.relative_to(self._target).as_posix() in owned for path in _files(present))
        )


def renewed(stamps: dict[str, Stamp], folder: Path) -> dict[str, Stamp]:
    return {name: stamp.renewed(folder / name) for name, stamp in stamps.items()}


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())


def _flush(path: Path) -> None:
    with path.open("rb+") as written:
        os.fsync(written.fileno())


def _read(path: Path, target: Path) -> Receipt:
    """An empty receipt if there is none, or if it is damaged."""
    try:
        stored = json.loads(path.read_bytes())
        if stored.pop("format_version") <= FORMAT_VERSION:
            for role in ("inputs", "outputs", "former"):
                stored[role] = {name: Stamp(*stamp) for name, stamp in stored[role].items()}
            for role in ("outcome", "refusal"):
                stored[role] = stored[role] and _outcome(**stored[role])
            return Receipt(**stored)
    except (FileNotFoundError, AttributeError, KeyError, TypeError, ValueError):
        return Receipt()
    raise InputError(f"a newer unrice wrote {target}; upgrade to carry on there")


def _outcome(record: dict[str, Any] | None, **fields: Any) -> Outcome | None:
    values: Any = {key: tuple(v) if isinstance(v, list) else v for key, v in (record or {}).items()}
    try:
        return Outcome(record=Record(**values) if record else None, **fields)
    except TypeError:  # another version's fields: the scan is redone, and its files are still ours
        return None
