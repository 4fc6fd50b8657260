"""From file to file: load, denoise, save, and one Record of it."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Unpack

import numpy as np

from unrice.arrays import Floats
from unrice.denoising.series import Job
from unrice.io import FilePath, frame_writer, load, open_scan
from unrice.io.staging import staged
from unrice.noise import rician_frames, sigma_for
from unrice.options import OptionArguments, Options
from unrice.record import Record, provenance
from unrice.resources import Progress, silent
from unrice.volume import Image, Scan


def denoise_file(
    source: FilePath,
    target: FilePath,
    *,
    sigma: float | Image | FilePath | None = None,
    mask: Image | FilePath | None = None,
    noise_map: FilePath | None = None,
    residual: FilePath | None = None,
    report: FilePath | None = None,
    force: bool = False,
    progress: Progress = silent,
    **options: Unpack[OptionArguments],
) -> Record:
    """Denoise a file. Every output appears whole or not at all, and no input is overwritten.

    Parameters
    ----------
    sigma, mask, options
        As for `unrice.denoise`, but `sigma` and `mask` may also be files.
    noise_map, residual
        Files for the sigma at each voxel, and for the input less the output.
    force
        Replace outputs that exist.
    progress
        Called with the share of the work that is done.
    """
    started = time.perf_counter()
    job = Job(
        open_scan(source),
        Options(**options),
        sigma=load(sigma) if isinstance(sigma, str | PathLike) else sigma,
        mask=load(mask) if isinstance(mask, str | PathLike) else mask,
        progress=progress,
    )
    targets = {"denoised": target, "noise_map": noise_map, "residual": residual}
    with _writers(targets, job.scan, _stamp(job), [source, sigma, mask], force) as write:
        for frame in job.denoise(with_sigma=noise_map is not None):
            write["denoised"](frame.denoised)
            if frame.sigma is not None:
                write["noise_map"](frame.sigma)
            if residual is not None:
                removed, known = np.zeros_like(frame.noisy), np.isfinite(frame.noisy)
                write["residual"](np.subtract(frame.noisy, frame.denoised, removed, where=known))
    return _record(job, source, target, started)


def estimate_file(
    source: FilePath,
    noise_map: FilePath | None = None,
    *,
    force: bool = False,
    progress: Progress = silent,
    **options: Unpack[OptionArguments],
) -> Record:
    """Estimate a file's noise, and write its map if asked."""
    started = time.perf_counter()
    job = Job(open_scan(source), replace(Options(**options), strength=0), progress=progress)
    with _writers({"noise_map": noise_map}, job.scan, _stamp(job), [source], force) as write:
        for sigma in job.estimate():
            if noise_map is not None:
                write["noise_map"](sigma)
    return _record(job, source, noise_map, started)


def add_noise_file(
    source: FilePath,
    target: FilePath,
    percent: float,
    *,
    reference: float | None = None,
    seed: int | None = None,
    force: bool = False,
) -> float:
    """Write a copy with Rician noise, as `unrice.add_rician_noise` makes it, and return sigma."""
    volume = load(source)
    sigma = sigma_for(volume.data, percent, reference)
    stamp = f"Rician noise {sigma:.6g} added"
    with _writers({"noisy": target}, volume, stamp, [source], force) as write:
        for frame in rician_frames(volume.frames(), sigma, seed):
            write["noisy"](frame)
    return sigma


@contextmanager
def _writers(
    targets: dict[str, FilePath | None], like: Scan, stamp: str, inputs: list[object], force: bool
) -> Iterator[dict[str, Callable[[Floats], None]]]:
    """A frame writer for each target that was asked for."""
    wanted = {role: Path(path) for role, path in targets.items() if path is not None}
    sources = [Path(item) for item in inputs if isinstance(item, str | PathLike)]
    with staged(list(wanted.values()), inputs=sources, force=force) as drafts, ExitStack() as files:
        yield {
            role: files.enter_context(frame_writer(draft, like, stamp))
            for role, draft in zip(wanted, drafts, strict=True)
        }


def _stamp(job: Job) -> str:
    return provenance(job.denoiser.name, job.denoiser.weights)


def _record(job: Job, source: FilePath, target: FilePath | None, started: float) -> Record:
    return Record(
        method=job.denoiser.name,
        weights=job.denoiser.weights,
        input=str(source),
        output=None if target is None else str(target),
        shape=job.scan.shape,
        noise=job.noise,
        coils=None if job.noise == "gaussian" else int(job.options.coils or 1),
        coils_assumed=job.noise != "gaussian" and job.options.coils is None,
        sigma=job.sigma,
        sigma_given=job.sigma_given,
        noise_percent=job.percent,
        strength=float(job.options.strength),
        seconds=round(time.perf_counter() - started, 3),
        warnings=job.notes,
    )
