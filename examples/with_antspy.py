"""Denoise an ANTsImage in place of `ants.denoise_image`, and then correct its bias field.

python with_antspy.py IN.nii.gz OUT.nii.gz
"""

import sys

import ants
import numpy as np

import unrice


def denoise_image(image: ants.ANTsImage) -> ants.ANTsImage:
    # Of the geometry, unrice needs only the voxel size, to find which way thick slices lie.
    voxel_mm = (*image.spacing, 1)[:3]
    volume = unrice.Volume(image.numpy(), np.diag([*voxel_mm, 1]))
    return image.clone("float").new_image_like(unrice.denoise(volume).data)


if __name__ == "__main__":
    source, target = sys.argv[1:]
    denoised = denoise_image(ants.image_read(source))
    ants.image_write(ants.n4_bias_field_correction(denoised), target)
