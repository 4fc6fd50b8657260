"""Cutting a volume into equal, overlapping tiles whose results join without seams."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from unrice.arrays import Floats, Sliceable

Box = tuple[slice, ...]


@dataclass(frozen=True)
class Tile:
    window: Box  # what the network sees; it may overhang the volume's far faces
    core: Box  # the part of the volume whose result this tile gives
    core_in_window: Box


def round_up(size: float, multiple: int) -> int:
    return int(-(-size // multiple) * multiple)


def plan_tiles(shape: Sequence[int], grid: Sequence[int], reach: int, voxels: int) -> list[Tile]:
    """The tiling with the least overlap whose tiles hold at most `voxels`, or else the smallest.

    Tiles start on the network's `grid`, and each core keeps `reach` voxels from every cut, so the
    result is that of one pass over the whole volume.
    """
    choices = [_cuts(size, step, reach) for size, step in zip(shape, grid, strict=True)]

    def cost(choice: tuple[tuple[int, int], ...]) -> tuple[int, int]:
        tile_voxels = prod(side for _, side in choice)
        return max(tile_voxels, voxels), tile_voxels * prod(count for count, _ in choice)

    best = min(itertools.product(*choices), key=cost)
    spans = [
        _spans(size, step, reach, *cut) for size, step, cut in zip(shape, grid, best, strict=True)
    ]
    return [Tile(*zip(*axes, strict=True)) for axes in itertools.product(*spans)]


def _cuts(size: int, step: int, reach: int) -> list[tuple[int, int]]:
    """Each useful (number of tiles, side of a tile) along one axis."""
    padded = round_up(size, step)
    counts: dict[int, int] = {}
    for side in range(min(round_up(2 * reach + 16, step), padded), padded, step):
        counts.setdefault(-(-(padded - 2 * reach) // (side - 2 * reach)), side)
    return [(1, padded), *counts.items()]


def _spans(size: int, step: int, reach: int, count: int, side: int) -> list[Box]:
    spans: list[Box] = []
    done = 0
    for index in range(count):
        start = min(index * (side - 2 * reach), round_up(size, step) - side)
        end = size if index == count - 1 else start + side - reach
        spans.append(
            (slice(start, start + side), slice(done, end), slice(done - start, end - start))
        )
        done = end
    return spans


def cut(volume: Sliceable, window: Box, fill: float = 0) -> Floats:
    """The window as a contiguous (1, 1, D, H, W) array, filled where it overhangs the volume."""
    inside = volume[window]
    tile = np.full([span.stop - span.start for span in window], fill, np.float32)
    tile[tuple(map(slice, inside.shape))] = inside
    return tile[None, None]
