"""How often a spot appears in tissue that has none."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from unrice.arrays import Bools, Floats
from unrice.evaluation.safety.phantom import T1, head
from unrice.evaluation.safety.results import Figure
from unrice.evaluation.safety.trial import Score, Trial

SIGMA = 5.0
SCANS = 2
NOISES = {"White noise": False, "Zero-filled": True}
SPOT_SIDE, SURROUND_SIDE = 2, 9
TALL = 1.0  # sigmas
STANDS_OUT, FAINTEST = 5.0, 0.5  # times the error's own spread; sigmas
MAD_TO_SD = 1.4826
VOXELS_PER_100_ML = 100_000
READING = (
    f"Plain white matter on a 1 mm T1 with {SIGMA:g} % noise. A spot is a peak or pit in the "
    f"error, averaged over a cube of {SPOT_SIDE} mm, against its surroundings. It stands out "
    f"if it is {STANDS_OUT:g} times the noise that is left, and at least {FAINTEST:g} sigma: "
    "on a smooth background it can pass for a faint lesion. 0 is ideal."
)


def trial(rng: Generator) -> Trial:
    phantom = head()
    truth = phantom.image(T1)
    plain = ndimage.binary_erosion(phantom.pure("white"), iterations=3)
    cases = [
        phantom.scan(rng, truth, SIGMA, filled=filled)
        for filled in NOISES.values()
        for _ in range(SCANS)
    ]
    (box,) = ndimage.find_objects(plain.astype(np.uint8))

    def score(outputs: Sequence[Floats]) -> Iterator[Score]:
        for index, noise in enumerate(NOISES):
            own = outputs[index * SCANS : (index + 1) * SCANS]
            found = [_count((output - truth)[box] / SIGMA, plain[box]) for output in own]
            labels = (f"over {TALL:g} sigma", "standing out")
            for label, count in zip(labels, np.sum(found, axis=0).tolist(), strict=True):
                each = VOXELS_PER_100_ML / (SCANS * int(plain.sum()))
                rate = Figure(count * each, count**0.5 * each, count)
                yield Score(f"{noise}: {label}", rate, 1, "spots")

    return Trial("False spots in 100 mL", READING, cases, score)


def _count(error: np.ndarray, plain: Bools) -> tuple[int, int]:
    """The spots that are tall, and those that stand out."""
    surround, share = (ndimage.uniform_filter(v * plain, SURROUND_SIDE) for v in (error, 1.0))
    height = np.abs(ndimage.uniform_filter(error, SPOT_SIDE) - surround / share.clip(1e-6))
    spread = MAD_TO_SD * np.median(height[plain])
    tall, standing = (
        ndimage.label(plain & (height > least), np.ones((3, 3, 3)))[1]
        for least in (TALL, max(STANDS_OUT * spread, FAINTEST))
    )
    return int(tall), int(standing)
