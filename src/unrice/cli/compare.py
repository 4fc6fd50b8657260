"""score a scan against a reference: PSNR and SSIM, or mIoU and BF score for labels"""

import json
from argparse import ArgumentParser, Namespace
from math import inf
from pathlib import Path
from typing import Any

from unrice.cli.printing import tell
from unrice.errors import InputError

NAME = "compare"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("reference", type=Path, metavar="REFERENCE", help="the truth")
    parser.add_argument("test", type=Path, metavar="TEST", help="on the same grid")
    parser.add_argument(
        "--peak",
        type=peak,
        metavar="VALUE|max",
        help="default: the 99.5th percentile of the reference's non-zero voxels",
    )
    region = parser.add_mutually_exclusive_group()
    region.add_argument("--mask", type=Path, metavar="FILE", help="score this, not the head")
    region.add_argument("--whole", action="store_true", help="score every voxel, air included")
    parser.add_argument("--labels", action="store_true", help="both files are label maps")
    parser.add_argument(
        "--no-match", action="store_true", help="with --labels: keep TEST's numbers as they are"
    )
    parser.add_argument("--json", action="store_true", help="print the scores as JSON")


def peak(text: str) -> float | str:
    return text if text == "max" else float(text)


def execute(arguments: Namespace) -> None:
    from dataclasses import asdict

    from unrice.evaluation.comparison import Comparison, LabelComparison, compare, compare_labels
    from unrice.version import __version__

    if arguments.labels and arguments.peak is not None:
        raise InputError("--peak is for images, and does not go with --labels")
    if arguments.no_match and not arguments.labels:
        raise InputError("--no-match goes with --labels")
    files = arguments.reference, arguments.test
    result: Comparison | LabelComparison
    if arguments.labels:
        result = compare_labels(*files, mask=arguments.mask, match=not arguments.no_match)
        line = f"mIoU {result.miou:.4f}, BF score {result.bf:.4f}"
    else:
        result = compare(*files, peak=arguments.peak, mask=arguments.mask, whole=arguments.whole)
        region = "the whole image" if arguments.whole else f"the {result.region}"
        line = (
            f"PSNR {result.psnr:.2f} dB, SSIM {result.ssim:.4f} "
            f"over {region} ({result.voxels:,} voxels, peak {result.peak:.6g})"
        )
    for warning in result.warnings:
        tell("note", warning)
    if arguments.json:
        line = json.dumps({"version": __version__} | asdict(result, dict_factory=_for_json))
    print(line)


def _for_json(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON has no infinity."""
    return {name: None if value == inf else value for name, value in fields}
