"""The default method: 3-D U-Nets, told the local noise level by their own estimator."""

import math
import threading
from dataclasses import replace
from functools import cached_property

import numpy as np

from unrice.arrays import Bools, Floats, network_inputs
from unrice.methods.estimator import Estimator
from unrice.methods.noise_map import Cells
from unrice.methods.runtime import Graph, load_graph
from unrice.methods.tiling import Tile, cut, plan_tiles
from unrice.noise import Noise
from unrice.resources import Engine, Progress, part_of
from unrice.weights import ModelFile

TILE_VOXELS = 1_200_000  # in float32; this is what bounds the memory in use
SMALLEST_SIGMA = 1e-9
MOST_COILS = 8  # that the networks are told of: they are less exact on higher floors
FLIPS = ((), (1,), (2,), (1, 2))


class UNet:
    def __init__(self, model: ModelFile, engine: Engine) -> None:
        self.name, self.weights = model.name, model.sha256
        self._model, self._engine = model, engine
        self._grid, self._reach = tuple(model.manifest["grid"]), int(model.manifest["reach"])
        self._estimator = Estimator(model, engine.threads)
        # Held for a whole volume, or two volumes of different shapes would recompile at each tile.
        self._lock = threading.Lock()
        if engine.device != "cpu":
            _ = self._volumes  # a missing GPU is reported before any work is done

    def estimate(self, image: Floats, valid: Bools) -> Cells:
        return self._estimator(image, valid)

    def find_noise(self, image: Floats, valid: Bools, noise: Noise, progress: Progress) -> Floats:
        with self._lock:
            run = self._in_a_slice if self._is_flat(image.shape) else self._in_tiles
            return run(image, valid, noise, progress)

    def prepare(self, shape: tuple[int, ...]) -> None:
        with self._lock:
            graph, tiles = self._plan(shape)
            sides = [span.stop - span.start for span in tiles[0].window]
            channels = {"image": 1, "valid": 1, "steps": 3, "sigma": 1}
            shapes = {name: [1, count, *sides] for name, count in channels.items()}
            graph.prepare(shapes | {"texture": [1, 4], "coils": [1, 1]})

    def _is_flat(self, shape: tuple[int, ...]) -> bool:
        return shape[0] == 1 and "slices" in self._model.graphs

    def _plan(self, shape: tuple[int, ...]) -> tuple[Graph, list[Tile]]:
        if self._is_flat(shape):
            return self._slices, plan_tiles(shape, (1, *self._grid[1:]), self._reach, TILE_VOXELS)
        # The narrow network would spend longer on first touching more memory than it saved.
        voxels = TILE_VOXELS * (2 if self._volumes.is_compact and not self._engine.fast else 1)
        return self._volumes, plan_tiles(shape, self._grid, self._reach, voxels)

    @cached_property
    def _volumes(self) -> Graph:
        return load_graph(self._model, "fast" if self._engine.fast else "denoiser", self._engine)

    @cached_property
    def _slices(self) -> Graph:
        return load_graph(self._model, "slices", self._engine)

    def _in_a_slice(self, image: Floats, valid: Bools, noise: Noise, progress: Progress) -> Floats:
        """A slice costs so little that its mirror images can be averaged."""
        flips = FLIPS[: 1 if self._engine.fast else None]
        total = np.zeros_like(image)
        for index, axes in enumerate(flips):
            mirrored = replace(noise, sigma=np.flip(noise.sigma[:, :, :], axes))
            seen = np.flip(image, axes), np.flip(valid, axes), mirrored
            found = self._in_tiles(*seen, part_of(progress, index, len(flips)))
            total += np.flip(found, axes) / len(flips)
        return total

    def _in_tiles(self, image: Floats, valid: Bools, noise: Noise, progress: Progress) -> Floats:
        found = np.zeros(image.shape, np.float32)
        graph, tiles = self._plan(image.shape)
        for done, tile in enumerate(tiles, 1):
            if valid[tile.core].any():
                sigma = cut(noise.sigma, tile.window, fill=1)
                np.maximum(sigma, SMALLEST_SIGMA, out=sigma)
                seen = cut(image, tile.window), cut(valid, tile.window)
                in_sigmas = _tile_noise(graph, *seen, sigma, noise)
                core = tile.core_in_window
                np.multiply(in_sigmas[0, 0][core], sigma[0, 0][core], out=found[tile.core])
            progress(done / len(tiles))
        return found


def _tile_noise(graph: Graph, image: Floats, valid: Floats, sigma: Floats, noise: Noise) -> Floats:
    """In sigmas. A higher floor is lowered to that of MOST_COILS, and the result mapped back."""
    if noise.coils <= MOST_COILS:
        coils = np.array([[noise.coils]], np.float32)
        seen = network_inputs(image, valid)
        return graph(**seen, sigma=sigma, texture=noise.texture[None], coils=coils)[0]
    gain = math.exp(max(noise.texture[3], 0))
    high, low = (gain * math.sqrt(2 * coils - 0.5) for coils in (noise.coils, MOST_COILS))
    lowered = image - (high - low) * sigma * valid
    fewer = replace(noise, coils=MOST_COILS)
    amplitude = (lowered / sigma - _tile_noise(graph, lowered, valid, sigma, fewer)).clip(min=0)
    mean = np.hypot(amplitude, low) + (high - low)
    return np.asarray(image / sigma - np.sqrt(((mean - high) * (mean + high)).clip(min=0)))
