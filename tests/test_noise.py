import numpy as np
import pytest
from scipy import stats

from unrice import InputError, add_rician_noise


@pytest.mark.parametrize("signal", [0, 10, 80])
def test_added_noise_is_rician(signal):
    noisy = add_rician_noise(np.full((30, 30, 30), signal), 10, reference=100, seed=0)
    assert stats.kstest(noisy.ravel(), stats.rice(signal / 10, scale=10).cdf).pvalue > 0.01


def test_the_reference_ignores_air_and_a_hot_voxel():
    image = np.zeros((40, 40, 40))
    image[:10] = 200
    image[0, 0, 0] = 1e9
    assert add_rician_noise(image, 5, seed=0)[1:10].std() == pytest.approx(10, rel=0.03)


def test_a_seed_repeats_and_volumes_differ(clean):
    series = np.stack([clean, clean], axis=-1)
    first = add_rician_noise(series, 5, seed=1)
    np.testing.assert_array_equal(first, add_rician_noise(series, 5, seed=1))
    assert not np.array_equal(first[..., 0], first[..., 1])


def test_an_empty_image_needs_a_reference():
    with pytest.raises(InputError, match="reference"):
        add_rician_noise(np.zeros((4, 4)), 5)


def test_signed_data_is_not_silently_made_a_magnitude(clean):
    with pytest.raises(InputError, match="signed"):
        add_rician_noise(clean - 50, 5)
