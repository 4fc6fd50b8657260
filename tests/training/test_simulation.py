import numpy as np
import pytest

from unrice.training.simulation.acquisition import HISTORIES, acquire
from unrice.training.simulation.lesions import with_lesions
from unrice.training.simulation.patches import Patches
from unrice.training.sources import load_source
from unrice.training.subjects import find_scans


@pytest.fixture(scope="module")
def flat_scans():
    """Bright, even tissue, in which the noise can be measured directly."""
    rng = np.random.default_rng(0)
    histories = rng.choice(list(HISTORIES), 80, p=list(HISTORIES.values()))
    return [acquire(rng, np.ones((32, 32, 32), np.float32), 0.002, 1.0, h) for h in histories]


def unit_noise(scan):
    """NaN where a mask took the noise away, or resampling mixed the mask in."""
    measured = (scan.noisy != 0) & (np.abs(scan.clean) > 0.8 * np.abs(scan.clean).max())
    return np.where(measured, (scan.noisy - scan.clean) / scan.sigma, np.nan)


def test_the_stated_sigma_is_the_true_one(flat_scans):
    for scan in flat_scans:
        assert np.nanstd(unit_noise(scan)) == pytest.approx(1, abs=0.06)


def test_the_stated_correlation_is_the_true_one(flat_scans):
    for scan in flat_scans:
        noise = unit_noise(scan)
        for axis in range(3):
            lines = np.moveaxis(noise, axis, 0)
            found = np.nanmean(lines[1:] * lines[:-1]) / np.nanvar(noise)
            assert found == pytest.approx(scan.texture[axis], abs=0.07)


def test_air_has_the_floor_of_its_coils():
    rng = np.random.default_rng(1)
    for _ in range(60):
        scan = acquire(rng, np.zeros((24, 24, 24), np.float32), 0.1, 1.0, "white")
        if scan.coils and not scan.texture[3] and scan.noisy.all():
            assert np.mean((scan.noisy / scan.sigma) ** 2) == pytest.approx(2 * scan.coils, rel=0.1)


def test_every_kind_of_noise_occurs(flat_scans):
    assert {min(scan.coils, 2) for scan in flat_scans} == {0, 1, 2}
    assert any(np.ptp(scan.sigma) > 0.3 * scan.sigma.mean() for scan in flat_scans)
    assert any(scan.texture[1] > 0.3 and not scan.texture[3] for scan in flat_scans)
    assert any(scan.texture[3] for scan in flat_scans)
    assert any(not scan.noisy.all() for scan in flat_scans)


def test_lesions_are_small_and_both_bright_and_dark():
    rng = np.random.default_rng(0)
    tissue = np.full((32, 32, 32), 0.5, np.float32)
    change = np.array([with_lesions(rng, tissue, 0.05, 1.0, 1)[0] - tissue for _ in range(10)])
    assert change.min() < -0.1 < 0.1 < change.max()
    assert 0 < np.mean(change != 0) < 0.05


def test_batches_are_finite_float32_and_repeat_with_their_seed(data):
    sources = [load_source(scan, None, None) for scan in find_scans([data])[:4]]
    first, second = (Patches(sources, np.random.default_rng(4)) for _ in range(2))
    for _ in range(60):
        batch, again = first.batch(2**16), second.batch(2**16)
        assert batch["sigma"].min() > 0
        for name, values in batch.items():
            assert values.dtype == np.float32
            assert np.isfinite(values).all()
            np.testing.assert_array_equal(values, again[name])


def test_a_single_slice_is_always_seen_face_on(data):
    sources = [load_source(scan, None, None) for scan in find_scans([data / "sub-02_T2w.nii.gz"])]
    patches = Patches(sources, np.random.default_rng(0))
    assert not any(patches.batch(1)["valid"][:, :, 1:].any() for _ in range(30))
