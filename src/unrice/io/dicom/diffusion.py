"""A slice's diffusion weighting, from the standard elements or from its vendor's own."""

from typing import NamedTuple

import numpy as np
from pydicom import Dataset

from unrice.io import gradients
from unrice.io.dicom.headers import numbers, private
from unrice.io.scans import LPS_TO_RAS

GE_B_OFFSET = 1e9  # which some releases add to the b-value
FULL_LENGTH = 0.97  # of a gradient vector whose parts were rounded


class Diffusion(NamedTuple):
    b_value: float
    direction: tuple[float, ...] = (0, 0, 0)  # in LPS; zeros where there is none
    is_nominal: bool = False  # the b-value is the series' largest, and shorter vectors scale it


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
        or private(dataset, "UIH", 0x00651009, "<f8")
    )
    if not b_value:
        return None
    if ge_direction := _ge_direction(dataset, axes):
        return Diffusion(b_value[0], ge_direction, is_nominal=True)
    direction = (
        numbers(gradient.get("DiffusionGradientOrientation"))
        or csa.get("DiffusionGradientDirection")
        or private(dataset, "SIEMENS", 0x0019100E, "<f8")
        or sum((private(dataset, "PHILIPS", 0x200510B0 + axis, "<f4") for axis in range(3)), ())
        or _in_lps(private(dataset, "UIH", 0x00651037, "<f8"), axes)
    )
    return Diffusion(b_value[0], direction) if len(direction) == 3 else Diffusion(b_value[0])


def gradient_tables(volumes: list[Diffusion | None], affine: np.ndarray) -> dict[str, bytes] | None:
    found = [each or Diffusion(0) for each in volumes]
    b_values, in_lps, nominal = (np.array(column, float) for column in zip(*found, strict=True))
    lengths = np.linalg.norm(in_lps, axis=1)
    if lengths[b_values > 0].any():  # else these are trace images, whose b-values hold
        scaled = (nominal > 0) & (lengths < FULL_LENGTH)
        b_values = np.where(scaled, np.rint(b_values * lengths**2), b_values)
    if not b_values.any():
        return None
    directions = gradients.along_voxel_axes(in_lps @ LPS_TO_RAS[:3, :3], affine)
    return gradients.tables(b_values, directions, affine)


def _ge_direction(dataset: Dataset, axes: np.ndarray) -> tuple[float, ...]:
    """GE gives it along the frequency, phase and slice axes. The signs are those of dcm2niix."""
    given = sum((private(dataset, "GE", 0x001910BB + axis) for axis in range(3)), ())
    if len(given) != 3:
        return ()
    frequency, phase, through = given
    if dataset.get("InPlanePhaseEncodingDirection") == "ROW":
        frequency, phase = phase, -frequency
    return _in_lps((-frequency, -phase, through), axes)


def _in_lps(along_slice: tuple[float, ...], axes: np.ndarray) -> tuple[float, ...]:
    """From its parts across the slice, down it and through it."""
    if len(along_slice) != 3:
        return ()
    across, down = axes / np.linalg.norm(axes, axis=1, keepdims=True)
    return tuple(np.dot(along_slice, [across, down, np.cross(across, down)]).tolist())
