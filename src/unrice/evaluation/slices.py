"""Picking slices of a volume by their indices."""

from collections.abc import Sequence

from unrice.errors import InputError

Picks = Sequence[int | slice]


def picked(picks: Picks, length: int) -> list[int]:
    """The indices, counted from 0, each once and in order."""
    chosen: set[int] = set()
    for pick in picks:
        indices = range(length)[pick] if isinstance(pick, slice) else [pick]
        if not indices or not 0 <= indices[0] < length:
            what = "none of that range" if isinstance(pick, slice) else f"no slice {pick}"
            raise InputError(f"the scan has {what}: its slices are 0 to {length - 1}")
        chosen.update(map(int, indices))
    if not chosen:
        raise InputError("no slice was picked")
    return sorted(chosen)
