"""Scores of an image, or of a label map, against a reference. Higher is better for each."""

from math import hypot, inf, log10

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

from unrice.arrays import Bools
from unrice.errors import InputError

Labels = NDArray[np.int32]

SSIM_SIGMA, SSIM_RADIUS, SSIM_K1, SSIM_K2 = 1.5, 5, 0.01, 0.03  # Wang et al. (2004)
BF_TOLERANCE = 0.0075  # of the image's diagonal
MAX_LABEL = 2**24 - 1  # scans are read as float32, which tells no larger integers apart
LABEL_SLACK = 0.001  # a file's scale factor can leave a label just off its whole number


def head_mask(reference: np.ndarray, peak: float) -> Bools:
    """Where the reference is brighter than air, as in Manjon, Coupe and Buades (2015)."""
    return np.asarray(reference > peak * 10 / 255)


def psnr(
    reference: np.ndarray, test: np.ndarray, *, peak: float, mask: np.ndarray | None = None
) -> float:
    """20 log10(peak / RMS error) in dB over the mask, or everywhere. Infinite for equal images."""
    counted = _counted(reference, test, peak, mask)
    error = np.mean(np.square(np.subtract(test[counted], reference[counted], dtype=float) / peak))
    return -10 * log10(error) if error else inf


def ssim(
    reference: np.ndarray, test: np.ndarray, *, peak: float, mask: np.ndarray | None = None
) -> float:
    """Structural similarity (Wang et al. 2004), averaged over the mask, or everywhere.

    The window is a Gaussian of 1.5 voxels along every axis. It is mirrored at the faces, so that
    an image of any size can be scored, and leaves out voxels that are not finite.
    """
    counted = _counted(reference, test, peak, mask)
    if reference.ndim > 3:
        raise InputError("SSIM takes one slice or volume at a time")
    known = np.isfinite(reference) & np.isfinite(test)
    x, y = (np.where(known, image, 0).astype(float) / peak for image in (reference, test))

    def local(values: np.ndarray) -> np.ndarray:
        return np.asarray(ndimage.gaussian_filter(values, SSIM_SIGMA, radius=SSIM_RADIUS)[counted])

    weight = 1.0 if known.all() else local(known.astype(float))
    mean_x, mean_y = local(x) / weight, local(y) / weight
    product, squares = mean_x * mean_y, mean_x**2 + mean_y**2
    covariance = local(x * y) / weight - product
    variances = local(x * x + y * y) / weight - squares
    luminance = (2 * product + SSIM_K1**2) / (squares + SSIM_K1**2)
    return float(np.mean(luminance * (2 * covariance + SSIM_K2**2) / (variances + SSIM_K2**2)))


def match_labels(
    reference: np.ndarray, test: np.ndarray, *, mask: np.ndarray | None = None
) -> Labels:
    """`test`, renumbered one to one so that the most voxels agree with `reference`.

    A region that is left without a partner gets a number that the reference does not use.
    """
    inside = _inside(reference, test, mask)
    names, columns = _numbered(reference)
    own, rows = _numbered(test)
    ones = np.ones(np.count_nonzero(inside))
    shape = len(own), len(names)
    overlap = sparse.coo_array((ones, (rows[inside], columns[inside])), shape)
    overlap.sum_duplicates()
    row, column = overlap.coords
    union = overlap.sum(axis=1)[row] + overlap.sum(axis=0)[column] - overlap.data
    # IoU only breaks ties, which would otherwise fall by how the regions happen to be numbered.
    worth = overlap.data + overlap.data / union / (len(own) + 1)
    # The solver pairs every row, so each has a spare column. It takes 0 for no edge, hence the 1.
    edges = sparse.hstack(
        [sparse.coo_array((1 + worth, (row, column)), shape), sparse.eye_array(len(own))]
    )
    _, partner = min_weight_full_bipartite_matching(sparse.csr_array(edges), maximize=True)
    unused = np.setdiff1d(np.arange(1, len(names) + len(own) + 1), names)
    return np.asarray(np.concatenate([names, unused])[partner][rows], np.int32)


def mean_iou(reference: np.ndarray, test: np.ndarray, *, mask: np.ndarray | None = None) -> float:
    """The plain mean of TP / (TP + FP + FN) over the classes that either map has, 0 included."""
    inside = _inside(reference, test, mask)
    names, (truth, found) = _numbered(np.stack([reference[inside], test[inside]]))
    both = np.bincount(truth[truth == found], minlength=len(names))
    either = sum(np.bincount(labels, minlength=len(names)) for labels in (truth, found)) - both
    return float(np.mean(both / either))


def bf_score(reference: np.ndarray, test: np.ndarray, *, mask: np.ndarray | None = None) -> float:
    """The mean over classes of the F1 score of their boundaries.

    A boundary voxel matches if the class's boundary in the other map is strictly nearer than
    0.75 % of the image's diagonal. A class that only one map has scores 0.
    """
    inside = _inside(reference, test, mask).squeeze()
    reach = BF_TOLERANCE * hypot(*inside.shape)
    names, maps = _numbered(np.stack([reference.squeeze(), test.squeeze()]))
    edges = [_boundaries(labels) & inside for labels in maps]
    classes = [labels[edge] for labels, edge in zip(maps, edges, strict=True)]
    # One more coordinate puts the classes out of each other's reach, so one search does them all.
    points = [
        np.column_stack([np.argwhere(edge), 2 * reach * labels])
        for edge, labels in zip(edges, classes, strict=True)
    ]
    sizes = [np.bincount(labels, minlength=len(names)) for labels in classes]
    recall, precision = (
        np.bincount(labels, _has_neighbour(own, other, reach), len(names)) / np.maximum(size, 1)
        for labels, size, own, other in zip(classes, sizes, points, points[::-1], strict=True)
    )
    scores = 2 * precision * recall / np.maximum(precision + recall, np.finfo(float).tiny)
    present = sizes[0] + sizes[1] > 0
    if not present.any():
        return mean_iou(reference, test, mask=mask)  # a mask inside one region: 1 if they agree
    return float(scores[present].mean())


def as_labels(values: np.ndarray) -> Labels:
    if values.dtype.kind == "f":
        if not np.isfinite(values).all() or np.abs(values - np.rint(values)).max() > LABEL_SLACK:
            raise InputError("labels must be whole numbers, and these hold fractions or NaN")
        values = np.rint(values)
    if max(int(values.max()), -int(values.min())) > MAX_LABEL:
        raise InputError(f"labels are limited to {MAX_LABEL:,}")
    return values.astype(np.int32, copy=False)


def _numbered(values: np.ndarray) -> tuple[Labels, NDArray[np.intp]]:
    """The labels in use, and the map as indices into them."""
    labels = as_labels(values)
    names = np.unique(labels)
    return names, np.searchsorted(names, labels)


def _boundaries(labels: np.ndarray) -> Bools:
    """Each class less its erosion by face neighbours. The image's own edge is a boundary too."""
    faces = ndimage.generate_binary_structure(labels.ndim, 1)
    low, high = (
        extreme(labels, footprint=faces, mode="constant", cval=-1)
        for extreme in (ndimage.minimum_filter, ndimage.maximum_filter)
    )
    return np.asarray(low != high)


def _has_neighbour(points: np.ndarray, others: np.ndarray, reach: float) -> Bools:
    distances, _ = KDTree(others).query(points, distance_upper_bound=reach)
    return np.asarray(distances < reach)


def _inside(reference: np.ndarray, test: np.ndarray, mask: np.ndarray | None) -> Bools:
    for name, other in (("test image", test), ("mask", mask)):
        if other is not None and other.shape != reference.shape:
            raise InputError(
                f"the {name} has shape {other.shape}, and the reference {reference.shape}"
            )
    inside = np.ones(reference.shape, bool) if mask is None else mask > 0
    if not inside.any():
        raise InputError("the mask is empty, so there is nothing to score")
    return inside


def _counted(
    reference: np.ndarray, test: np.ndarray, peak: float, mask: np.ndarray | None
) -> Bools:
    if not 0 < peak < inf:
        raise InputError(f"peak must be above 0, not {peak}")
    counted = _inside(reference, test, mask) & np.isfinite(reference)
    if not counted.any():
        raise InputError("the reference has no finite voxel to score")
    # Leaving these out would reward a method for failing where the work is hardest.
    if lost := np.count_nonzero(counted & ~np.isfinite(test)):
        raise InputError(
            f"the test image is NaN or infinite in {lost:,} of the voxels to score; "
            "give a mask that leaves them out"
        )
    return np.asarray(counted)
