"""Denoise a nibabel image, and go on with nilearn.

python with_nilearn.py IN.nii.gz OUT.nii.gz
"""

import sys

import nibabel as nib
from nilearn.image import resample_img

import unrice

source, target = sys.argv[1:]

image = nib.load(source)
print(f"noise: {unrice.estimate_noise(image).percent:.1f} %")
denoised = unrice.denoise(image)  # a nibabel image, with the same affine and header

# Resample afterwards, never before: interpolation spreads each voxel's noise to its neighbours.
two_mm = [[2, 0, 0], [0, 2, 0], [0, 0, 2]]
nib.save(resample_img(denoised, target_affine=two_mm), target)
