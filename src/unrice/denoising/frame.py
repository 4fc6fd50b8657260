"""One 3-D frame on its way to a method and back: axes, scale, zeros, NaN and sign."""

from collections.abc import Callable

import numpy as np

from unrice.arrays import Bools, Floats, Sliceable, slice_axis_first
from unrice.denoising.air import noise_floor, speckle, with_air_read
from unrice.inspection import intensity_scale, is_signed, measured, sample
from unrice.methods import Denoiser
from unrice.methods.noise_map import Cells, NoiseMap, noise_map
from unrice.noise import Noise
from unrice.options import Options
from unrice.resources import Progress

LARGEST = 1e6  # of the reference intensity: keeps a hot voxel's arithmetic finite
FEWEST_VOXELS = 16
BODY = 0.1  # of the reference intensity


class Frame:
    """Takes and gives arrays in the scan's own axes and units. Call `assess` before the rest."""

    def __init__(
        self, values: Floats, affine: np.ndarray, denoiser: Denoiser, options: Options
    ) -> None:
        self._values, self._denoiser, self._options = values, denoiser, options
        self._axes = slice_axis_first(values.shape, affine)
        image = np.array(values.transpose(self._axes), order="C")
        unknown = ~np.isfinite(image)
        self.non_finite = int(np.count_nonzero(unknown))
        np.copyto(image, 0, where=unknown)
        self._valid: Bools = measured(image, only_patches=options.noise == "gaussian") & ~unknown
        is_magnitude = options.noise == "rician" or options.coils is not None
        air = None if is_magnitude else speckle(image, self._valid)
        self.is_ratio = air is not None
        if air is not None:
            self._valid &= ~air
        image *= self._valid

        self.scale = intensity_scale(image) or 1.0
        with np.errstate(over="ignore"):
            image /= np.float32(self.scale)
        self._image = image.clip(-LARGEST, LARGEST, out=image)
        self.is_blank = self._is_blank()

    def _is_blank(self) -> bool:
        """Whether there is too little here, or too little change, to hold noise."""
        if np.count_nonzero(self._valid) < FEWEST_VOXELS:
            return True
        first = self._image.flat[self._valid.argmax()]
        planes = zip(self._image, self._valid, strict=True)
        return not any(((plane != first) & valid).any() for plane, valid in planes)

    def cells(self) -> Cells:
        """The estimator's local readings, in the scan's units."""
        if self.is_blank:
            return Cells.empty((1, 1, 1), self._image.shape)
        return self._denoiser.estimate(self._image, self._valid).scaled(self.scale)

    def assess(self, sigma: float | Floats | None, best: Callable[[Cells], Cells]) -> None:
        """Work out the noise. `best` may put another volume's readings in place of this one's."""
        options = self._options
        cells = (self.cells() if sigma is not None else best(self.cells())).scaled(1 / self.scale)
        estimated, texture = noise_map(cells, self._image.shape)
        self._strength, self._editable = options.strength, self._valid
        self._level: Sliceable = estimated
        self.signed = is_signed(self._image, self._typical_level())
        detect = options.noise == "auto" and options.coils is None
        self.gaussian = options.noise == "gaussian" or (detect and (self.signed or self.is_ratio))
        self.coils = options.coils
        may_have_floor = self.coils != 1 and not self.gaussian and estimated.at_cells.all()
        if may_have_floor and (
            floor := noise_floor(self._image, self._valid, estimated, texture, self.coils)
        ):
            self.coils = floor.coils
            self._level, _ = noise_map(with_air_read(cells, estimated, floor), self._image.shape)
        if sigma is not None:
            self._take(sigma, estimated)
        self._noise = Noise(self._level, texture, 0 if self.gaussian else self.coils or 1)

    def _take(self, sigma: float | Floats, estimated: NoiseMap) -> None:
        given = np.broadcast_to(sigma, self._values.shape).transpose(self._axes)
        self._editable = self._valid & (given > 0)
        if np.ndim(sigma) == 0:
            level = np.float32(min(float(sigma) / self.scale, LARGEST))
            self._level = np.broadcast_to(level, given.shape)
            return
        # Where a map is masked the voxels are kept, but the network still sees their noise.
        levels = estimated[:, :, :]
        np.copyto(levels, np.minimum(given / self.scale, LARGEST), where=given > 0)
        self._level = levels

    def _typical_level(self) -> float:
        levels = sample(self._level)
        body = (np.abs(sample(self._image)) > BODY) & sample(self._editable)
        return float(np.median(levels[body] if body.any() else levels))

    def sigma(self) -> float:
        """The median noise level over the body."""
        return self._typical_level() * self.scale if self._editable.any() else 0.0

    def sigma_map(self) -> Floats:
        return self._in_scan_axes(self._level[:, :, :] * np.float32(self.scale))

    def denoised(self, progress: Progress) -> Floats:
        if self.is_blank or not self._strength or not self._editable.any():
            return self._values.copy()
        found = self._denoiser.find_noise(self._image, self._valid, self._noise, progress)
        planes = found, self._values.transpose(self._axes), self._image, self._editable
        for change, original, image, editable in zip(*planes, strict=True):  # each stays in cache
            change *= np.float32(self.scale)
            if not self.gaussian:
                np.fmin(change, original, out=change)  # a magnitude is never negative
                editable = editable & (image != 0)
            np.copyto(change, 0, where=~editable)
            change *= np.float32(self._strength)
            np.subtract(original, change, out=change)
        return self._in_scan_axes(found)

    def _in_scan_axes(self, values: Floats) -> Floats:
        return values.transpose(np.argsort(self._axes))
