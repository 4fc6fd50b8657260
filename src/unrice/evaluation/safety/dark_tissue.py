"""Whether the noise floor of a magnitude image is taken out of dark tissue, and no more."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from unrice.arrays import Floats
from unrice.evaluation.safety.phantom import T1, ball, head, lattice
from unrice.evaluation.safety.trial import Score, Trial, mean_of, mean_over

SIGMA = 7.0
SNRS = (0.5, 1, 2, 4)
POCKET_MM, CORE_MM, SPACING_MM, POCKET_SCANS = 8, 4, 11, 2
COILS, COILS_SNR = 8, 4
READING = (
    f"The mean error, where sigma is {SIGMA:g} % of a T1's white matter. Pockets are dark balls of "
    f"{POCKET_MM} mm in bright tissue, measured at their core. Wide tissue is all the white matter "
    "of a 2 mm scan, nearly nulled. No method is told the number of coils. 0 is ideal; a negative "
    "figure is too dark."
)


def trial(rng: Generator) -> Trial:
    fine, coarse, centred = head(), head(2), np.zeros(3)
    deep = ndimage.binary_erosion(fine.pure("white"), iterations=2)
    cases, pockets, snrs = [], [], itertools.cycle(SNRS)
    for scan in range(POCKET_SCANS):
        truth = fine.image(T1)
        for site, snr in zip(lattice(rng, deep, SPACING_MM), snrs, strict=False):
            box, cover = ball(site, POCKET_MM, centred)
            truth[box] += cover * (snr * SIGMA - truth[box])
            pockets.append((snr, scan, *ball(site, CORE_MM, centred)))
        cases.append(fine.scan(rng, truth, SIGMA))
    wide = {f"Wide tissue, SNR {snr:g}": (snr, 1) for snr in SNRS}
    wide[f"Wide tissue, SNR {COILS_SNR}, {COILS} coils"] = (COILS_SNR, COILS)
    for snr, coils in wide.values():
        nulled = coarse.image({**T1, "white": snr * SIGMA, "csf": T1["white"]})
        cases.append(coarse.scan(rng, nulled, SIGMA, coils=coils))
    white = ndimage.binary_erosion(coarse.pure("white"))

    def score(outputs: Sequence[Floats]) -> Iterator[Score]:
        errors = [(out - case.truth) / SIGMA for out, case in zip(outputs, cases, strict=True)]
        for snr in SNRS:
            biases = [
                float(np.average(errors[scan][box], weights=core))
                for level, scan, box, core in pockets
                if level == snr
            ]
            yield Score(f"Pockets, SNR {snr:g}", mean_of(biases), 2, "pockets")
        for label, error in zip(wide, errors[POCKET_SCANS:], strict=True):
            yield Score(label, mean_over(error[white], white), 2)

    return Trial("Bias in dark tissue, in sigmas", READING, cases, score)
