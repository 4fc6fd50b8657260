"""One of DIPY's denoisers, blind and with its defaults, as a command.

python benchmarks/dipy_peer.py nlmeans|mppca IN OUT
"""

import sys

import nibabel
import numpy as np
from dipy.denoise.localpca import mppca
from dipy.denoise.nlmeans import nlmeans
from dipy.denoise.noise_estimate import estimate_sigma


def blind_nlmeans(data: np.ndarray) -> np.ndarray:
    sigmas = estimate_sigma(data)  # one for each volume
    return nlmeans(data, sigmas if data.ndim == 4 else float(sigmas[0]), rician=True)


if __name__ == "__main__":
    method, source, target = sys.argv[1:]
    image = nibabel.load(source)
    output = {"nlmeans": blind_nlmeans, "mppca": mppca}[method](image.get_fdata(dtype=np.float32))
    nibabel.save(nibabel.Nifti1Image(output, image.affine), target)
