"""Rows of pictures of a data set's first image: denoised, segmented and classified."""

from colorsys import hsv_to_rgb
from dataclasses import dataclass

import numpy as np

from unrice.evaluation.benchmark import segmenting
from unrice.evaluation.benchmark.findings import Findings
from unrice.evaluation.benchmark.images import Image
from unrice.evaluation.benchmark.plan import CLEAN, Plan
from unrice.evaluation.benchmark.store import Result, Store
from unrice.evaluation.metrics import head_mask
from unrice.report.pictures import Window
from unrice.volume import spacing_mm

GOLDEN = 0.618034  # its multiples keep neighbouring hues apart
_HUES = (hsv_to_rgb(n * GOLDEN % 1, 0.45 + n % 3 / 6, 1 - n % 4 / 8) for n in range(254))
REGION_COLOURS = ("#000000", *("#" + bytes(int(255 * c) for c in rgb).hex() for rgb in _HUES))
TISSUE_COLOURS = ("#000000", "#3b78c4", "#8c8c8c", "#f5f5f5")


@dataclass(frozen=True)
class Strip:
    """Each panel is a name, a data URL and a caption."""

    image: Image
    aspect: float  # width over height, in millimetres
    panels: list[tuple[str, str, str]]


def examples(plan: Plan, found: Findings, store: Store) -> Strip | None:
    image = found.group.images[0]
    kept = [(n, key) for n, _, key in segmenting.versions(plan, image) if store.has_array(key)]
    if not kept:
        return None
    clean, window = image.clean().data, Window(0, image.peak, levels=255)

    def picture(values: np.ndarray) -> str:
        return window.data_url(window.quantise(_upright(image, values)))

    panels = [(CLEAN, picture(clean), "")]
    for name, key in kept:
        caption = "{psnr:.2f} dB, {ssim:.3f}".format_map(store.get(key) or {})
        panels.append((name, picture(store.array(key)), caption))
    return _strip(image, panels)


def regions(plan: Plan, found: Findings, store: Store) -> Strip | None:
    """A region has the colour of the reference's that it was matched with."""
    if not found.regions:
        return None
    image, seed, results = found.regions[0]
    head = head_mask(image.clean().data, image.peak)

    def picture(key: str) -> str:
        colours = head * (1 + store.array(key) % (len(REGION_COLOURS) - 1))
        return _coloured(image, colours, REGION_COLOURS)

    panels = [("reference", picture(segmenting.reference_key(plan, image, seed or 0)), "")]
    panels += [
        (name, picture(segmenting.regions_key(plan, key, seed or 0)), _agreement(results[name]))
        for name, _, key in segmenting.versions(plan, image)
        if name in results
    ]
    return _strip(image, panels)


def tissues(plan: Plan, found: Findings, store: Store) -> Strip | None:
    if not found.tissues:
        return None
    image, _, results = found.tissues[0]
    true = segmenting.true_tissues(found.group, image)
    panels = [("true map", _coloured(image, true, TISSUE_COLOURS), "")]
    for name, _, key in segmenting.versions(plan, image):
        if name in results:
            labels = store.array(segmenting.tissues_key(key, found.group))
            picture = _coloured(image, labels, TISSUE_COLOURS)
            panels.append((name, picture, _agreement(results[name])))
    return _strip(image, panels)


def _agreement(result: Result) -> str:
    return "{miou:.3f}, {bf:.3f}".format_map(result)


def _coloured(image: Image, labels: np.ndarray, colours: tuple[str, ...]) -> str:
    palette = Window(0, len(colours) - 1, len(colours), colours)
    return palette.data_url(_upright(image, labels).astype(np.uint8))


def _upright(image: Image, values: np.ndarray) -> np.ndarray:
    """The slice, or a volume's middle one, as a radiologist looks at it."""
    if values.ndim == 3:
        values = values.take(values.shape[image.axis] // 2, image.axis)
    return np.ascontiguousarray(values.T[::-1, ::-1])


def _strip(image: Image, panels: list[tuple[str, str, str]]) -> Strip:
    clean = image.clean()
    lengths = [count * mm for count, mm in zip(clean.shape, spacing_mm(clean), strict=False)]
    if len(lengths) == 3:
        del lengths[image.axis]
    return Strip(image, lengths[0] / lengths[1], panels)
