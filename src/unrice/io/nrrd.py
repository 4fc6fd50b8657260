"""NRRD, with its header attached (.nrrd) or detached (.nhdr)."""

import re
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from unrice.errors import NotMagnitudeError
from unrice.io import content, gradients
from unrice.io.formats import stem_of, suffix_of
from unrice.io.proxies import expecting
from unrice.io.scans import ArrayScan, FileScan
from unrice.volume import Scan, check_shape

SPATIAL_KINDS = ("domain", "space", "???", "none")
MILLIMETRES = {"m": 1000.0, "cm": 10.0, "um": 0.001, "microns": 0.001}
# How the old voxels were stored, which says nothing of the new ones.
STALE = ("line skip", "byte skip", "min", "max", "old min", "old max")


@dataclass(frozen=True)
class NrrdHeader:
    fields: dict[str, Any]
    axes: tuple[int, ...]  # the file's axes, with space first


def read(path: Path) -> FileScan:
    with path.open("rb") as stream:
        with expecting("NRRD"):
            fields = nrrd.read_header(line.decode(errors="replace") for line in stream)
            spatial = _spatial(fields)
        kinds = [kind.lower() for kind in fields.get("kinds", ())]
        if any("color" in kind for kind in kinds):
            raise NotMagnitudeError(content.cause(content.COLOUR))
        header = NrrdHeader(fields, tuple(np.argsort(~spatial, kind="stable").tolist()))
        check_shape(_shape(header))
        # Opened here, because pynrrd leaves a data file open if it is damaged.
        detached = fields.pop("data file", None) or fields.pop("datafile", None)
        with (path.parent / detached).open("rb") if detached else stream as data, expecting("NRRD"):
            values = nrrd.read_data(fields, data)
    values = values.transpose(header.axes).reshape(_shape(header))
    if "complex" in kinds:
        from_end = header.axes.index(kinds.index("complex")) - len(kinds)
        real, imaginary = np.moveaxis(values, from_end, 0)
        values = real + 1j * imaginary
    scan = ArrayScan(path, values, _affine(fields))
    scan.header, scan.gradients = header, _gradients(fields, scan.affine)
    if "DWMRI_b-value" in fields and not scan.gradients:
        scan.notes += ("it lists no gradient for some volumes, so only NRRD output keeps the rest",)
    if "Segment0_ID" in fields:
        scan.content = content.LABELS
    elif any(kind.endswith("matrix") for kind in kinds):  # a tensor
        scan.content = content.COMPUTED
    return scan


def outputs(path: Path) -> list[Path]:
    """A header is ASCII, so where it could not name its data file the data stays attached."""
    detached = suffix_of(path) == ".nhdr" and path.name.isascii()
    return [path, path.with_name(f"{stem_of(path)}.raw.gz")] if detached else [path]


def holds_gradients(like: Scan) -> bool:
    return _fits(like) and "DWMRI_b-value" in like.header.fields


def write(path: Path, values: np.ndarray, like: Scan, stamp: str) -> None:
    if _fits(like):
        stale = {*STALE, *(name.replace(" ", "") for name in STALE)}
        fields = {_ascii(k): _ascii(v) for k, v in like.header.fields.items() if k not in stale}
        sizes = fields["sizes"][list(like.header.axes)]
        values = values.reshape(sizes).transpose(np.argsort(like.header.axes))
    else:
        values = np.atleast_3d(values)
        series = values.ndim - 3
        lps = like.affine[:3] * [[-1], [-1], [1]]
        fields = {
            "space": "left-posterior-superior",
            "space directions": np.vstack([lps[:, :3].T, np.full((series, 3), np.nan)]),
            "space origin": lps[:, 3],
            "kinds": ["domain"] * 3 + ["list"] * series,
        }
    if stamp:
        fields["unrice"] = stamp
    if len(outputs(path)) > 1:
        lower = path.with_suffix(".nhdr")  # the only spelling that pynrrd detaches
        nrrd.write(str(lower), values, fields | {"encoding": "gzip"}, compression_level=1)
        lower.rename(path)
    else:
        with path.open("wb") as stream:
            nrrd.write(stream, values, {"encoding": "gzip"} | fields, compression_level=1)
    _blank_the_date(path)


def _blank_the_date(path: Path) -> None:
    """So that equal images give equal bytes."""
    with path.open("rb+") as stream:
        if date := re.search(rb"(?<=\n# )on .*\(GMT\)\.", stream.read(200)):
            stream.seek(date.start())
            stream.write(b" " * len(date[0]))


def _ascii(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_ascii, value))
    return value.encode("ascii", "backslashreplace").decode() if isinstance(value, str) else value


def _fits(like: Scan) -> bool:
    """Whether the scan has a NRRD header that still describes its grid."""
    return (
        isinstance(like.header, NrrdHeader)
        and _shape(like.header) == like.shape
        and np.allclose(_affine(like.header.fields), like.affine)
    )


def _spatial(fields: dict[str, Any]) -> np.ndarray:
    kinds = fields.get("kinds", ["domain"] * len(fields["sizes"]))
    spatial = np.isin(kinds, SPATIAL_KINDS)
    if "space directions" in fields:
        spatial = np.isfinite(fields["space directions"]).all(axis=1)
    return np.asarray(spatial & (spatial.cumsum() <= 3))


def _shape(header: NrrdHeader) -> tuple[int, ...]:
    sizes = [int(header.fields["sizes"][axis]) for axis in header.axes]
    count = int(_spatial(header.fields).sum())
    filler = [1] * (3 - count) if prod(sizes[count:]) > 1 else []  # a series of single slices
    return (*sizes[:count], *filler, *sizes[count:])


def _to_ras(fields: dict[str, Any]) -> np.ndarray:
    """The sign of each axis of the file's space. As in ITK, one with no name is LPS."""
    space = fields.get("space", "").lower()
    if space.startswith(("right-anterior", "ras")):
        return np.array([1, 1, 1])
    return np.array([-1, 1, 1] if space.startswith(("left-anterior", "las")) else [-1, -1, 1])


def _affine(fields: dict[str, Any]) -> np.ndarray:
    affine, spatial = np.eye(4), _spatial(fields)
    if "space directions" in fields:
        steps = fields["space directions"][spatial, :3].T
    else:
        steps = np.diag(np.nan_to_num(fields.get("spacings", 1.0 * spatial)[spatial], nan=1))
    affine[: steps.shape[0], : steps.shape[1]] = steps
    if steps.shape[1] == 2:
        normal = np.cross(affine[:3, 0], affine[:3, 1])
        affine[:3, 2] = normal / np.linalg.norm(normal)
    origin = fields.get("space origin", np.zeros(3))[:3]
    affine[: len(origin), 3] = np.nan_to_num(origin)
    affine[:3] *= _to_ras(fields)[:, None] * MILLIMETRES.get(fields.get("space units", [""])[0], 1)
    return affine


def _gradients(fields: dict[str, Any], affine: np.ndarray) -> dict[str, bytes] | None:
    """From the NA-MIC keys, in which a vector's squared length scales the b-value."""
    rows = [fields[name].split() for name in sorted(fields) if name.startswith("DWMRI_gradient_")]
    if "DWMRI_b-value" not in fields or len(rows) != prod(fields["sizes"][~_spatial(fields)]):
        return None
    vectors = np.array(rows, float)
    weights = np.sum(vectors**2, axis=1)
    b_values = np.round(float(fields["DWMRI_b-value"]) * weights / (weights.max() or 1), 1)
    in_ras = vectors @ fields.get("measurement frame", np.eye(3)) * _to_ras(fields)
    return gradients.tables(b_values, gradients.along_voxel_axes(in_ras, affine), affine)
