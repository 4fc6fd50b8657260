"""A score against the noise level. Names stay out of the picture: the page gives the legend."""

import base64
import io

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from unrice.evaluation.benchmark.findings import Findings
from unrice.evaluation.benchmark.plan import NOISY

LABELS = {"psnr": "PSNR (dB)", "ssim": "SSIM"}
TEXT, GRID = "#9aa6b5", "#2b333f"
# Okabe and Ito's colours, which most colour-blind readers can tell apart, and a shape for each.
COLOURS = ("#e69f00", "#56b4e9", "#009e73", "#cc79a7", "#f0e442", "#d55e00", "#ffffff")
MARKERS = {"o": "●", "s": "■", "^": "▲", "D": "◆", "v": "▼"}
DODGE = 0.012  # of the levels' range between methods, so that their bars do not hide each other

Style = tuple[str, str]


def styles(names: list[str]) -> dict[str, Style]:
    """The colour and marker of each contender, and of the noisy input."""
    markers = list(MARKERS)
    return {NOISY: (TEXT, "o")} | {
        name: (COLOURS[place % len(COLOURS)], markers[place % len(markers)])
        for place, name in enumerate(names)
    }


def chart(found: Findings, metric: str, style: dict[str, Style]) -> str:
    """Means, with bars of one standard deviation between images, as a data URL."""
    figure = Figure(figsize=(5.6, 3.9), layout="constrained")
    axes, levels = figure.subplots(), np.array(found.levels)
    step = DODGE * (np.ptp(levels) or 1) * min(1, 5 / len(found.names))
    for place, name in enumerate(found.names):
        scores = [found.score(metric, name, level) for level in found.levels]
        colour, marker = style[name]
        axes.errorbar(
            levels + step * (place - (len(found.names) - 1) / 2),
            [score.mean for score in scores],
            [score.deviation or 0 for score in scores],
            color=colour,
            marker=marker,
            markersize=4,
            linewidth=1.3,
            elinewidth=0.8,
            capsize=2.5,
            linestyle="--" if name == NOISY else "-",
        )
    axes.set_xticks(levels, [f"{level:g}" for level in levels])
    axes.set_xlabel("Rician noise (%)", color=TEXT)
    axes.set_ylabel(LABELS[metric], color=TEXT)
    axes.tick_params(colors=TEXT, length=0)
    axes.grid(color=GRID, linewidth=0.6)
    axes.set_frame_on(False)
    picture = io.BytesIO()
    with mpl.rc_context({"svg.hashsalt": "unrice"}):  # equal results give an equal page
        figure.savefig(picture, format="svg", transparent=True, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()
