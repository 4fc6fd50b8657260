"""Running the noise estimator over a volume, block by block."""

import itertools
import threading
from collections.abc import Sequence

import numpy as np

from unrice.arrays import Bools, Floats, network_inputs
from unrice.methods.noise_map import Cells
from unrice.methods.runtime import CpuGraph
from unrice.methods.tiling import cut, round_up
from unrice.weights import ModelFile, read_model

BLOCK_VOXELS = 40**3  # about the size of a training patch, over which the network pools
BLOCK_DEPTH = 40
LARGE = 2_500_000  # voxels
HOT = 5.0  # of the reference intensity
NEGLIGIBLE = 1e-3  # the smooth tails that splines leave in a mask would pass for a noise-free scan


class Estimator:
    def __init__(self, model: ModelFile, threads: int) -> None:
        self._cell = tuple(model.manifest["cell"])
        self._graph = CpuGraph(model.graphs["estimator"], threads, exact=True)
        self._lock = threading.Lock()

    def __call__(self, image: Floats, valid: Bools) -> Cells:
        with self._lock:
            return self._cells(image, valid)

    def _cells(self, image: Floats, valid: Bools) -> Cells:
        """In a large volume, every other layer of cells is evidence enough."""
        stride = 2 if image.size > LARGE and len(image) > 2 * BLOCK_DEPTH else 1
        spacing = (stride * self._cell[0], *self._cell[1:])
        block = _block_shape(image.shape, spacing, stride)
        counts = [-(-size // side) for size, side in zip(image.shape, block, strict=True)]
        sides = [side // step for side, step in zip(block, spacing, strict=True)]
        cells = Cells.empty([n * side for n, side in zip(counts, sides, strict=True)], spacing)
        within = (np.arange(block[0]) - (spacing[0] - self._cell[0]) // 2) % spacing[0]
        slices = np.flatnonzero(within < self._cell[0])
        for index in itertools.product(*map(range, counts)):
            window = _box(index, block)
            if not valid[window].any():
                continue
            values = cut(image, window)
            size = np.abs(values)
            usable = cut(valid, window) * ((size < HOT) & ((size > NEGLIGIBLE) | (size == 0)))
            seen = network_inputs(values * usable, usable)
            seen = {name: each.take(slices, axis=2) for name, each in seen.items()}
            log_sigma, spread, texture = self._graph(**seen)
            filled, place = self._cell_means(seen["valid"]), _box(index, sides)
            cells.log_sigma[place] = log_sigma[0, 0]
            cells.precision[place] = np.minimum(4 * filled, 1) / spread[0, 0] ** 2
            cells.brightness[place] = self._cell_means(np.abs(seen["image"]))
            cells.texture[place] = texture[0]
        return cells

    def _cell_means(self, block: Floats) -> Floats:
        (depth, rows, columns), (a, b, c) = block.shape[2:], self._cell
        cells = block.reshape(depth // a, a, rows // b, b, columns // c, c)
        means: Floats = cells.sum(axis=1).sum(axis=2).sum(axis=3) / (a * b * c)
        return means


class SharedEstimator:
    """Gives a method that has no estimator of its own the default model's."""

    def __init__(self, threads: int) -> None:
        default = read_model("unet")
        self.weights = default.sha256
        self._estimator = Estimator(default, threads)

    def estimate(self, image: Floats, valid: Bools) -> Cells:
        return self._estimator(image, valid)


def _block_shape(shape: Sequence[int], cell: Sequence[int], stride: int) -> list[int]:
    """Sides that divide the volume evenly, in whole cells."""

    def even(size: int, longest: float, multiple: int) -> int:
        return round_up(size / np.ceil(size / longest), multiple)

    depth = even(shape[0], stride * BLOCK_DEPTH, cell[0])
    side = (stride * BLOCK_VOXELS / depth) ** 0.5
    return [depth, even(shape[1], side, cell[1]), even(shape[2], side, cell[2])]


def _box(index: Sequence[int], sides: Sequence[int]) -> tuple[slice, ...]:
    return tuple(slice(i * side, (i + 1) * side) for i, side in zip(index, sides, strict=True))
