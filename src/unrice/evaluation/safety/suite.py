"""Puts each contender through the checks, beside the truth and the noisy input."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

import numpy as np
from numpy.random import Generator

from unrice.errors import InputError
from unrice.evaluation.contenders import Contender, ContenderError
from unrice.evaluation.safety import (
    dark_tissue,
    diffusion,
    fmri,
    lesions,
    relaxometry,
    residual,
    spots,
    volumes,
)
from unrice.evaluation.safety.results import Results, Row, Table
from unrice.evaluation.safety.trial import Trial
from unrice.resources import Progress, part_of, silent
from unrice.volume import Volume

GENERATED: dict[str, Callable[[Generator], Trial]] = {
    "lesions": lesions.trial,
    "spots": spots.trial,
    "residual": residual.trial,
    "dark-tissue": dark_tissue.trial,
    "diffusion": diffusion.trial,
    "relaxometry": relaxometry.trial,
    "fmri": fmri.trial,
}
CHECKS = ("volumes", *GENERATED)  # first, so that a wrong tissue map is refused at once


def run(
    contenders: Sequence[Contender],
    *,
    tissue: tuple[Volume, Volume] | None = None,
    checks: Collection[str] | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Results:
    """Run the safety checks. A contender that fails on one has its reason in that table.

    Parameters
    ----------
    tissue
        A noise-free T1 and its true map (CSF 1, grey matter 2, white matter 3), such as BrainWeb's.
        Without them the "volumes" check is left out. The others generate their scans.
    checks
        Names from `CHECKS`. By default, all.
    seed
        Sets the noise and the lesions. A check's scans do not depend on which others run.
    """
    if seed < 0:
        raise InputError(f"seed must be 0 or more, not {seed}")
    makers = dict(GENERATED)
    if tissue is not None:
        makers["volumes"] = partial(volumes.trial, t1=tissue[0], tissue_map=tissue[1])
    elif "volumes" in (checks or ()):
        raise InputError("the volumes check needs a noise-free T1 and its tissue map")
    if unknown := sorted(set(checks or ()) - set(makers)):
        raise InputError(f"there is no check '{unknown[0]}': choose from {', '.join(CHECKS)}")
    names = [name for name in CHECKS if name in (makers if checks is None else checks)]
    tables = []
    for index, name in enumerate(names):
        trial = makers[name](np.random.default_rng([seed, *name.encode()]))
        tables.append(_table(name, trial, contenders, part_of(progress, index, len(names))))
    columns = ("Truth", "Noisy input", *(contender.name for contender in contenders))
    return Results(columns, tuple(tables), seed)


def _table(name: str, trial: Trial, contenders: Sequence[Contender], progress: Progress) -> Table:
    truth = list(trial.score([case.truth for case in trial.cases]))
    outputs = [case.noisy.data for case in trial.cases]
    columns = [[score.figure for score in scores] for scores in (truth, trial.score(outputs))]
    failures = []
    for index, contender in enumerate(contenders):
        try:
            outputs = [contender(case.noisy) for case in trial.cases]
        except ContenderError as error:
            failures.append(str(error))
            columns.append([None] * len(truth))
        else:
            columns.append([score.figure for score in trial.score(outputs)])
        progress((index + 1) / len(contenders))
    rows = (
        Row(score.label, score.decimals, score.counted, tuple(figures))
        for score, *figures in zip(truth, *columns, strict=True)
    )
    return Table(name, trial.title, trial.reading, tuple(rows), tuple(failures))
