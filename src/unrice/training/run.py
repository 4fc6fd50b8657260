"""One training run, from a folder of scans to a model file, its card and its loss curve."""

import zlib
from collections.abc import Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from unrice.errors import InputError, NotMagnitudeError
from unrice.io import Entry, FilePath
from unrice.io.staging import check_targets, staged
from unrice.resources import Progress, silent, thread_count
from unrice.training.card import card_text, draw_curve, source_commit
from unrice.training.chapter_recipe import chapter_preset
from unrice.training.checkpoint import load_checkpoint, save_checkpoint
from unrice.training.export import load_weights
from unrice.training.loop import Budget, History, Trainer
from unrice.training.networks.dncnn import DnCNN
from unrice.training.networks.dsc_lrn import DscLrn
from unrice.training.presets import Preset, Request, by_subject
from unrice.training.simulation.anatomy import Source
from unrice.training.sources import load_source
from unrice.training.subjects import ScanFile, find_scans
from unrice.training.unet_recipe import UNetRecipe
from unrice.version import __version__
from unrice.weights import ModelFile, locate, read_model, write_model

DEFAULT_MINUTES = 60.0
PRESETS = {
    "unet": Preset(by_subject(UNetRecipe), rate=0.008),
    "dncnn": chapter_preset("dncnn", DnCNN, rate=0.002),
    "dsc-lrn": chapter_preset("dsc-lrn", DscLrn, rate=0.01),
    "dsc-lrn-no-lrn": chapter_preset("dsc-lrn", partial(DscLrn, lrn=False), rate=0.01),
    "dsc-lrn-relu": chapter_preset("dsc-lrn", partial(DscLrn, prelu=False), rate=0.01),
    "dsc-lrn-no-skips": chapter_preset("dsc-lrn", partial(DscLrn, skips=False), rate=0.01),
    # With nine times the inputs to each sum, it needs DnCNN's rate.
    "dsc-lrn-full-convolutions": chapter_preset(
        "dsc-lrn", partial(DscLrn, separable=False), rate=0.002
    ),
}


def train(
    data: FilePath | Sequence[FilePath],
    out: FilePath,
    *,
    preset: str | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    init: str | Path | None = None,
    only: Sequence[str] = (),
    clean_with: str | Path | None = "auto",
    validate: Sequence[str] = (),
    rate: float | None = None,
    seed: int = 0,
    device: str = "cpu",
    threads: int | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> ModelFile:
    """Train a model. Calling this again after an interruption resumes from the checkpoint.

    Parameters
    ----------
    data
        Scans and tissue maps, or folders of them.
    out
        The model file. OUT.card.md and OUT.curve.png are written beside it.
    preset
        The network and its recipe. By default that of `init`, or else "unet".
    minutes, steps
        The budget: whichever runs out first. By default the preset's steps, or else an hour.
    init
        A shipped model's name or a model file, to fine-tune.
    only
        The pieces of `init` to train, leaving the rest as they are: "first", "refiner", "fast",
        "slices" or "estimator".
    clean_with
        The model that removes the scans' own noise before they serve as targets, or None.
        "auto" leaves the choice to the preset.
    validate
        The subjects to hold out. By default, a tenth of them.
    rate
        The peak learning rate.
    """
    parent = read_model(init) if init else None
    preset = _preset_name(preset, parent)
    chosen = PRESETS[preset]
    if minutes is None and steps is None:
        minutes, steps = None if chosen.steps else DEFAULT_MINUTES, chosen.steps
    budget = Budget(minutes, steps)
    if rate is None:
        rate = chosen.fine_tuning_rate if init else chosen.rate
    if clean_with == "auto":
        clean_with = chosen.clean_with
    if not 0 < rate < 1 or seed < 0 or (threads is not None and threads < 1):
        raise InputError("rate must be between 0 and 1, seed 0 or more, and threads 1 or more")
    if only and not init:
        raise InputError("training only some pieces needs a model to start from (--init)")
    hardware = _device(device)
    scans = scans_in(data)

    checkpoint, card, curve = (
        Path(f"{out}.{end}") for end in ("checkpoint", "card.md", "curve.png")
    )
    targets = [Path(out), card, curve]
    inputs = [*(Path(scan.source) for scan in scans), *(locate(m) for m in (init, clean_with) if m)]
    check_targets(targets, inputs=inputs, force=force)
    sources, passed_over = _load(scans, clean_with, threads, tissue_maps=chosen.tissue_maps)
    torch.manual_seed(seed)
    recipe, split = chosen.build(Request(sources, validate, rate, only))
    settings: dict[str, Any] = {
        "preset": preset,
        "started_from": parent and parent.sha256,
        "cleaned_with": read_model(clean_with).sha256 if clean_with else None,
        "only": list(only),
        "learning_rate": rate,
        "seed": seed,
        **split,
        "passed_over": passed_over,
        "data_checksum": data_checksum(scans),
    }
    resumed = load_checkpoint(checkpoint, settings) if checkpoint.exists() else None

    if parent:
        load_weights(recipe.network, parent)
    trainer = Trainer(recipe, hardware, thread_count(threads), seed)
    if resumed:
        trainer.restore(resumed)
    commit = source_commit()
    trainer.run(budget, lambda: save_checkpoint(checkpoint, settings, trainer.state()), progress)

    manifest, graphs = recipe.export()
    run = _account(trainer.history, settings, commit, f"{device}, {thread_count(threads)} threads")
    manifest["preset"] = preset
    manifest["curves"] = {"loss": trainer.history.losses, "validation": trainer.history.validation}
    manifest["runs"] = [*(parent.manifest["runs"] if parent else []), run]
    with staged(targets, inputs=inputs, force=force) as (model_draft, card_draft, curve_draft):
        write_model(model_draft, manifest, graphs)
        model = read_model(model_draft)
        card_draft.write_text(card_text(model), encoding="utf-8")
        draw_curve(trainer.history, curve_draft)
    checkpoint.unlink(missing_ok=True)
    return model


def scans_in(data: FilePath | Sequence[FilePath]) -> list[ScanFile]:
    return find_scans([Path(d) for d in ([data] if isinstance(data, str | PathLike) else data)])


def _preset_name(asked: str | None, parent: ModelFile | None) -> str:
    own = parent and parent.manifest.get("preset", parent.manifest.get("architecture"))
    name = asked or own or "unet"
    if name not in PRESETS:
        raise InputError(f"there is no preset {name}; choose from {', '.join(PRESETS)}")
    if parent and name != own:
        raise InputError(f"{parent.name} was trained with the preset {own}, not {name}")
    return str(name)


def _load(
    scans: Sequence[ScanFile],
    clean_with: str | Path | None,
    threads: int | None,
    *,
    tissue_maps: bool,
) -> tuple[dict[ScanFile, Source], list[str]]:
    """Each scan's source, and the names of the files that are of no use for training."""
    sources, causes = {}, {}
    for scan in scans:
        try:
            source = load_source(scan, clean_with, threads)
            if source.is_tissue_map and not tissue_maps:
                raise NotMagnitudeError(f"{scan.name} is a tissue map, and this preset needs scans")
            sources[scan] = source
        except NotMagnitudeError as error:
            causes[scan.name] = str(error)
    if not sources:
        raise InputError(f"there is nothing to train on: {next(iter(causes.values()))}")
    return sources, list(causes)


def data_checksum(scans: Sequence[ScanFile]) -> str:
    total = 0
    for scan in scans:
        for path in scan.source.files if isinstance(scan.source, Entry) else [scan.source]:
            total = zlib.crc32(path.read_bytes(), total)
    return f"{total:08x}"


def _device(name: str) -> torch.device:
    if name not in ("cpu", "cuda"):
        raise InputError(f"device must be cpu or cuda, not {name!r}")
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("PyTorch finds no CUDA device here; train on the cpu instead")
    return torch.device(name)


def _account(
    history: History, settings: dict[str, Any], commit: str | None, hardware: str
) -> dict[str, Any]:
    latest = history.validation[-1] if history.validation else {}
    return {
        "unrice": __version__,
        "commit": commit,
        "torch": str(torch.__version__),
        "device": hardware,
        "steps": history.steps,
        "minutes": round(history.seconds / 60, 2),
        **settings,
        "validation": {name: value for name, value in latest.items() if name != "step"},
    }
