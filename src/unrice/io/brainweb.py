"""BrainWeb's .rawb: one unsigned byte a voxel, x fastest, with no header. It is only read.

The site serves only a few grids, and no two have the same size, so the size tells the grid.
"""

from pathlib import Path

import numpy as np
from nibabel.affines import from_matvec
from nibabel.openers import ImageOpener

from unrice.errors import InputError
from unrice.io.scans import ArrayScan, FileScan

START_MM = (-90.0, -126.0, -72.0)
# Each grid's shape, and its voxel in millimetres.
GRIDS = {
    **{(181, 217, round(181 / mm)): (1.0, 1.0, float(mm)) for mm in (1, 3, 5, 7, 9)},
    (256, 256, 181): (1.0, 1.0, 1.0),  # the T1 scans of the twenty normal subjects
    (362, 434, 362): (0.5, 0.5, 0.5),  # and their tissue maps
}
_BY_SIZE = {int(np.prod(shape)): shape for shape in GRIDS}


def read(path: Path) -> FileScan:
    with ImageOpener(str(path)) as stream:
        content = stream.read(max(_BY_SIZE) + 1)
    if (shape := _BY_SIZE.get(len(content))) is None:
        raise InputError(
            "its size fits no BrainWeb grid, such as 181x217x181 bytes: it is cut short, "
            "or is still compressed and needs the suffix .rawb.gz"
        )
    voxel, start = np.array(GRIDS[shape]), np.array(START_MM)
    if has_nominal_start := shape[:2] != (181, 217):
        start += (np.array([180, 216, 180]) - (np.array(shape) - 1) * voxel) / 2
    values = np.frombuffer(content, np.uint8).reshape(shape, order="F")
    scan = ArrayScan(path, values, from_matvec(np.diag(voxel), start))
    if has_nominal_start:
        scan.notes += (
            "a .rawb file holds no position, so it was centred on BrainWeb's usual grid",
        )
    return scan
