"""Denoising methods. Each maps arrays to arrays, and knows nothing of files or series."""

import os
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Protocol

from unrice.arrays import Bools, Floats
from unrice.errors import InputError
from unrice.methods.unet import UNet
from unrice.noise import Noise
from unrice.resources import Progress, thread_count
from unrice.weights import locate, read_model


class Denoiser(Protocol):
    """Images are finite and 3-D, with the slice axis first and a reference intensity of 1.

    Where `valid` is false the image is 0, and means nothing.
    """

    name: str
    weights: str

    def estimate(self, image: Floats, valid: Bools) -> tuple[Floats, Floats]:
        """The noise's sigma at each voxel, and its texture."""

    def find_noise(self, image: Floats, valid: Bools, noise: Noise, progress: Progress) -> Floats:
        """What must be subtracted from the image, bias included."""


def load_method(method: str | PathLike[str], threads: int | None) -> Denoiser:
    """The method, kept ready between calls for as long as its file is unchanged."""
    path = locate(method).absolute()
    status = path.stat()
    return _load(path, (status.st_ino, status.st_mtime_ns), thread_count(threads))


@lru_cache(maxsize=2)
def _load(path: Path, edition: tuple[int, int], threads: int) -> Denoiser:
    model = read_model(path)
    if (architecture := model.manifest.get("architecture")) != "unet":
        raise InputError(f"{path} holds an unknown kind of model: {architecture}")
    try:
        return UNet(model, threads)
    except (KeyError, TypeError, RuntimeError) as error:
        raise InputError(f"{path} is a damaged model file") from error


if hasattr(os, "register_at_fork"):
    # The runtime's threads do not survive a fork, and a child would wait on them for ever.
    os.register_at_fork(before=_load.cache_clear)
