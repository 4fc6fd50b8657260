"""Making a study: a page that says nothing of its methods, and the key that does."""

import base64
import io
import itertools
import secrets
from collections.abc import Iterator, Sequence
from pathlib import Path
from string import ascii_uppercase
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from unrice.errors import InputError, NotMagnitudeError
from unrice.evaluation.contenders import Contender
from unrice.evaluation.review import files
from unrice.evaluation.review.cases import Subject
from unrice.evaluation.review.files import Case, Key
from unrice.evaluation.slices import Picks
from unrice.io import FilePath, survey
from unrice.io.staging import check_targets, staged
from unrice.report.pages import render
from unrice.resources import Progress, silent
from unrice.version import __version__

MAX_PIXELS = 200_000_000  # a page of 270 MB, which a browser still opens
MAX_PICTURES = 5000


class Study(NamedTuple):
    key: Key
    key_path: Path
    warnings: tuple[str, ...]


def make_study(
    scans: Sequence[FilePath],
    contenders: Sequence[Contender],
    page: FilePath,
    *,
    key: FilePath | None = None,
    percents: Sequence[float] = (),
    reference: float | None = None,
    seed: int | None = None,
    plane: str | None = None,
    slices: Picks | None = None,
    slices_per_scan: int = 3,
    context: int | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> Study:
    """Write the page for readers, and the key. The methods' input is rated too, as "noisy".

    Parameters
    ----------
    scans
        Files, or folders of them.
    key
        By default beside the page, ending in .key.json.
    percents, reference, seed
        Add Rician noise at each level, and show the scan without it too, as "clean". The seed
        decides the noise alone: no seed repeats the shuffle, so no reader can.
    plane
        axial, coronal or sagittal. By default a slab's own plane, else axial.
    slices, slices_per_scan
        Which slices to show, or else how many to spread over the body.
    context
        Denoise only this many slices either side of each one shown, in place of the whole volume.
    """
    page = Path(page)
    key_path = page.with_name(f"{page.stem}.key.json") if key is None else Path(key)
    _check(page, key_path, contenders, slices_per_scan, context, seed)
    if reference is not None and not percents:
        raise InputError("a reference intensity is for added noise; give a percent too")
    notes: list[str] = []
    subjects = list(_subjects(scans, notes, plane=plane, slices=slices, count=slices_per_scan))
    levels: list[float | None] = [*dict.fromkeys(map(float, percents))] or [None]
    _check_size(subjects, len(levels) * (len(contenders) + 1 + bool(percents)))
    for subject, level in itertools.product(subjects, percents):
        subject.check_noise(level, reference)
    targets, inputs = [page, key_path], [file for subject in subjects for file in subject.files]
    check_targets(targets, inputs=inputs, force=force)

    seed = secrets.randbits(32) if seed is None else seed
    seeds, chance = np.random.default_rng(seed), secrets.SystemRandom()
    made: list[tuple[Case, dict[str, object]]] = []
    for subject, percent in itertools.product(subjects, levels):
        own = int(seeds.integers(2**63))
        for index, pictures in subject.cases(
            contenders, percent=percent, reference=reference, seed=own, context=context
        ):
            order = chance.sample(list(pictures), len(pictures))
            methods = dict(zip(ascii_uppercase, order, strict=False))
            urls = {letter: _data_url(pictures[name]) for letter, name in methods.items()}
            shown = {"aspect": subject.plane.aspect, "sides": subject.plane.letters, "urls": urls}
            made.append((Case(subject.name, subject.axis, index, percent, methods), shown))
            progress(len(made) / len(levels) / sum(len(each.indices) for each in subjects))
    chance.shuffle(made)

    identities = {contender.name: contender.identity for contender in contenders}
    cases = [case for case, _ in made]
    study = Key(secrets.token_hex(8), f"unrice {__version__}", seed, identities, cases)
    text = render(
        "review.html",
        stamp={"format": files.RATINGS_FORMAT, "version": files.VERSION, "study": study.study},
        criteria=files.CRITERIA,
        cases=[shown for _, shown in made],
    )
    with staged(targets, inputs=inputs, force=force) as (page_draft, key_draft):
        page_draft.write_text(text, "utf-8")
        study.write(key_draft)
    return Study(study, key_path, tuple(notes))


def _check(
    page: Path,
    key: Path,
    contenders: Sequence[Contender],
    slices_per_scan: int,
    context: int | None,
    seed: int | None,
) -> None:
    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"the page's name must end in .html, which {page} does not")
    if key.suffix.lower() != ".json":
        raise InputError(f"the key's name must end in .json, which {key} does not")
    names = [files.NOISY, files.CLEAN, *(contender.name for contender in contenders)]
    if not 2 < len(names) <= len(ascii_uppercase):
        raise InputError(f"a study shows 1 to {len(ascii_uppercase) - 2} methods")
    if len(set(names)) < len(names):
        raise InputError(f"each method needs its own name, other than {names[0]} and {names[1]}")
    least = {"slices per scan": (slices_per_scan, 1), "context": (context, 0), "seed": (seed, 0)}
    for name, (value, lowest) in least.items():
        if value is not None and value < lowest:
            raise InputError(f"{name} must be {lowest} or more, not {value}")


def _subjects(scans: Sequence[FilePath], notes: list[str], **choice: Any) -> Iterator[Subject]:
    """Each scan once. What a folder holds besides is passed over, with a note."""
    seen = set()
    for given in scans:
        found = survey(given) if Path(given).is_dir() else None
        notes += map(str, found.passed_over if found else ())
        for source in found.scans if found else [given]:
            try:
                subject = Subject(source, **choice)
            except NotMagnitudeError as error:
                if found is None:
                    raise
                notes.append(f"passed over {error}")
                continue
            if (first := subject.files[0].resolve()) not in seen:
                seen.add(first)
                notes += subject.notes
                yield subject
    if not seen:
        raise InputError("there is no scan to show")


def _check_size(subjects: list[Subject], per_slice: int) -> None:
    sizes = [len(s.plane.rows) * len(s.plane.columns) for s in subjects for _ in s.indices]
    pictures, pixels = per_slice * len(sizes), per_slice * sum(sizes)
    if pictures > MAX_PICTURES or pixels > MAX_PIXELS:
        raise InputError(
            f"{pictures:,} pictures of {pixels:,} pixels in all are past a page's limit of "
            f"{MAX_PICTURES:,} and {MAX_PIXELS:,}; split the study"
        )


def _data_url(pixels: np.ndarray) -> str:
    """Uncompressed, since a smoother picture would make a smaller file."""
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "png", compress_level=0)
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
