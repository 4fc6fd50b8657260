"""From a scan's file to a file of integer labels on the same grid."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from unrice.arrays import slice_axis_first
from unrice.errors import InputError
from unrice.evaluation.segmentation import segment
from unrice.evaluation.slices import Picks, picked
from unrice.io import FilePath, Output, nifti, open_scan
from unrice.io.formats import NIFTI, format_of, suffix_of
from unrice.io.scans import FileScan
from unrice.io.staging import staged
from unrice.resources import Progress, part_of, silent
from unrice.version import __version__
from unrice.volume import frame_count, frame_shape

SUFFIXES = (
    *(".nii", ".nii.gz", ".mgz", ".mgh", ".nrrd", ".nhdr"),
    *(".mha", ".mhd", ".tif", ".tiff", ".npy"),
)


def segment_file(
    source: FilePath,
    target: FilePath,
    *,
    slices: Picks | None = None,
    axis: int | None = None,
    seed: int = 0,
    force: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> int:
    """Segment a scan slice by slice, write 32-bit labels, and return the number of regions.

    No label is in two slices of a volume, and 0 is for what was not segmented.

    Parameters
    ----------
    slices
        Indices from 0, or `slice` objects. By default all.
    axis
        The axis that `slices` count along. By default a slab's own, else a clearly thicker one,
        else the shortest.
    seed, options
        As for `segment`. Every slice gets the same, so its regions do not depend on the others.
    """
    scan, path = open_scan(source), Path(target)
    shape = frame_shape(scan.shape)
    if axis is None:
        is_slab = 2 * min(shape) < sorted(shape)[1]
        axis = int(np.argmin(shape)) if is_slab else slice_axis_first(shape, scan.affine)[0]
    if axis not in (0, 1, 2):
        raise InputError(f"axis must be 0, 1 or 2, not {axis}")
    indices = picked([slice(None)] if slices is None else slices, shape[axis])
    total = 0
    with _writing(path, scan, f"unrice {__version__} segment, seed {seed}", force) as write:
        for number, frame in enumerate(scan.frames()):
            report = part_of(progress, number, frame_count(scan.shape))
            labels, used = np.zeros(shape, np.int32), 0
            for done, index in enumerate(indices, 1):
                regions = segment(np.moveaxis(frame, axis, 0)[index], seed=seed, **options)
                np.moveaxis(labels, axis, 0)[index] = np.where(regions, regions + used, 0)
                used += int(regions.max())
                report(done / len(indices))
            write(labels)
            total += used
    return total


class _LabelGrid(FileScan):
    stored_type = np.dtype(np.int32)

    def __init__(self, scan: FileScan) -> None:
        self.shape, self.affine, self.header = scan.shape, scan.affine, scan.header


@contextmanager
def _writing(
    path: Path, scan: FileScan, stamp: str, force: bool
) -> Iterator[Callable[[np.ndarray], None]]:
    if suffix_of(path) not in SUFFIXES:
        raise InputError(f"{path.name}: labels are written as {', '.join(SUFFIXES)}")
    output = Output(path, _LabelGrid(scan), is_scan=False, keep_type=True)
    with staged(output.files, inputs=scan.files, force=force) as drafts:
        draft = drafts[output.files.index(path)]
        if format_of(path) is not NIFTI:
            with output.writer(draft, stamp) as write:
                yield write
            return
        header = nifti.float_header(scan, stamp)
        header.set_data_dtype(np.int32)
        header.set_intent("label")
        header["cal_min"] = header["cal_max"] = 0  # the scan's display window
        with nifti.creating(draft) as stream:
            header.write_to(stream)
            stream.write(bytes(header.get_data_offset() - stream.tell()))
            yield nifti.voxel_writer(stream, header)
