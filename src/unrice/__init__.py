"""Blind, offline removal of noise from MR images."""

from importlib import import_module
from typing import TYPE_CHECKING

from unrice.errors import InputError, NotMagnitudeError, UnriceError
from unrice.version import __version__

if TYPE_CHECKING:
    from unrice.denoising import denoise, estimate_noise
    from unrice.io import load, save
    from unrice.noise import add_rician_noise
    from unrice.pipeline import denoise_file
    from unrice.pipeline.export import denoise_export
    from unrice.volume import Volume

__all__ = [
    "InputError",
    "NotMagnitudeError",
    "UnriceError",
    "Volume",
    "__version__",
    "add_rician_noise",
    "denoise",
    "denoise_export",
    "denoise_file",
    "estimate_noise",
    "load",
    "save",
]

# Imported on first use, so that `import unrice` and `unrice --help` are instant.
_MODULES = {
    "Volume": "volume",
    "add_rician_noise": "noise",
    "denoise": "denoising",
    "denoise_export": "pipeline.export",
    "denoise_file": "pipeline",
    "estimate_noise": "denoising",
    "load": "io",
    "save": "io",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'unrice' has no attribute {name!r}")
    return getattr(import_module(f"unrice.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
