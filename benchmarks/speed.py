"""Time every feature, and denoising beside DIPY and ANTs. It prints the tables of docs/speed.md.

python benchmarks/speed.py CLEAN_1MM_HEAD --dipy-python PYTHON --ants DenoiseImage
"""

import argparse
import shutil
import sys
import tempfile
from math import prod
from pathlib import Path

import nibabel as nib
import timing
from inputs import Inputs
from timing import Timing

UNRICE = [sys.executable, "-m", "unrice"]
HERE = Path(__file__).parent
SCANS = {
    "slice": "One slice",
    "thick": "Thick slices",
    "head": "1 mm head",
    "fine": "0.46 mm head",
    "series": "Series",
}
PARTS = (*SCANS, "features", "peak")
LARGE = 10_000_000  # voxels: one round, and no ANTs, which would take many minutes
OURS = {
    "unrice": (False, {}),
    "unrice --fast": (True, {}),
    "unrice, float32": (False, {"UNRICE_FLOAT32": "1"}),
    "unrice --fast, float32": (True, {"UNRICE_FLOAT32": "1"}),
}


def compare(name: str, scan: Path, arguments: argparse.Namespace) -> dict[str, Timing]:
    """The programs take turns, so that all meet the same machine."""
    shape, out = nib.load(scan).shape, scan.with_name("out.nii.gz")
    small = prod(shape) < LARGE
    commands, calls = {}, {}
    for label, (fast, environment) in list(OURS.items())[: None if name == "head" else 2]:
        words = [*UNRICE, "denoise", scan, out, "--force", *["--fast"] * fast]
        commands[label] = words, environment
        setup = f"import unrice; x = unrice.load({str(scan)!r})"
        calls[label] = (sys.executable, setup, f"unrice.denoise(x, fast={fast})"), environment
    if python := arguments.dipy_python:
        commands["DIPY"] = [python, HERE / "dipy_peer.py", "nlmeans", scan, out], {}
        setup = f"from dipy_peer import *; x = nibabel.load({str(scan)!r}).get_fdata(dtype='f4')"
        calls["DIPY"] = (python, setup, "blind_nlmeans(x)"), {"PYTHONPATH": str(HERE)}

    rounds = [
        {label: timing.command(words, **env)[0] for label, (words, env) in commands.items()}
        for _ in range(arguments.rounds if small else 1)
    ]
    whole = {label: timing.summary([each[label] for each in rounds]) for label in commands}
    if arguments.ants and small:
        options = ["-d", 3 if shape[2] > 1 else 2, "-n", "Rician", "-i", scan, "-o", out]
        whole["ANTs"] = timing.command([arguments.ants, *options])[0]
    arrays = {label: timing.call(*c, warm_up=small, **env) for label, (c, env) in calls.items()}
    _print_comparison(f"{SCANS[name]}, {'x'.join(map(str, shape))}", whole, arrays)
    return whole


def _print_comparison(title: str, whole: dict[str, Timing], arrays: dict[str, float]) -> None:
    def cells(times: dict[str, float], label: str) -> list[str]:
        if label not in times:
            return ["", ""]
        ratio = f"{times['DIPY'] / times[label]:.2f}" if "DIPY" in times else ""
        return [f"{times[label]:.2f}", ratio]

    seconds = {label: each.seconds for label, each in whole.items()}
    rows = [
        [label, *cells(seconds, label), *cells(arrays, label), f"{each.megabytes:.0f}"]
        for label, each in whole.items()
    ]
    ratio = "Times DIPY's speed"
    timing.table(
        title, ["", "Whole process, s", ratio, "Array to array, s", ratio, "Peak MB"], rows
    )


def scaling(head: Timing, fine: Timing, inputs: Inputs) -> None:
    few, many = (prod(nib.load(scan).shape) for scan in (inputs.head(), inputs.fine()))
    copies = (fine.megabytes - head.megabytes) * 1e6 / (4 * (many - few))
    print(
        f"\nAt {many / few:.1f} times the voxels, time grows {fine.seconds / head.seconds:.1f} "
        f"times, and memory by {copies:.1f} float32 copies of the volume."
    )


def features(inputs: Inputs, rounds: int) -> None:
    out, folder = inputs.folder / "out.nii.gz", inputs.folder / "out"
    one, thick, head, dicom = inputs.slice(), inputs.thick(), inputs.head(), inputs.dicom()
    page = inputs.folder / "report.html"
    to_file = "unrice.denoise_file({!r}, {!r}, force=True, report={!r})".format
    # What it is, its input, its command after `unrice`, and its call on x.
    cases: list[tuple[str, Path, list[object], str]] = [
        ("`--help`", one, ["--help"], ""),
        ("DICOM in and out, 1 mm head", head, ["denoise", dicom, folder], ""),
    ]
    for size, scan in (("one slice", one), ("1 mm head", head)):
        report = to_file(str(scan), str(out), str(page))
        scores = (
            "metrics.psnr(x.data, x.data + 1, peak=255), metrics.ssim(x.data, x.data, peak=255)"
        )
        cases += [
            (f"`--report`, {size}", scan, ["denoise", scan, out, "--report", page], report),
            (f"`noise`, {size}", scan, ["noise", scan], "unrice.estimate_noise(x)"),
            (f"`compare`, {size}", scan, ["compare", scan, scan], scores),
        ]
    for size, scan in (("one slice", one), ("thick slices", thick)):
        for method in ("dsc-lrn", "dncnn", "nlm", *["wnnm"] * (scan == one)):
            words = ["denoise", scan, out, "--method", method]
            cases.append(
                (f"`{method}`, {size}", scan, words, f"unrice.denoise(x, method={method!r})")
            )
    cases.append(("`segment`, one slice", one, ["segment", one, out], "segment(x.data[..., 0])"))

    rows = [["`import unrice`", _seconds([sys.executable, "-c", "import unrice"]), "", ""]]
    for label, scan, words, call in cases:
        timings = []
        for _ in range(rounds if scan == one else 1):
            shutil.rmtree(folder, ignore_errors=True)
            for path in (out, page):
                path.unlink(missing_ok=True)
            timings.append(timing.command([*UNRICE, *words])[0])
        setup = (
            "import unrice; from unrice.evaluation import metrics; "
            f"from unrice.evaluation.segmentation import segment; x = unrice.load({str(scan)!r})"
        )
        warm = f"{timing.call(sys.executable, setup, call):.2f}" if call else ""
        whole = timing.summary(timings)
        rows.append([label, f"{whole.seconds:.2f}", warm, f"{whole.megabytes:.0f}"])
    timing.table("Other features", ["", "Whole process, s", "In Python, s", "Peak MB"], rows)
    training(thick, inputs.folder)


def training(scan: Path, folder: Path, steps: int = 20) -> None:
    from unrice.training import train

    rows = []
    for preset in ("unet", "dsc-lrn", "dncnn"):
        model = train(
            scan, folder / f"{preset}.unrice", preset=preset, steps=steps, clean_with=None
        )
        rows.append([f"`{preset}`", f"{steps / 60 / model.manifest['runs'][-1]['minutes']:.1f}"])
    timing.table("Training", ["Preset", "Steps a second"], rows)


def _seconds(words: list[str]) -> str:
    return f"{timing.command(words)[0].seconds:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("head", type=Path, help="a clean 1 mm scan, from which the inputs are made")
    parser.add_argument("--dipy-python", metavar="PYTHON", help="an interpreter that has DIPY")
    parser.add_argument("--ants", metavar="PROGRAM", help="ANTs' DenoiseImage")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        inputs = Inputs(arguments.head, Path(folder))
        ours = {
            name: compare(name, getattr(inputs, name)(), arguments)["unrice"]
            for name in SCANS
            if name in arguments.only
        }
        if {"head", "fine"} <= ours.keys():
            scaling(ours["head"], ours["fine"], inputs)
        if "features" in arguments.only:
            features(inputs, arguments.rounds)
    if "peak" in arguments.only:
        import peak

        peak.report()


if __name__ == "__main__":
    main()
