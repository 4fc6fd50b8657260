"""MINC 1 and 2, which are only read."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.externals.netcdf import netcdf_file
from nibabel.minc1 import Minc1File
from nibabel.minc2 import Minc2File
from nibabel.openers import ImageOpener

from unrice.errors import NotMagnitudeError
from unrice.io import content
from unrice.io.proxies import expecting
from unrice.io.scans import ArrayScan, FileScan
from unrice.volume import check_shape


def read(path: Path) -> FileScan:
    with ExitStack() as opened:
        stream = opened.enter_context(ImageOpener(str(path)))
        is_netcdf = stream.read(3) == b"CDF"
        stream.seek(0)
        minc: Any
        with expecting("MINC"):
            if is_netcdf:
                minc = Minc1File(netcdf_file(stream))
            else:
                import h5py

                minc = Minc2File(opened.enter_context(h5py.File(stream.fobj, "r")))
        names = minc._dim_names  # nibabel has no public way to tell time from space
        if "vector_dimension" in names:
            raise NotMagnitudeError(content.cause("a colour or vector image"))
        space_first = np.argsort([not name.endswith("space") for name in names], kind="stable")
        check_shape(tuple(minc.get_data_shape()[axis] for axis in space_first))
        return ArrayScan(path, minc.get_scaled_data().transpose(space_first), minc.get_affine())
