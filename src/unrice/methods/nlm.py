"""Non-local means (Buades, Coll and Morel 2005), by scikit-image."""

from functools import partial

import numpy as np
from skimage.restoration import denoise_nl_means

from unrice.arrays import Bools, Floats
from unrice.methods.classical import ClassicalMethod, Plan


class NonLocalMeans(ClassicalMethod):
    name = "nlm"

    def plan(self, image: Floats, valid: Bools, level: float) -> Plan:
        return Plan(partial(_average, 5, 6, 0.7))


def _average(patch: int, search: int, h: float, image: Floats, valid: Bools) -> Floats:
    values = (image[0] if len(image) == 1 else image).astype(np.float64)
    smooth = denoise_nl_means(values, patch, search, h, sigma=1.0, preserve_range=True)
    return np.asarray(smooth, np.float32).reshape(image.shape)
