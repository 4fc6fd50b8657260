from dataclasses import replace

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from plain_wnnm import nearest, plain_wnnm
from skimage import data

import unrice
from unrice.methods.wnnm import SETTINGS, denoise_slice, eigen
from unrice.methods.wnnm.lanes import aligned_zeros, compiled
from unrice.methods.wnnm.matching import RADIUS, bordered, match, position

CAMERA = data.camera().astype(np.float32)


def with_noise(clean, sigma):
    return clean + sigma * np.random.default_rng(0).standard_normal(clean.shape, np.float32)


def psnr(image, clean):
    return 10 * np.log10(255**2 / np.mean((image - clean) ** 2))


def denoised(noisy, settings):
    return denoise_slice(noisy, np.ones(noisy.shape, bool), settings)


@pytest.mark.parametrize(
    ("sigma", "row"), [(1, 20), (13, 20), (25, 40), (50, 60), (80, np.inf)], ids=str
)
def test_the_result_is_that_of_a_full_svd(sigma, row):
    clean = CAMERA[130:155, 240:268]
    noisy = with_noise(clean, sigma) / sigma
    fast, plain = denoised(noisy, SETTINGS[row]), plain_wnnm(noisy, SETTINGS[row])
    assert np.std(fast - plain) < 0.01
    assert psnr(sigma * fast, clean) == pytest.approx(psnr(sigma * plain, clean), abs=0.02)


@pytest.mark.parametrize(("sigma", "row"), [(15, 20), (25, 40), (50, 60), (75, np.inf)], ids=str)
def test_a_picture_of_0_to_255_gets_the_papers_settings(sigma, row):
    clean = CAMERA[::12, ::12]
    noisy = with_noise(clean, sigma)
    found = unrice.denoise(noisy, method="wnnm", noise="gaussian", sigma=sigma)
    assert np.std(found / sigma - denoised(noisy / sigma, SETTINGS[row])) < 0.01


def test_it_is_above_bm3d():
    clean = CAMERA[64:192, 160:288]
    found = unrice.denoise(with_noise(clean, 25), method="wnnm", noise="gaussian", sigma=25)
    assert psnr(found, clean) > 29.06  # what bm3d 4.0.3 scores on this very picture


def test_matches_are_the_nearest_patches_in_the_window():
    image = with_noise(CAMERA[100:175, 200:290], 10)
    patches, columns = sliding_window_view(image, (7, 7)), np.array([0, 2, 31, 40, 42, 83])
    for row in (0, 35, 68):
        (found,) = match(bordered(image), 7, [row + RADIUS], [columns + RADIUS], 50)
        for column, places in zip(columns, found, strict=True):
            expected = set(zip(*nearest(patches, row, column, 50), strict=True))
            assert {position(place, row, column) for place in places} == expected


def test_among_equal_patches_the_reference_is_matched():
    flat = bordered(np.ones((50, 50), np.float32))
    ((places,),) = match(flat, 6, [20 + RADIUS], [np.array([20 + RADIUS])], 30)
    positions = {position(place, 20, 20) for place in places}
    assert len(positions) == 30
    assert (20, 20) in positions
    assert np.min([*positions]) >= 0


def test_only_the_eigenvalues_above_the_threshold_are_worked_out():
    values = np.concatenate([np.geomspace(0.5, 1e-3, 20), np.linspace(0, 2e-4, 44)])
    rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((64, 64))).Q
    gram, work = aligned_zeros(64, 64), eigen.workspace(64)
    gram[:64, :64] = rotation * values @ rotation.T
    steps, count = eigen.tridiagonalise(gram, 64, 8e-4, work)
    eigen.solve_tridiagonal(steps, count, 8e-4, 1.0, work)
    assert count == 20 < steps < 40
    np.testing.assert_allclose(work.values[0, :20], values[:20], rtol=1e-3)
    vectors = work.basis[:steps, :64].T @ work.vectors[:steps, :20]
    np.testing.assert_allclose(np.abs(rotation[:, :20].T @ vectors), np.eye(20), atol=2e-3)


@pytest.mark.parametrize("contrast", [0, 30, 1e5])
def test_a_drawing_with_repeated_singular_values_survives(contrast):
    rows, columns = np.mgrid[:24, :24]
    dots = np.float32(contrast * ((rows % 3 == 0) & (columns % 3 == 0)))
    found = denoised(dots, replace(SETTINGS[20], patches=300, rounds=2))
    assert np.abs(found - dots).max() < 1


def test_code_is_compiled_even_where_it_cannot_be_cached():
    assert compiled(eval("lambda x: x + 1"))(1) == 2  # it has no file to keep a cache beside
