"""What ImageJ's description of a TIFF says of its pages."""

import re
from math import prod

import numpy as np

from unrice.errors import InputError

SIGNED_OFFSET = 2**15
# How the old pixels were stored. Given `images`, ImageJ reads pages with no gaps between them.
STALE = r"(?m)^(images|cf|c\d|min|max)=.*\n?"


def arranged(pages: np.ndarray, description: str) -> np.ndarray:
    """True values, from pages along the last axis: a hyperstack as slices, channels and times."""
    if _count(description, "images") > pages.shape[2]:
        raise InputError("it lists fewer pages than its ImageJ description counts")
    signed = _is_imagej(description) and f"\nc0=-{SIGNED_OFFSET}" in description
    if signed and pages.dtype.kind == "u":
        pages = (pages.astype(np.int32) - SIGNED_OFFSET).astype(np.int16)
    if sizes := hyperstack(description, pages.shape[2]):
        values = pages.reshape(*pages.shape[:2], *sizes, order="F").swapaxes(2, 3)
        return values.reshape(*values.shape[:3], *(side for side in values.shape[3:] if side > 1))
    return pages


def as_pages(values: np.ndarray, description: str) -> np.ndarray:
    """Back in the file's order."""
    if sizes := hyperstack(description, prod(values.shape[2:])):
        channels, slices, times = sizes
        values = values.reshape(*values.shape[:2], slices, channels, times).swapaxes(2, 3)
    return values.reshape(*values.shape[:2], -1, order="F")


def hyperstack(description: str, pages: int) -> tuple[int, ...]:
    """Its channels, slices and times. A plain stack has none, whatever its one axis is called."""
    sizes = tuple(_count(description, name) for name in ("channels", "slices", "frames"))
    return sizes if max(sizes) < prod(sizes) == pages else ()


def refreshed(description: str) -> str:
    return re.sub(STALE, "", description) if _is_imagej(description) else description


def _is_imagej(description: str) -> bool:
    return description.startswith("ImageJ=")


def _count(description: str, name: str) -> int:
    found = _is_imagej(description) and re.search(rf"\n{name}=(\d+)", description)
    return int(found[1]) if found else 1
