"""A benchmark's memory, in a hidden folder of its output.

Each result is filed under a hash of all that it depends on. So a result whose inputs have changed
is simply never asked for again, and none is ever stale.
"""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from unrice.errors import InputError, UnriceError
from unrice.io.staging import staged

STATE = ".unrice-benchmark"
FORMAT_VERSION = 1
PATIENCE_SECONDS = 120  # for another run's write

Result = dict[str, Any]


def key_of(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


class Store:
    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self._folder, self._database = folder, database

    def get(self, key: str) -> Result | None:
        found = self._database.execute("SELECT result FROM results WHERE key = ?", [key]).fetchone()
        return json.loads(found[0]) if found else None

    def put(self, key: str, owner: str, result: Result, array: np.ndarray | None = None) -> None:
        """The array goes first, so that a kill between the two leaves no result without it."""
        if array is not None:
            with staged([self._file(key)], force=True) as (draft,):
                np.save(draft, array)
        row = key, key_of(owner), json.dumps(result | {"has_array": array is not None})
        self._database.execute("REPLACE INTO results VALUES (?, ?, ?)", row)

    def has_array(self, key: str) -> bool:
        return bool((self.get(key) or {}).get("has_array")) and self._file(key).is_file()

    def array(self, key: str) -> np.ndarray:
        return np.asarray(np.load(self._file(key)))

    def forget(self, owners: Iterable[str]) -> None:
        for owner in owners:
            self._database.execute("DELETE FROM results WHERE owner = ?", [key_of(owner)])

    @contextmanager
    def claimed(self, key: str, *, wait: bool) -> Iterator[bool]:
        """Whether this run now holds the key. The system frees the claims of a run that dies."""
        try:
            held = FileLock(self._folder / "locks" / key).acquire(blocking=wait)
        except Timeout:
            held = None
        if held is None:
            yield False
        else:
            with held:
                yield True

    def _file(self, key: str) -> Path:
        return self._folder / "arrays" / f"{key}.npy"


@contextmanager
def open_store(out: Path) -> Iterator[Store]:
    folder = out / STATE
    for name in ("arrays", "locks"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    path = folder / "results.sqlite"
    try:
        with closing(sqlite3.connect(path, PATIENCE_SECONDS, isolation_level=None)) as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise InputError(f"a newer unrice wrote {out}; upgrade to carry on there")
            if not version:
                database.execute(
                    "CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, owner, result)"
                )
                database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            yield Store(folder, database)
    except sqlite3.Error as error:
        raise UnriceError(f"cannot use {path}: {error}") from error
