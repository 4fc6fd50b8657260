"""Whether T2*, fitted across echoes that sink into the noise, stays the same."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.random import Generator

from unrice.arrays import Floats
from unrice.evaluation.safety.phantom import Tissue, head, waves
from unrice.evaluation.safety.trial import Score, Trial, mean_over

SNR = 15
ECHOES_MS = np.arange(1, 9) * 7.0
# The signal at an echo time of zero, and T2* in ms.
TISSUES: dict[Tissue, tuple[float, float]] = {
    "csf": (80, 200),
    "grey": (110, 60),
    "white": (100, 48),
    "nuclei": (100, 16),
    "scalp": (120, 20),
}
CANDIDATES_MS = np.geomspace(4, 400, 461)  # a step of 1 %
READING = (
    f"{len(ECHOES_MS)} echoes from {ECHOES_MS[0]:g} to {ECHOES_MS[-1]:g} ms, at 2 mm, with an SNR "
    f"of {SNR} in white matter before any decay. The iron-rich nuclei, with a T2* of "
    f"{TISSUES['nuclei'][1]} ms, fall below the noise. Each least-squares fit of an exponential is "
    "set against the fit of the noise-free echoes. 0 is ideal."
)


def trial(rng: Generator) -> Trial:
    phantom = head(2)
    rate = 1 + 0.06 * waves(rng, 12, phantom.shading.shape)[..., None]
    truth = phantom.image(
        {name: start * np.exp(-ECHOES_MS * rate / t2) for name, (start, t2) in TISSUES.items()}
    )
    regions = {
        "White matter": phantom.pure("white"),
        "Grey matter": phantom.mostly("grey"),
        "Nuclei": phantom.pure("nuclei"),
    }
    truths = [fit_t2star(truth[region]) for region in regions.values()]

    def score(outputs: Sequence[Floats]) -> Iterator[Score]:
        for (name, region), true in zip(regions.items(), truths, strict=True):
            error = 100 * (fit_t2star(outputs[0][region]) / true - 1)
            yield Score(f"{name}: bias", mean_over(error, region), 1)
            yield Score(f"{name}: error in a voxel", mean_over(np.abs(error), region), 1)

    case = phantom.scan(rng, truth, TISSUES["white"][0] / SNR)
    return Trial("Error in T2*, %", READING, [case], score)


def fit_t2star(signals: np.ndarray) -> np.ndarray:
    """For (voxels, echoes). The best of unit-length decays is the one most like the signal."""
    decays = np.exp(-ECHOES_MS[:, None] / CANDIDATES_MS)
    likeness = signals @ (decays / np.linalg.norm(decays, axis=0))
    return np.asarray(CANDIDATES_MS[likeness.argmax(axis=1)])
