"""The default method: a 3-D U-Net, told the local noise level by its own estimator."""

import threading

import numpy as np

from unrice.arrays import Bools, Floats, network_inputs
from unrice.methods.estimator import Estimator
from unrice.methods.runtime import Graph
from unrice.methods.tiling import cut, plan_tiles
from unrice.noise import Noise
from unrice.resources import Progress
from unrice.weights import ModelFile

TILE_VOXELS = 1_500_000  # in float32; this is what bounds the memory in use
SMALLEST_SIGMA = 1e-9


class UNet:
    def __init__(self, model: ModelFile, threads: int) -> None:
        self.name, self.weights = model.name, model.sha256
        self._grid, self._reach = tuple(model.manifest["grid"]), int(model.manifest["reach"])
        self._graph = Graph(model.graphs["denoiser"], threads)
        self._estimator = Estimator(model, threads)
        # Held for a whole volume, or two volumes of different shapes would recompile at each tile.
        self._lock = threading.Lock()

    def estimate(self, image: Floats, valid: Bools) -> tuple[Floats, Floats]:
        return self._estimator(image, valid)

    def find_noise(self, image: Floats, valid: Bools, noise: Noise, progress: Progress) -> Floats:
        with self._lock:
            return self._in_tiles(image, valid, noise, progress)

    def _in_tiles(self, image: Floats, valid: Bools, noise: Noise, progress: Progress) -> Floats:
        found = np.zeros(image.shape, np.float32)
        voxels = TILE_VOXELS * (2 if self._graph.uses_bfloat16 else 1)
        tiles = plan_tiles(image.shape, self._grid, self._reach, voxels)
        for done, tile in enumerate(tiles, 1):
            if valid[tile.core].any():
                sigma = cut(noise.sigma, tile.window, fill=1)
                (in_sigmas,) = self._graph(
                    **network_inputs(cut(image, tile.window), cut(valid, tile.window)),
                    sigma=np.maximum(sigma, SMALLEST_SIGMA, out=sigma),
                    texture=noise.texture[None],
                    coils=np.array([[noise.coils]], np.float32),
                )
                core = in_sigmas[0, 0][tile.core_in_window]
                np.multiply(core, noise.sigma[tile.core], out=found[tile.core])
            progress(done / len(tiles))
        return found
