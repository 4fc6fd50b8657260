"""Whether an fMRI series gets steadier, and whether its activations keep their size."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.random import Generator
from scipy import ndimage, special

from unrice.arrays import Bools, Floats
from unrice.evaluation.safety.phantom import Tissue, head, waves
from unrice.evaluation.safety.trial import Score, Trial, mean_of, mean_over

SIGMA, PHYSIOLOGY = 2.5, 0.007  # the second is a share of the signal
VOLUMES, BLOCK, TR_SECONDS = 60, 10, 2.0
EPI: dict[Tissue, float] = {"csf": 135, "grey": 100, "white": 78, "nuclei": 70, "scalp": 25}
CUBES = {4: 12, 2: 40, 1: 100}  # how many of each side, in voxels
GAP = 2
P_VALUE = 0.001
READING = (
    f"{VOLUMES} volumes at 3 mm, in blocks of {BLOCK}, with {SIGMA:g} % thermal noise in grey "
    f"matter. The truth keeps {100 * PHYSIOLOGY:g} % of physiological fluctuation, so its temporal "
    f"SNR is the honest ceiling. Cubes centred on the cortex respond by 1 sigma. 100 % of the "
    f"amplitude is ideal; {100 * P_VALUE:g} % of resting voxels pass p < {P_VALUE:g} by chance."
)


def trial(rng: Generator) -> Trial:
    phantom, response = head(3), _response()
    rest, grey = phantom.image(EPI), phantom.mostly("grey")
    brain = phantom.mostly("grey", "white", "nuclei", "csf")
    cubes, active = _activations(rng, grey, brain)
    resting = brain & ~ndimage.binary_dilation(active, np.ones((3, 3, 3), bool))
    pulse = np.stack([waves(rng, 8, rest.shape) for _ in range(VOLUMES)], axis=-1)
    truth = rest[..., None] * (1 + PHYSIOLOGY * pulse) + SIGMA * active[..., None] * response
    case = phantom.scan(rng, truth.astype(np.float32), SIGMA)
    true_amplitude = _regress(case.truth, response)[0]
    threshold = special.stdtrit(VOLUMES - 2, 1 - P_VALUE)

    def score(outputs: Sequence[Floats]) -> Iterator[Score]:
        amplitude, t, spread = _regress(outputs[0], response)
        steadiness = outputs[0].mean(axis=-1) / spread
        yield Score("Temporal SNR in grey matter", mean_over(steadiness[grey], grey), 1)
        kept = 100 * (1 + (amplitude - true_amplitude) / SIGMA)
        for label, values, decimals in (("Amplitude kept, %", kept, 0), ("Mean t", t, 1)):
            for side in sorted(CUBES):
                figure = mean_of([values[cube].mean() for cube in cubes[side]])
                yield Score(f"{label}: {3 * side} mm", figure, decimals, "cubes")
        passing = mean_over(100.0 * (t[resting] > threshold), resting)
        yield Score("Resting voxels called active, %", passing, 2)

    return Trial("fMRI", READING, [case], score)


def _activations(
    rng: Generator, grey: Bools, brain: Bools
) -> tuple[dict[int, list[tuple[slice, ...]]], Bools]:
    """Cubes by their side, apart from each other and within the brain, and all their voxels."""
    cubes: dict[int, list[tuple[slice, ...]]] = {side: [] for side in CUBES}
    active = np.zeros_like(grey)
    for side, count in CUBES.items():
        for corner in rng.permutation(np.argwhere(grey)) - side // 2:
            cube = tuple(slice(at, at + side) for at in corner)
            near = tuple(slice(max(at - GAP, 0), at + side + GAP) for at in corner)
            if brain[cube].sum() == side**3 and not active[near].any():
                cubes[side].append(cube)
                active[cube] = True
            if len(cubes[side]) == count:
                break
    return cubes, active


def _response() -> np.ndarray:
    """Blocks of rest and task, delayed by a gamma-shaped haemodynamic response. Its peak is 1."""
    seconds = np.arange(BLOCK) * TR_SECONDS
    response = np.convolve(np.arange(VOLUMES) // BLOCK % 2, seconds**5 * np.exp(-seconds))
    return np.asarray(response[:VOLUMES] / response.max())


def _regress(series: Floats, response: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each voxel's amplitude, its t statistic, and the standard deviation of what is left."""
    regressor = response - response.mean()
    centred = series - series.mean(axis=-1, keepdims=True, dtype=float)
    amplitude = centred @ regressor / (regressor @ regressor)
    left = (centred - amplitude[..., None] * regressor).std(axis=-1, ddof=2).clip(1e-6)
    return amplitude, amplitude * np.linalg.norm(regressor) / left, left
