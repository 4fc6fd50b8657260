"""An image with its geometry, and the conversions from and to what users hold."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any, Protocol, TypeAlias, TypeVar, cast

import numpy as np
from nibabel.spatialimages import SpatialImage

from unrice.arrays import Floats
from unrice.errors import InputError, NotMagnitudeError

MAX_VOLUME_VOXELS = 2**31
MAX_SERIES_VOXELS = 2**35
COMPLEX_NOTE = "complex input: its magnitude was used"


class Scan(Protocol):
    """A Volume, or a file that is read one 3-D frame at a time so that no series fills memory."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def affine(self) -> np.ndarray: ...
    @property
    def header(self) -> Any: ...
    @property
    def notes(self) -> tuple[str, ...]: ...
    def frames(self) -> Iterator[Floats]: ...


@dataclass(frozen=True, eq=False)
class Volume:
    """An MR image or series in memory.

    Attributes
    ----------
    data
        float32 in physical units and the file's own voxel order. The first three axes are space.
    affine
        Voxel indices to RAS+ millimetres.
    header
        The source file's metadata, which `save` writes back.
    notes
        What the user should know about how the data was read or processed.
    gradients
        The contents of a diffusion series' .bval and .bvec files by suffix, which `save` writes.
    """

    data: Floats
    affine: np.ndarray = field(default_factory=lambda: np.eye(4))
    header: Any = None
    notes: tuple[str, ...] = ()
    gradients: Mapping[str, bytes] | None = None

    def __post_init__(self) -> None:
        data = np.asarray(self.data)
        check_shape(data.shape)
        if np.shape(self.affine) != (4, 4):
            raise InputError(f"an affine is 4x4, not of shape {np.shape(self.affine)}")
        if np.iscomplexobj(data):
            object.__setattr__(self, "notes", (*self.notes, COMPLEX_NOTE))
        object.__setattr__(self, "data", as_floats(data))
        object.__setattr__(self, "affine", np.asarray(self.affine, float))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape

    @property
    def voxel_mm(self) -> tuple[float, ...]:
        return voxel_mm(self)

    def frames(self) -> Iterator[Floats]:
        """Views of each 3-D volume, in the order of a NIfTI file."""
        series = self.data[..., None] if self.data.ndim == 2 else self.data
        for index in series_frames(self.shape):
            yield series[index]


Image: TypeAlias = np.ndarray | SpatialImage | Volume
ImageT = TypeVar("ImageT", bound=Image)


def frame_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    return (*shape, 1)[:3]


def frame_count(shape: tuple[int, ...]) -> int:
    return prod(shape[3:])


def series_frames(shape: tuple[int, ...]) -> Iterator[tuple[Any, ...]]:
    """The index of each 3-D volume, in the order of a NIfTI file."""
    return ((..., *index[::-1]) for index in np.ndindex(shape[:2:-1]))


def voxel_mm(scan: Scan) -> tuple[float, ...]:
    return tuple(np.linalg.norm(scan.affine[:3, :3], axis=0).tolist())


def spacing_mm(scan: Scan) -> tuple[float, ...]:
    """The voxel's sides, with 1 for any that the header leaves unusable."""
    return tuple(side if 0 < side < np.inf else 1.0 for side in voxel_mm(scan))


def is_bare_array(scan: Scan) -> bool:
    """Whether it came with neither a header nor a position."""
    return scan.header is None and np.array_equal(scan.affine, np.eye(4))


def check_shape(shape: tuple[int, ...]) -> None:
    """Refuse a shape that is no image or is past the size limits, before anything is allocated."""
    sides = [int(side) for side in shape]
    size = "x".join(map(str, sides))
    if len(sides) < 2 or min(sides) < 1:
        raise InputError(f"an image needs at least two axes, none empty; this has shape {shape}")
    if prod(sides[:3]) > MAX_VOLUME_VOXELS:
        raise InputError(f"{size} is past the limit of {MAX_VOLUME_VOXELS:,} voxels a volume")
    if prod(sides) > MAX_SERIES_VOXELS:
        raise InputError(f"{size} is past the limit of {MAX_SERIES_VOXELS:,} voxels a series")


def as_floats(values: np.ndarray) -> Floats:
    """The values as float32, with no copy if they already are; complex ones as magnitudes."""
    if (values.dtype.names or ())[:3] == ("R", "G", "B"):
        raise NotMagnitudeError("the voxels are colour, not MR intensities")
    if values.dtype.kind not in "biufc":
        raise InputError(f"the voxels are of type {values.dtype}, not MR intensities")
    try:
        with np.errstate(over="raise"):
            return np.asarray(np.abs(values) if values.dtype.kind == "c" else values, np.float32)
    except FloatingPointError as error:
        raise InputError("some intensities are too large for float32") from error


def gather(frames: Iterable[Floats], like: Scan) -> Volume:
    """A Volume of these frames, with the geometry and metadata of `like`."""
    data, gradients = np.empty(like.shape, np.float32, "F"), getattr(like, "gradients", None)
    volume = Volume(data, like.affine, like.header, like.notes, gradients)
    for place, frame in zip(volume.frames(), frames, strict=True):
        place[...] = frame
    return volume


def as_volume(image: Image) -> Volume:
    if isinstance(image, Volume):
        return image
    if isinstance(image, SpatialImage):
        check_shape(image.shape)
        affine = np.eye(4) if image.affine is None else image.affine
        return Volume(np.asarray(image.dataobj), affine, image.header)
    if isinstance(image, np.ma.MaskedArray):
        return Volume(np.where(np.ma.getmask(image), np.float32(np.nan), image.data))
    if isinstance(image, np.ndarray):
        return Volume(image)
    raise InputError(
        f"expected a NumPy array, a nibabel image or a Volume, not {type(image).__name__}; "
        "for a path, use unrice.load or unrice.denoise_file"
    )


def like(original: ImageT, volume: Volume, *notes: str) -> ImageT:
    """The volume, as the kind of object that the caller gave."""
    if isinstance(original, SpatialImage):
        image = type(original)(volume.data, original.affine, original.header)
        image.set_data_dtype(np.float32)  # or nibabel would requantise it on saving
        return cast(ImageT, image)
    if isinstance(original, Volume):
        return cast(ImageT, replace(volume, notes=tuple(dict.fromkeys(volume.notes + notes))))
    if isinstance(original, np.ma.MaskedArray):
        hidden = np.ma.getmaskarray(original).copy()
        return cast(ImageT, np.ma.MaskedArray(volume.data, hidden))
    return cast(ImageT, volume.data)
