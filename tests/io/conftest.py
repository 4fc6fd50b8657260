import numpy as np
import pytest
from phantoms import head, rician


@pytest.fixture(scope="session")
def stored():
    """A small scan as a scanner stores it: whole numbers within 12 bits, with a sigma of 60."""
    values = np.rint(10 * rician(head((24, 20, 6)))).astype(np.int16)
    values.flags.writeable = False
    return values


@pytest.fixture(scope="session")
def series(stored):
    """Three volumes, each with its own values."""
    return np.stack([stored, stored[::-1] // 2, stored[:, ::-1] // 3], axis=-1)
