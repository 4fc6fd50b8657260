"""The safety checks, kept contender by contender and check by check like the other results."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from unrice.evaluation import safety
from unrice.evaluation.benchmark import scans
from unrice.evaluation.benchmark.images import fingerprint
from unrice.evaluation.benchmark.plan import Group, Plan
from unrice.evaluation.benchmark.store import Store, key_of
from unrice.evaluation.contenders import Contender
from unrice.evaluation.safety.results import FORMAT_VERSION
from unrice.resources import Progress, part_of
from unrice.volume import Volume

NEEDS_TISSUE = "volumes"
SHARED_COLUMNS = 2  # the truth and the noisy input


class Safety:
    """The tissue check uses the first data set that has a true map, or is left out."""

    def __init__(self, plan: Plan, store: Store, contenders: Sequence[Contender]) -> None:
        self._store, self._contenders, self._seed = store, contenders, plan.experiment.seed
        self._tissue = next(filter(None, map(_tissue, plan.groups)), None)
        self._anatomy = [fingerprint(volume) for volume in self._tissue or ()]
        self._checks = [name for name in safety.CHECKS if self._tissue or name != NEEDS_TISSUE]

    def complete(self, progress: Progress) -> None:
        for place, contender in enumerate(self._contenders):
            own = part_of(progress, place, len(self._contenders))
            for done, check in enumerate(self._checks, 1):
                with self._store.claimed(key := self._key(contender, check), wait=True):
                    if (stored := self._store.get(key)) is None or stored["failures"]:
                        (table,) = safety.run(
                            [contender], tissue=self._tissue, checks=[check], seed=self._seed
                        ).tables
                        self._store.put(key, contender.identity, asdict(table))
                own(done / len(self._checks))

    def missing(self) -> list[str]:
        """The contenders that have not been through every check."""
        return [each.name for each in self._contenders if not self._tables(each)]

    def results(self) -> safety.Results | None:
        done = {each.name: tables for each in self._contenders if (tables := self._tables(each))}
        if not done:
            return None
        joined = tuple(map(_side_by_side, zip(*done.values(), strict=True)))
        return safety.Results(("Truth", "Noisy input", *done), joined, self._seed)

    def _tables(self, contender: Contender) -> list[safety.Table]:
        stored = [self._store.get(self._key(contender, check)) for check in self._checks]
        return [_table(each) for each in stored if each] if all(stored) else []

    def _key(self, contender: Contender, check: str) -> str:
        anatomy = self._anatomy if check == NEEDS_TISSUE else None
        return key_of("safety", FORMAT_VERSION, check, self._seed, anatomy, contender.identity)


def _tissue(group: Group) -> tuple[Volume, Volume] | None:
    if not group.data_set.truth:
        return None
    place = group.images[0].source.place
    scan = scans.read(place).volume
    return scan, Volume(scans.read_truth(group.data_set.truth, place), scan.affine)


def _table(stored: dict[str, Any]) -> safety.Table:
    rows = tuple(
        safety.Row(**row | {"figures": tuple(f and safety.Figure(**f) for f in row["figures"])})
        for row in stored["rows"]
    )
    check, title, reading = (stored[name] for name in ("check", "title", "reading"))
    return safety.Table(check, title, reading, rows, tuple(stored["failures"]))


def _side_by_side(tables: Sequence[safety.Table]) -> safety.Table:
    rows = tuple(
        replace(
            same[0], figures=(*same[0].figures[:SHARED_COLUMNS], *(row.figures[-1] for row in same))
        )
        for same in zip(*(table.rows for table in tables), strict=True)
    )
    failures = tuple(failure for table in tables for failure in table.failures)
    return replace(tables[0], rows=rows, failures=failures)
