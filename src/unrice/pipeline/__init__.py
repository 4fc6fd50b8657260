"""From file to file: load, denoise, save, and one Record of it."""

import time
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import Unpack

from unrice.denoising.series import Job, removed
from unrice.io import FilePath, open_scan
from unrice.noise import rician_frames, sigma_for
from unrice.options import OptionArguments, Options
from unrice.pipeline.companions import load_for
from unrice.pipeline.outputs import Outputs
from unrice.record import Record, provenance
from unrice.resources import Progress, silent
from unrice.volume import Image, gather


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
    """Denoise a scan. Every output appears whole or not at all, and no input is overwritten.

    Parameters
    ----------
    source
        A file, a folder that holds one DICOM series, or an entry of `unrice.io.survey`.
    target
        Its suffix picks the format. With none, it is a folder for a derived DICOM series.
    sigma, mask, options
        As for `unrice.denoise`, but `sigma` and `mask` may also be files.
    noise_map, residual
        Files for the sigma at each voxel, and for the input less the output.
    report
        An HTML file that shows what was removed.
    force
        Replace outputs that exist.
    progress
        Called with the share of the work that is done.

    Raises
    ------
    NotMagnitudeError
        If the source's metadata says that it is a phase image, a label map or the like.
    """
    started = time.perf_counter()
    scan = open_scan(source)
    job = Job(
        scan,
        Options(**options),
        sigma=load_for(scan, sigma) if isinstance(sigma, str | PathLike) else sigma,
        mask=load_for(scan, mask) if isinstance(mask, str | PathLike) else mask,
        progress=progress,
    )
    outputs = Outputs(scan, force=force, companions=[sigma, mask])
    outputs.add("denoised", target, is_scan=True, keep_type=True)
    outputs.add("noise_map", noise_map)
    outputs.add("residual", residual)
    page = None
    if report is not None:
        from unrice.report.scan_report import ScanReport

        page = ScanReport(scan)
        outputs.add_page(report)
    with outputs.staged() as drafts:
        with outputs.writers(drafts, _stamp(job)) as write:
            for frame in job.denoise(with_sigma=noise_map is not None or page is not None):
                write["denoised"](frame.denoised)
                if noise_map is not None and frame.sigma is not None:
                    write["noise_map"](frame.sigma)
                if residual is not None:
                    write["residual"](removed(frame.noisy, frame.denoised))
                if page is not None:
                    page.add(frame)
        record = _record(job, source, target, started)
        if page is not None and report is not None:
            page.write(drafts[Path(report)], record)
    return record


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
    scan = open_scan(source)
    job = Job(scan, replace(Options(**options), strength=0), progress=progress)
    outputs = Outputs(scan, force=force)
    outputs.add("noise_map", noise_map)
    with outputs.staged() as drafts, outputs.writers(drafts, _stamp(job)) as write:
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
    scan = open_scan(source)
    volume = gather(scan.frames(), scan)
    sigma = sigma_for(volume.data, percent, reference)
    stamp = f"Rician noise {sigma:.6g} added"
    outputs = Outputs(scan, force=force)
    outputs.add("noisy", target, is_scan=True)
    with outputs.staged() as drafts, outputs.writers(drafts, stamp) as write:
        for frame in rician_frames(volume.frames(), sigma, seed):
            write["noisy"](frame)
    return sigma


def _stamp(job: Job) -> str:
    return provenance(job.denoiser.name, job.denoiser.weights, job.options.fast)


def _record(job: Job, source: FilePath, target: FilePath | None, started: float) -> Record:
    return Record(
        method=job.denoiser.name,
        weights=job.denoiser.weights,
        fast=bool(job.options.fast),
        input=fspath(source),
        output=None if target is None else str(target),
        shape=job.scan.shape,
        noise=job.noise,
        coils=None if job.noise == "gaussian" else int(job.coils or 1),
        coils_assumed=job.noise != "gaussian" and job.coils is None,
        sigma=job.sigma,
        sigma_given=job.sigma_given,
        noise_percent=job.percent,
        strength=float(job.options.strength),
        seconds=round(time.perf_counter() - started, 3),
        warnings=job.notes,
    )
