import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from phantoms import head, rician

from unrice import denoise
from unrice.methods import unet
from unrice.methods.tiling import plan_tiles

GRID, REACH = (4, 4, 4), 8


@settings(max_examples=60)
@given(st.tuples(*[st.integers(1, 220)] * 3), st.integers(64**3, 10**7))
def test_tiles_are_equal_aligned_and_cover_each_voxel_once(shape, voxels):
    tiles = plan_tiles(shape, GRID, REACH, voxels)
    covered = np.zeros(shape, np.uint8)
    for tile in tiles:
        covered[tile.core] += 1
        for size, window, core in zip(shape, tile.window, tile.core, strict=True):
            assert window.start % 4 == window.stop % 4 == 0
            assert window.start == 0 or core.start - window.start >= REACH
            assert window.stop >= size or window.stop - core.stop >= REACH
    assert (covered == 1).all()
    (sides,) = {tuple(span.stop - span.start for span in tile.window) for tile in tiles}
    assert np.prod(sides) <= voxels


@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.parametrize("shape", [(70, 75, 81), (9, 130, 141)])
def test_tiled_equals_untiled(monkeypatch, shape, fast):
    noisy = rician(head(shape))
    whole = denoise(noisy, fast=fast)
    monkeypatch.setattr(unet, "TILE_VOXELS", 1)
    in_sigmas = np.abs(denoise(noisy, fast=fast) - whole) / 6
    assert in_sigmas.max() < 0.2  # a few steps of the 8-bit rounding
    for others in ((0, 1), (0, 2), (1, 2)):  # so no plane is a seam
        assert in_sigmas.mean(axis=others).max() < (0.02 if fast else 0.015)
