"""What the stored results say about one data set.

Methods are only ever compared on the cases that all of them have, so a run that was stopped, or a
method that failed on the hard cases, tilts nothing.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import NamedTuple

import numpy as np

from unrice.evaluation.benchmark.images import Image
from unrice.evaluation.benchmark.plan import NOISY, Group, Plan
from unrice.evaluation.benchmark.segmenting import regions_key, tissues_key, versions
from unrice.evaluation.benchmark.store import Result, Store
from unrice.evaluation.statistics import Friedman, Wilcoxon, friedman, wilcoxon_against_best

METRICS = ("psnr", "ssim")
FEWEST_SAMPLES = 2


class Spread(NamedTuple):
    mean: float
    deviation: float | None  # None for a single value
    size: int

    @classmethod
    def of(cls, values: Sequence[float]) -> "Spread":
        has_spread = len(values) > 1 and np.isfinite(values).all()
        deviation = float(np.std(values, ddof=1)) if has_spread else None
        return cls(float(np.mean(values)), deviation, len(values))


@dataclass(frozen=True)
class Case:
    image: Image
    level: float
    results: dict[str, Result]  # by name; a failure has no scores


class Tests(NamedTuple):
    samples: int
    friedman: Friedman
    wilcoxon: dict[str, Wilcoxon]


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float
    calls: int


class Labelling(NamedTuple):
    """One segmentation of an image's every version, by name."""

    image: Image
    seed: int | None
    results: dict[str, Result]


class Findings:
    def __init__(self, plan: Plan, group: Group, store: Store) -> None:
        self.group, self.name = group, group.data_set.name
        self._plan, self._store, identities = plan, store, plan.identities
        self.cases = [
            Case(image, at, self._found({n: plan.key(image, at, i) for n, i in identities.items()}))
            for image in group.images
            for at in plan.experiment.levels
        ]
        rows = [row for case in self.cases for row in case.results.items()]
        scored = Counter(name for name, result in rows if "psnr" in result)
        self.failures = Counter((n, result["failure"]) for n, result in rows if "failure" in result)
        self.unscored = {n: left for n in identities if (left := len(self.cases) - scored[n])}
        self.names = [name for name in identities if scored[name]]  # the noisy input's first
        self.methods = [name for name in self.names if name != NOISY]
        self.compared = [
            case
            for case in self.cases
            if self.methods and all("psnr" in case.results.get(name, ()) for name in self.names)
        ]
        self.levels = sorted({case.level for case in self.compared})
        self.versions = {result["version"] for _, result in rows if "version" in result}

        seeds = range(plan.experiment.segment_seeds)
        self.regions, self.regions_missing = self._labellings(
            group.segmented, seeds, partial(regions_key, plan)
        )
        self.tissues, self.tissues_missing = self._labellings(
            group.images if group.truth else (), [None], lambda of, _: tissues_key(of, group)
        )

    def score(self, metric: str, name: str, level: float | None = None) -> Spread:
        """Over the images at one level, or at all."""
        cases = (case for case in self.compared if level in (None, case.level))
        return Spread.of([case.results[name][metric] for case in cases])

    def tests(self, metric: str) -> Tests | None:
        """A slice is one sample: its levels and rotations are averaged, as they are no new ones."""
        by_slice = defaultdict(list)
        for case in self.compared:
            by_slice[case.image.content].append([case.results[m][metric] for m in self.methods])
        if len(by_slice) < FEWEST_SAMPLES or len(self.methods) < 2:
            return None
        means = np.array([np.mean(rows, axis=0) for rows in by_slice.values()])
        scores = dict(zip(self.methods, means.T.tolist(), strict=True))
        return Tests(len(means), friedman(scores), wilcoxon_against_best(scores))

    def timing(self, name: str) -> Timing | None:
        """Medians of the warm calls."""
        warm = [r for case in self.cases if (r := case.results.get(name, {})).get("warm")]
        if not warm:
            return None
        seconds, cpu = (median(each[kind] for each in warm) for kind in ("seconds", "cpu_seconds"))
        return Timing(seconds, cpu, len(warm))

    def _found(self, keys: dict[str, str]) -> dict[str, Result]:
        return {name: result for name, key in keys.items() if (result := self._store.get(key))}

    def _labellings(
        self, images: Sequence[Image], seeds: Iterable[int | None], key: Callable[..., str]
    ) -> tuple[list[Labelling], int]:
        """Those that are complete, and how many are not."""
        complete, missing = [], 0
        for image in images:
            shown = {n: of for n, _, of in versions(self._plan, image) if n not in self._absent()}
            for seed in seeds:
                results = self._found({name: key(of, seed) for name, of in shown.items()})
                if len(results) < len(shown):
                    missing += 1
                elif not any(result.get("skipped") for result in results.values()):
                    complete.append(Labelling(image, seed, results))
        return complete, missing

    def _absent(self) -> set[str]:
        return self._plan.identities.keys() - set(self.names)


def agreement(labellings: Sequence[Labelling], name: str, measure: str) -> Spread:
    return Spread.of([each.results[name][measure] for each in labellings])
