"""The --slices argument."""

import re
from argparse import ArgumentTypeError


def slice_list(text: str) -> list[int | slice]:
    """Indices and ranges as Python writes them, between commas: 90,100:120:5."""
    picks: list[int | slice] = []
    for part in text.replace(" ", "").split(","):
        if not re.fullmatch(r"\d+|\d*:\d*(:[1-9]\d*)?", part):
            raise ArgumentTypeError(f"write slices as 90 or 80,90 or 80:100 or ::10, not {text}")
        numbers = [int(number) if number else None for number in part.split(":")]
        picks.append(slice(*numbers) if ":" in part else int(part))
    return picks
