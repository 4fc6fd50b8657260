"""How much of a small lesion's contrast survives."""

import copy
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from unrice.arrays import Floats
from unrice.evaluation.safety.phantom import T1, ball, head, lattice
from unrice.evaluation.safety.trial import Score, Trial, mean_of

SIGMA = 5.0
DIAMETERS_MM, STRENGTHS = (2, 3, 5), (1.5, 3, 6)
SCANS, SPACING_MM = 4, 9
READING = (
    f"Bright and dark balls in white matter, on a 1 mm T1 with {SIGMA:g} % noise. The output is "
    "compared with that for the same scan and noise without them. 100 is ideal; more is "
    "exaggeration."
)


class Lesion(NamedTuple):
    scan: int
    diameter: float
    strength: float  # in sigmas; negative if dark
    box: tuple[slice, ...]
    change: Floats

    def percent_kept(self, outputs: Sequence[Floats]) -> float:
        """The least-squares size of the lesion's own profile in what it did to the output."""
        found = outputs[self.scan][self.box] - outputs[0][self.box]
        return float(100 * np.sum(found * self.change) / np.sum(self.change**2))


def trial(rng: Generator) -> Trial:
    phantom = head()
    plain = phantom.image(T1)
    deep = ndimage.binary_erosion(phantom.pure("white"), iterations=3)
    kinds = itertools.cycle(itertools.product((1, -1), DIAMETERS_MM, STRENGTHS))
    truths, lesions = [plain], []
    for scan in range(1, SCANS + 1):
        truths.append(plain.copy())
        for site in lattice(rng, deep, SPACING_MM):
            sign, diameter, strength = next(kinds)
            box, cover = ball(site, diameter, rng.uniform(-0.5, 0.5, 3))
            change = np.float32(sign * strength * SIGMA) * cover
            truths[scan][box] += change
            lesions.append(Lesion(scan, diameter, sign * strength, box, change))
    groups = {
        f"{size} mm, {height:g} sigma": [
            each for each in lesions if (each.diameter, abs(each.strength)) == (size, height)
        ]
        for size, height in itertools.product(DIAMETERS_MM, STRENGTHS)
    }
    groups["All bright"] = [each for each in lesions if each.strength > 0]
    groups["All dark"] = [each for each in lesions if each.strength < 0]

    def score(outputs: Sequence[Floats]) -> Iterator[Score]:
        for label, group in groups.items():
            yield Score(
                label, mean_of([each.percent_kept(outputs) for each in group]), 0, "lesions"
            )

    cases = [phantom.scan(copy.deepcopy(rng), truth, SIGMA) for truth in truths]
    return Trial("Lesion contrast kept, %", READING, cases, score)
