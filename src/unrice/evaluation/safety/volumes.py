"""Whether grey and white matter keep their volumes, against a phantom's true tissue map."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from unrice.arrays import Floats
from unrice.errors import InputError
from unrice.evaluation.safety.trial import Case, Score, Trial, mean_over
from unrice.evaluation.segmentation import CSF, GREY_MATTER, WHITE_MATTER, classify_tissues
from unrice.noise import add_rician_noise
from unrice.volume import Volume

PERCENTS = (3, 9)
TISSUES = (CSF, GREY_MATTER, WHITE_MATTER)
MATTER = {"Grey": GREY_MATTER, "White": WHITE_MATTER}
READING = (
    "One classifier labels every image inside the true brain mask, and its volumes are set against "
    "the true map's. Noise is a percentage of the T1's maximum. The Truth column is the "
    "classifier's own error on the clean image: a method's drift is its distance from that."
)


def trial(rng: Generator, t1: Volume, tissue_map: Volume) -> Trial:
    clean, labels = _brain_box(t1, tissue_map)
    brain = np.isin(labels, TISSUES)
    true = labels[brain]
    seeds, peak = rng.integers(2**32, size=len(PERCENTS)).tolist(), float(t1.data.max())
    cases = [
        Case(clean.data, add_rician_noise(clean, percent, reference=peak, seed=seed))
        for percent, seed in zip(PERCENTS, seeds, strict=True)
    ]

    def score(outputs: Sequence[Floats]) -> Iterator[Score]:
        for percent, output in zip(PERCENTS, outputs, strict=True):
            found = classify_tissues(output, brain)[brain]
            for name, label in MATTER.items():
                excess = ((found == label) * 1.0 - (true == label)) / np.mean(true == label)
                yield Score(
                    f"{name} matter at {percent} % noise", mean_over(100 * excess, brain), 1
                )
            wrong = mean_over(100.0 * (found != true), brain)
            yield Score(f"Voxels mislabelled at {percent} % noise", wrong, 1)

    return Trial("Error in tissue volume, %", READING, cases, score)


def _brain_box(t1: Volume, tissue_map: Volume) -> tuple[Volume, np.ndarray]:
    """Both, cut to the brain. BrainWeb's map lacks the T1's last plane along each axis."""
    sides = (t1.shape, tissue_map.shape)
    if (
        any(len(shape) != 3 for shape in sides)
        or np.abs(np.subtract(*sides)).max() > 1
        or not np.allclose(t1.affine, tissue_map.affine, atol=1e-3)
    ):
        raise InputError("the T1 and its tissue map must be 3-D images on the same grid")
    labels = tissue_map.data[tuple(map(slice, t1.shape))]
    if (labels != labels.round()).any() or not np.isin(TISSUES, labels).all():
        raise InputError("a tissue map labels CSF 1, grey matter 2 and white matter 3")
    (box,) = ndimage.find_objects(np.isin(labels, TISSUES).astype(np.uint8))
    return replace(t1, data=t1.data[box], header=None), labels[box]
