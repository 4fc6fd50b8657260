"""The planes of a scan, turned the way a radiologist looks at them."""

from dataclasses import dataclass

import numpy as np
from nibabel.analyze import AnalyzeHeader
from nibabel.orientations import io_orientation

from unrice.arrays import Floats
from unrice.io.scans import is_invertible
from unrice.volume import Scan, frame_count, frame_shape, is_bare_array, spacing_mm

# A plane's name, the RAS axes through it, down it and across it, and its top and left letters.
ANATOMICAL = (
    ("Axial", (2, 1, 0), "AR"),
    ("Coronal", (1, 2, 0), "SR"),
    ("Sagittal", (0, 2, 1), "SA"),
)
ROWS_THEN_COLUMNS = np.array([[1, -1], [0, -1], [2, -1]])  # shows an array as it is printed
# In pixels, so that one slice of each plane and volume on a page always fits its size limit.
LONGEST_SIDE, LONGEST_SIDE_IN_SERIES = 384, 256


@dataclass(frozen=True, eq=False)
class Plane:
    name: str
    axes: tuple[int, ...]  # the scan's axes through the picture, down it and across it
    rows: np.ndarray  # the voxel index of each row of pixels
    columns: np.ndarray
    aspect: float  # width over height, in millimetres
    letters: str  # for the top and left sides; empty if the scan has no orientation
    thinned: bool  # whether rows or columns are left out

    def cut(self, frame: Floats, index: int) -> Floats:
        return np.asarray(frame.transpose(self.axes)[index][np.ix_(self.rows, self.columns)])


def planes(scan: Scan) -> list[Plane]:
    """Three planes, of which a slab's own comes first; or the one that a single slice has."""
    shape, spacing = frame_shape(scan.shape), spacing_mm(scan)
    orientation = _orientation(scan)
    axis_of = np.argsort(orientation[:, 0]).tolist()
    steps = -orientation[:, 1].astype(int)  # each picture starts at the R, A or S end
    views = [(name, tuple(axis_of[a] for a in ras), at) for name, ras, at in ANATOMICAL]
    if not _states_orientation(scan):
        views = [(f"Along axis {axes[0] + 1}", axes, "") for _, axes, _ in views]
    own = min(views, key=lambda view: shape[view[1][0]])
    if min(shape) == 1:
        views = [own]
    elif 2 * min(shape) < sorted(shape)[1]:
        views.sort(key=lambda view: view is not own)
    longest = LONGEST_SIDE if frame_count(scan.shape) == 1 else LONGEST_SIDE_IN_SERIES
    if len(views) == 1:
        longest *= 2
    # Voxels are left out, not averaged, because averaging would hide the noise.
    shown = [evenly(0, side - 1, longest)[::step] for side, step in zip(shape, steps, strict=True)]
    return [
        Plane(
            name if letters or len(views) > 1 else "Image",
            (through, down, across),
            shown[down],
            shown[across],
            shape[across] * spacing[across] / (shape[down] * spacing[down]),
            letters,
            max(shape[down], shape[across]) > longest,
        )
        for name, (through, down, across), letters in views
    ]


def evenly(first: int, last: int, most: int) -> np.ndarray:
    """Every index from first to last, or `most` of them, evenly spread."""
    return np.linspace(first, last, min(last - first + 1, most)).round().astype(int)


def _orientation(scan: Scan) -> np.ndarray:
    """Each axis's nearest RAS axis and sign."""
    if is_bare_array(scan) or not is_invertible(scan.affine):
        return ROWS_THEN_COLUMNS
    return np.asarray(io_orientation(scan.affine))


def _states_orientation(scan: Scan) -> bool:
    """Whether left and right come from the file, and not from a reader's default."""
    if not is_invertible(scan.affine):
        return False
    if isinstance(scan.header, AnalyzeHeader):  # as NIfTI's is
        return bool(scan.header.get("qform_code") or scan.header.get("sform_code"))
    return not np.array_equal(np.abs(scan.affine), np.eye(4))
