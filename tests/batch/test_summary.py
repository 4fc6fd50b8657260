import csv
from urllib.parse import unquote

import numpy as np
import pytest
from browser import opened

from unrice.batch import Outcome, denoise_study, table
from unrice.batch.outliers import Group, groups
from unrice.batch.page import SHOWN_AT_FIRST, page
from unrice.record import Record

pytestmark = pytest.mark.usefixtures("in_process")

FORMULAS = ["=SUM(1).nii", "+1.nii", "-1.nii", "@x.nii", " =1.nii", '"=1.nii', "a,=1;=2.nii"]
MARKUP = "<img src=x onerror=alert(1)> #?%.nii"


def read_table(path):
    with path.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream, delimiter="\t"))


def scan(name, percent, kind="", shape=(9, 9, 9)):
    record = Record(
        **dict.fromkeys(["method", "weights", "input", "output", "noise"], "x"),
        **dict.fromkeys(["sigma", "strength", "seconds"], 1.0),
        **dict.fromkeys(["coils_assumed", "sigma_given"], False),
        shape=shape,
        coils=1,
        noise_percent=percent,
        warnings=(),
    )
    return Outcome(scan=name, status="denoised", kind=kind, record=record)


def test_the_table_gives_each_scan_and_flags_the_noisy_one(tmp_path, lay_out):
    files = {f"p{n}_T1.nii": 12 if n == 3 else 4 for n in range(6)} | {"z.nii": "damaged"}
    study = denoise_study(lay_out(tmp_path / "in", files), tmp_path / "out")
    *rows, failed = read_table(study.table)
    assert [row["scan"] for row in rows if row["outlier"] != "n/a"] == ["p3_T1.nii"]
    assert list(study.outliers) == ["p3_T1.nii"]
    assert rows[3]["outlier"].startswith("high noise")
    for row in rows:
        assert float(row["sigma"]) == pytest.approx(files[row["scan"]], rel=0.3)
        assert float(row["peak_snr"]) * float(row["noise_percent"]) == pytest.approx(100, rel=1e-3)
        assert float(row["seconds"]) > 0
    assert (failed["status"], failed["sigma"]) == ("failed", "n/a")


def test_no_name_is_a_formula_or_breaks_a_row(tmp_path):
    names = [*FORMULAS, "a\t=1\n=2.nii"]
    outcomes = [Outcome(scan=name, status="failed", cause=f"{name} is bad") for name in names]
    table.write(tmp_path / "t.tsv", [table.row(outcome, {}) for outcome in outcomes])
    rows = read_table(tmp_path / "t.tsv")
    assert [row["scan"].removeprefix("./") for row in rows] == [*FORMULAS, r"a\t=1\n=2.nii"]
    assert not [cell for row in rows for cell in row.values() if cell.strip()[0] in "=+-@"]
    assert '\n"a,=1;=2.nii"\t' in (tmp_path / "t.tsv").read_text()


def test_an_even_or_small_group_has_no_outliers():
    levels = dict(enumerate(2 * np.exp(0.15 * np.random.default_rng(0).standard_normal(100))))
    assert not Group("T1", levels).outliers()
    assert Group("T1", levels | {"loud": 5, "quiet": 0.5}).outliers().keys() == {"loud", "quiet"}
    assert not Group("T1", dict(enumerate([2, 2, 2, 2, 2, 2.2]))).outliers()
    assert not Group("T1", dict(enumerate([2, 2, 2, 20]))).outliers()


def test_scans_are_compared_with_their_like():
    study = [scan(f"a{n}", 2, "T1") for n in range(9)] + [scan("flair", 6, "FLAIR")]
    study += [scan(f"b{n}", 9, f"name{n}", (5, 5, 5)) for n in range(5)] + [scan("blank", 0, "T1")]
    found = groups(study, trust_kinds=False)
    sizes = [(group.name, len(group.levels)) for group in found]
    assert sizes == [("T1", 9), ("size 5x5x5", 5), ("other scans", 1)]
    assert len(groups(study, trust_kinds=True)) == 7


def test_names_stay_text_on_the_page_and_links_lead_to_reports(tmp_path, lay_out):
    files = {MARKUP: 6, "<b>bad.nii": "damaged", "<i>notes": "text"}
    study = denoise_study(lay_out(tmp_path / "<u>in", files), tmp_path / "out", reports=True)
    with opened(study.page) as shown:
        assert shown.locator("img, b, i, u").count() == 0
        assert all(name in shown.inner_text("main") for name in files)
        shown.get_by_role("link").click()
        assert unquote(shown.url).endswith(f"/out/unrice_reports/{MARKUP}.html")
        assert shown.locator("h1").count() == 1


def test_a_long_table_sorts_and_filters(tmp_path):
    count = SHOWN_AT_FIRST + 20
    study = [scan(f"s{n}", 9 + n / 100) for n in range(count)]
    rows = [table.row(outcome, {"s7": "high noise"}) for outcome in study]
    text = page("study", rows, groups(study, trust_kinds=True), {})
    (tmp_path / "page.html").write_text(text, encoding="utf-8")
    with opened(tmp_path / "page.html") as shown:
        names = shown.locator("#scans tbody tr:visible code")
        assert (names.count(), names.first.inner_text()) == (SHOWN_AT_FIRST, "s7")
        shown.get_by_role("button", name="Noise %").dblclick()
        assert names.first.inner_text() == f"s{count - 1}"
        shown.get_by_role("button", name="Show all").click()
        assert names.count() == count
        shown.fill("#filter", "HIGH")
        assert names.all_inner_texts() == ["s7"]
