import json
from itertools import pairwise

import numpy as np
import pytest
import torch
from matplotlib.image import imread
from phantoms import gain, head, rician, tissue_map, write_nifti

from unrice import denoise
from unrice.training import ablate, ablation, chapter_recipe, slice_patches, train
from unrice.training.loop import DivergedError
from unrice.training.presets import Request
from unrice.training.run import PRESETS, scans_in
from unrice.training.slabs import split_slices
from unrice.training.sources import load_source
from unrice.weights import read_model


@pytest.fixture
def phantom(tmp_path, monkeypatch):
    monkeypatch.setattr(slice_patches, "SIDE", 10)
    return write_nifti(tmp_path / "clean.nii", head((44, 48, 40)))


def recipe_for(path, preset="dncnn"):
    sources = {scan: load_source(scan, None, 1) for scan in scans_in(path)}
    return PRESETS[preset].build(Request(sources, (), 0.01, only=()))[0]


@pytest.mark.parametrize("spacing", [0.5, 1, 5])
@pytest.mark.parametrize("count", [60, 181, 256])
def test_a_fifth_is_held_out_with_gaps(count, spacing):
    slabs = split_slices(count, spacing)
    assert 0 <= len(slabs.held_out) - count / 5 < 2
    in_order = [slabs.training[0], slabs.held_out, slabs.validation, slabs.training[1]]
    for lower, upper in pairwise(in_order):
        assert (upper[0] - lower[-1] - 1) * spacing >= 4


def test_a_thin_scan_is_all_for_training():
    slabs = split_slices(3, 1)
    assert (slabs.training, len(slabs.held_out)) == ((range(3),), 0)


def test_no_patch_touches_the_held_out_slices_or_their_gaps(tmp_path):
    volume, slabs = head((104, 108, 100), air=False), split_slices(100, 1)
    volume[..., slabs.training[0].stop : slabs.training[1].start] = 0
    supply = recipe_for(write_nifti(tmp_path / "a.nii", volume)).supply(np.random.default_rng(0))
    assert min(supply()["clean"].min() for _ in range(8)) > 0.1


def test_patches_are_noisy_and_scaled_as_in_use(tmp_path, monkeypatch):
    monkeypatch.setattr(slice_patches, "GAINS", (1, 1))
    flat = np.random.default_rng(0).uniform(99.9, 100, (48, 48, 24)).astype(np.float32)
    batch = recipe_for(write_nifti(tmp_path / "a.nii", flat)).supply(np.random.default_rng(0))()
    assert batch["image"].shape == (25, 1, 32, 32)
    patches = zip(batch["image"], batch["clean"], batch["valid"] > 0, strict=True)
    levels, peaks = zip(
        *((x[ok].std() / clean.mean(), np.percentile(x[ok], 99.5)) for x, clean, ok in patches),
        strict=True,
    )
    assert (min(levels), max(levels)) == pytest.approx((0.05, 0.33), rel=0.12)
    assert peaks == pytest.approx(np.ones(25), abs=0.1)


def test_the_preset_is_the_chapters_recipe(phantom):
    recipe = recipe_for(phantom, "dsc-lrn")
    (optimiser,) = recipe.optimisers()
    assert (type(optimiser), PRESETS["dsc-lrn"].rate) == (torch.optim.Adam, 0.01)
    assert PRESETS["dsc-lrn"].steps == PRESETS["dncnn"].steps == 50 * chapter_recipe.EPOCH_STEPS
    rates = [recipe.rate(0, (epoch + 0.5) / 50) for epoch in range(50)]
    assert rates == pytest.approx(0.92 ** np.arange(50))
    batch = {"image": torch.ones(2, 1, 4, 4), "clean": torch.full((2, 1, 4, 4), 0.5)}
    untrained = recipe.losses(batch | {"valid": batch["image"]})["denoiser"]
    assert untrained.item() == pytest.approx(16 * 0.5**2 / 2)


def test_batch_normalisation_is_fixed_for_the_last_epochs(phantom):
    recipe = recipe_for(phantom)
    batch = {k: torch.tensor(v) for k, v in recipe.supply(np.random.default_rng(0))().items()}
    for done in (0.1, 0.5, 0.9):
        recipe.rate(0, done)
        recipe.network.train()
        recipe.losses(batch)
    assert {int(n) for k, n in recipe.network.named_buffers() if "batches" in k} == {2}


@pytest.mark.parametrize("preset", ["dsc-lrn", "dncnn"])
def test_a_preset_learns_from_scratch(phantom, tmp_path, command, preset):
    out = tmp_path / "m.unrice"
    command("train", phantom, "--preset", preset, "--steps", 70, "--out", out, "--threads", 1)
    clean = head((64, 64), seed=5)
    noisy = rician(clean, 15)
    assert gain(denoise(noisy, method=out), noisy, clean) > 1.5
    held_out = {"scan": "clean.nii", "axis": 2, "first": 16, "last": 23}
    assert read_model(out).manifest["held_out"] == [held_out]
    card = (tmp_path / "m.unrice.card.md").read_text(encoding="utf-8")
    assert "| held out slices | clean.nii axis 2 slices 16-23 |" in card


@pytest.mark.parametrize("name", ["dsc-lrn", "dncnn"])
def test_fine_tuning_takes_the_preset_from_the_model(phantom, tmp_path, noisy, name):
    model = train(phantom, tmp_path / "m.unrice", steps=1, init=name, rate=1e-6, threads=1)
    assert model.manifest["runs"][-1]["preset"] == name
    before, after = (denoise(noisy[20], method=m) for m in (name, tmp_path / "m.unrice"))
    assert np.std(after - before) < 0.3


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--preset", "resnet"], "no preset resnet"),
        (["--preset", "dncnn", "--init", "unet"], "preset unet, not dncnn"),
        (["--preset", "dncnn", "--validate", "clean"], "slab of every scan"),
        (["--init", "dsc-lrn", "--only", "estimator"], "no pieces"),
    ],
)
def test_a_bad_call_is_refused(phantom, tmp_path, refusal, words, cause):
    assert cause in refusal("train", phantom, "--out", tmp_path / "m.unrice", *words)


def test_a_tissue_map_is_passed_over(phantom, tmp_path):
    labels = write_nifti(tmp_path / "labels.nii", tissue_map())
    model = train([phantom, labels], tmp_path / "m.unrice", preset="dncnn", steps=1, threads=1)
    assert model.manifest["runs"][-1]["passed_over"] == ["labels.nii"]


def test_the_ablation_trains_each_variant_once(phantom, tmp_path, command, refusal, monkeypatch):
    out = tmp_path / "ablation"
    printed = command("ablate", phantom, "--out", out, "--steps", 2, "--threads", 1)
    assert "dsc-lrn: 73,280 parameters" in printed.out
    variants = json.loads((out / "ablation.json").read_text(encoding="utf-8"))["variants"]
    assert [variant["preset"] for variant in variants] == list(ablation.VARIANTS)
    # An untrained network changes nothing, so equal first losses show equal batches.
    assert len({variant["loss"][0][1] for variant in variants}) == 1
    assert len({variant["loss"][1][1] for variant in variants}) == len(variants)
    assert imread(out / "ablation.png").std() > 0
    assert "other settings (steps)" in refusal("ablate", phantom, "--out", out, "--steps", 3)

    def diverge(*_, **__):
        raise DivergedError("training diverged at step 1")

    monkeypatch.setattr(ablation, "train", diverge)
    (out / "dsc-lrn-relu.unrice").unlink()
    failed = [variant.preset for variant in ablate(phantom, out, steps=2) if variant.failure]
    assert failed == ["dsc-lrn-relu"]
