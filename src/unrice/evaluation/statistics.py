"""Rank tests between methods that were scored on the same cases. Higher scores are better."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from unrice.errors import InputError

Scores = Mapping[str, Sequence[float]]


class Friedman(NamedTuple):
    mean_ranks: dict[str, float]  # 1 is best
    statistic: float
    p: float

    @property
    def best(self) -> str:
        """The method of lowest mean rank; of several, the first."""
        return min(self.mean_ranks, key=self.mean_ranks.__getitem__)


class Wilcoxon(NamedTuple):
    p: float
    p_holm: float


def friedman(scores: Scores) -> Friedman:
    """Whether any method ranks differently from the rest: chi-squared, corrected for ties."""
    # SciPy's own test refuses two methods, and divides by zero when every case is a tie.
    ranks = stats.rankdata(-_table(scores), axis=0)
    centred = ranks - (len(scores) + 1) / 2
    spread, freedom = np.sum(centred**2), len(scores) - 1
    statistic = float(freedom * np.sum(centred.sum(axis=1) ** 2) / spread) if spread else 0.0
    mean_ranks = dict(zip(scores, ranks.mean(axis=1).tolist(), strict=True))
    return Friedman(mean_ranks, statistic, float(stats.chi2.sf(statistic, freedom)))


def wilcoxon_against_best(scores: Scores) -> dict[str, Wilcoxon]:
    """Two-sided signed-rank tests of every other method against `friedman(scores).best`."""
    rows = dict(zip(scores, _table(scores), strict=True))
    best = rows.pop(friedman(scores).best)
    p = [_signed_rank(best, row) for row in rows.values()]
    return dict(zip(rows, map(Wilcoxon, p, holm(p)), strict=True))


def holm(p: Sequence[float]) -> list[float]:
    """Holm's step-down correction for testing all of these at once."""
    order = np.argsort(p)
    corrected = np.empty(len(p))
    corrected[order] = np.maximum.accumulate(np.asarray(p)[order] * np.arange(len(p), 0, -1))
    return [min(float(value), 1.0) for value in corrected]


def _signed_rank(first: np.ndarray, second: np.ndarray) -> float:
    differ = first != second
    if not differ.any():
        return 1.0
    return float(stats.wilcoxon(first[differ] - second[differ]).pvalue)


def _table(scores: Scores) -> np.ndarray:
    """Methods by cases."""
    if len(scores) < 2:
        raise InputError("ranking needs at least two methods")
    counts = {len(row) for row in scores.values()}
    if len(counts) > 1 or counts == {0}:
        raise InputError("ranking needs each method's score on the same cases, one or more")
    table = np.array(list(scores.values()), float)
    if np.isnan(table).any():
        raise InputError("a score is NaN, and cannot be ranked")
    return table
