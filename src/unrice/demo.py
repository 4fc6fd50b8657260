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
OUTPUTS = (
    "scan.nii.gz",
    "scan_denoised.nii.gz",
    "noisy.nii.gz",
    "noisy_denoised.nii.gz",
    "demo.png",
)


def sample_scan() -> Volume:
    """A sagittal slice of a head, whose air the scanner set to zero."""
    packed = Path(str(get_sample_data("s1045.ima.gz", asfileobj=False))).read_bytes()
    pixels = np.frombuffer(gzip.decompress(packed), ">u2").reshape(256, 256)
    return Volume(pixels.astype(np.float32)[20:230, 15:225])


def run_demo(folder: Path, *, force: bool = False) -> list[str]:
    """Denoise the slice as it is and with noise added, write the files, and return a summary."""
    scan = sample_scan()
    noisy = add_rician_noise(scan, ADDED_PERCENT, seed=0)
    scan_denoised, noisy_denoised = denoise(scan), denoise(noisy)
    own, added = estimate_noise(scan), estimate_noise(noisy)
    figure = before_and_after(
        [
            ("As scanned", scan.data, scan_denoised.data, own.sigma),
            (f"With {ADDED_PERCENT} % noise added", noisy.data, noisy_denoised.data, added.sigma),
        ]
    )

    folder.mkdir(parents=True, exist_ok=True)
    with staged([folder / name for name in OUTPUTS], force=force) as (*drafts, picture):
        for volume, draft in zip((scan, scan_denoised, noisy, noisy_denoised), drafts, strict=True):
            save(volume, draft)
        figure.savefig(picture, dpi=130)

    head = scan.data > 0
    before, after = (np.mean((v.data - scan.data)[head] ** 2) for v in (noisy, noisy_denoised))
    gain = 10 * np.log10(before / after)
    return [
        f"A real scan: found and removed {own.percent:.1f} % noise.",
        f"With {ADDED_PERCENT} % added: found {added.percent:.1f} %, and gained {gain:.1f} dB.",
        f"Look at {folder / OUTPUTS[-1]}",
    ]
