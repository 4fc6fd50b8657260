"""Unblinding readers' ratings, and what they say of each method."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from unrice.errors import InputError
from unrice.evaluation.review.files import (
    CLEAN,
    CRITERIA,
    SCORES,
    Case,
    Key,
    Rating,
    read_key,
    read_ratings,
)
from unrice.evaluation.statistics import friedman, wilcoxon_against_best
from unrice.io import FilePath


@dataclass(frozen=True)
class MethodResult:
    mean: float
    median: float
    counts: list[int]  # of scores 1 to 5
    by_reader: dict[str, float]  # means
    mean_rank: float | None  # 1 is best; "clean" is no rival, and has none
    p_holm: float | None  # against the method of best rank


@dataclass(frozen=True)
class CriterionResult:
    cases: int
    methods: dict[str, MethodResult]  # the highest mean first
    friedman_p: float
    kappa: float | None  # between readers


@dataclass(frozen=True)
class Summary:
    study: str
    readers: list[str]
    criteria: dict[str, CriterionResult]
    cases: list[Case]
    ratings: list[Rating]
    warnings: list[str]


def summarise(key: FilePath, ratings: Sequence[FilePath]) -> Summary:
    """Unblind the files that readers saved from one study's page.

    A reader's case counts towards a criterion only if all its pictures were rated on it, so that
    every method is judged on the same cases. The rank tests take one score per case and method,
    the mean over readers, since more readers do not make more cases.
    """
    study = read_key(Path(key))
    rows = _merged(study, list(map(Path, ratings)))
    readers = sorted({row.reader for row in rows})
    methods = sorted(study.cases[0].methods.values())
    table = np.full((len(CRITERIA), len(methods), len(readers), len(study.cases)), np.nan)
    for row in rows:
        place = methods.index(row.method), readers.index(row.reader), row.case - 1
        table[:, *place] = [row.scores.get(criterion, np.nan) for criterion in CRITERIA]
    complete = np.isfinite(table).all(axis=1)
    if not complete.any():
        raise InputError("no reader has rated every picture of any case")
    warnings = [
        f"{reader} finished {done} of {len(study.cases)} cases; "
        "a case counts only on the scales where all its pictures were rated"
        for reader, done in zip(readers, complete.all(axis=0).sum(axis=1), strict=True)
        if done < len(study.cases)
    ]
    criteria = {
        criterion: _result(np.ma.array(scores, mask=[~counted] * len(methods)), methods, readers)
        for criterion, scores, counted in zip(CRITERIA, np.nan_to_num(table), complete, strict=True)
        if counted.any()
    }
    return Summary(study.study, readers, criteria, study.cases, rows, warnings)


def _merged(key: Key, paths: list[Path]) -> list[Rating]:
    """A reader may have saved twice, or on two computers, but must not disagree with themself."""
    merged: dict[tuple[str, int, str], Rating] = {}
    origins: dict[tuple[object, ...], Path] = {}
    comments: dict[tuple[str, int, str], list[str]] = {}
    spellings: dict[str, str] = {}
    for path in paths:
        for row in read_ratings(path, key):
            reader = spellings.setdefault(row.reader.casefold(), row.reader)
            place = reader, row.case, row.image
            earlier = merged.get(place, row)
            for criterion, score in row.scores.items():
                origin = origins.setdefault((*place, criterion), path)
                if earlier.scores.get(criterion, score) != score:
                    raise InputError(
                        f"{origin} and {path} differ on {reader}'s {criterion} score for case "
                        f"{row.case}, image {row.image}; keep one file, or rename one reader"
                    )
            comments.setdefault(place, []).append(row.comment)
            comment = " / ".join(filter(None, dict.fromkeys(comments[place])))
            scores = earlier.scores | row.scores
            merged[place] = replace(row, reader=reader, scores=scores, comment=comment)
    return [merged[place] for place in sorted(merged)]


def _result(scores: np.ma.MaskedArray, methods: list[str], readers: list[str]) -> CriterionResult:
    """From methods by readers by cases."""
    # The highest mean first, which also decides a tie for the best rank.
    by_method = dict(sorted(zip(methods, scores, strict=True), key=lambda pair: -pair[1].mean()))
    by_case = {
        name: own.mean(axis=0).compressed().tolist()
        for name, own in by_method.items()
        if name != CLEAN
    }
    ranking, against_best = friedman(by_case), wilcoxon_against_best(by_case)
    results = {
        name: MethodResult(
            mean=float(own.mean()),
            median=float(np.median(own.compressed())),
            counts=[int(np.sum(own.compressed() == score)) for score in SCORES],
            by_reader={r: float(s.mean()) for r, s in zip(readers, own, strict=True) if s.count()},
            mean_rank=ranking.mean_ranks.get(name),
            p_holm=against_best[name].p_holm if name in against_best else None,
        )
        for name, own in by_method.items()
    }
    return CriterionResult(len(by_case[ranking.best]), results, ranking.p, _kappa(scores))


def _kappa(scores: np.ma.MaskedArray) -> float | None:
    """Cohen's kappa with quadratic weights, averaged over the pairs of readers that have one."""
    kappas = []
    for pair in itertools.combinations(scores.swapaxes(0, 1), 2):
        both = ~np.ma.getmaskarray(pair[0] + pair[1])
        first, second = (np.asarray(reader)[both] for reader in pair)
        if not both.any():
            continue
        by_chance = first.var() + second.var() + (first.mean() - second.mean()) ** 2
        if by_chance:
            kappas.append(1 - np.mean((first - second) ** 2) / by_chance)
    return float(np.mean(kappas)) if kappas else None
