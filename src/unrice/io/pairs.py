"""NIfTI pairs and Analyze: a .hdr beside an .img. Both are written as NIfTI pairs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nibabel as nib
from nibabel.openers import ImageOpener

from unrice.arrays import Floats
from unrice.errors import InputError
from unrice.io import content, nifti
from unrice.io.formats import beside, data_file, sibling, suffix_of
from unrice.io.proxies import file_map, scan_of
from unrice.io.scans import FileScan
from unrice.volume import Scan


def read(path: Path) -> FileScan:
    with ImageOpener(str(path)) as stream:
        start = stream.read(nib.Nifti2Header.sizeof_hdr)
    kind: Any
    for kind in (nib.Nifti1Pair, nib.Nifti2Pair, nib.Spm2AnalyzeImage):
        if kind.header_class.may_contain_header(start):
            break
    else:
        raise InputError("it has no NIfTI or Analyze header")
    files = file_map(kind, path)
    if "mat" in files:  # where SPM keeps an Analyze image's position
        files["mat"].filename = str(beside(path, ".mat") or sibling(path, ".mat"))
    image = kind.from_file_map(files, mmap=False)
    scan = scan_of(path, image, compressed=str(data_file(path)).lower().endswith(".gz"))
    scan.content = content.from_intent(int(image.header.get("intent_code", 0)))
    return scan


def outputs(path: Path) -> list[Path]:
    """The header and the voxels, whichever of them was named."""
    compression = ".gz" * suffix_of(path).endswith(".gz")
    suffixes = (f".hdr{compression}", f".img{compression}")
    return [path if suffix == suffix_of(path) else sibling(path, suffix) for suffix in suffixes]


@contextmanager
def frame_writer(path: Path, like: Scan, stamp: str) -> Iterator[Callable[[Floats], None]]:
    header = nifti.float_header(like, stamp, pair=True)
    header_path, voxel_path = outputs(path)
    with nifti.creating(header_path) as stream:
        header.write_to(stream)
    with nifti.creating(voxel_path) as stream:
        yield nifti.voxel_writer(stream, header)
