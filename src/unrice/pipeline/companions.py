"""Masks and noise maps from files, whose voxel order depends on their format."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from nibabel.orientations import apply_orientation, inv_ornt_aff, io_orientation

from unrice.errors import InputError
from unrice.io import FilePath, load
from unrice.io.formats import NPY, format_of
from unrice.io.scans import FileScan, is_invertible
from unrice.volume import Volume


def load_for(scan: FileScan, source: FilePath) -> Volume:
    """In the scan's voxel order, if it is in another format. Converters flip and swap axes."""
    volume = load(source)
    kinds = {format_of(Path(source)), format_of(scan.files[0])}
    if len(kinds) == 1:
        return volume
    unplaced = {kind for kind in kinds if kind and not kind.has_geometry}
    if NPY in kinds and unplaced == kinds:
        raise InputError(
            f"{source}: a picture and a .npy array do not agree on which axis comes first; "
            "save it in the scan's format"
        )
    if unplaced or not (is_invertible(scan.affine) and is_invertible(volume.affine)):
        return volume
    values = np.atleast_3d(volume.data)
    turn = io_orientation(np.linalg.solve(scan.affine, volume.affine))
    affine = volume.affine @ inv_ornt_aff(turn, values.shape)
    return replace(volume, data=apply_orientation(values, turn), affine=affine)
