"""The slices in a DICOM file: where each lies, how it is scaled, and what tells it from others."""

import warnings
from dataclasses import dataclass, replace
from math import ceil, sqrt
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset, uid

from unrice.errors import InputError
from unrice.io.dicom.diffusion import Diffusion, diffusion_of
from unrice.io.dicom.headers import listed, numbers, other_image, private
from unrice.volume import check_shape

with warnings.catch_warnings(action="ignore"):  # it calls itself experimental
    from nibabel.nicom import csareader

PHILIPS_FRAME, PHILIPS_SCALE, SIEMENS_TILES = 0x2005140F, 0x2005100E, 0x0019100A
UIH_TILES = 0x00651051
PHILIPS_COUNTERS = (0x20051412, 0x20051413, 0x20011008)  # of b-values, gradients and phases
PHILIPS_SPIN_LABEL = 0x20051429


@dataclass(frozen=True, eq=False)
class Plane:
    """One slice. Lengths are in LPS millimetres, and its value is `stored * slope + intercept`."""

    file: Path
    frame: int
    corner: tuple[int, int]  # its first row and column in the frame: not 0 in a mosaic
    size: tuple[int, int]  # rows and columns
    position: np.ndarray | None
    axes: np.ndarray  # the steps to the next column and to the next row
    thickness: float
    slope: float
    intercept: float
    content: str | None  # what it holds, if no magnitude
    instance: int
    labels: dict[str, Any]  # what may tell the volumes of a series apart, the slowest first
    diffusion: Diffusion | None
    is_tile: bool = False

    @property
    def normal(self) -> np.ndarray:
        normal = np.cross(*self.axes)
        return np.asarray(normal / np.linalg.norm(normal))

    @property
    def order(self) -> tuple[int, Path, int]:
        return self.instance, self.file, self.frame

    def within(self, frames: np.ndarray) -> np.ndarray:
        """A view of this slice in its file's frames."""
        (top, left), (rows, columns) = self.corner, self.size
        return frames[self.frame, top : top + rows, left : left + columns]


class Frame:
    """A frame's attributes, wherever a classic or an enhanced file keeps them."""

    def __init__(self, dataset: Dataset, index: int) -> None:
        self.dataset = dataset
        own = dataset.get("PerFrameFunctionalGroupsSequence", [])[index : index + 1]
        self._groups = [*own, *dataset.get("SharedFunctionalGroupsSequence", [])]

    def item(self, sequence: str | int) -> Dataset | None:
        items = (listed(group[sequence].value) for group in self._groups if sequence in group)
        return next((i for found in items for i in found if isinstance(i, Dataset)), None)

    def numbers(self, sequence: str, *names: str) -> tuple[float, ...]:
        holders = (self.item(sequence) or Dataset(), self.dataset)
        return next(filter(None, (numbers(h.get(name)) for h in holders for name in names)), ())


def planes_of(path: Path, dataset: Dataset) -> list[Plane]:
    count = _frame_count(path, dataset)
    csa = _siemens_header(dataset)
    planes = [_plane(path, Frame(dataset, index), index, csa) for index in range(count)]
    if "MOSAIC" in listed(dataset.get("ImageType")):
        return [tile for plane in planes for tile in _siemens_tiles(plane, dataset, csa)]
    if "VFRAME" in listed(dataset.get("ImageType")):
        return [tile for plane in planes for tile in _uih_tiles(plane, dataset)]
    if count > 1 and "PerFrameFunctionalGroupsSequence" not in dataset:
        return [replace(plane, position=None) for plane in planes]
    return planes


def _frame_count(path: Path, dataset: Dataset) -> int:
    """Checked against the file's size, before anything is made for each frame."""
    if not all(name in dataset for name in ("Rows", "Columns", "BitsAllocated")):
        raise EOFError
    count = int(dataset.get("NumberOfFrames") or 1)
    check_shape((dataset.Columns, dataset.Rows, 1, count))
    syntax = dataset.file_meta.TransferSyntaxUID
    plain = syntax in uid.UncompressedTransferSyntaxes and not syntax.is_deflated
    least = dataset.Rows * dataset.Columns * dataset.BitsAllocated // 8 if plain else 8
    described = len(dataset.get("PerFrameFunctionalGroupsSequence", range(count)))
    if path.stat().st_size < count * least or described < count:
        raise EOFError
    return count


def _siemens_header(dataset: Dataset) -> dict[str, tuple[float, ...]]:
    """The numbers in the CSA image header, which anonymisers often remove or spoil."""
    if not {"MOSAIC", "DIFFUSION"} & set(listed(dataset.get("ImageType"))):
        return {}
    try:
        tags = csareader.get_csa_header(dataset)["tags"]
    except Exception:
        return {}
    return {name: numbers(tag["items"]) for name, tag in tags.items()}


def _plane(path: Path, frame: Frame, index: int, csa: dict[str, tuple[float, ...]]) -> Plane:
    dataset, measures = frame.dataset, "PixelMeasuresSequence"
    position = frame.numbers("PlanePositionSequence", "ImagePositionPatient")
    cosines = frame.numbers("PlaneOrientationSequence", "ImageOrientationPatient")
    placed = len(position) == 3 and len(cosines) == 6 and np.cross(cosines[:3], cosines[3:]).any()
    down, across = (abs(mm) or 1 for mm in (*frame.numbers(measures, "PixelSpacing"), 1, 1)[:2])
    thickness = (*frame.numbers(measures, "SpacingBetweenSlices", "SliceThickness"), 1)[0]
    axes = (np.reshape(cosines, (2, 3)) if placed else np.eye(2, 3)) * [[across], [down]]
    weighting = frame.item("MRDiffusionSequence")
    diffusion = diffusion_of(dataset, weighting, csa, axes)
    slope, intercept = _scaling(frame)
    return Plane(
        file=path,
        frame=index,
        corner=(0, 0),
        size=(dataset.Rows, dataset.Columns),
        position=np.array(position) if placed else None,
        axes=axes,
        thickness=abs(thickness) or 1,
        slope=slope,
        intercept=intercept,
        content=other_image(dataset, frame.item("MRImageFrameTypeSequence")),
        instance=int((*numbers(dataset.get("InstanceNumber")), 0)[0]),
        labels=_labels(frame, diffusion),
        diffusion=diffusion,
    )


def _scaling(frame: Frame) -> tuple[float, float]:
    rescale = "PixelValueTransformationSequence"
    slope = (*frame.numbers(rescale, "RescaleSlope"), 1)[0] or 1
    intercept = (*frame.numbers(rescale, "RescaleIntercept"), 0)[0]
    scale = private(frame.dataset, "PHILIPS", PHILIPS_SCALE, "<f4", frame.item(PHILIPS_FRAME))
    if scale and 0 < scale[0] < np.inf:  # only these values compare between Philips frames
        return 1 / scale[0], intercept / (slope * scale[0])
    return slope, intercept


def _labels(frame: Frame, diffusion: Diffusion | None) -> dict[str, Any]:
    dataset, timing = frame.dataset, "FrameContentSequence"
    frame_type = (frame.item("MRImageFrameTypeSequence") or Dataset()).get("FrameType")
    return {
        "type": tuple(listed(frame_type or dataset.get("ImageType"))[2:]),
        "echo": frame.numbers("MREchoSequence", "EffectiveEchoTime", "EchoTime"),
        "echo number": numbers(dataset.get("EchoNumbers")),
        "time": frame.numbers(timing, "TemporalPositionIndex", "TemporalPositionIdentifier"),
        "acquisition": frame.numbers(timing, "FrameAcquisitionNumber", "AcquisitionNumber"),
        "inversion": frame.numbers("MRModifierSequence", "InversionTimes", "InversionTime"),
        "diffusion": diffusion or (),
        "trigger": frame.numbers(
            "CardiacSynchronizationSequence", "NominalCardiacTriggerDelayTime", "TriggerTime"
        ),
        "indices": frame.numbers(timing, "DimensionIndexValues")[2:],  # after stack and slice
        "counters": tuple(private(dataset, "PHILIPS", tag) for tag in PHILIPS_COUNTERS),
        "spin label": str(dataset.get(PHILIPS_SPIN_LABEL)),
        "clock": numbers(dataset.get("AcquisitionTime")),
    }


def _siemens_tiles(
    mosaic: Plane, dataset: Dataset, csa: dict[str, tuple[float, ...]]
) -> list[Plane]:
    counts = csa.get("NumberOfImagesInMosaic") or private(dataset, "SIEMENS", SIEMENS_TILES, "<u2")
    count = int((*counts, 0)[0])
    if not 0 < count <= min(mosaic.size) ** 2 or mosaic.position is None:
        raise InputError("it is a mosaic, but the Siemens header that counts its slices is gone")
    side = ceil(sqrt(count))
    size = (mosaic.size[0] // side, mosaic.size[1] // side)
    # The position in the header is that of one large slice with the same centre.
    margin = np.subtract(mosaic.size, size)[::-1] / 2
    first = mosaic.position + margin @ mosaic.axes
    stated = csa.get("SliceNormalVector", ())
    backwards = len(stated) == 3 and mosaic.normal @ stated < 0
    step = mosaic.normal * mosaic.thickness * (-1 if backwards else 1)
    return _tiles(mosaic, size, first + np.arange(count)[:, None] * step)


def _uih_tiles(grid: Plane, dataset: Dataset) -> list[Plane]:
    """United Imaging's grid has no empty rows, and lists each slice's position."""
    items = listed(dataset[UIH_TILES].value) if UIH_TILES in dataset else []
    positions = [numbers(getattr(item, "ImagePositionPatient", None)) for item in items]
    if set(map(len, positions)) != {3} or len(positions) > min(grid.size) ** 2:
        raise InputError("it is a grid of slices, but the UIH header that places them is gone")
    across = ceil(sqrt(len(positions)))
    size = (grid.size[0] // ceil(len(positions) / across), grid.size[1] // across)
    return _tiles(grid, size, np.array(positions))


def _tiles(sheet: Plane, size: tuple[int, int], positions: np.ndarray) -> list[Plane]:
    across = ceil(sqrt(len(positions)))
    return [
        replace(
            sheet,
            corner=(index // across * size[0], index % across * size[1]),
            size=size,
            position=position,
            is_tile=True,
        )
        for index, position in enumerate(positions)
    ]
