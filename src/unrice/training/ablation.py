"""The chapter's network beside itself with one part taken away, and beside DnCNN."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from unrice.errors import InputError
from unrice.io import FilePath
from unrice.io.staging import staged
from unrice.resources import Progress, part_of, silent
from unrice.training.loop import DivergedError
from unrice.training.run import PRESETS, data_checksum, scans_in, train
from unrice.weights import SUFFIX, ModelFile, read_model

FORMAT_VERSION = 1
VARIANTS = (*(name for name in PRESETS if name.startswith("dsc-lrn")), "dncnn")
SMOOTHED_POINTS = 25


@dataclass(frozen=True)
class Variant:
    """One run. If it diverged, `failure` says when, and there are no figures."""

    preset: str
    failure: str | None = None
    parameters: int | None = None
    multiplications_per_pixel: int | None = None
    loss: list[tuple[int, float]] = field(default_factory=list)  # by step
    validation: list[dict[str, float]] = field(default_factory=list)


def ablate(
    data: FilePath | Sequence[FilePath],
    out: FilePath,
    *,
    steps: int,
    seed: int = 0,
    device: str = "cpu",
    threads: int | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> list[Variant]:
    """Train each variant on the same batches. Calling this again resumes where it stopped.

    The folder `out` receives each model, `ablation.json` and the curves in `ablation.png`.
    """
    folder = Path(out)
    shared = {"steps": steps, "seed": seed, "data_checksum": data_checksum(scans_in(data))}
    if steps < 1 or seed < 0:
        raise InputError("steps must be 1 or more, and seed 0 or more")
    if folder.is_file():
        raise InputError(f"{folder} is a file, and the ablation needs a folder")
    paths = {preset: folder / f"{preset}{SUFFIX}" for preset in VARIANTS}
    finished = {} if force else _finished(paths, shared)
    folder.mkdir(parents=True, exist_ok=True)
    variants = []
    for index, (preset, path) in enumerate(paths.items()):
        try:
            model = finished.get(preset) or train(
                data,
                path,
                preset=preset,
                steps=steps,
                seed=seed,
                device=device,
                threads=threads,
                force=force,
                progress=part_of(progress, index, len(paths)),
            )
            variants.append(_variant(preset, model.manifest))
        except DivergedError as error:
            variants.append(Variant(preset, failure=str(error)))

    results = {"format_version": FORMAT_VERSION, **shared, "variants": list(map(asdict, variants))}
    summaries = [folder / "ablation.json", folder / "ablation.png"]
    with staged(summaries, force=force or bool(finished)) as (figures, picture):
        figures.write_text(json.dumps(results, indent=1), encoding="utf-8")
        _draw(variants, picture)
    return variants


def _finished(paths: dict[str, Path], shared: dict[str, Any]) -> dict[str, ModelFile]:
    models = {preset: read_model(path) for preset, path in paths.items() if path.exists()}
    for preset, model in models.items():
        wanted = shared | {"preset": preset, "learning_rate": PRESETS[preset].rate}
        run = model.manifest["runs"][-1]
        if changed := [name for name, value in wanted.items() if run.get(name) != value]:
            raise InputError(
                f"{paths[preset]} is from a run with other settings ({', '.join(changed)}); "
                "choose another folder, or use --force to start again"
            )
    return models


def _variant(preset: str, manifest: dict[str, Any]) -> Variant:
    points = manifest["curves"]["loss"]
    size = -(-len(points) // SMOOTHED_POINTS)
    groups = [points[start : start + size] for start in range(0, len(points), size)]
    return Variant(
        preset,
        parameters=manifest["parameters"],
        multiplications_per_pixel=manifest["multiplications_per_pixel"],
        loss=[(each[-1]["step"], sum(p["denoiser"] for p in each) / len(each)) for each in groups],
        validation=manifest["curves"]["validation"],
    )


def _draw(variants: Sequence[Variant], path: Path) -> None:
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    loss, gain = figure.subplots(1, 2)
    loss.set(title="Training", xlabel="step", ylabel="half squared error of a patch", yscale="log")
    gain.set(title="Validation", xlabel="step", ylabel="mean gain over the noise levels (dB)")
    for index, variant in enumerate(variants):
        style: dict[str, Any] = {"color": f"C{index}", "linewidth": 1.2 if index else 2.5}
        label = f"{variant.preset} (diverged)" if variant.failure else variant.preset
        loss.plot([s for s, _ in variant.loss], [v for _, v in variant.loss], label=label, **style)
        scores = [[v for name, v in row.items() if name != "step"] for row in variant.validation]
        steps = [row["step"] for row in variant.validation]
        gain.plot(steps, [sum(row) / len(row) for row in scores], ".-", **style)
    loss.yaxis.set_major_formatter("{x:g}")
    loss.yaxis.set_minor_formatter("{x:g}")
    loss.legend(fontsize="small")
    figure.savefig(path, dpi=100)
