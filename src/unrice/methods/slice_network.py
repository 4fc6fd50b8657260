"""The chapter's network and DnCNN: blind 2-D networks, run on one slice after another."""

import threading

import numpy as np

from unrice.arrays import Bools, Floats
from unrice.inspection import has_thin_slices, intensity_scale
from unrice.methods.estimator import SharedEstimator
from unrice.methods.runtime import Graph, load_graph
from unrice.methods.tiling import plan_tiles
from unrice.noise import Noise
from unrice.resources import Engine, Progress, part_of
from unrice.weights import ModelFile

TILE_PIXELS = 320**2  # this is what bounds the memory in use
FEWEST_SLICES = 32  # to look across them: the side of a training patch
BRIGHTEST = 3.0  # of the reference intensity: training holds nothing brighter
LIFT = 1.0  # in sigmas: the darkest voxels, 2 sigmas below their signal, then put it at about 3
DARKEST_PERCENTILE = 0.5
SMALLEST_SIGMA = 1e-6
LOWEST_PERCENT = 4.0  # a little under the 5 % at which training starts


class SliceNetwork(SharedEstimator):
    """The network knows only Rician noise from one coil, and is never told sigma.

    Other noise is first made to look like that, and only those steps use sigma.
    """

    def __init__(self, model: ModelFile, engine: Engine) -> None:
        super().__init__(engine.threads)
        self.name, self.weights = model.name, model.sha256
        self._reach = int(model.manifest["reach"])
        # One for each plane, or every volume of a series would compile three times.
        self._graphs = [load_graph(model, "denoiser", engine) for _ in range(3)]
        self._lock = threading.Lock()

    def cautions(self, percent: float, *, sigma_given: bool, rician: bool) -> list[str]:
        """What the user should be told about a frame. `rician` means from one coil."""
        notes = []
        if sigma_given and rician:
            notes.append(f"{self.name} is blind: the given sigma does not change what it removes")
        if percent < LOWEST_PERCENT:
            notes.append(f"{self.name} knows 5-35 % noise, and blurs a scan as clean as this one")
        return notes

    def find_noise(self, image: Floats, valid: Bools, noise: Noise, progress: Progress) -> Floats:
        if noise.coils == 1:
            return self._rician_noise(image, valid, progress)
        sigma = np.maximum(noise.sigma[:, :, :], SMALLEST_SIGMA)
        if not noise.coils:
            return image - self._without_gaussian(image, valid, sigma, progress)
        from unrice.methods.stabiliser import stabiliser  # slow to import, and seldom needed

        curves = stabiliser(noise.coils)
        even = (curves.forward(image / sigma) * sigma).astype(np.float32)
        smooth = self._without_gaussian(even, valid, sigma, progress)
        return np.asarray(image - curves.inverse(smooth / sigma) * sigma, np.float32)

    def _without_gaussian(
        self, image: Floats, valid: Bools, sigma: Floats, progress: Progress
    ) -> Floats:
        """The image without its Gaussian noise, and with no bias removed.

        Lifted well clear of zero, it passes for Rician data of amplitude A and mean
        sqrt(A^2 + sigma^2), which is the chapter's equation 6.5.
        """
        lift = max(-float(np.percentile((image - LIFT * sigma)[valid], DARKEST_PERCENTILE)), 0.0)
        lifted = np.maximum(image + lift, 0, dtype=np.float32) * valid
        scale = intensity_scale(lifted) or 1.0
        lifted -= scale * self._rician_noise(lifted / scale, valid, progress)
        # Noise seldom reaches below zero now, so what lies far below it is signal, and is kept.
        return np.asarray(np.hypot(lifted, sigma) - lift + np.minimum(image + lift + 2 * sigma, 0))

    def _rician_noise(self, image: Floats, valid: Bools, progress: Progress) -> Floats:
        """Thin slices have no preferred plane, so the results in all three are averaged."""
        held = np.flatnonzero(valid.any(axis=(1, 2)))
        # Seen from the side, a missing slice is a black line, which would darken its neighbours.
        is_solid = len(held) >= FEWEST_SLICES and np.ptp(held) < len(held)
        planes = 3 if is_solid and has_thin_slices(image, valid) else 1
        total = np.zeros(image.shape, np.float32)
        for axis, graph in enumerate(self._graphs[:planes]):
            slices, sums = np.moveaxis(image, axis, 0), np.moveaxis(total, axis, 0)
            known = np.moveaxis(valid, axis, 0)
            self._accumulate(graph, slices, known, sums, part_of(progress, axis, planes))
        total /= planes
        return total

    def _accumulate(
        self, graph: Graph, image: Floats, valid: Bools, total: Floats, progress: Progress
    ) -> None:
        tiles = plan_tiles(image.shape[1:], (1, 1), self._reach, TILE_PIXELS)
        with self._lock:
            for index, plane in enumerate(image):
                for tile in tiles:
                    if valid[index][tile.core].any():
                        window = plane[tile.window].clip(0, BRIGHTEST)
                        (in_window,) = graph(image=window[None, None])
                        total[index][tile.core] += in_window[0, 0][tile.core_in_window]
                progress((index + 1) / len(image))
