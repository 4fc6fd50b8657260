"""segment a scan by local centres of mass, slice by slice"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from unrice.cli import arguments as shared
from unrice.cli.printing import printable, progress_bar
from unrice.cli.slices import slice_list

NAME = "segment"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="IN", help="a 2-D, 3-D or 4-D scan")
    parser.add_argument("target", type=Path, metavar="OUT", help="integer labels on IN's grid")
    parser.add_argument(
        "--slices",
        type=slice_list,
        metavar="LIST",
        help="counted from 0, such as 90 or 80,90 or 80:100:5; the rest get label 0 (default: all)",
    )
    parser.add_argument(
        "--axis",
        type=int,
        choices=(0, 1, 2),
        help="the axis that slices count along (default: the scan's own slice axis)",
    )
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")
    parser.add_argument(
        "--alpha", type=float, default=2000.0, help="higher gives more regions (default: 2000)"
    )
    parser.add_argument(
        "--range",
        type=float,
        metavar="VALUE",
        help="the intensity that edges are measured against (default: each slice's own range)",
    )
    shared.add_force_and_quiet(parser)


def execute(arguments: Namespace) -> None:
    from unrice.evaluation.label_maps import segment_file

    with progress_bar("Segmenting", quiet=arguments.quiet) as progress:
        regions = segment_file(
            arguments.source,
            arguments.target,
            slices=arguments.slices,
            axis=arguments.axis,
            seed=arguments.seed,
            alpha=arguments.alpha,
            intensity_range=arguments.range,
            force=arguments.force,
            progress=progress,
        )
    if not arguments.quiet:
        print(printable(f"{arguments.target}: {regions:,} regions, seed {arguments.seed}"))
