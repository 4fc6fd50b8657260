"""Denoising methods. Each maps arrays to arrays, and knows nothing of files or series."""

import os
from functools import lru_cache
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import Protocol, runtime_checkable

from unrice.arrays import Bools, Floats
from unrice.errors import InputError
from unrice.methods.noise_map import Cells
from unrice.noise import Noise
from unrice.options import Options
from unrice.resources import Engine, Progress, thread_count
from unrice.weights import locate, read_model

# Named, not imported, so that each method pays only for its own libraries.
CLASSICAL = {"nlm": "unrice.methods.nlm:NonLocalMeans", "wnnm": "unrice.methods.wnnm:WNNM"}
NETWORKS = {
    "unet": "unrice.methods.unet:UNet",
    "dsc-lrn": "unrice.methods.slice_network:SliceNetwork",
    "dncnn": "unrice.methods.slice_network:SliceNetwork",
}


class Denoiser(Protocol):
    """Images are finite and 3-D, with the slice axis first and a reference intensity of 1.

    Where `valid` is false the image is 0, and means nothing.
    """

    name: str
    weights: str

    def estimate(self, image: Floats, valid: Bools) -> Cells:
        """Local readings of the noise."""

    def find_noise(self, image: Floats, valid: Bools, noise: Noise, progress: Progress) -> Floats:
        """What must be subtracted from the image, bias included."""


@runtime_checkable
class Cautious(Protocol):
    """A method with limits that the user should hear of when a frame is past them."""

    def cautions(self, percent: float, *, sigma_given: bool, rician: bool) -> list[str]: ...


@runtime_checkable
class Preparing(Protocol):
    """A method that can get ready in another thread, while a scan is read and its noise gauged."""

    def prepare(self, shape: tuple[int, ...]) -> None: ...


def load_method(options: Options) -> Denoiser:
    """The method, kept ready between calls for as long as its file is unchanged."""
    check_method(options)
    engine = Engine(thread_count(options.threads), options.device, options.fast)
    if options.method in CLASSICAL:
        return _load_classical(str(options.method), engine.threads)
    path = locate(options.method).absolute()
    status = path.stat()
    return _load_network(path, (status.st_ino, status.st_mtime_ns), engine)


def check_method(options: Options) -> None:
    """Refuse options that a built-in method lacks, without loading it."""
    if options.method in CLASSICAL and (options.fast or options.device != "cpu"):
        raise InputError(f"{options.method} runs only on the CPU, and has no fast form")
    if options.fast and options.method in NETWORKS and options.method != "unet":
        raise InputError(f"only unet has a fast form, and {options.method} does not")


def weights_hash(method: str | PathLike[str]) -> str:
    """Of the method's model file. NLM and WNNM use only the default model's noise estimator."""
    return read_model("unet" if method in CLASSICAL else method).sha256


@lru_cache(maxsize=2)
def _load_classical(name: str, threads: int) -> Denoiser:
    denoiser: Denoiser = resolve_name(CLASSICAL[name])(threads)
    return denoiser


@lru_cache(maxsize=3)
def _load_network(path: Path, edition: tuple[int, int], engine: Engine) -> Denoiser:
    model = read_model(path)
    if (architecture := str(model.manifest.get("architecture"))) not in NETWORKS:
        raise InputError(f"{path} holds an unknown kind of model: {architecture}")
    if engine.fast and "fast" not in model.graphs:
        raise InputError(f"{model.name} has no fast form")
    try:
        denoiser: Denoiser = resolve_name(NETWORKS[architecture])(model, engine)
    except (KeyError, TypeError, RuntimeError) as error:
        raise InputError(f"{path} is a damaged model file") from error
    return denoiser


def forget() -> None:
    """Free the methods that are kept ready."""
    _load_network.cache_clear()
    _load_classical.cache_clear()


if hasattr(os, "register_at_fork"):
    # The runtime's threads do not survive a fork, and a child would wait on them for ever.
    os.register_at_fork(before=forget)
