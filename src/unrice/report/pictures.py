"""Slices as PNG files inside a page. A lossy format would itself change the noise on show."""

import base64
import io
from dataclasses import dataclass

import numpy as np
from PIL import Image

from unrice.arrays import Floats

GREY = ("#000000", "#ffffff")
HEAT = ("#140b34", "#6b1d7a", "#c73e4c", "#f7931e", "#fbf4a5")


@dataclass(frozen=True)
class Window:
    """How values become colours. Fewer levels make a smaller file."""

    low: float
    high: float
    levels: int = 128
    colours: tuple[str, ...] = GREY

    def quantise(self, values: Floats) -> np.ndarray:
        """NaN gets one more level, which is black."""
        share = (values.astype(float).clip(self.low, self.high) - self.low) / (self.high - self.low)
        level = np.nan_to_num(np.rint(share * (self.levels - 1)), nan=self.levels)
        return np.asarray(level, np.uint8)

    def data_url(self, pixels: np.ndarray) -> str:
        stops = np.array([list(bytes.fromhex(colour[1:])) for colour in self.colours])
        places = np.linspace(0, len(stops) - 1, self.levels)
        palette = np.stack([np.interp(places, np.arange(len(stops)), c) for c in stops.T], 1)
        picture, file = Image.fromarray(pixels), io.BytesIO()
        picture.putpalette(palette.round().astype(np.uint8).tobytes() + bytes(3))
        picture.save(file, "png")
        return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
