"""A first run with nothing to download: the MR slice in matplotlib's sample data."""

import gzip
from pathlib import Path

import numpy as np
from matplotlib.cbook import get_sample_data

from unrice.denoising import denoise, estimate_noise
from unrice.io import save
from unrice.io.staging import staged
from unrice.noise import add_rician_noise
from unrice.report.figures import before_and_after
from unrice.volume import Volume

ADDED_PERCENT = 8
OUTPUTS = ("noisy.nii.gz", "denoised.nii.gz", "demo.png")


def sample_scan() -> Volume:
    """A sagittal slice of a head, whose air the scanner set to zero."""
    packed = Path(str(get_sample_data("s1045.ima.gz", asfileobj=False))).read_bytes()
    pixels = np.frombuffer(gzip.decompress(packed), ">u2").reshape(256, 256)
    return Volume(pixels.astype(np.float32)[20:220, 25:225])


def run_demo(folder: Path, *, force: bool = False) -> list[str]:
    """Denoise the slice with noise added, write the files, and return a summary's lines."""
    scan = sample_scan()
    noisy = add_rician_noise(scan, ADDED_PERCENT, seed=0)
    denoised, noise = denoise(noisy), estimate_noise(noisy)
    label = f"Real scan with {ADDED_PERCENT} % noise added"
    figure = before_and_after([(label, noisy.data, denoised.data, noise.sigma)])

    folder.mkdir(parents=True, exist_ok=True)
    with staged([folder / name for name in OUTPUTS], force=force) as drafts:
        save(noisy, drafts[0])
        save(denoised, drafts[1])
        figure.savefig(drafts[2], dpi=130)

    head = scan.data > 0
    before, after = (np.mean((each.data - scan.data)[head] ** 2) for each in (noisy, denoised))
    return [
        f"Added {ADDED_PERCENT} % Rician noise to a real scan; unrice found {noise.percent:.1f} %.",
        f"Denoising brought the head {10 * np.log10(before / after):.1f} dB nearer the original.",
        f"Look at {folder / OUTPUTS[2]}",
    ]
