import numpy as np
import pytest
from phantoms import rician, tissue_map
from scipy import stats

from unrice import InputError
from unrice.evaluation import local_centres
from unrice.evaluation.metrics import match_labels, mean_iou
from unrice.evaluation.segmentation import classify_tissues, segment


def centre_by_definition(image, pixel, degrees, alpha, power):
    direction = np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
    major = np.abs(direction).argmax()
    path = np.rint(np.outer(np.arange(image.shape[major]), direction / direction[major]))
    path = (path - path[pixel[major]] + pixel).astype(int)
    line = [tuple(point) for point in path if (point >= 0).all() and (point < image.shape).all()]
    links = np.exp(-alpha * np.abs(np.diff([image[point] for point in line])) ** power)
    here = line.index(pixel)
    weights = [np.prod(links[min(n, here) : max(n, here)]) for n in range(len(line))]
    return line[round(np.average(range(len(line)), weights=weights))]


@pytest.mark.parametrize(("alpha", "power"), [(1, 2), (0.6, 1)])
def test_pointers_are_the_centres_of_mass(alpha, power):
    image = np.random.default_rng(0).random((9, 13))
    found = local_centres.pointers(image, alpha, power, 12).reshape(9, 13, 12)
    for row, column, angle in np.ndindex(found.shape):
        expected = centre_by_definition(image, (row, column), 15 * angle, alpha, power)
        assert divmod(found[row, column, angle], 13) == expected


@pytest.mark.parametrize("rounds", [1, 3, 40])
def test_voting_equals_taking_every_mode_in_every_round(noisy, rounds):
    targets = local_centres.pointers(noisy[20, 10:30, 10:30] / 100, 50, 2, 20)
    expected = start = np.random.default_rng(0).integers(9, size=400, dtype=np.int32)
    for _ in range(rounds):
        expected = stats.mode(expected[targets], axis=1).mode
    assert np.array_equal(local_centres.vote(start, targets, rounds), expected)


def test_flat_shapes_are_found_through_slight_noise():
    rows, columns = np.indices((48, 56))
    truth = np.where(columns < 30, 1, 2)
    truth[np.hypot(rows - 20, columns - 30) < 9] = 3
    found = segment(rician(30.0 * truth, sigma=0.1))
    assert mean_iou(truth, match_labels(truth, found)) > 0.99
    assert np.array_equal(np.unique(found), [1, 2, 3])
    assert np.all(np.diff(np.bincount(found.ravel())[1:]) <= 0)


def test_the_seed_decides_and_the_scale_does_not(clean):
    first = segment(clean[20], seed=1)
    assert np.array_equal(segment(clean[20] * 2.0**-40, seed=1), first)
    assert not np.array_equal(segment(clean[20], seed=2), first)


def test_only_what_is_not_finite_has_no_label(clean):
    image = clean[20].copy()
    image[:5], image[20, 20] = np.nan, np.inf
    assert np.array_equal(segment(image) == 0, ~np.isfinite(image))


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (2, 2)])
def test_tiny_and_constant_images(shape):
    assert (segment(np.zeros(shape)) == 1).all()
    assert segment(np.random.default_rng(0).random(shape)).shape == shape


def test_a_huge_slice_is_refused():
    with pytest.raises(InputError, match="past the limit"):
        segment(np.broadcast_to(0.0, (5000, 5000)))


@pytest.mark.parametrize("sigma", [0, 2])
def test_tissues_are_told_apart_despite_a_hot_voxel(sigma):
    truth = tissue_map()
    image = rician(np.float32([0, 35, 70, 100])[truth], sigma)
    image[tuple(np.argwhere(truth == 3)[0])] = 1e9
    assert np.array_equal(classify_tissues(image, truth > 0), truth)
