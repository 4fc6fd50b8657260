"""FreeSurfer's MGH and MGZ."""

from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel.freesurfer.mghformat import MGHHeader
from nibabel.openers import ImageOpener

from unrice.io import nifti
from unrice.io.formats import suffix_of
from unrice.io.proxies import expecting, scan_of
from unrice.io.scans import FileScan
from unrice.volume import Scan, frame_shape

TYPES = ("uint8", "int16", "int32", "float32")
FOOTER_BYTES = 20  # TR, flip angle, TE, TI and field of view


def read(path: Path) -> FileScan:
    with ImageOpener(str(path)) as stream:
        with expecting("MGH"):
            files = nib.MGHImage.make_file_map({"image": stream.fobj})
            image = nib.MGHImage.from_file_map(files, mmap=False)
        scan = scan_of(path, image, compressed=True)
        # nibabel drops the tags that follow: the Talairach transform's name, and the history.
        stream.seek(image.header.get_footer_offset() + FOOTER_BYTES)
        scan.header.tags = stream.read()
    return scan


def write(path: Path, values: np.ndarray, like: Scan, stamp: str) -> None:
    source = like.header if isinstance(like.header, MGHHeader) else None
    values = values if values.dtype.name in TYPES else values.astype(np.float32)
    series = [count for count in values.shape[3:] if count > 1]
    image = nib.MGHImage(values.reshape(*frame_shape(values.shape), *series), like.affine, source)
    image.set_data_dtype(values.dtype)
    with nifti.creating(path, compressed=suffix_of(path) == ".mgz") as stream:
        stream.write(image.to_bytes())
        stream.write(getattr(source, "tags", b""))
