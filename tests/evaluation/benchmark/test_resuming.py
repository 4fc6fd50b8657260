import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Barrier

import numpy as np
import pytest
from phantoms import head, write_nifti

from unrice import InputError
from unrice.evaluation.benchmark.store import STATE


def scores(table):
    return [(r["slice"], r["noise_percent"], r["method"], r["psnr"], r["ssim"]) for r in table]


def raising(error, when):
    def before(call):
        if when(call):
            raise error

    return before


def test_only_what_is_new_is_computed(bench, blur):
    def calls(**options):
        methods = [blur("a"), blur("b", 1.2)]
        assert not bench(*methods, **options).gaps
        return [len(method.inputs) for method in methods]

    bench(blur("a"))
    assert calls() == [0, 6]
    assert calls() == [0, 0]
    assert calls(levels=(5, 15, 25)) == [3, 3]
    assert calls(sets=[{"count": 5, "name": "renamed"}]) == [4, 4]
    assert calls(sets=[{"rotations": (0, 90)}]) == [6, 6]
    assert calls(redo=["b"]) == [0, 6]
    assert calls(seed=1) == calls(sets=[{"reference": 50.0}]) == [6, 6]


def test_a_changed_scan_or_method_leaves_no_stale_row(bench, blur, rows, tmp_path, phantom):
    other = write_nifti(tmp_path / "other.nii", head(seed=1))
    sets = [{"paths": [phantom, other]}]
    bench(blur("a"), blur("b", 1.2), sets=sets)
    write_nifti(other, head(seed=2))

    bench(same := blur("a"), retrained := blur("b", 1.5), sets=sets)
    bench(blur("a"), blur("b", 1.5), sets=sets, folder=tmp_path / "fresh")

    assert (len(same.inputs), len(retrained.inputs)) == (6, 12)
    assert scores(rows()) == scores(rows(folder=tmp_path / "fresh"))


def test_an_interrupted_run_reports_even_blocks_and_carries_on(bench, blur, rows, out, tmp_path):
    other = write_nifti(tmp_path / "other.nii", head(seed=1))
    sets = [{"name": "long", "count": 8}, {"name": "short", "paths": [other], "count": 4}]
    stopping = blur("b", 1.2, raising(KeyboardInterrupt, lambda call: call == 12))

    with pytest.raises(KeyboardInterrupt):
        bench(blur("a"), stopping, sets=sets)

    assert {(r["data_set"], r["images"]) for r in rows("summary")} == {
        ("long", "4"),
        ("short", "2"),
    }
    assert "b has not yet run on 8 of 16 cases" in (out / "index.html").read_text("utf-8")
    idle = blur("b", 1.2)
    assert "long: 8 of 16 cases are compared" in bench(idle, sets=sets, page_only=True).gaps
    assert not idle.inputs
    assert not bench(first := blur("a"), idle, sets=sets).gaps
    assert (len(first.inputs), len(idle.inputs)) == (10, 12)


KILLED = """
import os, sys
from pathlib import Path
from scipy import ndimage
from unrice.evaluation.benchmark import DataSet, Experiment, run

class Dying:
    name, identity, calls = "a", "blur 0.8", 0
    def __call__(self, volume):
        self.calls += 1
        return os._exit(9) if self.calls == 4 else ndimage.gaussian_filter(volume.data, 0.8)

data = DataSet(name="set", paths=[Path(sys.argv[1])], count=3, segment=0)
run(Experiment(data_sets=[data], levels=(5, 15)), [Dying()], Path(sys.argv[2]))
"""


def test_a_killed_run_loses_only_the_case_in_hand(bench, blur, phantom, out):
    assert subprocess.run([sys.executable, "-c", KILLED, phantom, out]).returncode == 9
    assert not bench(method := blur("a")).gaps
    assert len(method.inputs) == 3


def test_two_runs_share_the_work(bench, blur, rows, tmp_path):
    both_busy = Barrier(2, timeout=60)
    methods = [blur("a", before=lambda call: call or both_busy.wait()) for _ in range(2)]
    with ThreadPoolExecutor(2) as pool:
        assert [outcome.gaps for outcome in pool.map(bench, methods)] == [[], []]

    bench(blur("a"), folder=tmp_path / "alone")
    assert sorted(len(method.inputs) for method in methods) == [2, 4]
    assert scores(rows()) == scores(rows(folder=tmp_path / "alone"))


def test_a_failed_case_counts_for_no_method_and_is_tried_again(bench, blur, rows):
    calls = iter(range(99))
    flaky = blur("b", 1.2, raising(np.linalg.LinAlgError("no SVD"), lambda _: next(calls) == 2))

    assert "no SVD" in bench(blur("a"), flaky).gaps[-1]

    assert [row["images"] for row in rows("summary", method="a")] == ["2", "3"]
    assert [row["failure"][:2] for row in rows(compared="0")] == ["", "", "b:"]
    assert not bench(blur("a"), mended := blur("b", 1.2)).gaps
    assert len(mended.inputs) == 1


def test_a_newer_format_is_refused(bench, blur, out):
    bench(blur("a"))
    with closing(sqlite3.connect(out / STATE / "results.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="newer unrice"):
        bench(blur("a"))


def test_making_only_the_page_drops_no_result(bench, blur):
    bench(blur("a"))
    with pytest.raises(InputError, match="would drop results"):
        bench(blur("a"), redo=["a"], page_only=True)
    assert not bench(blur("a"), page_only=True).gaps
