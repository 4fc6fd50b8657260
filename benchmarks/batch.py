"""Measure what `unrice batch` adds to denoising: time, memory and planning. It makes its own data.

python benchmarks/batch.py
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import nibabel as nib
import numpy as np
import psutil

import unrice
from unrice.resources import thread_count

SIZES = 3  # as in a real study, so that a leak in compiling for a new size would show
_OUTPUTS = count()


def head(shape: list[int]) -> np.ndarray:
    """Folded tissue in an ellipsoid with 5 % noise, in whole numbers as a scanner stores them."""
    x, y, z = np.meshgrid(
        *(np.linspace(-1, 1, n, dtype="f4") for n in shape), indexing="ij", sparse=True
    )
    folds = np.sin(17 * x + 3 * np.sin(9 * y)) + np.sin(15 * y) * np.sin(13 * z)
    clean = (700 + 300 * np.tanh(4 * folds)) * (x**2 + y**2 + z**2 < 0.85)
    return np.asfortranarray(unrice.add_rician_noise(clean, 5, seed=0).round().astype(np.int16))


def dataset(folder: Path, participants: int) -> list[Path]:
    """A BIDS dataset with sidecars, and where each scan is to go."""
    scans = [folder / f"sub-{n}" / "anat" / f"sub-{n}_T1w.nii.gz" for n in range(participants)]
    for scan in scans:
        scan.parent.mkdir(parents=True)
        scan.with_suffix("").with_suffix(".json").write_text('{"EchoTime": 0.003}')
    (folder / "dataset_description.json").write_text('{"Name": "Benchmark"}')
    return scans


def fill(scans: list[Path], image: np.ndarray) -> None:
    """One file under every name: a run does the same work for each, whatever it holds."""
    nib.save(nib.Nifti1Image(image, np.eye(4)), scans[0])
    for scan in scans[1:]:
        scan.hardlink_to(scans[0])


def batch(folder: Path, words: list[str], *, watch: bool = False) -> tuple[float, float]:
    """The whole command's seconds and, if watched, the peak MB of all its processes together."""
    out = folder.with_name(f"out-{next(_OUTPUTS)}")
    command = [sys.executable, "-m", "unrice", "batch", folder, out, *words]
    out.mkdir()  # planning has more to check in a folder that exists
    started, peak = time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as run:
        while watch and run.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(p.memory_info().rss for p in (run, *run.children())))
            time.sleep(0.02)
    seconds = time.perf_counter() - started
    wanted = 0 if "--dry-run" in words else len(list(folder.rglob("*.nii.gz")))
    if run.returncode or len(list(out.rglob("*.nii.gz"))) != wanted:
        sys.exit(f"failed: {command}")
    return seconds, peak / 1e6


def calls(image: np.ndarray, number: int) -> float:
    started = time.perf_counter()
    for _ in range(number):
        unrice.denoise(image)
    return time.perf_counter() - started


def report(measure: str, result: str) -> None:
    print(f"| {measure} | {result} |", flush=True)


def measure_time(folder: Path, heads: int, shape: list[int], words: list[str]) -> None:
    image = head(shape)
    fill(dataset(folder, heads), image)
    image = image.astype(np.float32)
    calls(image, 1)
    # Half before and half after, so that a machine that slows down slows both sides.
    warm = calls(image, heads // 2)
    seconds, _ = batch(folder, words)
    warm += calls(image, heads - heads // 2)
    report(f"{heads} warm `unrice.denoise` calls on {size(shape)} arrays", f"{warm:.1f} s")
    report("`unrice batch` on as many .nii.gz, start-up included", f"{seconds:.1f} s")
    report("Ratio", f"{seconds / warm:.2f}")


def measure_memory(folder: Path, numbers: list[int], shape: list[int], words: list[str]) -> None:
    for number in numbers:
        scans = dataset(folder / str(number), number)
        for variant in range(SIZES):
            fill(scans[variant::SIZES], head([*shape[:2], shape[2] - 8 * variant]))
        _, peak = batch(folder / str(number), words, watch=True)
        report(
            f"Peak memory of all processes, {number} scans up to {size(shape)}", f"{peak:.0f} MB"
        )


def measure_planning(folder: Path, number: int) -> None:
    for scan in dataset(folder, number):
        scan.touch()
    report(f"`--dry-run` on {number:,} scans in BIDS", f"{batch(folder, ['--dry-run'])[0]:.1f} s")
    (folder / "dataset_description.json").unlink()
    report("The same as a plain folder", f"{batch(folder, ['--dry-run'])[0]:.1f} s")


def size(shape: list[int]) -> str:
    return "x".join(map(str, shape))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other options, such as --jobs, go to `unrice batch`."
    )
    parser.add_argument("--only", choices=("time", "memory", "planning"))
    parser.add_argument("--heads", type=int, default=20)
    parser.add_argument("--shape", type=int, nargs=3, default=[181, 217, 181])
    parser.add_argument("--scans", type=int, nargs="+", default=[20, 200], help="for memory")
    parser.add_argument("--small-shape", type=int, nargs=3, default=[96, 96, 64])
    parser.add_argument("--files", type=int, default=10_000, help="for planning")
    arguments, words = parser.parse_known_args()
    print(f"| On {thread_count()} cores | Result |\n|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.only in (None, "time"):
            measure_time(Path(scratch, "time"), arguments.heads, arguments.shape, words)
        if arguments.only in (None, "memory"):
            measure_memory(Path(scratch, "memory"), arguments.scans, arguments.small_shape, words)
        if arguments.only in (None, "planning"):
            measure_planning(Path(scratch, "planning"), arguments.files)


if __name__ == "__main__":
    main()
