import numpy as np
import pytest
from phantoms import PEAK, SHARED_DATA, gain, head, needs_shared_data, read_nifti, rician, rmse
from scipy import ndimage

from unrice import Volume, add_rician_noise, denoise
from unrice.methods import load_method, slice_network
from unrice.options import Options
from unrice.weights import SHIPPED, read_model

pytestmark = pytest.mark.parametrize("method", ["dsc-lrn", "dncnn"])

CLEAN = head((3, 72, 80))
AIR = ~ndimage.binary_dilation(CLEAN > 0.1, iterations=2)


def gaussian(clean, sigma=12):
    return (clean + sigma * np.random.default_rng(0).standard_normal(clean.shape)).astype("f4")


@pytest.mark.parametrize(("sigma", "floor"), [(5, 3), (15, 5), (35, 6)])
def test_quality_floor(method, sigma, floor):
    noisy = rician(CLEAN, sigma)
    denoised = denoise(noisy, method=method)
    assert gain(denoised, noisy, CLEAN) > floor
    assert denoised[AIR].mean() < 0.4 * noisy[AIR].mean()


@needs_shared_data
def test_it_gains_six_decibels_on_a_real_scan_and_beats_nlm(method):
    clean = read_nifti(SHARED_DATA / "test/ixi-guys-002_t1.nii.gz")[60, 40:220, 60:220].astype("f4")
    noisy = add_rician_noise(clean, 15, seed=0)
    ours, nlm = (gain(denoise(noisy, method=m), noisy, clean, clean > 20) for m in (method, "nlm"))
    assert ours > max(6, nlm)


def slice_by_slice(noisy, method, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(slice_network, "FEWEST_SLICES", np.inf)
        return denoise(noisy, method=method)


def test_thin_slices_gain_from_all_three_planes(method, monkeypatch):
    clean = head((36, 40, 44))
    noisy = rician(clean, 15)
    in_one_plane = slice_by_slice(noisy, method, monkeypatch)
    assert gain(denoise(noisy, method=method), in_one_plane, clean) > 0.4


@pytest.mark.parametrize(
    "spoil",
    [
        lambda scan: np.random.default_rng(0).permutation(scan),
        lambda scan: scan * (np.arange(36) != 18)[:, None, None],
        lambda scan: np.pad(scan[17:19], [(17, 17), (0, 0), (0, 0)]),
    ],
    ids=["unrelated", "missing", "padded"],
)
def test_slices_with_no_true_neighbours_do_not_mix(method, monkeypatch, spoil):
    noisy = spoil(rician(head((36, 40, 44)), 15))
    expected = slice_by_slice(noisy, method, monkeypatch)
    np.testing.assert_array_equal(denoise(noisy, method=method), expected)


def test_the_weights_are_small_and_record_their_held_out_slab(method):
    assert SHIPPED[method].stat().st_size < 3e6
    slab = {"scan": "brainweb-normal_t1.nii.gz", "axis": 2, "first": 72, "last": 108}
    assert slab in read_model(method).manifest["held_out"]


def test_tiles_leave_no_seams(method, monkeypatch):
    noisy = rician(head((90, 130)), 12)
    whole = denoise(noisy, method=method)
    monkeypatch.setattr(slice_network, "TILE_PIXELS", 70**2)
    np.testing.assert_allclose(denoise(noisy, method=method), whole, atol=0.01 * PEAK)


def test_a_mask_leaves_no_rim(method):
    clean = head((3, 72, 80), air=False)
    inside = np.broadcast_to(np.hypot(*np.ogrid[-36:36, -40:40]) < 28, clean.shape)
    rim = inside & ~ndimage.binary_erosion(inside, np.ones((1, 3, 3)))
    noisy = rician(clean, 12) * inside
    denoised = denoise(noisy, method=method)
    assert not denoised[~inside].any()
    assert abs((denoised - clean)[rim].mean()) < 0.2 * 12
    assert gain(denoised, noisy, clean, rim) > 3


def test_a_hot_voxel_stays_local(method):
    noisy = rician(CLEAN, 12)
    hot = noisy.copy()
    hot[1, 36, 40] = 1e9
    others = hot == noisy
    errors = [rmse(denoise(x, method=method), CLEAN, others) for x in (noisy, hot)]
    assert errors[1] < 1.1 * errors[0]


@pytest.mark.parametrize("offset", [0, -60, 25])
def test_gaussian_noise_is_removed_with_no_bias_correction(method, offset):
    clean = CLEAN + offset
    noisy = gaussian(clean)
    denoised = denoise(noisy, method=method, noise="gaussian")
    assert gain(denoised, noisy, clean, CLEAN > 4) > 4
    assert abs((denoised - clean)[AIR].mean()) < 1.5


def test_gaussian_mode_keeps_a_magnitudes_floor(method):
    noisy = rician(CLEAN, 12)
    denoised = denoise(noisy, method=method, noise="gaussian")
    assert denoised[AIR].mean() == pytest.approx(noisy[AIR].mean(), rel=0.1)


def test_the_floor_of_several_coils_is_removed(method):
    noisy = rician(CLEAN, 8, coils=8)
    denoised = denoise(noisy, method=method, coils=8, sigma=8)
    assert abs((denoised - CLEAN)[(CLEAN > 25) & (CLEAN < 45)].mean()) < 2
    assert gain(denoised, noisy, CLEAN) > 6


def test_sigma_does_not_reach_a_blind_network(method):
    noisy = rician(CLEAN[1], 12)
    first, second = (denoise(noisy, method=method, sigma=sigma) for sigma in (1, 30))
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("shape", [(1, 40), (5, 7), (2, 3, 33)])
def test_tiny_images_keep_their_shape(method, shape):
    denoised = denoise(rician(np.full(shape, 60.0), 12), method=method)
    assert denoised.shape == shape
    assert np.isfinite(denoised).all()


def test_it_cautions_against_a_needless_sigma_and_a_clean_scan(method):
    cautions = load_method(Options(method=method)).cautions
    assert cautions(15, sigma_given=True, rician=False) == []
    (blind,), (clean,) = (
        cautions(15, sigma_given=True, rician=True),
        cautions(2, sigma_given=False, rician=True),
    )
    assert "is blind" in blind
    assert "blurs" in clean


def test_cautions_reach_the_user(method):
    image = Volume(rician(head((48, 48)), 1))
    notes = " ".join(denoise(image, method=method, sigma=1).notes)
    assert "blind" in notes
    assert "blurs" in notes
