"""What a preset of `unrice train` consists of. The table of presets is in run.py."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from unrice.training.loop import Recipe
from unrice.training.simulation.anatomy import Source
from unrice.training.subjects import ScanFile, validation_subjects


class ModelRecipe(Recipe, Protocol):
    def export(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        """The manifest and the graphs of a model file."""


@dataclass(frozen=True)
class Request:
    """The data, and those of the user's choices that shape a recipe."""

    sources: dict[ScanFile, Source]
    validate: Sequence[str]
    rate: float
    only: Sequence[str]


# Gives the recipe, and for the card an account of how it split the data.
Builder = Callable[[Request], tuple[ModelRecipe, dict[str, Any]]]


@dataclass(frozen=True)
class Preset:
    """A way to train, and its defaults."""

    build: Builder
    rate: float
    fine_tuning_rate: float = 0.001
    steps: int | None = None  # None trains by the clock
    clean_with: str | None = "unet"
    tissue_maps: bool = True  # whether it can train on them


def by_subject(recipe: Callable[..., ModelRecipe], **variation: Any) -> Builder:
    """For a recipe that takes UNetRecipe's arguments, and `variation` as further keywords."""

    def build(request: Request) -> tuple[ModelRecipe, dict[str, Any]]:
        sources = request.sources
        held_out = validation_subjects([scan.subject for scan in sources], request.validate)
        training = [scan for scan in sources if scan.subject not in held_out]
        validation = [scan for scan in sources if scan.subject in held_out]
        built = recipe(
            [sources[scan] for scan in training],
            [sources[scan] for scan in validation],
            request.rate,
            only=request.only,
            **variation,
        )
        return built, {
            "training_scans": [scan.name for scan in training],
            "validation_scans": [scan.name for scan in validation],
        }

    return build
