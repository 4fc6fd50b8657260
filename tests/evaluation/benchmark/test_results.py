import json
from dataclasses import asdict

import numpy as np
import pytest
from phantoms import tissue_map, write_nifti
from scipy import ndimage, stats

from unrice.evaluation import safety
from unrice.evaluation.benchmark import denoising
from unrice.noise import reference_intensity


def test_all_get_one_input_and_the_head_alone_is_scored(bench, blur, rows, clean):
    bench(first := blur("a", in_place=True), second := blur("b", 1.5))

    assert np.array_equal(first.inputs, second.inputs)
    peak = reference_intensity(clean)
    for row, noisy in zip(rows(method="a"), first.inputs, strict=True):
        true = clean[int(row["slice"])]
        error = (ndimage.gaussian_filter(noisy, 0.8) - true)[true > peak * 10 / 255]
        assert float(row["psnr"]) == pytest.approx(10 * np.log10(peak**2 / np.mean(error**2)))
    for row in rows(method="noisy"):
        expected = -20 * np.log10(float(row["noise_percent"]) / 100)
        assert float(row["psnr"]) == pytest.approx(expected, abs=0.7)


def test_a_slice_is_one_sample_of_the_tests(bench, blur, rows):
    bench(blur("a", 3), blur("b"), blur("c", 2), sets=[{"count": 6, "rotations": (0, 90)}])

    tests = rows("tests", metric="psnr")
    assert [(row["samples"], row["best"]) for row in tests] == [("6", "b")] * 3
    assert [float(row["mean_rank"]) for row in tests] == [3, 1, 2]
    assert float(tests[0]["friedman_p"]) == pytest.approx(stats.chi2.sf(12, 2))
    assert (float(tests[0]["wilcoxon_p"]), float(tests[0]["wilcoxon_p_holm"])) == (1 / 32, 1 / 16)
    psnrs = [float(row["psnr"]) for row in rows(method="b", noise_percent="5.0")]
    (summary,) = rows("summary", method="b", noise_percent="5.0")
    assert float(summary["psnr"]) == pytest.approx(np.mean(psnrs))
    assert float(summary["psnr_sd"]) == pytest.approx(np.std(psnrs, ddof=1), rel=1e-3)


@pytest.mark.parametrize(("levels", "warm_calls"), [((5, 15, 25), "2"), ((15,), "1")])
def test_a_volumes_time_leaves_out_the_first_call(
    bench, blur, rows, monkeypatch, levels, warm_calls
):
    used = []
    monkeypatch.setattr(denoising, "_cpu_seconds", lambda: sum(used))
    method = blur("a", before=lambda call: used.append(1 if call else 100))

    bench(method, sets=[{"volumes": True}], levels=levels)

    assert method.inputs[0].shape == (40, 44, 48)
    assert [(float(row["cpu_seconds"]), row["calls"]) for row in rows("times")] == [(1, warm_calls)]


def test_segmentation_lies_between_the_noisy_input_and_the_ceiling(bench, blur, rows):
    bench(blur("a"), levels=(3,))
    bench(method := blur("a"), levels=(3,), sets=[{"segment": 2}])

    def mean(name):
        found = rows("segmentation", kind="regions", method=name)
        assert len({(row["slice"], row["seed"]) for row in found}) == 4
        return np.mean([float(row["accuracy"]) for row in found])

    assert len(method.inputs) == 1  # the second slice's output had not been kept
    assert max(mean("noisy"), mean("a")) < mean("clean") < 1


@pytest.mark.parametrize("options", [{"rotations": (0, 90)}, {"volumes": True}])
def test_a_smaller_true_map_is_placed_by_position(bench, blur, rows, tmp_path, options):
    labels = tissue_map()
    scan = write_nifti(tmp_path / "t1.nii", np.float32([0, 35, 70, 100])[labels])
    moved = np.eye(4) + np.eye(4, k=3)
    truth = write_nifti(tmp_path / "map.nii", labels[1:, :-1, :-1], moved)

    bench(blur("a", 0.5), sets=[{"paths": [scan], "truth": truth} | options])

    miou = {
        name: [float(row["miou"]) for row in rows("segmentation", method=name)]
        for name in ("clean", "noisy", "a")
    }
    assert set(miou["clean"]) == {1}
    assert np.mean(miou["noisy"]) < np.mean(miou["a"]) < 1


def test_safety_results_are_kept_by_contender(bench, blur, out, monkeypatch):
    monkeypatch.setattr(safety, "CHECKS", ("volumes", "dark-tissue"))
    direct = safety.run([blur("a"), blur("b", 1.2)], checks=["dark-tissue"])
    bench(blur("a"), sets=(), safety=["a"])
    methods = [blur("a"), blur("b", 1.2)]

    waiting = bench(*methods, sets=(), safety=["a", "b"], page_only=True)
    bench(*methods, sets=(), safety=["a", "b"])

    assert waiting.gaps == ["Safety: not yet checked: b"]
    assert not methods[0].inputs
    assert json.loads((out / "safety.json").read_bytes()) == json.loads(json.dumps(asdict(direct)))
    assert 'id="safety-dark-tissue"' in (out / "index.html").read_text("utf-8")
    bench(*methods)
    assert not (out / "safety.json").exists()
