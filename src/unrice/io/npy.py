"""NumPy's .npy: a bare array, whose first three axes are taken as space."""

from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap

from unrice.io.proxies import expecting
from unrice.io.scans import ArrayScan, FileScan
from unrice.volume import Scan


def read(path: Path) -> FileScan:
    with expecting("numeric .npy"):
        values = open_memmap(path, "r")  # type: ignore[no-untyped-call]  # it never unpickles
    return ArrayScan(path, values, np.eye(4))


def write(path: Path, values: np.ndarray, like: Scan, stamp: str) -> None:
    with path.open("wb") as stream:
        np.save(stream, values)
