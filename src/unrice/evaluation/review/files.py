"""The two stored formats: the key, which unblinds a study, and one reader's ratings."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from unrice.errors import InputError

KEY_FORMAT, RATINGS_FORMAT, VERSION = "unrice-review-key", "unrice-review-ratings", 1
MAX_BYTES = 2**25
NOISY, CLEAN = "noisy", "clean"  # the methods' input, and the scan before noise was added

# The words for scores 1 to 5. Higher is better on every scale.
CRITERIA = {
    "noise": ("severe", "marked", "moderate", "slight", "none"),
    "sharpness": ("very blurred", "blurred", "fair", "sharp", "very sharp"),
    "artefacts": ("severe", "marked", "moderate", "slight", "none"),
}
SCORES = (1, 2, 3, 4, 5)


@dataclass(frozen=True)
class Case:
    """One slice of one scan at one noise level."""

    scan: str
    axis: int
    slice: int
    percent: float | None
    methods: dict[str, str]  # by the letter that the page shows


@dataclass(frozen=True)
class Key:
    study: str
    made_by: str
    noise_seed: int
    identities: dict[str, str]  # each method's weights or command
    cases: list[Case]  # the page's case 1 is the first

    def write(self, path: Path) -> None:
        path.touch(0o600)
        fields = {"format": KEY_FORMAT, "version": VERSION} | asdict(self)
        path.write_text(json.dumps(fields, indent=1) + "\n")


@dataclass(frozen=True)
class Rating:
    """One reader's view of one picture, unblinded. A score that was not given is absent."""

    reader: str
    case: int
    image: str
    method: str
    scores: dict[str, int]
    comment: str


def read_key(path: Path) -> Key:
    with _fields(path, KEY_FORMAT, "a study's key") as fields:
        cases = [Case(**case) for case in fields.pop("cases")]
        if len({tuple(sorted(case.methods.values())) for case in cases}) != 1:
            raise InputError("its cases do not all show the same methods")
        return Key(**fields, cases=cases)


def read_ratings(path: Path, key: Key) -> list[Rating]:
    with _fields(path, RATINGS_FORMAT, "a reader's ratings") as fields:
        if fields["study"] != key.study:
            raise InputError(f"it is from study {fields['study']}, and the key is for {key.study}")
        if not (reader := " ".join(fields["reader"].split())):
            raise InputError("it names no reader")
        return [_rating(reader, row, key) for row in fields["ratings"]]


def _rating(reader: str, row: dict[str, Any], key: Key) -> Rating:
    case, image = row.pop("case"), row.pop("image")
    place = f"case {case!r}, image {image}"
    if case not in range(1, len(key.cases) + 1) or image not in key.cases[int(case) - 1].methods:
        raise InputError(f"the study has no {place}")
    comment = (row.pop("comment", None) or "").strip()
    for criterion, score in row.items():
        if criterion not in CRITERIA:
            raise InputError(f"{place}: {criterion} is not one of {', '.join(CRITERIA)}")
        if isinstance(score, bool) or score not in (*SCORES, None):
            raise InputError(f"{place}: {criterion} is {score!r}, not a whole number from 1 to 5")
    scores = {criterion: int(score) for criterion, score in row.items() if score is not None}
    return Rating(
        reader, int(case), image, key.cases[int(case) - 1].methods[image], scores, comment
    )


@contextmanager
def _fields(path: Path, kind: str, description: str) -> Iterator[dict[str, Any]]:
    """A file's fields. Whatever then proves wrong with them becomes one line that names it."""
    try:
        with path.open("rb") as stream:
            if len(held := stream.read(MAX_BYTES + 1)) > MAX_BYTES:
                raise InputError(f"it is past the limit of {MAX_BYTES:,} bytes")
        fields = json.loads(held, object_pairs_hook=_without_repeats)
        if not isinstance(fields, dict) or fields.pop("format", None) != kind:
            raise InputError(f"it is not {description}")
        if (version := fields.pop("version")) != VERSION:
            raise InputError(
                f"it is in format version {version!r}, and this unrice reads {VERSION}"
            )
        yield fields
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except KeyError as error:
        raise InputError(f"{path}: the field {error} is missing") from error
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path}: it is damaged, or is not {description} ({error})") from error


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in fields:
            raise InputError(f"it gives {name} twice in one place")
        fields[name] = value
    return fields
