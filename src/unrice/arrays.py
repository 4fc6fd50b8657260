"""Array types, and the array operations that inference and training share."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Bools = NDArray[np.bool_]
Shapes = dict[str, list[int]]  # of a network's inputs, by name

THICK_RATIO = 1.3
FEW_SLICES = 4


class Sliceable(Protocol):
    """A 3-D array, or something that makes each part of one when it is sliced along every axis."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    def __getitem__(self, box: tuple[slice, ...], /) -> np.ndarray[Any, Any]: ...


def along_axes(volume: Floats, matrices: Sequence[Floats]) -> Floats:
    """Apply one (outputs, inputs) matrix along each axis of a 3-D array."""
    first, second, third = matrices
    depth, rows, columns = volume.shape
    planes = (first @ volume.reshape(depth, -1)).reshape(-1, rows, columns)
    return (second @ planes) @ np.ascontiguousarray(third.T)


def _differences(image: Floats, valid: Floats) -> Floats:
    """From (N, 1, D, H, W), the step to the next voxel along each axis, as three channels.

    Steps hold all of an image but its offset, so they stay precise in bfloat16 at any SNR. They
    are taken here because the runtime rounds a graph's inputs first. A step is 0 where either
    voxel is not valid, so the edge of a mask or a volume never looks like an edge in the anatomy.
    """
    steps = np.zeros((len(image), 3, *image.shape[2:]), np.float32)
    image, valid = image[:, 0], valid[:, 0]
    for axis in range(3):
        here, ahead = ((slice(None),) * (axis + 1) + (s,) for s in (slice(-1), slice(1, None)))
        step = np.subtract(image[ahead], image[here], out=steps[:, axis][here])
        step *= valid[ahead]
        step *= valid[here]
    return steps


def network_inputs(image: Floats, valid: Floats) -> dict[str, Floats]:
    """What both of the default model's networks see of an image, in training and in use."""
    return {"image": image, "valid": valid, "steps": _differences(image, valid)}


def slice_axis_first(shape: Sequence[int], affine: np.ndarray) -> tuple[int, ...]:
    """The order in which the networks see a volume's axes, whatever order the file has.

    First comes an axis of very few slices, else a clearly thicker one, else the shortest.
    """
    steps = np.nan_to_num(affine[:3, :3])
    spacing, direction = np.linalg.norm(steps, axis=0).round(4), np.abs(steps).argmax(axis=0)

    def rank(axis: int) -> tuple[float, ...]:
        thick = spacing[axis] == spacing.max() > THICK_RATIO * spacing.min()
        few = min(shape[axis], FEW_SLICES)
        return few, not thick, shape[axis], -spacing[axis], -direction[axis], -axis

    return tuple(sorted(range(3), key=rank))
