import numpy as np
import pytest
from phantoms import rician

from unrice.methods.stabiliser import stabiliser

AMPLITUDES = np.array([0, 1, 2, 3, 5, 10, 50, 1000])


def stabilised(coils):
    clean = np.broadcast_to(AMPLITUDES[:, None], (len(AMPLITUDES), 10_000))
    return stabiliser(coils).forward(rician(clean, 1, coils=coils))


@pytest.mark.parametrize("coils", [1, 4, 64])
def test_the_variance_is_even_and_the_inverse_unbiased(coils):
    values = stabilised(coils)
    np.testing.assert_allclose(values.std(axis=1), 1, atol=0.16)
    found = stabiliser(coils).inverse(values.mean(axis=1))
    np.testing.assert_allclose(found[2:], AMPLITUDES[2:], atol=0.06)
    np.testing.assert_allclose(found[:2] ** 2, AMPLITUDES[:2] ** 2, atol=0.1 * coils**0.5)


def test_below_the_noise_floor_there_is_no_signal():
    assert not stabiliser(1).inverse(np.array([-1.0, 0.0, 0.5])).any()
