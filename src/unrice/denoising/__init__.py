"""Denoising images in memory."""

from dataclasses import dataclass
from typing import Generic, Unpack

from unrice.denoising.series import Job
from unrice.options import OptionArguments, Options
from unrice.volume import Image, ImageT, as_volume, gather, like


@dataclass(frozen=True)
class NoiseEstimate(Generic[ImageT]):
    """Sigma is the noise on each of the real and imaginary parts, in the image's units."""

    sigma: float  # the median over the body
    percent: float  # of the 99.5th percentile of the non-zero voxels
    map: ImageT  # sigma at each voxel

    def __float__(self) -> float:
        return self.sigma


def denoise(
    image: ImageT,
    *,
    sigma: float | Image | None = None,
    mask: Image | None = None,
    **options: Unpack[OptionArguments],
) -> ImageT:
    """Remove the noise from an MR image, and return the same kind of object, in float32.

    Parameters
    ----------
    image
        A NumPy array, nibabel image or Volume. Axes after the third are a series, whose volumes
        are denoised one by one. Zeros, NaN and Inf stay as they are. It is never modified.
    sigma
        The noise level in the image's units, as a number or a map. By default it is estimated.
    mask
        Where this is zero, the input is kept.
    method : str or path
        "unet" (the default), "dsc-lrn", "dncnn", "nlm", "wnnm", or a model file from
        `unrice train`.
    fast : bool
        Use unet's narrow network, which is quicker and less accurate.
    noise : {"auto", "rician", "gaussian"}
        "auto" takes signed data and MP2RAGE ratio images as Gaussian, and all else as Rician.
    coils : int
        How many coils were combined by sum of squares. By default they are counted from the
        air, and one is assumed where there is none.
    strength : float
        The share of the noise to remove, from 0 to 1 (the default).
    threads : int
        By default, every core that the process may use.
    device : {"cpu", "cuda"}
        "cuda" needs an NVIDIA GPU and the `gpu` extra.

    Raises
    ------
    InputError
        If the image or an option cannot be used.
    """
    volume = as_volume(image)
    job = Job(volume, Options(**options), sigma=sigma, mask=mask)
    denoised = gather((frame.denoised for frame in job.denoise()), volume)
    return like(image, denoised, *job.notes)


def estimate_noise(image: ImageT, **options: Unpack[OptionArguments]) -> NoiseEstimate[ImageT]:
    """The noise level that `denoise` would use, with the same options."""
    volume = as_volume(image)
    job = Job(volume, Options(**options))
    sigma_map = gather(job.estimate(), volume)
    return NoiseEstimate(job.sigma, job.percent, like(image, sigma_map, *job.notes))
