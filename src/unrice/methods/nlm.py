"""Non-local means (Buades, Coll and Morel 2005), by scikit-image."""

from dataclasses import dataclass

import numpy as np
from skimage.restoration import denoise_nl_means

from unrice.arrays import Bools, Floats
from unrice.inspection import has_thin_slices
from unrice.methods.classical import ClassicalMethod, Plan, for_level

FEWEST_SLICES = 4  # for patches in 3-D
SLAB = 32  # slices


@dataclass(frozen=True)
class Settings:
    side: int
    radius: int  # of the search
    h: float  # in sigmas

    def average(self, noisy: Floats, valid: Bools) -> Floats:
        """Remove white Gaussian noise of sigma 1."""
        # In float32, the running sums of a large image would swallow the patches' distances.
        image = (noisy[0] if len(noisy) == 1 else noisy).astype(np.float64)
        # scikit-image's patches lie half a voxel off centre, which a mirrored pass evens out.
        straight, mirrored = (
            denoise_nl_means(view, self.side, self.radius, self.h, sigma=1.0)
            for view in (image, np.flip(image))
        )
        return np.asarray((straight + np.flip(mirrored)) / 2, np.float32).reshape(noisy.shape)


# The best PSNR on the training scans, by the highest noise level for which each is meant.
IN_PLANE = {
    0.02: Settings(side=3, radius=3, h=0.85),
    0.04: Settings(side=5, radius=3, h=1.0),
    0.075: Settings(side=5, radius=3, h=0.9),
    0.125: Settings(side=5, radius=3, h=0.8),
    0.175: Settings(side=11, radius=3, h=0.7),
    0.225: Settings(side=17, radius=4, h=0.6),
    0.275: Settings(side=13, radius=5, h=0.55),
    np.inf: Settings(side=17, radius=5, h=0.5),
}
IN_VOLUME = {
    0.04: Settings(side=3, radius=1, h=0.7),
    0.075: Settings(side=3, radius=2, h=0.55),
    0.135: Settings(side=5, radius=2, h=0.55),
    0.235: Settings(side=5, radius=2, h=0.5),
    np.inf: Settings(side=9, radius=2, h=0.45),
}


class NonLocalMeans(ClassicalMethod):
    name = "nlm"

    def plan(self, image: Floats, valid: Bools, level: float) -> Plan:
        if len(image) < FEWEST_SLICES or not has_thin_slices(image, valid):
            return Plan(for_level(IN_PLANE, level).average)
        settings = for_level(IN_VOLUME, level)
        return Plan(settings.average, slices=SLAB, reach=settings.radius + settings.side // 2)
