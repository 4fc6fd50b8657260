"""A slice's diffusion weighting, from the standard elements or from its vendor's own."""

from typing import NamedTuple

import numpy as np
from pydicom import Dataset

from unrice.io.dicom.headers import numbers, private

GE_B_OFFSET = 1e9  # which some releases add to the b-value


class Diffusion(NamedTuple):
    b_value: float
    direction: tuple[float, ...]  # in LPS; zeros where there is none


def diffusion_of(
    dataset: Dataset, item: Dataset | None, csa: dict[str, tuple[float, ...]], axes: np.ndarray
) -> Diffusion | None:
    """`item` is an enhanced frame's MR Diffusion item, and `axes` are the slice's two."""
    standard = dataset if item is None else item
    gradient = (standard.get("DiffusionGradientDirectionSequence") or [standard])[0]
    b_value = (
        numbers(standard.get("DiffusionBValue"))
        or csa.get("B_value")
        or private(dataset, "SIEMENS", 0x0019100C)
        or private(dataset, "PHILIPS", 0x20011003, "<f4")
        or tuple(b % GE_B_OFFSET for b in private(dataset, "GE", 0x00431039))
    )
    if not b_value:
        return None
    direction = (
        _ge_direction(dataset, axes)
        or numbers(gradient.get("DiffusionGradientOrientation"))
        or csa.get("DiffusionGradientDirection")
        or private(dataset, "SIEMENS", 0x0019100E, "<f8")
        or sum((private(dataset, "PHILIPS", 0x200510B0 + axis, "<f4") for axis in range(3)), ())
    )
    return Diffusion(b_value[0], direction if len(direction) == 3 else (0, 0, 0))


def _ge_direction(dataset: Dataset, axes: np.ndarray) -> tuple[float, ...]:
    """GE gives it along the frequency, phase and slice axes. The signs are those of dcm2niix."""
    given = sum((private(dataset, "GE", 0x001910BB + axis) for axis in range(3)), ())
    if len(given) != 3:
        return ()
    frequency, phase, through = given
    across, down = axes / np.linalg.norm(axes, axis=1, keepdims=True)
    if dataset.get("InPlanePhaseEncodingDirection") == "ROW":
        frequency, phase = phase, -frequency
    return tuple((-frequency * across - phase * down + through * np.cross(across, down)).tolist())
