"""Segmentations by which to judge a denoiser: local centres of mass, and three brain tissues."""

import numpy as np
from skimage.filters import threshold_multiotsu

from unrice.errors import InputError
from unrice.evaluation import local_centres
from unrice.evaluation.metrics import Labels

CSF, GREY_MATTER, WHITE_MATTER = 1, 2, 3
MAX_ROUNDS = 1000
MAX_POINTERS = 180 * 1536**2  # one per pixel and angle, at 8 bytes each
TISSUE_LEVELS = 256


def segment(
    image: np.ndarray,
    *,
    seed: int = 0,
    alpha: float = 2000.0,
    power: float = 2.0,
    angles: int = 180,
    random_rounds: int = 100,
    intensity_range: float | None = None,
) -> Labels:
    """The regions of a 2-D image, by local centres of mass (Aganj et al. 2018).

    Along a line f, neighbours are linked by q = exp(-alpha |step / range|^power), and the weight
    between two pixels is the product of the links between them. At each angle a pixel points at
    its weighted centre. From one label each, pixels copy the label at a random pointer for
    `random_rounds`, then take the commonest among their pointers until nothing changes.

    Parameters
    ----------
    alpha
        Higher makes fainter edges count, and so gives more regions.
    intensity_range
        By default the image's maximum less its minimum. Give one value to segment several
        versions of an image alike.

    Returns
    -------
    Labels from 1, the largest region first, and 0 where the image is not finite.
    """
    if image.ndim != 2 or not image.size:
        raise InputError(f"local centres of mass segment one slice, not shape {image.shape}")
    if image.size * angles > MAX_POINTERS:
        raise InputError(
            f"a slice of {image.size:,} pixels is past the limit of {MAX_POINTERS // angles:,}"
        )
    for name, count in (("seed", seed), ("random_rounds", random_rounds)):
        if count < 0:
            raise InputError(f"{name} must be 0 or more, not {count}")
    positive = {"alpha": alpha, "power": power, "angles": angles, "range": intensity_range}
    for name, value in positive.items():
        if value is not None and not 0 < value < np.inf:
            raise InputError(f"{name} must be above 0, not {value}")

    known = np.isfinite(image)
    values = np.where(known, image.astype(float), np.nan)
    if not known.any() or not (own_range := np.ptp(values[known])):
        return np.asarray(known, np.int32)
    targets = local_centres.pointers(values / (intensity_range or own_range), alpha, power, angles)
    labels: Labels = np.arange(image.size, dtype=np.int32)
    rng, firsts = np.random.default_rng(seed), np.arange(image.size) * angles
    for _ in range(random_rounds):
        labels = labels[targets.ravel()[firsts + rng.integers(angles, size=image.size)]]
    labels = local_centres.vote(labels, targets, MAX_ROUNDS).reshape(image.shape)
    largest_first = np.argsort(-np.bincount(labels[known], minlength=image.size), kind="stable")
    return np.where(known, np.argsort(largest_first)[labels] + 1, 0).astype(np.int32)


def classify_tissues(image: np.ndarray, mask: np.ndarray) -> Labels:
    """CSF 1, grey matter 2 and white matter 3 inside the brain mask of a T1, and 0 outside.

    Two thresholds minimise the variance within the classes (Otsu). No voxel sees its neighbours,
    so the classifier removes no noise itself and any gain is the denoiser's.
    """
    if mask.shape != image.shape:
        raise InputError(f"the mask has shape {mask.shape}, and the image {image.shape}")
    inside = (mask > 0) & np.isfinite(image)
    if not inside.any():
        raise InputError("the mask is empty, so there is nothing to classify")
    values = image[inside]
    # Without the extremes, or a few hot voxels would be a class of their own.
    low, high = map(float, np.percentile(values, (0.1, 99.9), method="nearest"))
    levels = np.digitize(values, np.linspace(low, high, TISSUE_LEVELS + 1)[1:-1])
    histogram = np.bincount(levels, minlength=TISSUE_LEVELS)
    if np.count_nonzero(histogram) < 3:
        raise InputError("three tissues need at least three intensities inside the mask")
    labels = np.zeros(image.shape, np.int32)
    labels[inside] = CSF + np.digitize(levels, threshold_multiotsu(hist=histogram), right=True)
    return labels
