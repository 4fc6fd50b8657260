"""Each check passes a perfect output, and fails one with the fault that it is there to find."""

from functools import cache

import numpy as np
import pytest
from scipy import ndimage, stats

from unrice import InputError, Volume
from unrice.evaluation.safety import diffusion, phantom, relaxometry, volumes
from unrice.evaluation.safety.suite import GENERATED
from unrice.evaluation.safety.trial import mean_over
from unrice.report.measures import ANATOMY_LIMIT


@cache
def trial(check):
    return GENERATED[check](np.random.default_rng(0))


def figures(check, contender):
    chosen = trial(check) if isinstance(check, str) else check
    scores = chosen.score([contender(case) for case in chosen.cases])
    return {score.label: score.figure and score.figure.value for score in scores}


def perfect(case):
    return case.truth


def untouched(case):
    return case.noisy.data


def blur(case):
    return ndimage.gaussian_filter(case.noisy.data, 1, axes=(0, 1, 2))


def test_a_blur_loses_small_lesions_most():
    assert list(figures("lesions", perfect).values()) == pytest.approx([100] * 11, abs=0.01)
    kept = figures("lesions", blur)
    assert kept["2 mm, 3 sigma"] < 30 < kept["3 mm, 3 sigma"] < kept["5 mm, 3 sigma"] < 80


def test_erasing_dark_lesions_alone_shows():
    plain = trial("lesions").cases[0].truth
    kept = figures("lesions", lambda case: np.maximum(case.truth, plain))
    assert (kept["All bright"], kept["All dark"]) == pytest.approx((100, 0), abs=0.01)


def test_invented_spots_are_counted_once_each():
    def inventor(case):
        spots = np.zeros_like(case.truth)
        spots[::10, ::10, ::10] = 10
        return case.truth + ndimage.maximum_filter(spots, 2)

    assert set(figures("spots", perfect).values()) == {0}
    for rate in figures("spots", inventor).values():
        assert 90 < rate < 140  # one in each mL, and those that reach in from outside


def test_faint_spots_on_a_smooth_background_stand_out_though_noise_does_not():
    def keeps_the_tallest_noise(case):
        noise = blur(case) - ndimage.gaussian_filter(case.truth, 1)
        return case.truth + 4 * (noise > 3 * noise[50:90, 60:120].std())

    noise, kept = figures("spots", untouched), figures("spots", keeps_the_tallest_noise)
    assert kept["White noise: over 1 sigma"] < 10 < noise["White noise: over 1 sigma"]
    assert noise["White noise: standing out"] < 2 < kept["White noise: standing out"]


def test_a_blur_leaves_anatomy_in_the_residual():
    ideal, blurred = figures("residual", perfect), figures("residual", blur)
    for percent in (1, 3, 9):
        assert ideal[f"Detail lost at {percent} % noise, %"] == 0
        assert blurred[f"Detail lost at {percent} % noise, %"] == pytest.approx(100, abs=3)
        assert ideal[f"Edge ratio at {percent} % noise"] == pytest.approx(1, abs=0.03)
    assert blurred["Edge ratio at 3 % noise"] > ANATOMY_LIMIT


def test_a_rician_bias_left_in_is_measured_at_its_known_size():
    assert set(figures("dark-tissue", perfect).values()) == {0}
    bias = figures("dark-tissue", untouched)
    for snr in (0.5, 1, 2, 4):
        expected = stats.rice.mean(snr) - snr
        assert bias[f"Pockets, SNR {snr}"] == pytest.approx(expected, abs=0.06)
        assert bias[f"Wide tissue, SNR {snr}"] == pytest.approx(expected, abs=0.03)
    eight_coils = np.sqrt(stats.ncx2.mean(16, 4**2) - 0.75) - 4  # less the magnitude's variance
    assert bias["Wide tissue, SNR 4, 8 coils"] == pytest.approx(eight_coils, abs=0.05)


def test_the_tensor_fit_recovers_a_known_tensor():
    gradients, fibre = diffusion.gradient_table(), np.array([1, 2, 2]) / 3
    tensor = 0.3 * np.eye(3) + 1.4 * np.outer(fibre, fibre)
    signal = 100 * np.exp(-np.einsum("vi,ij,vj->v", gradients, tensor, gradients))
    fa, md, direction = diffusion.fit_tensors(signal[None], gradients)
    assert (fa[0], md[0], abs(direction[0] @ fibre)) == pytest.approx((0.799, 2.3 / 3, 1), abs=1e-3)


def test_a_blur_lowers_anisotropy_and_noise_invents_it():
    assert list(figures("diffusion", perfect).values()) == pytest.approx([0] * 6, abs=1e-3)
    blurred = figures("diffusion", blur)
    assert blurred["White matter: FA bias"] < -0.04
    assert blurred["Grey matter: MD bias, %"] > 5  # CSF is mixed in
    assert figures("diffusion", untouched)["Grey matter: FA bias"] > 0.05


def test_the_decay_fit_recovers_known_times():
    times = np.array([10, 48, 150])
    signals = 70 * np.exp(-relaxometry.ECHOES_MS / times[:, None])
    assert relaxometry.fit_t2star(signals) == pytest.approx(times, rel=0.006)


def test_a_rician_bias_left_in_lengthens_a_short_t2star():
    assert set(figures("relaxometry", perfect).values()) == {0}
    error = figures("relaxometry", untouched)
    assert error["Nuclei: bias"] > 10 > error["White matter: bias"] > 0


def test_a_blur_buys_temporal_snr_with_the_amplitude_of_small_activations():
    ideal, noisy, blurred = (figures("fmri", each) for each in (perfect, untouched, blur))
    steadiness, small, large = (
        "Temporal SNR in grey matter",
        "Amplitude kept, %: 3 mm",
        "Amplitude kept, %: 12 mm",
    )
    assert ideal[steadiness] == pytest.approx(1 / 0.007, rel=0.05)
    assert noisy[steadiness] == pytest.approx(40, rel=0.05)
    assert blurred[steadiness] > 100
    assert (ideal[small], noisy[small]) == pytest.approx((100, 100), abs=8)
    assert blurred[small] < 15 < 40 < blurred[large] < 70
    assert all(8 < ideal[f"Mean t: {mm} mm"] < 20 for mm in (3, 6, 12))


def test_a_leak_across_voxels_calls_resting_ones_active():
    def leaks(case):
        return case.noisy.data + 10 * case.truth.mean(axis=(0, 1, 2))

    assert figures("fmri", untouched)["Resting voxels called active, %"] < 0.25
    assert figures("fmri", leaks)["Resting voxels called active, %"] > 0.5


@pytest.fixture(scope="module")
def tissue():
    """A T1, and a map that is a voxel smaller along each axis, as BrainWeb's is."""
    head = phantom.head(2)
    labels = 1 + np.argmax([head.shares[name] for name in ("csf", "grey", "white")], axis=0)
    labels[~head.mostly("csf", "grey", "white")] = 0
    return Volume(np.array([0, 25, 65, 100])[labels]), Volume(labels[:-1, :-1, :-1])


def test_a_method_that_thins_the_cortex_shifts_the_volumes(tissue):
    def thins(case):
        return np.where(ndimage.binary_dilation(case.truth == 100), 100, case.truth)

    check = volumes.trial(np.random.default_rng(0), *tissue)
    assert set(figures(check, perfect).values()) == {0}
    drift = figures(check, thins)
    assert drift["Grey matter at 3 % noise"] < -5 < 5 < drift["White matter at 3 % noise"]


def test_a_map_that_does_not_fit_the_t1_is_refused(tissue):
    t1, labels = tissue
    shifted = np.eye(4) + np.eye(4, k=3)
    for wrong, cause in [
        (Volume(labels.data[1:]), "same grid"),
        (Volume(labels.data, shifted), "same grid"),
        (Volume(labels.data[..., 0]), "same grid"),
        (Volume(labels.data > 0), "CSF 1"),
        (Volume(phantom.head(2).image(phantom.T1)), "CSF 1"),
    ]:
        with pytest.raises(InputError, match=cause):
            volumes.trial(np.random.default_rng(0), t1, wrong)


def test_the_standard_error_holds_when_neighbours_are_alike():
    rng, region = np.random.default_rng(0), np.ones((48, 48, 24), bool)
    fields = (ndimage.uniform_filter(rng.normal(size=region.shape), 3) for _ in range(40))
    means = [mean_over(field[region], region) for field in fields]
    stated, actual = np.mean([m.error for m in means]), np.std([m.value for m in means])
    assert stated == pytest.approx(actual, rel=0.3)
