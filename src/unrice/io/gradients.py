"""Diffusion gradient tables, as the .bval and .bvec files of FSL and BIDS."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from unrice.io.formats import beside

SUFFIXES = (".bval", ".bvec", ".bvals", ".bvecs")


def table_files(path: Path) -> dict[str, Path]:
    return {suffix: file for suffix in SUFFIXES if (file := beside(path, suffix))}


def tables(
    b_values: np.ndarray, directions: np.ndarray | None, affine: np.ndarray
) -> dict[str, bytes]:
    """The files' contents, from one direction for each volume along the scan's own voxel axes.

    Where no direction is known there is no .bvec, as one of zeros would pass for a measurement.
    """
    contents = {".bval": _line(b_values)}
    if directions is not None and directions[b_values > 0].any():
        lengths = np.linalg.norm(directions, axis=1, keepdims=True)
        units = directions / np.where(lengths > 0, lengths, 1) * (b_values[:, None] > 0)
        if np.linalg.det(affine[:3, :3]) > 0:
            units[:, 0] *= -1  # FSL's voxel axes are always left-handed
        contents[".bvec"] = b"".join(map(_line, units.T))
    return contents


def along_voxel_axes(directions: np.ndarray, affine: np.ndarray) -> np.ndarray:
    """From rows of RAS directions."""
    axes = affine[:3, :3]
    return np.asarray(directions @ (axes / np.linalg.norm(axes, axis=0)))


def _line(numbers: Iterable[float]) -> bytes:
    return (" ".join(f"{round(number, 6) + 0:g}" for number in numbers) + "\n").encode()
