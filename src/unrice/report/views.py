"""The slices of one frame that a page may show, kept at a byte a pixel."""

from dataclasses import dataclass

import numpy as np

from unrice.denoising.frame import BODY
from unrice.denoising.series import Result, removed
from unrice.noise import reference_intensity
from unrice.report.pictures import HEAT, Window
from unrice.report.planes import Plane, evenly

MOST_SLICES = 33
MARGIN = 0.15  # of the fullest slice's body: a slice with less is not worth showing
REMOVED_SIGMAS = 3
REMOVED_LEVELS = 15  # odd, so that zero has its own
NOISE_SPAN = 1.5  # the map's window is never narrower than this ratio either side of its median


@dataclass(frozen=True, eq=False)
class Stack:
    """One plane's slices, by voxel index: the pixels of input, output and what was removed."""

    plane: Plane
    length: int
    slices: dict[int, tuple[np.ndarray, ...]]
    middle: int
    sigma: np.ndarray  # of the middle slice

    def by_priority(self) -> list[int]:
        """The middle slice, then always the one farthest from those taken or from the ends."""
        indices = np.array(list(self.slices))
        order = [self.middle]
        distance = np.minimum(indices - indices[0], indices[-1] - indices) + 1
        while len(order) < len(indices):
            distance = np.minimum(distance, np.abs(indices - order[-1]))
            order.append(int(indices[distance.argmax()]))
        return order


class View:
    """Input and output share one window. What was removed has a narrower one, centred on zero."""

    def __init__(self, result: Result, planes: list[Plane], sigma: float) -> None:
        assert result.sigma is not None
        step = max(round((result.noisy.size / 2**20) ** (1 / 3)), 1)
        noisy, denoised, sigmas = (
            values[::step, ::step, ::step]
            for values in (result.noisy, result.denoised, result.sigma)
        )
        brightest = reference_intensity(noisy) or 1.0
        body = np.abs(denoised) > BODY * brightest
        signed = np.mean(denoised < -BODY * brightest) > 0.01
        self.image = Window(-brightest if signed else 0.0, brightest)
        most_removed = reference_intensity(removed(noisy, denoised))
        spread = max(REMOVED_SIGMAS * sigma, most_removed) or brightest
        self.removed = Window(-spread, spread, REMOVED_LEVELS)
        low, high = np.percentile(sigmas[body], (1, 99)) if body.any() else (0, 0)
        low, high = min(low, sigma / NOISE_SPAN), max(high, sigma * NOISE_SPAN) or 1
        self.noise = Window(float(low), float(high), 64, HEAT)
        self.stacks = [self._stack(result, plane, body, step) for plane in planes]

    def _stack(self, result: Result, plane: Plane, body: np.ndarray, step: int) -> Stack:
        assert result.sigma is not None
        length, areas = result.noisy.shape[plane.axes[0]], body.sum(axis=plane.axes[1:])
        first, last = step * np.flatnonzero(areas >= MARGIN * areas.max())[[0, -1]]
        indices = evenly(first, min(last + step, length) - 1, MOST_SLICES).tolist()
        slices: dict[int, tuple[np.ndarray, ...]] = {}
        for index in indices:
            noisy, denoised = plane.cut(result.noisy, index), plane.cut(result.denoised, index)
            taken = self.removed.quantise(removed(noisy, denoised))
            slices[index] = (self.image.quantise(noisy), self.image.quantise(denoised), taken)
        centre = step * np.average(np.arange(len(areas)), weights=areas + 1e-9)
        middle = min(indices, key=lambda index: abs(index - centre))
        sigma = plane.cut(result.sigma, middle)
        sigma[~(np.abs(plane.cut(result.noisy, middle)) > 0)] = np.nan  # masked, so not measured
        return Stack(plane, length, slices, middle, self.noise.quantise(sigma))

    def data_urls(self, stack: Stack, index: int) -> list[str]:
        windows = (self.image, self.image, self.removed)
        return [w.data_url(pixels) for w, pixels in zip(windows, stack.slices[index], strict=True)]
