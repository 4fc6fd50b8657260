"""Philips PAR/REC, which is only read: in displayed values, as nibabel's parrec2nii gives them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from nibabel.parrec import PSL_TO_RAS, PARRECHeader

from unrice.arrays import Floats
from unrice.errors import NotMagnitudeError
from unrice.io import content, gradients
from unrice.io.formats import data_file
from unrice.io.proxies import expecting
from unrice.io.scans import FileScan, reading
from unrice.volume import as_floats, check_shape

MAGNITUDES = (0, 16)  # 16 and 17 are those of some field-mapping scans
IMAGE_TYPES = {
    1: content.REAL,
    2: content.IMAGINARY,
    3: "a phase or field map",
    17: content.PHASE,
    18: content.FIELD_MAP,
}


class ParRecScan(FileScan):
    def __init__(self, path: Path) -> None:
        with expecting("PAR"), path.open(encoding="latin-1") as text:
            self.header = PARRECHeader.from_fileobj(text, strict_sort=True)
        self.affine = self.header.get_affine()
        self._rec = data_file(path) or path
        whole = tuple(map(int, self.header.get_data_shape()))
        check_shape(whole)
        self._plane_bytes = whole[0] * whole[1] * self.header.get_data_dtype().itemsize
        if self._rec.stat().st_size < self._plane_bytes * len(self.header.image_defs):
            raise EOFError

        volumes = self.header.get_sorted_slice_indices().reshape(-1, whole[2])
        types = self.header.image_defs["image_type_mr"][volumes[:, 0]]
        wanted = np.isin(types, MAGNITUDES)
        kinds = ", ".join(sorted({IMAGE_TYPES.get(t, content.COMPUTED) for t in types[~wanted]}))
        if not wanted.any():
            raise NotMagnitudeError(content.cause(kinds))
        self._magnitudes, self._others = volumes[wanted], volumes[~wanted]
        count = len(self._magnitudes)
        self.shape = (*whole[:3], count) if count > 1 else whole[:3]

        rows = self.header.image_defs[self._magnitudes[:, 0]]
        if rows["diffusion_b_factor"].any():
            directions = None  # version 4.0 has none
            if "diffusion" in rows.dtype.names:
                # They are along the patient's axes. nibabel's own leave out the slices' angulation.
                in_ras = rows["diffusion"] @ PSL_TO_RAS[:3, :3].T
                directions = gradients.along_voxel_axes(in_ras, self.affine)
            self.gradients = gradients.tables(rows["diffusion_b_factor"], directions, self.affine)
            self._others = self._others[:0]  # a gradient table has no row for them
        self.other_frames = len(self._others)
        if kinds:
            fate = "left out"
            if self.other_frames:
                fate = "not denoised, and a denoised file has them last"
            self.notes = (f"{np.sum(~wanted)} volume(s) hold {kinds}: they are {fate}",)

    def frames(self) -> Iterator[Floats]:
        return map(self._volume, self._magnitudes)

    def others(self) -> Iterator[Floats]:
        return map(self._volume, self._others)

    def _volume(self, planes: np.ndarray) -> Floats:
        with reading(self._rec), self._rec.open("rb") as stream:
            stored = bytearray()
            for plane in planes:
                stream.seek(int(plane) * self._plane_bytes)
                stored += stream.read(self._plane_bytes)
            values = np.frombuffer(stored, self.header.get_data_dtype())
            values = values.reshape(self.shape[:3], order="F")
        rows = self.header.image_defs[planes]
        return as_floats(values * rows["rescale slope"] + rows["rescale intercept"])


read = ParRecScan
