"""Whether a tensor fit gives the same anisotropy, diffusivity and direction."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from unrice.arrays import Floats
from unrice.evaluation.safety.phantom import Tissue, head, waves
from unrice.evaluation.safety.trial import Score, Trial, mean_over

SNR, WHITE_B0 = 15, 100.0
B0_VOLUMES, DIRECTIONS = 2, 30  # b is 1000 s/mm^2, so b times a diffusivity in um^2/ms is itself
WHITE_MD = 0.75
# The signal at b = 0, and the diffusivity.
ISOTROPIC: dict[Tissue, tuple[float, float]] = {
    "csf": (300, 3.0),
    "grey": (140, 0.85),
    "nuclei": (90, 0.75),
    "scalp": (30, 1.2),
}
BUNDLES = 4
READING = (
    f"{B0_VOLUMES} volumes at b = 0 and {DIRECTIONS} at b = 1000, at 2 mm, with an SNR of {SNR} in "
    "white matter at b = 0. Its bundles bend and meet at sharp borders. Each tensor fit (weighted "
    "least squares) is set against the fit of the noise-free series. 0 is ideal."
)


class Tensors(NamedTuple):
    fa: np.ndarray
    md: np.ndarray
    direction: np.ndarray


def trial(rng: Generator) -> Trial:
    phantom, gradients = head(2), gradient_table()
    weighted = np.linalg.norm(gradients, axis=1)
    signals: dict[Tissue, np.ndarray] = {
        tissue: b0 * np.exp(-weighted * diffusivity)
        for tissue, (b0, diffusivity) in ISOTROPIC.items()
    }
    signals["white"] = _white_matter(rng, phantom.shading.shape, gradients)
    case = phantom.scan(rng, phantom.image(signals), WHITE_B0 / SNR)
    regions = {"White matter": phantom.pure("white"), "Grey matter": phantom.mostly("grey")}
    truths = [fit_tensors(case.truth[region], gradients) for region in regions.values()]

    def score(outputs: Sequence[Floats]) -> Iterator[Score]:
        for (name, region), true in zip(regions.items(), truths, strict=True):
            found = fit_tensors(outputs[0][region], gradients)
            yield Score(f"{name}: FA bias", mean_over(found.fa - true.fa, region), 3)
            yield Score(f"{name}: MD bias, %", mean_over(100 * (found.md / true.md - 1), region), 1)
            if name == "White matter":
                apart = np.abs(found.fa - true.fa)
                yield Score(f"{name}: FA error in a voxel", mean_over(apart, region), 3)
                cosine = np.abs(np.sum(found.direction * true.direction, axis=1)).clip(0, 1)
                angle = mean_over(np.degrees(np.arccos(cosine)), region)
                yield Score(f"{name}: direction error, degrees", angle, 1)

    return Trial("Diffusion tensor", READING, [case], score)


def gradient_table() -> np.ndarray:
    """Zeros for b = 0, then unit vectors on a golden-angle spiral over half the sphere."""
    turn = np.arange(DIRECTIONS)
    height, angle = (turn + 0.5) / DIRECTIONS, turn * np.pi * (3 - np.sqrt(5))
    ring = np.sqrt(1 - height**2)
    spiral = np.column_stack([ring * np.cos(angle), ring * np.sin(angle), height])
    return np.vstack([np.zeros((B0_VOLUMES, 3)), spiral])


def fit_tensors(signals: np.ndarray, gradients: np.ndarray) -> Tensors:
    """For (voxels, volumes): a fit of the logarithm, weighted by an unweighted fit's signal."""
    rows, columns = np.triu_indices(3)
    products = gradients[:, rows] * gradients[:, columns] * np.where(rows == columns, 1, 2)
    design = np.column_stack([-products, np.ones(len(gradients))])
    logs = np.log(signals.astype(float).clip(WHITE_B0 / 1000))
    weights = np.exp(2 * logs @ (design @ np.linalg.pinv(design)))
    weighted = design.T * weights[:, None]
    fitted = np.linalg.solve(weighted @ design, weighted @ logs[..., None])[..., 0]
    tensors = np.zeros((len(signals), 3, 3))
    tensors[:, rows, columns] = fitted[:, :6]
    values, vectors = np.linalg.eigh(tensors, UPLO="U")
    values = values.clip(1e-6)
    fa = np.sqrt(1.5 * values.var(axis=1) / np.mean(values**2, axis=1))
    return Tensors(fa, values.mean(axis=1), vectors[..., -1])


def _white_matter(rng: Generator, shape: tuple[int, ...], gradients: np.ndarray) -> np.ndarray:
    """The signal of cylindrical tensors, with an FA from about 0.3 to 0.85."""
    bundle = np.argmax([waves(rng, 20, shape) for _ in range(BUNDLES)], axis=0)
    bend = np.stack([waves(rng, 30, shape) for _ in range(3)], axis=-1)
    courses = rng.standard_normal((BUNDLES, 3))
    fibre = (courses / np.linalg.norm(courses, axis=1, keepdims=True))[bundle] + 0.3 * bend
    fibre /= np.linalg.norm(fibre, axis=-1, keepdims=True)
    excess = np.linspace(0.25, 0.6, BUNDLES)[bundle] + 0.04 * waves(rng, 12, shape)
    radial = (WHITE_MD * (1 - excess))[..., None]
    along = 3 * (WHITE_MD - radial) * (fibre @ gradients.T) ** 2
    return np.asarray(WHITE_B0 * np.exp(-radial * np.sum(gradients**2, axis=1) - along))
