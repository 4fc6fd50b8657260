"""A scan's frames in turn, with an account of what was found in them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from statistics import median, median_low
from threading import Thread
from typing import cast

import numpy as np

from unrice.arrays import Floats, slice_axis_first
from unrice.denoising.companions import masks, sigmas
from unrice.denoising.frame import Frame
from unrice.denoising.sharing import SharedEstimate
from unrice.methods import Cautious, Preparing, load_method
from unrice.options import Options
from unrice.resources import Progress, part_of, silent, thread_count
from unrice.volume import Image, Scan, frame_count, frame_shape


@dataclass(frozen=True)
class Result:
    noisy: Floats
    denoised: Floats
    sigma: Floats | None  # only on request, to save memory


def removed(noisy: Floats, denoised: Floats) -> Floats:
    """The input less the output, and 0 where the input is NaN or Inf."""
    return np.subtract(noisy, denoised, out=np.zeros_like(noisy), where=np.isfinite(noisy))


class Job:
    """Checks its arguments on creation. The account is complete once its frames are consumed."""

    def __init__(
        self,
        scan: Scan,
        options: Options,
        *,
        sigma: float | Image | None = None,
        mask: Image | None = None,
        progress: Progress = silent,
    ) -> None:
        self.scan, self.options, self.sigma_given = scan, options, sigma is not None
        self._sigmas, self._masks = sigmas(sigma, scan), masks(mask, scan)
        self._progress = progress
        self.denoiser = load_method(options)
        self._shared = SharedEstimate(scan, self.denoiser, options)
        self._coils: list[int] = []
        self._levels: list[tuple[float, float]] = []
        self._kinds: set[str] = set()
        self._notes = dict.fromkeys(scan.notes)
        self._non_finite = 0

    def denoise(self, *, with_sigma: bool = False) -> Iterator[Result]:
        with self._preparing():
            for noisy, progress in self._frames():
                frame = self._inspect(noisy)
                denoised = frame.denoised(progress)
                if (mask := next(self._masks)) is not None:
                    np.copyto(denoised, noisy, where=~mask)
                result = Result(noisy, denoised, frame.sigma_map() if with_sigma else None)
                del frame
                yield result

    @contextmanager
    def _preparing(self) -> Iterator[None]:
        """Lets a spare core get the method ready meanwhile."""
        helper = Thread(target=self._prepare)
        has_work = isinstance(self.denoiser, Preparing) and self.options.strength
        if has_work and thread_count(self.options.threads) > 1:
            with suppress(RuntimeError):  # no thread can start once Python is shutting down
                helper.start()
        try:
            yield
        finally:
            if helper.is_alive():
                helper.join()

    def _prepare(self) -> None:
        shape = frame_shape(self.scan.shape)
        axes = slice_axis_first(shape, self.scan.affine)
        with suppress(Exception):  # denoising meets the same failure, and reports it
            cast(Preparing, self.denoiser).prepare(tuple(shape[axis] for axis in axes))

    def estimate(self) -> Iterator[Floats]:
        """Each frame's noise map."""
        for noisy, _ in self._frames():
            yield self._inspect(noisy).sigma_map()

    def _frames(self) -> Iterator[tuple[Floats, Progress]]:
        for index, values in enumerate(self.scan.frames()):
            progress = part_of(self._progress, index, frame_count(self.scan.shape))
            yield values, progress
            progress(1)

    def _inspect(self, values: Floats) -> Frame:
        frame = Frame(values, self.scan.affine, self.denoiser, self.options)
        frame.assess(next(self._sigmas), self._shared.best_for)
        self._non_finite += frame.non_finite
        if frame.is_blank:
            self._notes["a constant or nearly empty volume was left as it is"] = None
            return frame
        sigma = frame.sigma()
        self._levels.append((sigma, 100 * sigma / frame.scale))
        self._kinds.add("gaussian" if frame.gaussian else "rician")
        self._coils += [frame.coils] if frame.coils else []
        if isinstance(self.denoiser, Cautious):
            rician = not frame.gaussian and (frame.coils or 1) == 1
            percent = self._levels[-1][1]
            cautions = self.denoiser.cautions(percent, sigma_given=self.sigma_given, rician=rician)
            self._notes |= dict.fromkeys(cautions)
        if frame.is_ratio:
            self._notes["an MP2RAGE ratio image: the speckle in its air was left as it is"] = None
        if frame.signed and not frame.gaussian:
            self._notes["signed data was treated as a magnitude, so negatives became 0"] = None
        elif frame.signed and self.options.noise == "auto":
            self._notes["signed data: the noise was treated as Gaussian"] = None
        return frame

    @property
    def sigma(self) -> float:
        return median([sigma for sigma, _ in self._levels] or [0.0])

    @property
    def percent(self) -> float:
        return median([percent for _, percent in self._levels] or [0.0])

    @property
    def coils(self) -> int | None:
        """The number that was given, or counted from the air."""
        return median_low(self._coils) if self._coils else self.options.coils

    @property
    def noise(self) -> str:
        return "mixed" if len(self._kinds) > 1 else next(iter(self._kinds), "none")

    @property
    def notes(self) -> tuple[str, ...]:
        counted = {
            "NaN or Inf voxel(s) were left as they are": self._non_finite,
            "volume(s) took their noise map from a clearer one": self._shared.borrowers,
        }
        return (*self._notes, *(f"{count:,} {what}" for what, count in counted.items() if count))
