"""Greyscale PNG and TIFF. The axes are across, down and, in a TIFF of several pages, the page."""

from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, PngImagePlugin

from unrice.errors import InputError, NotMagnitudeError
from unrice.io import content, imagej
from unrice.io.formats import suffix_of
from unrice.io.proxies import expecting
from unrice.io.scans import LPS_TO_RAS, ArrayScan, FileScan, rounded
from unrice.volume import Scan, check_shape

# Name, description, make, model, resolution and its unit, software, date, artist and copyright.
TIFF_TAGS = (269, 270, 271, 272, 282, 283, 296, 305, 306, 315, 33432)
BITS, DESCRIPTION, SAMPLE_FORMAT, SIGNED = 258, 270, 339, 2
PNG_OPTIONS = ("dpi", "exif")


@dataclass(frozen=True)
class PictureHeader:
    dtype: np.dtype
    is_rgb: bool
    alphas: list[np.ndarray]  # for each page, if it has any
    text: dict[str, str]
    png_options: dict[str, Any]
    tiff_tags: dict[int, Any]

    @property
    def description(self) -> str:
        return str(self.tiff_tags.get(DESCRIPTION, ""))


def read(path: Path) -> FileScan:
    with expecting("PNG or TIFF"):
        picture: Any = Image.open(path, formats=["PNG", "TIFF"])
    with picture:
        count = picture.n_frames
        check_shape((*picture.size, count))
        pages = [_channels(path, picture, index) for index in range(count)]
        if len({page.shape for page in pages}) > 1:
            raise InputError("its pages differ in size")
        picture.seek(0)
        tags = getattr(picture, "tag_v2", {})
        values = np.stack([page[..., 0] for page in pages]).T
        if (tags.get(BITS), tags.get(SAMPLE_FORMAT)) == ((16,), (SIGNED,)):
            values = values.astype(np.int16)  # which Pillow had widened
        values = imagej.arranged(values, str(tags.get(DESCRIPTION, "")))
        header = PictureHeader(
            dtype=values.dtype.newbyteorder("="),
            is_rgb=picture.mode.startswith("RGB"),
            alphas=[page[..., -1] for page in pages if page.shape[-1] in (2, 4)],
            text=dict(getattr(picture, "text", {})),
            png_options={name: picture.info[name] for name in PNG_OPTIONS if name in picture.info},
            tiff_tags={tag: tags[tag] for tag in TIFF_TAGS if tag in tags},
        )
    if any(page.shape[-1] > 2 and (page[..., 1:3] != page[..., :1]).any() for page in pages):
        raise NotMagnitudeError(content.cause(content.COLOUR))
    return ArrayScan(path, values if count > 1 else values[..., 0], LPS_TO_RAS.copy(), header)


def _channels(path: Path, picture: Any, index: int) -> np.ndarray:
    """One page, as rows by columns by channels."""
    picture.seek(index)
    if picture.mode.startswith("RGB") and ";16" in str(picture.tile[0][3]):
        return _deep_channels(path, picture, index)
    plain = picture.mode.startswith(("L", "I", "F", "RGB")) and picture.mode != "LAB"
    return np.atleast_3d(np.asarray(picture if plain else picture.convert("RGB")))


def _deep_channels(path: Path, picture: Any, index: int) -> np.ndarray:
    """Pillow keeps the high byte of 16-bit RGB. Told the other byte order, it keeps the low."""

    def swapped(mode: str) -> str:
        return mode[:-1] + ("L" if mode.endswith("B") else "B")

    again: Any = Image.open(path)
    with again:
        again.seek(index)
        again.tile = [
            tile._replace(
                args=swapped(how) if isinstance(how, str) else (swapped(how[0]), *how[1:])
            )
            for tile in again.tile
            for how in [tile.args]
        ]
        return np.asarray(np.asarray(picture, np.uint16) << 8 | np.asarray(again))


def check(path: Path, like: Scan) -> None:
    header = like.header if isinstance(like.header, PictureHeader) else None
    is_hyperstack = header and imagej.hyperstack(header.description, prod(like.shape[2:]))
    if prod(like.shape[3:]) > 1 and not is_hyperstack:
        raise InputError(f"{path.name}: this format holds 3 axes, not shape {like.shape}")
    whole = header and header.dtype.char in "BH"
    if suffix_of(path) == ".png" and not whole:
        raise InputError(f"{path.name}: PNG would round these intensities; use .tif or .nii.gz")


def write(path: Path, values: np.ndarray, like: Scan, stamp: str) -> None:
    header = like.header
    if not isinstance(header, PictureHeader):
        header = PictureHeader(values.dtype, False, [], {}, {}, {})
    is_png = suffix_of(path) == ".png"
    if is_png:
        values = rounded(values, header.dtype)
    elif values.dtype.name not in ("uint8", "uint16", "int16", "int32"):
        values = values.astype(np.float32)
    tags = dict(header.tiff_tags)
    if header.description:
        tags[DESCRIPTION] = imagej.refreshed(header.description)
    if values.dtype == np.int16:  # which Pillow would widen
        values, tags[SAMPLE_FORMAT] = values.view(np.uint16), SIGNED
    planes = imagej.as_pages(values, header.description).T
    pages = [Image.fromarray(np.ascontiguousarray(plane)) for plane in planes]
    if values.dtype == np.uint8:  # Pillow writes no other depth with several channels
        pages = [page.convert("RGB") for page in pages] if header.is_rgb else pages
        for page, alpha in zip(pages, header.alphas, strict=False):
            page.putalpha(Image.fromarray(alpha))
    if is_png:
        text = PngImagePlugin.PngInfo()
        for name, value in (header.text | ({"unrice": stamp} if stamp else {})).items():
            text.add_text(name, value)
        pages[0].save(path, "PNG", pnginfo=text, **header.png_options)
    else:
        first, *rest = pages
        first.save(path, "TIFF", save_all=True, append_images=rest, tiffinfo=tags)
