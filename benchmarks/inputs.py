"""The speed benchmark's noisy inputs, small and large, all cut or resampled from one clean head."""

import sys
from pathlib import Path

import nibabel as nib
import numpy as np
from scipy import ndimage

import unrice

PERCENT = 5
VOLUMES = 100


class Inputs:
    def __init__(self, clean: Path, folder: Path) -> None:
        self._head, self.folder = unrice.load(clean).data, folder

    def slice(self) -> Path:
        middle = self._head[:, :, self._head.shape[2] // 2]
        return self._noisy("slice", _resized(middle, (256, 256))[..., None], (0.9, 0.9, 5))

    def thick(self) -> Path:
        return self._noisy("thick", _resized(self._head, (320, 320, 28)), (0.7, 0.7, 5))

    def head(self) -> Path:
        return self._noisy("head", self._head, (1, 1, 1))

    def fine(self) -> Path:
        """Ten times the voxels."""
        shape = [round(side * 10 ** (1 / 3)) for side in self._head.shape]
        return self._noisy("fine", _resized(self._head, shape), (0.46, 0.46, 0.46))

    def series(self) -> Path:
        volumes = np.repeat(_resized(self._head, (64, 64, 36))[..., None], VOLUMES, axis=3)
        return self._noisy("series", volumes, (3, 3, 4))

    def dicom(self) -> Path:
        """The 1 mm head, with a file for each slice."""
        sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
        from dicom_builder import write_series

        values = unrice.load(self.head()).data
        return write_series(self.folder / "dicom", values * (4000 / values.max()))

    def _noisy(self, name: str, clean: np.ndarray, voxel_mm: tuple[float, ...]) -> Path:
        path = self.folder / f"{name}.nii.gz"
        if not path.exists():
            noisy = unrice.add_rician_noise(clean, PERCENT, seed=0)
            unrice.save(nib.Nifti1Image(noisy, np.diag([*voxel_mm, 1])), path)
        return path


def _resized(values: np.ndarray, shape: tuple[int, ...] | list[int]) -> np.ndarray:
    return ndimage.zoom(values, np.divide(shape, values.shape), order=1)
