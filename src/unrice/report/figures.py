"""Figures, drawn without a screen."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from unrice.arrays import Floats
from unrice.denoising.series import removed
from unrice.noise import reference_intensity
from unrice.report.views import REMOVED_SIGMAS

PANEL_INCHES = 3.2


def before_and_after(rows: Sequence[tuple[str, Floats, Floats, float]]) -> Figure:
    """A row of noisy, denoised and removed for each (label, noisy slice, denoised slice, sigma)."""
    size = (3 * PANEL_INCHES, len(rows) * PANEL_INCHES)
    figure = Figure(figsize=size, layout="constrained", facecolor="black")
    grid = figure.subplots(len(rows), 3, squeeze=False)
    for axes, (label, noisy, denoised, sigma) in zip(grid, rows, strict=True):
        brightest, spread = reference_intensity(denoised), REMOVED_SIGMAS * sigma
        panels = (
            (label, noisy, 0.0, brightest),
            ("Denoised", denoised, 0.0, brightest),
            ("Removed", removed(noisy, denoised), -spread, spread),
        )
        for panel, (title, pixels, low, high) in zip(axes, panels, strict=True):
            panel.imshow(pixels, cmap="gray", vmin=low, vmax=high, interpolation="nearest")
            panel.set_title(title, color="white", parse_math=False)
            panel.set_axis_off()
    return figure
