"""Denoising as a TorchIO transform, which leaves label maps alone.

python with_torchio.py IN.nii.gz OUT.nii.gz
"""

import sys

import torch
import torchio as tio

import unrice


class Denoise(tio.IntensityTransform):
    def apply_transform(self, subject: tio.Subject) -> tio.Subject:
        for image in self.get_images(subject):
            # TorchIO puts channels first, and unrice takes them last, as a series.
            series = unrice.Volume(image.data.movedim(0, -1).numpy(), image.affine)
            image.set_data(torch.from_numpy(unrice.denoise(series).data).movedim(-1, 0))
        return subject


if __name__ == "__main__":
    source, target = sys.argv[1:]
    preprocess = tio.Compose([Denoise(), tio.ZNormalization()])
    preprocess(tio.ScalarImage(source)).save(target)
