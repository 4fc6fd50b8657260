"""The options of a denoising run, checked once for the command and the Python API alike."""

from dataclasses import dataclass
from numbers import Integral, Real
from os import PathLike
from typing import Literal, TypedDict

import numpy as np

from unrice.errors import InputError

NoiseKind = Literal["auto", "rician", "gaussian"]
Device = Literal["cpu", "cuda"]
MAX_COILS = 64


class OptionArguments(TypedDict, total=False):
    """The fields of Options, for functions that pass them on as keywords."""

    method: str | PathLike[str]
    fast: bool
    noise: NoiseKind
    coils: int | None
    strength: float
    threads: int | None
    device: Device


@dataclass(frozen=True, kw_only=True)
class Options:
    """See `unrice.denoise`."""

    method: str | PathLike[str] = "unet"
    fast: bool = False
    noise: NoiseKind = "auto"
    coils: int | None = None
    strength: float = 1.0
    threads: int | None = None
    device: Device = "cpu"

    def __post_init__(self) -> None:
        if self.noise not in ("auto", "rician", "gaussian"):
            raise InputError(f"noise must be auto, rician or gaussian, not {self.noise!r}")
        if self.device not in ("cpu", "cuda"):
            raise InputError(f"device must be cpu or cuda, not {self.device!r}")
        if not isinstance(self.fast, bool | np.bool_):
            raise InputError(f"fast must be True or False, not {self.fast!r}")
        if self.coils is not None and not _is_count(self.coils, MAX_COILS):
            raise InputError(f"coils must be a whole number, 1 to {MAX_COILS}, not {self.coils}")
        if self.coils is not None and self.noise == "gaussian":
            raise InputError("coils describes magnitude noise, so it cannot go with gaussian")
        if not (isinstance(self.strength, Real) and 0 <= self.strength <= 1):
            raise InputError(f"strength must be from 0 to 1, not {self.strength}")
        if self.threads is not None and not _is_count(self.threads, np.inf):
            raise InputError(f"threads must be a whole number from 1, not {self.threads}")


def _is_count(value: object, most: float) -> bool:
    return isinstance(value, Integral) and 1 <= int(value) <= most
