"""One 3-D frame on its way to a method and back: axes, scale, zeros, NaN and sign."""

import numpy as np

from unrice.arrays import Floats, slice_axis_first
from unrice.inspection import intensity_scale, is_signed, measured, sample
from unrice.methods import Denoiser
from unrice.noise import Noise
from unrice.options import Options
from unrice.resources import Progress

LARGEST = 1e6  # of the reference intensity: keeps a hot voxel's arithmetic finite
FEWEST_VOXELS = 16
BODY = 0.1  # of the reference intensity


class Frame:
    """Works out the noise on creation. Takes and gives arrays in the scan's own axes and units."""

    def __init__(
        self,
        values: Floats,
        affine: np.ndarray,
        denoiser: Denoiser,
        options: Options,
        sigma: float | Floats | None,
    ) -> None:
        self._values, self._denoiser, self._strength = values, denoiser, options.strength
        self._axes = slice_axis_first(values.shape, affine)
        image = np.array(values.transpose(self._axes), order="C")
        known = np.isfinite(image)
        self.non_finite = known.size - int(np.count_nonzero(known))
        image[~known] = 0
        self._valid = self._editable = measured(image) & known
        image[~self._valid] = 0

        self.scale = intensity_scale(image) or 1.0
        with np.errstate(over="ignore"):
            image /= np.float32(self.scale)
        self._image = image.clip(-LARGEST, LARGEST, out=image)
        self.is_blank = self._is_blank()
        if self.is_blank:
            level, texture = np.zeros_like(image), np.zeros(4, np.float32)
        else:
            level, texture = denoiser.estimate(image, self._valid)

        self.signed = is_signed(image, level)
        detect = options.noise == "auto" and options.coils is None
        self.gaussian = options.noise == "gaussian" or (detect and self.signed)
        if sigma is not None:
            given = np.broadcast_to(sigma, values.shape).transpose(self._axes)
            # Where a map is masked the voxels are kept, but the network still sees their noise.
            stated = given > 0
            np.copyto(level, np.minimum(given / self.scale, LARGEST), where=stated)
            self._editable = self._valid & stated
        self._noise = Noise(level, texture, 0 if self.gaussian else options.coils or 1)

    def _is_blank(self) -> bool:
        """Whether there is too little here, or too little change, to hold noise."""
        if np.count_nonzero(self._valid) < FEWEST_VOXELS:
            return True
        first = self._image.flat[self._valid.argmax()]
        return not ((self._image != first) & self._valid).any()

    def sigma(self) -> float:
        """The median noise level over the body."""
        if not self._editable.any():
            return 0.0
        levels = sample(self._noise.sigma)
        body = (np.abs(sample(self._image)) > BODY) & sample(self._editable)
        return float(np.median(levels[body] if body.any() else levels)) * self.scale

    def sigma_map(self) -> Floats:
        return self._in_scan_axes(self._noise.sigma * np.float32(self.scale))

    def denoised(self, progress: Progress) -> Floats:
        if self.is_blank or not self._strength:
            return self._values.copy()
        change = self._denoiser.find_noise(self._image, self._valid, self._noise, progress)
        change *= np.float32(self.scale)
        original = self._values.transpose(self._axes)
        if not self.gaussian:
            np.fmin(change, original, out=change)  # a magnitude is never negative
            change[self._image == 0] = 0
        change[~self._editable] = 0
        change *= np.float32(self._strength)
        return self._in_scan_axes(np.subtract(original, change, out=change))

    def _in_scan_axes(self, values: Floats) -> Floats:
        return values.transpose(np.argsort(self._axes))
