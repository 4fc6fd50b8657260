"""MetaImage (.mha, .mhd), through SimpleITK, which is an extra."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from unrice.errors import InputError, NotMagnitudeError, needs_extra
from unrice.io import content
from unrice.io.complaints import complaints
from unrice.io.formats import stem_of, suffix_of
from unrice.io.scans import LPS_TO_RAS, ArrayScan, FileScan
from unrice.volume import Scan, check_shape, frame_shape

with needs_extra("metaimage"):
    import SimpleITK

itk: Any = SimpleITK
ERRORS = rb"Meta|ncompress"


@dataclass(frozen=True)
class MetaHeader:
    fields: dict[str, str]
    channels: bool  # whether the volumes of a series are the channels of each voxel
    series_step: float = 1.0
    series_start: float = 0.0


def read(path: Path) -> FileScan:
    reader = itk.ImageFileReader()
    reader.SetImageIO("MetaImageIO")
    reader.SetFileName(str(path))
    with complaints(ERRORS, InputError("it is damaged, or is no MetaImage file")):
        reader.ReadImageInformation()
    size, channels = reader.GetSize(), reader.GetNumberOfComponents()
    if channels in (3, 4) and reader.GetPixelID() == itk.sitkVectorUInt8:
        raise NotMagnitudeError(content.cause(content.COLOUR))
    shape = (*frame_shape(size), *size[3:], channels) if channels > 1 else size
    check_shape(shape)
    with complaints(ERRORS, InputError("its voxels are truncated, damaged or missing")):
        image = reader.Execute()
    values = itk.GetArrayFromImage(image).T
    values = np.moveaxis(values, 0, -1).reshape(shape) if channels > 1 else values

    count, affine = min(len(size), 3), np.eye(4)
    steps = np.reshape(image.GetDirection(), (len(size), -1)) * image.GetSpacing()
    affine[:count, :count], affine[:count, 3] = steps[:count, :count], image.GetOrigin()[:count]
    names = [name for name in image.GetMetaDataKeys() if not name.startswith("ITK_")]
    fields = {name: image.GetMetaData(name) for name in names}
    header = MetaHeader(fields, channels > 1, *image.GetSpacing()[3:4], *image.GetOrigin()[3:4])
    scan = ArrayScan(path, values, LPS_TO_RAS @ affine, header)
    if fields.get("Modality") == "MET_MOD_CT":
        scan.content = "a CT image"
    return scan


def outputs(path: Path) -> list[Path]:
    return [path, path.with_name(f"{stem_of(path)}.raw")] if suffix_of(path) == ".mhd" else [path]


def write(path: Path, values: np.ndarray, like: Scan, stamp: str) -> None:
    header = like.header if isinstance(like.header, MetaHeader) else MetaHeader({}, False)
    lps = LPS_TO_RAS @ like.affine
    if lps[2, [0, 1, 3]].any():  # a slice that two coordinates cannot place
        values = np.atleast_3d(values)
    channels = header.channels and values.ndim == 4
    voxels = np.moveaxis(values, -1, 0).T if channels else values.T
    image = itk.GetImageFromArray(voxels, isVector=channels)
    count = image.GetDimension()
    steps = np.diag([1, 1, 1, header.series_step])
    steps[:3, :3] = lps[:3, :3]
    spacing = np.linalg.norm(steps[:count, :count], axis=0)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((steps[:count, :count] / spacing).ravel().tolist())
    image.SetOrigin([*lps[:3, 3].tolist(), header.series_start][:count])
    for name, value in (header.fields | ({"unrice": stamp} if stamp else {})).items():
        image.SetMetaData(_valid(name), _valid(value))
    lower = path.with_suffix(suffix_of(path))  # ITK knows no other spelling
    with complaints(ERRORS, OSError("SimpleITK could not write it")):
        itk.WriteImage(image, str(lower), lower.suffix == ".mha", 1)
    lower.rename(path)


def _valid(text: str) -> str:
    """SimpleITK hands out bytes that are not UTF-8, but will not take them back."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")
