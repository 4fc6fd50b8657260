from itertools import permutations

import numpy as np
import pytest
from phantoms import PEAK, tissue_map
from scipy import ndimage
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from unrice import InputError
from unrice.evaluation.metrics import bf_score, head_mask, match_labels, mean_iou, psnr, ssim

WANG = {"gaussian_weights": True, "use_sample_covariance": False, "data_range": PEAK, "full": True}


def test_the_head_is_strictly_above_10_of_255():
    assert head_mask(np.float32([0, 10, 10.5, np.nan]), 255).tolist() == [False, False, True, False]


def test_psnr_agrees_with_scikit_image(clean, noisy):
    head = head_mask(clean, PEAK)
    expected = peak_signal_noise_ratio(clean[head], noisy[head], data_range=PEAK)
    assert psnr(clean, noisy, peak=PEAK, mask=head) == pytest.approx(expected)


def test_unsigned_integers_do_not_wrap():
    assert psnr(np.uint8([[30, 30]]), np.uint8([[10, 50]]), peak=200) == pytest.approx(20)


@pytest.mark.parametrize("part", [np.s_[...], np.s_[20]], ids=["3-D", "2-D"])
def test_ssim_agrees_with_scikit_image(clean, noisy, part):
    clean, noisy = clean[part].astype(float), noisy[part].astype(float)
    head, (_, similarity) = head_mask(clean, PEAK), structural_similarity(clean, noisy, **WANG)
    assert ssim(clean, noisy, peak=PEAK, mask=head) == pytest.approx(similarity[head].mean())
    assert ssim(clean, noisy, peak=PEAK) == pytest.approx(similarity.mean())


@pytest.mark.parametrize("score", [psnr, ssim])
def test_scale_and_an_axis_of_one_change_no_score(clean, noisy, score):
    expected = pytest.approx(score(clean[20], noisy[20], peak=PEAK), rel=1e-5)
    assert score(clean[20:21], noisy[20:21], peak=PEAK) == expected
    for scale in (1e-25, 1e25):
        assert score(clean[20] * scale, noisy[20] * scale, peak=PEAK * scale) == expected


def test_equal_images_score_perfectly(clean):
    assert psnr(clean, clean, peak=PEAK) == np.inf
    assert ssim(clean, clean, peak=PEAK) == pytest.approx(1)


@pytest.mark.parametrize("score", [psnr, ssim])
def test_nan_is_left_out_of_the_reference_and_refused_in_the_test(clean, noisy, score):
    holed = clean[20].copy()
    holed[22, 24] = np.nan
    whole = score(clean[20], noisy[20], peak=PEAK)
    assert score(holed, noisy[20], peak=PEAK) == pytest.approx(whole, rel=1e-3)
    with pytest.raises(InputError, match="NaN or infinite in 1 of"):
        score(noisy[20], holed, peak=PEAK)


def test_iou_by_hand():
    reference, test = np.array([[0, 0, 1, 1, 1, 1]]), np.array([[0, 1, 1, 1, 1, 7]])
    assert mean_iou(reference, test) == pytest.approx((1 / 2 + 3 / 5 + 0) / 3)
    assert mean_iou(reference, test, mask=test < 7) == pytest.approx((1 / 2 + 3 / 4) / 2)


@pytest.mark.parametrize("seed", range(5))
def test_matching_finds_the_best_of_all_numberings(seed):
    reference, test = np.random.default_rng(seed).integers([[[4]], [[5]]], size=(2, 6, 7))
    best = max(np.sum(np.array(order)[test] == reference) for order in permutations(range(5)))
    matched = match_labels(reference, test)
    assert np.sum(matched == reference) == best
    assert len(np.unique(matched)) == len(np.unique(5 * matched + test)) == 5


def test_a_region_without_a_partner_takes_no_number_of_the_reference():
    matched = match_labels(
        np.array([[1, 1, 1, 1, 2, 2, 2, 3]]), np.array([[5, 5, 5, 6, 7, 7, 7, 7]])
    )
    assert matched[0, [0, 4]].tolist() == [1, 2]
    assert matched[0, 3] not in (1, 2, 3)


def bf_class_by_class(reference, test):
    reach, scores = 0.0075 * np.linalg.norm(reference.shape), []
    for label in np.union1d(reference, test):
        a, b = (m & ~ndimage.binary_erosion(m) for m in (reference == label, test == label))
        if not (a.any() and b.any()):
            scores.append(0)
            continue
        recall = np.mean(ndimage.distance_transform_edt(~b)[a] < reach)
        precision = np.mean(ndimage.distance_transform_edt(~a)[b] < reach)
        scores.append(2 * precision * recall / (precision + recall))
    return np.mean(scores)


@pytest.mark.parametrize("shape", [(200, 220), (12, 14, 150)])
def test_bf_agrees_with_distance_transforms(shape):
    reference = tissue_map(shape)
    test = np.roll(reference, (3, 2), (0, 1))
    test[:3, :3] = 9
    assert bf_score(reference, test) == pytest.approx(bf_class_by_class(reference, test))
    assert bf_score(reference[..., None], reference[..., None]) == 1


def test_a_boundary_at_exactly_the_tolerance_does_not_match():
    columns = np.indices((240, 320))[1]  # a diagonal of 400, so a tolerance of 3
    middle = np.zeros(columns.shape, bool)
    middle[10:-10, 10:-10] = True
    assert bf_score(columns > 100, columns > 102, mask=middle) == 1
    assert bf_score(columns > 100, columns > 103, mask=middle) == 0


@pytest.mark.parametrize("score", [match_labels, mean_iou, bf_score])
def test_what_is_no_pair_of_label_maps_is_refused(score):
    ones = np.ones((4, 4))
    for other, cause in [(ones / 2, "whole"), (ones[1:], "shape"), (ones * 2**24, "limited")]:
        with pytest.raises(InputError, match=cause):
            score(ones, other)
