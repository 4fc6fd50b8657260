"""The state of an unfinished run: tensors and plain values, never code."""

import pickle
from pathlib import Path
from typing import Any

import torch

from unrice.errors import InputError
from unrice.io.staging import staged

FORMAT_VERSION = 1


def save_checkpoint(path: Path, settings: dict[str, Any], state: dict[str, Any]) -> None:
    with staged([path], force=True) as (draft,), draft.open("wb") as file:
        torch.save({"format_version": FORMAT_VERSION, "settings": settings, "state": state}, file)


def load_checkpoint(path: Path, settings: dict[str, Any]) -> dict[str, Any]:
    """The state, if a run with these same settings left it."""
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
        if saved["format_version"] > FORMAT_VERSION:
            raise InputError(f"a newer unrice wrote {path}; upgrade to resume from it")
        changed = [name for name, value in settings.items() if saved["settings"][name] != value]
        state: dict[str, Any] = saved["state"]
    except (
        pickle.UnpicklingError,
        EOFError,
        LookupError,
        OSError,
        RuntimeError,
        TypeError,
    ) as error:
        raise InputError(f"{path} is not a usable checkpoint; delete it to start again") from error
    if changed:
        raise InputError(
            f"{path} is from a run with other settings ({', '.join(changed)}); "
            "repeat that run's command to resume it, or delete the checkpoint to start again"
        )
    return state
