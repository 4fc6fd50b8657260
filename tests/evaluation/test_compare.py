import json

import nibabel as nib
import numpy as np
import pytest
from phantoms import tissue_map, write_nifti

import unrice
from unrice.evaluation.comparison import compare, compare_labels
from unrice.evaluation.metrics import bf_score, mean_iou, ssim


@pytest.fixture
def truth(tmp_path, clean):
    return write_nifti(tmp_path / "truth.nii", clean)


@pytest.fixture
def scores(command):
    return lambda *words: json.loads(command("compare", *words, "--json").out)


def decibels(clean, noisy, peak, where):
    return 20 * np.log10(peak / np.sqrt(np.mean((noisy - clean)[where] ** 2)))


def test_the_head_is_scored_against_the_percentile(command, scores, truth, scan, clean, noisy):
    peak = np.percentile(clean[clean > 0], 99.5, method="lower")
    head, found = clean > peak * 10 / 255, scores(truth, scan)
    assert found["psnr"] == pytest.approx(decibels(clean, noisy, peak, head))
    assert found["ssim"] == pytest.approx(ssim(clean, noisy, peak=peak, mask=head))
    assert (found["voxels"], found["region"]) == (head.sum(), "head")
    assert f"PSNR {found['psnr']:.2f} dB" in command("compare", truth, scan).out
    assert compare(clean, nib.load(scan)).psnr == pytest.approx(found["psnr"])


def test_peak_mask_and_whole(scores, truth, scan, clean, noisy, tmp_path):
    corner = np.zeros(clean.shape, np.uint8)
    corner[:20, :20] = 1
    mask = write_nifti(tmp_path / "sub-1_mask.nii", corner)
    masked = scores(truth, scan, "--mask", mask, "--peak", 255)["psnr"]
    assert masked == pytest.approx(decibels(clean, noisy, 255, corner > 0))
    whole = scores(truth, scan, "--whole", "--peak", "max")["psnr"]
    assert whole == pytest.approx(decibels(clean, noisy, clean.max(), ...))


def test_identical_images(command, truth):
    assert "PSNR inf dB, SSIM 1.0000" in command("compare", truth, truth).out
    printed = command("compare", truth, truth, "--json").out
    assert "Infinity" not in printed
    assert (json.loads(printed)["psnr"], json.loads(printed)["rmse"]) == (None, 0)


def test_a_slice_scores_alike_with_or_without_a_third_axis(clean, noisy):
    assert compare(clean[20], noisy[20]) == compare(clean[20, ..., None], noisy[20])


def test_a_series_is_pooled_and_listed(clean, noisy):
    single = compare(clean, noisy, peak=100)
    empty = np.zeros_like(clean)
    found = compare(
        np.stack([clean, clean, empty], -1), np.stack([noisy, clean, noisy], -1), peak=100
    )
    assert found.psnr == pytest.approx(single.psnr + 10 * np.log10(2))
    assert found.ssim == pytest.approx((single.ssim + 1) / 2)
    assert found.volumes[0] == single.volumes[0]
    assert (found.volumes[1].psnr, found.volumes[2]) == (np.inf, None)


def test_a_signed_reference_has_a_head_too(clean, noisy):
    assert compare(-clean[20], -noisy[20]) == compare(clean[20], noisy[20])


def test_nan_air_is_left_out_with_a_note(clean, noisy):
    air = clean == 0
    found = compare(np.where(air, np.nan, clean), np.where(air, np.nan, noisy))
    assert found.psnr == pytest.approx(compare(clean, noisy).psnr)
    assert f"{air.sum():,} voxels" in found.warnings[0]


def test_another_format_may_order_its_axes_otherwise(scores, truth, scan, noisy, tmp_path):
    turned = nib.Nifti1Image(noisy, np.eye(4)).as_reoriented([[1, -1], [0, 1], [2, 1]])
    unrice.save(turned, tmp_path / "turned.mgz")
    assert scores(truth, tmp_path / "turned.mgz") == scores(truth, scan)


@pytest.mark.parametrize(
    ("change", "affine", "cause"),
    [
        (lambda image: image[1:], None, "shape"),
        (lambda image: np.stack([image, image], -1), None, "shape"),
        (lambda image: image, np.diag([-1, 1, 1, 1]), "flipped"),
        (lambda image: image, np.diag([2, 2, 2, 1]), "off the scan's grid"),
        (lambda image: np.where(image > 99, np.nan, image), None, "NaN or infinite"),
    ],
)
def test_what_cannot_be_scored_is_refused(refusal, truth, noisy, tmp_path, change, affine, cause):
    assert cause in refusal(
        "compare", truth, write_nifti(tmp_path / "t.nii", change(noisy), affine)
    )


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--peak 0", "above 0"),
        ("--peak nan", "above 0"),
        ("--peak 1e-300", "above 0"),
        ("--peak 1e300 --whole", "above 0"),
        ("--peak 1e9", "nothing to score"),
        ("--labels", "whole numbers"),
        ("--labels --peak 1", "does not go with"),
        ("--no-match", "goes with --labels"),
    ],
)
def test_bad_options_are_refused(refusal, truth, scan, words, cause):
    assert cause in refusal("compare", truth, scan, *words.split())


def test_label_maps_are_read_matched_and_scored(scores, refusal, tmp_path):
    labels = tissue_map()
    moved = np.roll(labels, 1, axis=0)
    first = write_nifti(tmp_path / "sub-1_dseg.nii", labels)
    second = write_nifti(tmp_path / "sub-2_dseg.nii", np.uint8([0, 3, 1, 2])[moved])
    found = scores(first, second, "--labels")
    assert (found["miou"], found["bf"]) == (mean_iou(labels, moved), bf_score(labels, moved))
    assert "renumbered" in found["warnings"][0]
    assert scores(first, second, "--labels", "--no-match")["miou"] < found["miou"] / 2
    assert "--labels" in refusal("compare", first, second)


def test_maps_made_slice_by_slice_are_scored_so():
    flat = tissue_map()[20].astype(int) + 1
    moved = np.roll(flat, 1, axis=0)
    empty = np.zeros_like(flat)
    found = compare_labels(np.dstack([empty, flat, flat + 4]), np.dstack([empty, moved, flat + 9]))
    assert found.maps == 2
    assert found.miou == pytest.approx((mean_iou(flat, moved) + 1) / 2)
    assert found.bf == pytest.approx((bf_score(flat, moved) + 1) / 2)


def test_a_slice_that_only_one_map_segments_is_not_scored_as_wrong():
    flat = tissue_map()[20].astype(int) + 1
    one, two = np.dstack([flat, 0 * flat]), np.dstack([flat, flat + 4])
    for maps, name in ((one, two), "test"), ((two, one), "reference"):
        with pytest.raises(unrice.InputError, match=f"slice 1 is segmented in the {name} alone"):
            compare_labels(*maps)
    assert compare_labels(one, two, mask=one).miou == 1


def test_a_mask_inside_one_region_and_labels_off_by_rounding():
    labels, mask = np.full((9, 9), 3.0), np.pad(np.ones((3, 3)), 3)
    found = compare_labels(labels, labels - 1e-5, mask=mask, match=False)
    assert (found.miou, found.bf) == (1, 1)
