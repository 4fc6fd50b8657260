"""A model's card and its loss curve."""

import re
import subprocess
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from unrice.training.loop import History
from unrice.weights import ModelFile


def source_commit() -> str | None:
    """The commit of unrice itself, where it runs from a checkout."""
    checkout = Path(__file__).parents[3]
    if not (checkout / ".git").exists():
        return None
    command = ["git", "-C", str(checkout), "describe", "--always", "--dirty", "--abbrev=12"]
    try:
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()
    except (OSError, subprocess.CalledProcessError):
        return None


def card_text(model: ModelFile) -> str:
    """Markdown: the hash, and each run that shaped the weights, the latest first."""
    lines = [
        f"# Model card: {_plain(model.name)}",
        "",
        "For research use. Not a medical device.",
        "",
        f"- Architecture: {model.manifest['architecture']}",
        f"- SHA-256: `{model.sha256}`",
    ]
    for number, run in reversed(list(enumerate(model.manifest["runs"], 1))):
        lines += ["", f"## Training run {number}", "", "| | |", "|---|---|"]
        rows = {**run, **run["validation"]}
        lines += [
            f"| {name.replace('_', ' ')} | {_cell(value)} |"
            for name, value in rows.items()
            if name != "validation"
        ]
    return "\n".join(lines) + "\n"


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_plain, value)) or "none"
    return (
        f"{value:.4g}" if isinstance(value, float) else _plain("none" if value is None else value)
    )


def _plain(text: object) -> str:
    """Text that Markdown shows as it is."""
    return re.sub(r"[\\`*\[\]<>|&!~]|\b_|_\b", r"\\\g<0>", " ".join(str(text).split()))


def draw_curve(history: History, path: Path) -> None:
    panels = [(history.losses, f"{name} loss", [name]) for name in list(history.losses[0])[1:]]
    if history.validation:
        panels.append((history.validation, "validation", list(history.validation[0])[1:]))
    figure = Figure(figsize=(4.2 * len(panels), 3.4), layout="constrained")
    for index, (rows, title, names) in enumerate(panels, 1):
        axes = figure.add_subplot(1, len(panels), index, title=title, xlabel="step")
        for name in names:
            axes.plot([row["step"] for row in rows], [row[name] for row in rows], ".-", label=name)
        if len(names) > 1:
            axes.legend(fontsize="small")
    figure.savefig(path, dpi=100)
