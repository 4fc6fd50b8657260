"""Time whole processes, .nii.gz to .nii.gz, taking turns so that all meet the same machine.

python benchmarks/speed.py HEAD --peer ants 'DenoiseImage -d 3 -n Rician -i {in} -o {out}'
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

UNRICE = f"{shlex.quote(sys.executable)} -m unrice"


def measure(template: str, source: Path, target: Path) -> tuple[float, float]:
    """Seconds, and peak memory in MB."""
    words = [word.format(**{"in": source, "out": target}) for word in shlex.split(template)]
    target.unlink(missing_ok=True)
    started = time.perf_counter()
    with subprocess.Popen(words, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    if status or not target.exists():
        sys.exit(f"failed: {template}")
    return seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scan", type=Path, help="a clean scan, to which noise is added")
    parser.add_argument("--percent", type=float, default=5)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peer", nargs=2, action="append", default=[], metavar=("NAME", "COMMAND"))
    arguments = parser.parse_args()
    commands = {
        "unrice": f"{UNRICE} denoise {{in}} {{out}}",
        "unrice, float32": f"env UNRICE_FLOAT32=1 {UNRICE} denoise {{in}} {{out}}",
        **dict(arguments.peer),
    }
    with tempfile.TemporaryDirectory() as folder:
        noisy, out = Path(folder, "noisy.nii.gz"), Path(folder, "out.nii.gz")
        add_noise = f"{UNRICE} add-noise {{in}} {{out}} --percent {arguments.percent} --seed 0"
        measure(add_noise, arguments.scan, noisy)
        rounds = [
            {name: measure(command, noisy, out) for name, command in commands.items()}
            for _ in range(arguments.rounds)
        ]
    seconds = {name: median(each[name][0] for each in rounds) for name in commands}
    print("| Program | Seconds (median) | Times unrice's | Peak MB |\n|---|---|---|---|")
    for name in commands:
        ratio, peak = seconds[name] / seconds["unrice"], max(each[name][1] for each in rounds)
        print(f"| {name} | {seconds[name]:.2f} | {ratio:.2f} | {peak:.0f} |")


if __name__ == "__main__":
    main()
