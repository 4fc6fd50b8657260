"""AFNI's HEAD and BRIK, which are only read."""

from pathlib import Path

from nibabel.brikhead import AFNIImage

from unrice.io import content
from unrice.io.formats import data_file
from unrice.io.proxies import expecting, file_map, scan_of
from unrice.io.scans import FileScan


def read(path: Path) -> FileScan:
    with expecting("AFNI"):
        image = AFNIImage.from_file_map(file_map(AFNIImage, path), mmap=False)
    scan = scan_of(path, image, compressed=not str(data_file(path)).lower().endswith(".brik"))
    if image.dataobj.scaling is not None:
        scan.stored_type = FileScan.stored_type
    if {"VALUE_LABEL_DTABLE", "ATLAS_LABEL_TABLE"} & image.header.info.keys():
        scan.content = content.LABELS
    return scan
