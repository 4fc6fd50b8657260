"""Scans whose noise stands out from that of the scans like them."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import exp, log
from statistics import median

from unrice.batch.task import Outcome
from unrice.record import Record

FEWEST = 5
LIMIT = 3.5  # robust standard deviations
LEAST_SPREAD = 0.06  # so that in a very even study, under 23 % from the median is never flagged
MAD_TO_SD = 1.4826


@dataclass(frozen=True)
class Group:
    """Like scans, with each one's noise in percent. It is judged on a log scale."""

    name: str
    levels: dict[str, float]

    @property
    def typical(self) -> float:
        return median(self.levels.values())

    def usual_range(self) -> tuple[float, float] | None:
        if len(self.levels) < FEWEST:
            return None
        typical = self.typical
        spread = MAD_TO_SD * median(abs(log(level / typical)) for level in self.levels.values())
        factor = exp(LIMIT * max(spread, LEAST_SPREAD))
        return typical / factor, typical * factor

    def outliers(self) -> dict[str, str]:
        if (usual := self.usual_range()) is None:
            return {}
        typical = self.typical
        return {
            scan: f"{'high' if level > typical else 'low'} noise: "
            f"{level / typical:.3g} times the median of {self.name}"
            for scan, level in self.levels.items()
            if not usual[0] <= level <= usual[1]
        }


def groups(outcomes: Iterable[Outcome], *, trust_kinds: bool) -> list[Group]:
    """Scans by kind. Where kinds are a guess from names, rare ones go by their size instead."""
    keys: list[Callable[[str, Record], str]] = [lambda kind, _: kind]
    if not trust_kinds:
        keys.append(lambda _, record: "size " + "x".join(map(str, record.shape)))
        keys.append(lambda _, record: "other series" if len(record.shape) > 3 else "other scans")
    left = {o.scan: (o.kind, o.record) for o in outcomes if o.record and o.record.noise_percent > 0}
    found = []
    for key in keys:
        members: dict[str, list[str]] = defaultdict(list)
        for scan, (kind, record) in left.items():
            members[key(kind, record)].append(scan)
        for name, scans in sorted(members.items()):
            if key is keys[-1] or (name and len(scans) >= FEWEST):
                found.append(Group(name, {scan: left.pop(scan)[1].noise_percent for scan in scans}))
    return found
