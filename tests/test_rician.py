import numpy as np
import pytest
from scipy import integrate, stats

import unrice
from unrice.rician import gaussian_density, rayleigh_density, rician_density
from unrice.training.simulation.acquisition import acquire

SIGMA = 2.5


def around(amplitude, coils=1):
    centre = np.hypot(amplitude, SIGMA * np.sqrt(2 * coils))
    return np.linspace(max(centre - 8 * SIGMA, 0), centre + 8 * SIGMA, 2001)


def fit(samples, density):
    """The p-value of a chi-squared test, on 30 bins that the density says are equally likely."""
    grid = np.linspace(samples.min(), samples.max(), 4001)
    below = integrate.cumulative_trapezoid(density(grid), grid, initial=0)
    edges = np.interp(np.arange(1, 30) / 30, below, grid)
    return stats.chisquare(np.bincount(np.digitize(samples.ravel(), edges), minlength=30)).pvalue


@pytest.mark.parametrize("snr", [0, 0.01, 0.5, 2, 10, 300])
def test_the_density_is_scipys(snr):
    m = around(snr * SIGMA)
    expected = stats.rice.pdf(m, snr, scale=SIGMA)
    np.testing.assert_allclose(rician_density(m, snr * SIGMA, SIGMA), expected, rtol=1e-9)


@pytest.mark.parametrize("coils", [2, 8, 64])
@pytest.mark.parametrize("snr", [0, 0.01, 3, 40])
def test_several_coils_give_the_noncentral_chi_density(snr, coils):
    m = around(snr * SIGMA, coils)
    expected = 2 * m / SIGMA**2 * stats.ncx2.pdf((m / SIGMA) ** 2, 2 * coils, snr**2)
    found = rician_density(m, snr * SIGMA, SIGMA, coils)
    np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-15)


@pytest.mark.parametrize("snr", [0, 1, 1e6])
def test_the_density_integrates_to_one_at_any_snr(snr):
    m = around(snr * SIGMA)
    assert np.trapezoid(rician_density(m, snr * SIGMA, SIGMA), m) == pytest.approx(1, abs=1e-4)


def test_without_signal_it_is_rayleigh():
    m = around(0)
    np.testing.assert_allclose(rayleigh_density(m, SIGMA), stats.rayleigh.pdf(m, scale=SIGMA))
    np.testing.assert_allclose(rician_density(m, 0, SIGMA), rayleigh_density(m, SIGMA))


def test_it_nears_the_gaussian_limit_as_the_snr_grows():
    def gap(snr):
        m, amplitude = around(snr * SIGMA), snr * SIGMA
        limit = gaussian_density(m, amplitude, SIGMA)
        np.testing.assert_allclose(limit, stats.norm.pdf(m, np.hypot(amplitude, SIGMA), SIGMA))
        return np.abs(rician_density(m, amplitude, SIGMA) - limit).max() / limit.max()

    assert gap(1) > 0.1 > gap(3) > 0.01 > gap(10) > 1e-4 > gap(100)


def test_no_magnitude_is_negative():
    assert rician_density(-1, 2, 1) == rayleigh_density(-1, 1) == 0


@pytest.mark.parametrize("amplitude", [0, 10, 30, 200])
def test_added_noise_has_this_histogram(amplitude):
    clean = np.full((40, 40, 40), amplitude, np.float32)
    noisy = unrice.add_rician_noise(clean, 10, reference=100, seed=0)
    assert fit(noisy, lambda m: rician_density(m, amplitude, 10)) > 1e-3
    assert fit(noisy, lambda m: rician_density(m, amplitude, 10.5)) < 1e-6


def test_the_training_simulator_has_this_histogram():
    clean, tested = np.full((12, 24, 24), 0.2, np.float32), []
    for seed in range(120):
        scan = acquire(np.random.default_rng(seed), clean, 0.1, 1, "white")
        is_textbook = not scan.texture.any() and (scan.sigma == np.float32(0.1)).all()
        if scan.coils and is_textbook and scan.noisy.all():
            assert fit(scan.noisy, lambda m, n=scan.coils: rician_density(m, 0.2, 0.1, n)) > 1e-4
            tested.append(scan.coils)
    assert min(tested) == 1 < max(tested)


@pytest.mark.parametrize("coils", [1, 4, 128])
@pytest.mark.parametrize("snr", [0, 0.1, 1e4, 1e6])
def test_the_density_of_any_coils_integrates_to_one(snr, coils):
    m = around(snr * SIGMA, coils)
    density = rician_density(m, snr * SIGMA, SIGMA, coils)
    assert np.trapezoid(density, m) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("sigma", [0, -1, [1, -1]])
def test_a_sigma_that_is_not_positive_is_refused(sigma):
    for density, amplitude in (
        (rician_density, [1]),
        (gaussian_density, [1]),
        (rayleigh_density, []),
    ):
        with pytest.raises(unrice.InputError, match="sigma"):
            density(3, *amplitude, sigma)


@pytest.mark.parametrize("coils", [0, 1.5, 256])
def test_a_coil_count_without_a_density_is_refused(coils):
    with pytest.raises(unrice.InputError, match="coils"):
        rician_density(3, 1, 1, coils)
