import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from matplotlib.image import imread
from phantoms import gain, head, write_nifti

from unrice import InputError, denoise
from unrice.training import loop, train
from unrice.weights import read_model

pytestmark = pytest.mark.usefixtures("small_steps")

KILLED_AT_STEP_THREE = """
import os, sys
from unrice.training import loop, train, unet_recipe
loop.CHECKPOINT_SECONDS, unet_recipe.PART_VOXELS = 0, 1
train(sys.argv[1], sys.argv[2], steps=6, progress=lambda done: done < 0.5 or os._exit(9))
"""


def test_training_from_scratch_learns_to_denoise(data, tmp_path, command, clean, noisy):
    out = tmp_path / "mine.unrice"
    printed = command("train", data, "--out", out, "--steps", 70, "--validate", "sub-03")
    assert gain(denoise(noisy, method=out, sigma=6), noisy, clean) > 2
    assert "validation gain at 9 %" in printed.out
    assert {p.name for p in tmp_path.iterdir()} == {
        "mine.unrice",
        "mine.unrice.card.md",
        "mine.unrice.curve.png",
    }
    card = (tmp_path / "mine.unrice.card.md").read_text(encoding="utf-8")
    assert read_model(out).sha256 in card
    assert "| validation scans | sub-03_T1w.nii.gz |" in card
    assert "| passed over | sub-03_mask.nii.gz, sub-03_part-phase_T1w.nii.gz |" in card
    assert str(data) not in card
    assert imread(tmp_path / "mine.unrice.curve.png").std() > 0


def test_fine_tuning_starts_from_the_shipped_model(data, tmp_path, noisy, denoised):
    model = train(data, tmp_path / "tuned.unrice", steps=2, init="unet", rate=1e-5)
    assert 0 < np.std(denoise(noisy, method=tmp_path / "tuned.unrice") - denoised) < 0.3
    assert model.manifest["runs"][-1]["started_from"] == read_model("unet").sha256


def test_the_estimator_can_be_trained_alone(data, tmp_path):
    shipped = read_model("unet").graphs
    tuned = train(data, tmp_path / "m.unrice", steps=1, init="unet", only=["estimator"]).graphs
    for name, changes in (("denoiser", False), ("estimator", True)):
        before, after = (onnx.load_from_string(g[name]).graph.initializer for g in (shipped, tuned))
        assert (before != after) == changes


def test_a_time_budget_ends_the_run(data, tmp_path):
    model = train(data, tmp_path / "m.unrice", minutes=1e-6, steps=1000, clean_with=None)
    assert model.manifest["runs"][-1]["steps"] == 1


def test_a_killed_run_resumes_where_it_was(data, tmp_path):
    out = tmp_path / "m.unrice"
    assert subprocess.run([sys.executable, "-c", KILLED_AT_STEP_THREE, data, out]).returncode == 9
    assert [path.name for path in tmp_path.iterdir()] == ["m.unrice.checkpoint"]
    with pytest.raises(InputError, match=r"other settings \(seed\)"):
        train(data, out, steps=6, seed=1)

    reported = []
    train(data, out, steps=6, progress=reported.append)
    assert reported == pytest.approx([4 / 6, 5 / 6, 1])
    assert not (tmp_path / "m.unrice.checkpoint").exists()


def test_an_interrupted_run_can_be_cut_short_but_not_given_other_data(data, tmp_path, monkeypatch):
    def interrupt(done):
        raise KeyboardInterrupt

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    folder, out = shutil.copytree(data, tmp_path / "data"), tmp_path / "m.unrice"
    with pytest.raises(KeyboardInterrupt):
        train(folder, out, steps=20_000, clean_with=None, progress=interrupt)
    write_nifti(folder / "sub-03_T1w.nii.gz", head())
    with pytest.raises(InputError, match="data_checksum"):
        train(folder, out, steps=1, clean_with=None)
    assert train(data, out, steps=1, clean_with=None).manifest["runs"][-1]["validation"]


def test_a_checkpoint_cannot_run_code(data, tmp_path, refusal):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "m.unrice.checkpoint").write_bytes(pickle.dumps(Payload(), protocol=2))
    assert "not a usable checkpoint" in refusal("train", data, "--out", tmp_path / "m.unrice")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--steps", 0], "budget"),
        (["--validate", "sub-99"], "no subject sub-99"),
        (["--validate", "sub-01", "sub-02", "sub-03"], "none is left"),
        (["--init", "absent.unrice"], "neither a method"),
        pytest.param(
            ["--device", "cuda"],
            "no CUDA device",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU"),
        ),
    ],
)
def test_a_bad_call_is_refused_before_training(data, tmp_path, refusal, words, cause):
    assert cause in refusal("train", data, "--out", tmp_path / "m.unrice", *words)


def test_bad_data_is_named(tmp_path, refusal, noisy):
    assert "no scans" in refusal("train", tmp_path, "--out", tmp_path / "m.unrice")
    write_nifti(tmp_path / "real.nii", noisy - 50)
    assert "real.nii holds signed" in refusal("train", tmp_path, "--out", tmp_path / "m.unrice")


def test_a_model_is_not_replaced_without_force(data, tmp_path, refusal):
    Path(tmp_path / "m.unrice").write_text("a week of training")
    assert "exists" in refusal("train", data, "--out", tmp_path / "m.unrice")
