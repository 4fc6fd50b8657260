import numpy as np
import pytest
from phantoms import gain, head, rician

import unrice
from unrice.inspection import has_thin_slices
from unrice.methods import nlm

THIN = head((40, 36, 36))
THICK = head((60, 36, 36))[::6]
UNRELATED = np.concatenate([head((1, 36, 36), seed) for seed in range(8)])


@pytest.mark.parametrize("sigma", [1, 25])
@pytest.mark.parametrize(("clean", "thin"), [(THIN, True), (THICK, False), (UNRELATED, False)])
def test_thin_slices_are_told_from_thick_at_any_noise_level(clean, thin, sigma):
    image = rician(clean, sigma) / 100
    image[5, 9, 9] = 1e6
    assert has_thin_slices(image, np.ones(image.shape, bool)) == thin


@pytest.mark.parametrize("seed", range(8))
def test_slices_of_nothing_but_noise_are_always_thin(seed):
    image = np.random.default_rng(seed).normal(1, 0.1, (60, 96, 96))
    assert has_thin_slices(image, np.ones(image.shape, bool))


def test_thin_slices_gain_from_their_neighbours(clean, noisy):
    clean, noisy = clean[14:26], noisy[14:26]
    together = unrice.denoise(noisy, method="nlm", sigma=6)
    apart = np.array([unrice.denoise(one, method="nlm", sigma=6) for one in noisy])
    assert gain(together, noisy, clean) > gain(apart, noisy, clean) + 0.5


def test_slabs_leave_no_seam(noisy, monkeypatch):
    whole = unrice.denoise(noisy[14:26], method="nlm", sigma=10)
    monkeypatch.setattr(nlm, "SLAB", 3)
    np.testing.assert_allclose(
        unrice.denoise(noisy[14:26], method="nlm", sigma=10), whole, atol=1e-3
    )


def test_no_direction_is_favoured(noisy):
    flipped = unrice.denoise(np.flip(noisy[20]), method="nlm", sigma=6)
    np.testing.assert_allclose(
        np.flip(flipped), unrice.denoise(noisy[20], method="nlm", sigma=6), atol=1e-3
    )
