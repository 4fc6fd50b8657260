"""Test images that need no data, and scores for them."""

from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"
PEAK = 100.0

needs_shared_data = pytest.mark.skipif(
    not SHARED_DATA.is_dir(), reason="the real scans in ../shared/data are not present"
)


def tissue_map(shape=(40, 44, 48), seed=0, air=True):
    """Three folded tissues, in an ellipsoid of head or filling the volume."""
    folds = ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal(shape), 3)
    labels = 1 + np.digitize(folds / folds.std(), (-0.6, 0.3))
    radii = np.meshgrid(*(np.linspace(-1, 1, n) * (n > 8) for n in shape), indexing="ij")
    return (labels * (not air or sum(r**2 for r in radii) < 0.85)).astype(np.uint8)


def head(shape=(40, 44, 48), seed=0, air=True):
    intensities = np.float32([0, 0.35, 0.7, 1])[tissue_map(shape, seed, air)]
    return PEAK * ndimage.gaussian_filter(intensities, 0.6)


def rician(clean, sigma=6.0, seed=1, coils=1):
    noise = sigma * np.random.default_rng(seed).standard_normal((2 * coils, *clean.shape))
    return np.sqrt((clean + noise[0]) ** 2 + (noise[1:] ** 2).sum(0)).astype(np.float32)


def rmse(image, clean, where=None):
    where = np.abs(clean) > 0.04 * PEAK if where is None else where
    return float(np.sqrt(np.mean((np.asarray(image) - clean)[where] ** 2)))


def gain(denoised, noisy, clean, where=None):
    """In dB, over the head unless told where."""
    return 20 * np.log10(rmse(noisy, clean, where) / rmse(denoised, clean, where))


def write_nifti(path, data, affine=None):
    nib.save(nib.Nifti1Image(data, np.eye(4) if affine is None else affine), path)
    return path


def read_nifti(path):
    return np.asarray(nib.load(path, mmap=False).dataobj)
