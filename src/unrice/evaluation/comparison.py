"""A scan or a label map against its reference, from files or from memory."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from math import inf, log10, sqrt
from os import PathLike
from pathlib import Path
from typing import Literal

import numpy as np

from unrice.arrays import Bools, Floats, slice_axis_first
from unrice.denoising.companions import on_grid
from unrice.errors import InputError, NotMagnitudeError
from unrice.evaluation import metrics
from unrice.io import FilePath, content, load, open_scan
from unrice.io.scans import FileScan
from unrice.noise import reference_intensity
from unrice.pipeline.companions import load_for
from unrice.volume import Image, Volume, as_volume, frame_count

Source = Image | FilePath

LOWEST_PEAK, HIGHEST_PEAK = 1e-38, 1e38  # scans are read as float32


@dataclass(frozen=True)
class Score:
    psnr: float  # dB; infinite for equal images
    ssim: float
    rmse: float
    voxels: int


@dataclass(frozen=True)
class Comparison(Score):
    """Pooled over every scored voxel. `volumes` has None for a volume with nothing to score."""

    peak: float
    region: Literal["head", "mask", "whole"]
    volumes: tuple[Score | None, ...]
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class LabelComparison:
    """Means over `maps`: the slices of a map that was segmented slice by slice, else volumes."""

    miou: float
    bf: float
    matched: bool
    maps: int
    warnings: tuple[str, ...]


def compare(
    reference: Source,
    test: Source,
    *,
    peak: float | Literal["max"] | None = None,
    mask: Source | None = None,
    whole: bool = False,
) -> Comparison:
    """PSNR and SSIM over the head. Each image is a path, an array, a nibabel image or a Volume.

    Parameters
    ----------
    peak
        By default the 99.5th percentile of the reference's non-zero voxels. BrainWeb studies use
        "max". The head is where the reference is above 10/255 of it.
    mask, whole
        Score this mask's non-zero voxels, or every voxel, in place of the head.
    """
    if whole and mask is not None:
        raise InputError("score a mask or the whole image, not both")
    for source in (reference, test):
        if isinstance(source, str | PathLike):
            _check_is_image(source)
    pair = _Pair(reference, test, mask)
    level = _peak(pair.reference.data, peak)
    volumes: list[Score | None] = []
    unknown = 0
    for truth, other, region in pair.frames():
        known = np.isfinite(truth)
        unknown += int(np.count_nonzero(~known if region is None else region & ~known))
        if region is None:
            region = known if whole else metrics.head_mask(np.abs(truth), level)
        volumes.append(_score(truth, other, level, region & known))
    if not (scores := [score for score in volumes if score]):
        raise InputError(f"there is nothing to score at a peak of {level:g}: no head, or no mask")
    counts = [score.voxels for score in scores]
    rmse = sqrt(np.average([score.rmse**2 for score in scores], weights=counts))
    left_out = f"left out {unknown:,} voxels where the reference is NaN or infinite"
    return Comparison(
        psnr=20 * log10(level / rmse) if rmse else inf,
        ssim=float(np.average([score.ssim for score in scores], weights=counts)),
        rmse=rmse,
        voxels=sum(counts),
        peak=level,
        region="whole" if whole else "head" if mask is None else "mask",
        volumes=tuple(volumes),
        warnings=pair.notes + (left_out,) * bool(unknown),
    )


def compare_labels(
    reference: Source, test: Source, *, mask: Source | None = None, match: bool = True
) -> LabelComparison:
    """mIoU and BF score. With `match`, the test's labels are first renumbered to fit best."""
    pair = _Pair(reference, test, mask)
    axes = slice_axis_first(next(pair.reference.frames()).shape, pair.reference.affine)
    scores, notes = [], list(pair.notes)
    for *images, region in pair.frames():
        truth, other = map(metrics.as_labels, map(np.asarray, images))
        parts = [(truth, other, np.ones(truth.shape, bool) if region is None else region)]
        if match and (axis := _axis_of_separate_slices(truth, other, axes)) is not None:
            slices = list(zip(*(np.moveaxis(part, axis, 0) for part in parts[0]), strict=True))
            _check_same_slices(slices)
            parts = [part for part in slices if part[0].any() or part[1].any()]
            notes.append(f"no region spans slices along axis {axis}, so each was scored alone")
        for truth, other, inside in parts:
            if not inside.any():
                continue
            found = metrics.match_labels(truth, other, mask=inside) if match else other
            if not np.array_equal(found[inside], other[inside]):
                notes.append("the test's labels were renumbered to fit the reference's")
            both = (metrics.mean_iou, metrics.bf_score)
            scores.append([score(truth, found, mask=inside) for score in both])
    if not scores:
        raise InputError("there is nothing to score inside the mask")
    miou, bf = np.mean(scores, axis=0).tolist()
    return LabelComparison(miou, bf, match, len(scores), tuple(dict.fromkeys(notes)))


class _Pair:
    """A reference, and a test and a mask that must lie on its grid."""

    def __init__(self, reference: Source, test: Source, mask: Source | None) -> None:
        self._file: FileScan | None = None
        self.reference = self._read(reference)
        if isinstance(reference, str | PathLike):
            self._file = FileScan()  # open_scan would refuse a label map
            self._file.affine, self._file.files = self.reference.affine, (Path(reference),)
        self._test = self._read(test)
        self._mask = None if mask is None else self._read(mask)
        self.notes = tuple(dict.fromkeys(self.reference.notes + self._test.notes))

    def _read(self, source: Source) -> Volume:
        if not isinstance(source, str | PathLike):
            return as_volume(source)
        return load_for(self._file, source) if self._file else load(source)

    def frames(self) -> Iterator[tuple[Floats, Floats, Bools | None]]:
        ours, theirs = self.reference.shape, self._test.shape
        if frame_count(theirs) != frame_count(ours):
            raise InputError(f"the test image has shape {theirs}, but the reference has {ours}")
        tests = on_grid("test image", self._test, self.reference)
        regions: list[Bools | None] = [None]
        if self._mask is not None:
            regions = [np.abs(frame) > 0 for frame in on_grid("mask", self._mask, self.reference)]
        return zip(self.reference.frames(), tests, itertools.cycle(regions))


def _check_is_image(path: FilePath) -> None:
    try:
        open_scan(path)
    except NotMagnitudeError as error:
        if str(error).endswith(content.cause(content.LABELS)):
            raise NotMagnitudeError(f"{error}; compare it with --labels") from error
        raise


def _peak(values: Floats, peak: float | Literal["max"] | None) -> float:
    if peak is None:
        level = reference_intensity(values)
    elif peak == "max":
        level = float(np.abs(values).max(where=np.isfinite(values), initial=0))
    elif isinstance(peak, str) or not LOWEST_PEAK <= peak <= HIGHEST_PEAK:
        raise InputError(f"peak must be an intensity above 0, or max, not {peak}")
    else:
        level = float(peak)
    if not level:
        raise InputError("the reference has no signal to take a peak from; give one")
    return level


def _score(reference: Floats, test: Floats, peak: float, region: Bools) -> Score | None:
    if not region.any():
        return None
    psnr = metrics.psnr(reference, test, peak=peak, mask=region)
    ssim = metrics.ssim(reference, test, peak=peak, mask=region)
    return Score(psnr, ssim, peak * 10 ** (-psnr / 20), int(np.count_nonzero(region)))


def _check_same_slices(slices: list[tuple[np.ndarray, ...]]) -> None:
    """A slice that `segment` was not asked for is all 0, and would score as a total failure."""
    for index, (truth, other, inside) in enumerate(slices):
        for name, own, rest in (("reference", truth, other), ("test", other, truth)):
            if own.all() and not rest.any() and inside.any():
                raise InputError(
                    f"slice {index} is segmented in the {name} alone; "
                    "segment the same slices of both, or give a mask"
                )


def _axis_of_separate_slices(
    reference: np.ndarray, test: np.ndarray, axes: tuple[int, ...]
) -> int | None:
    """Where maps were made slice by slice, every voxel would be a boundary in 3-D."""

    def continues(labels: np.ndarray, axis: int) -> bool:
        stack = np.moveaxis(labels, axis, 0)
        return bool(((stack[1:] == stack[:-1]) & (stack[1:] != 0)).any())

    if min(reference.shape) == 1 or not reference.any():
        return None
    return next((a for a in axes if not (continues(reference, a) or continues(test, a))), None)
