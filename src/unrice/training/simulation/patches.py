"""Batches of training patches, drawn from a slowly renewed pool of rendered blocks."""

from collections import deque
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from unrice.arrays import Floats, network_inputs
from unrice.training.simulation.acquisition import HISTORIES, acquire
from unrice.training.simulation.anatomy import Block, Source, render
from unrice.training.simulation.fields import log_uniform
from unrice.training.simulation.lesions import with_lesions

Shapes = dict[tuple[int, int, int], float]  # with their probabilities
VOLUMES: Shapes = {
    (32, 32, 32): 0.28,
    (40, 40, 40): 0.36,
    (16, 48, 48): 0.28,
    (8, 64, 64): 0.04,
    (4, 64, 64): 0.04,
}
SLICES: Shapes = {(1, 64, 64): 1.0}
TISSUE_MAP_SHARE = 0.33
POOL_SIZE = 48
VOXELS_PER_BLOCK = 500_000  # rendering costs more than noise, so each block serves many patches
HIGHEST_SIGMA = 0.44


class Patches:
    """An endless supply for one thread."""

    def __init__(self, sources: Sequence[Source], rng: Generator) -> None:
        self._sources, self._rng = sources, rng
        self._weights = _source_weights(sources)
        self._pool: deque[Block] = deque(maxlen=POOL_SIZE)
        self._owed = 4.0

    def batch(self, voxels: int, shapes: Shapes = VOLUMES) -> dict[str, Floats]:
        """About this many voxels, in patches of one shape, named as the networks' arguments."""
        rng = self._rng
        self._owed += voxels / VOXELS_PER_BLOCK * (1 if len(self._pool) == POOL_SIZE else 3)
        while self._owed >= 1:
            self._owed -= 1
            source = self._sources[rng.choice(len(self._sources), p=self._weights)]
            self._pool.append(render(rng, source))
        shape = list(shapes)[rng.choice(len(shapes), p=list(shapes.values()))]
        deep = [block for block in self._pool if len(block.clean) >= 0.75 * shape[0]]
        blocks = deep or list(self._pool)
        count = max(round(voxels / int(np.prod(shape))), 1)
        patches = [_patch(rng, blocks[rng.integers(len(blocks))], shape) for _ in range(count)]
        batch = {name: np.stack([patch[name] for patch in patches]) for name in patches[0]}
        return batch | network_inputs(batch["image"], (batch["image"] != 0).astype(np.float32))


def _source_weights(sources: Sequence[Source]) -> np.ndarray:
    """Large and isotropic scans are drawn more often, and tissue maps get a fixed share."""
    is_map = np.array([source.is_tissue_map for source in sources])
    weights = np.sqrt([source.data.size * len(source.data) ** 0.5 for source in sources])
    weights *= [2 if source.is_isotropic else 1 for source in sources]
    for kind, share in ((is_map, TISSUE_MAP_SHARE), (~is_map, 1 - TISSUE_MAP_SHARE)):
        if kind.any():
            weights[kind] *= share / weights[kind].sum()
    return np.asarray(weights / weights.sum())


def _patch(rng: Generator, block: Block, shape: tuple[int, int, int]) -> dict[str, Floats]:
    clean = _cut(rng, block, shape)
    sigma = _noise_level(rng, block.lowest_sigma)
    lesions = np.zeros_like(clean)
    history = rng.choice(list(HISTORIES), p=list(HISTORIES.values()))
    if rng.random() < (0.5 if history == "white" else 0.25):
        # Correlated noise has spots of its own, and a lesion must stand out from those.
        grain = 1 if history == "white" else 1.45
        clean, lesions = with_lesions(rng, clean, sigma, block.thickness, grain)
    scan = acquire(rng, clean, sigma, block.thickness, history)
    volumes = {"clean": scan.clean, "image": scan.noisy, "sigma": scan.sigma, "lesions": lesions}
    texture = scan.texture
    if len(set(clean.shape)) == 1 and rng.random() < 0.2:  # bare arrays may be sliced any way
        axes = rng.permutation(3)
        volumes = {name: volume.transpose(axes) for name, volume in volumes.items()}
        texture = texture[[*axes, 3]]
    patch = {"texture": texture, "coils": np.array([scan.coils], np.float32)}
    for name, volume in volumes.items():
        patch[name] = np.full((1, *shape), sigma if name == "sigma" else 0, np.float32)
        patch[name][0][tuple(map(slice, volume.shape))] = volume
    return patch


def _cut(rng: Generator, block: Block, shape: tuple[int, int, int]) -> Floats:
    """A random crop, often smaller than the patch, as the ends of odd-sized volumes are."""
    clean = block.clean if rng.random() < 0.5 else block.clean.transpose(0, 2, 1)
    clean = np.flip(clean, tuple(np.flatnonzero(rng.random(3) < 0.5)))
    sizes = np.array(shape)
    if rng.random() < 0.25:
        sizes -= rng.integers((min(shape[0], 4), 8, 8))
    if shape[0] == 4:
        sizes[0] = rng.integers(2, 5)
    sizes = np.minimum(sizes, clean.shape)
    starts = rng.integers(np.array(clean.shape) - sizes + 1)
    return np.ascontiguousarray(
        clean[tuple(slice(a, a + n) for a, n in zip(starts, sizes, strict=True))]
    )


def _noise_level(rng: Generator, lowest: float) -> float:
    if lowest == 0 and rng.random() < 0.14:
        return log_uniform(rng, 0.0007, 0.008)
    return log_uniform(rng, min(max(lowest, 0.007), HIGHEST_SIGMA / 2), HIGHEST_SIGMA)
