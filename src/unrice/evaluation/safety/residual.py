"""Whether anatomy is removed along with the noise."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from unrice.arrays import Floats
from unrice.denoising.series import Result
from unrice.evaluation.safety.phantom import T1, head
from unrice.evaluation.safety.results import Figure
from unrice.evaluation.safety.trial import Score, Trial, mean_of, mean_over
from unrice.report.measures import ANATOMY_LIMIT, measure

SIGMAS = (1.0, 3.0, 9.0)
SLABS = 4
READING = (
    "A 1 mm T1. Detail lost is the share of the truth's finest detail (what a blur of one voxel "
    "would take) that is missing from the output: 0 is ideal. The edge ratio is the one in "
    "unrice's report, which needs no truth: how much was removed at edges over how much in flat "
    f"tissue. Above {ANATOMY_LIMIT:g}, anatomy shows in the residual."
)


def trial(rng: Generator) -> Trial:
    phantom = head()
    truth = phantom.image(T1)
    detail = truth - ndimage.gaussian_filter(truth, 1)
    brain = phantom.mostly("grey", "white", "nuclei")
    detail = detail[brain] - detail[brain].mean(dtype=float)
    cases = [phantom.scan(rng, truth, sigma) for sigma in SIGMAS]

    def score(outputs: Sequence[Floats]) -> Iterator[Score]:
        for sigma, output in zip(SIGMAS, outputs, strict=True):
            missing = (truth - output)[brain]
            # A weighted mean of ratios that is the least-squares slope of one on the other.
            lost = mean_over(100 * (missing - missing.mean()) / detail, brain, detail**2)
            yield Score(f"Detail lost at {sigma:g} % noise, %", lost, 1)
        for sigma, case, output in zip(SIGMAS, cases, outputs, strict=True):
            ratio = _edge_ratio(case.noisy.data, output, sigma)
            yield Score(f"Edge ratio at {sigma:g} % noise", ratio, 2, "slabs")

    return Trial("Anatomy in the residual", READING, cases, score)


def _edge_ratio(noisy: Floats, output: Floats, sigma: float) -> Figure | None:
    slabs = zip(np.split(noisy, SLABS, axis=2), np.split(output, SLABS, axis=2), strict=True)
    ratios = [
        measure(Result(before, after, np.full_like(before, sigma)), (1, 1, 1)).anatomy
        for before, after in slabs
    ]
    measured = [ratio for ratio in ratios if ratio is not None]
    return mean_of(measured) if measured else None
