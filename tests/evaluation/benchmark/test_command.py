import pytest
from browser import opened
from phantoms import tissue_map, write_nifti

from unrice.cli import main

COPY = "cp {in} {out}"
QUICK = ("--levels", "5,15", "--count", 2, "--segment", 0, "--method", "unet")


def test_named_sets_land_on_one_page_and_names_stay_text(command, phantom, out, rows, tmp_path):
    truth = write_nifti(tmp_path / "map.nii", tissue_map())
    odd_set, odd_method = '=1+1;"<script>alert(1)</script>', "@<b>$x^$</b>"

    printed = command(
        *("benchmark", phantom, "--out", out, *QUICK, "--command", f"{odd_method}={COPY}"),
        *("--segment-seeds", 1, "--set", odd_set, phantom, "axis=axial", "range=20:23"),
        *("count=all", "rotations=chapter", "rotations-per-slice=1", "segment=1", f"truth={truth}"),
    )

    assert "phantom.nii, mean PSNR in dB: noisy" in printed.out
    assert len(rows(data_set="phantom.nii", method="unet", plane="sagittal")) == 4
    own = rows(data_set=f"'{odd_set}", method=f"'{odd_method}", noise_percent="15.0")
    assert [(row["slice"], float(row["rotation"])) for row in own] == [
        ("21", 0),
        ("20", 30),
        ("22", 60),
    ]
    noisy = rows(data_set=f"'{odd_set}", method="noisy", noise_percent="15.0")
    assert [row["psnr"] for row in own] == [row["psnr"] for row in noisy]
    with opened(out / "index.html") as page:
        assert page.locator("#set-2 h2").inner_text() == odd_set
        assert odd_method in page.locator("#set-2 .legend").inner_text()
        assert page.locator("#set-2 .chart").count() == 2
        assert page.locator("#set-2 .strip img").count() == 4 + 5 + 5
        assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
        assert "not independent" in page.locator("#set-2 .warn").inner_text()
        assert "n/a" not in page.locator("#times").inner_text()
        assert not page.locator("#gaps").count()


def test_a_failing_command_does_not_end_the_run(phantom, out, rows, capsys):
    words = ["benchmark", phantom, "--out", out, *QUICK, "--command", "bad=false {in} {out}"]

    assert main(list(map(str, words))) == 1

    assert "4 case(s) failed: bad: exit status 1" in capsys.readouterr().err
    assert len(rows(method="unet", compared="1")) == len(rows(method="bad", psnr="")) == 4


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "name a scan"),
        ("absent.nii", "does not exist"),
        ("phantom.nii --levels 0", "above 0"),
        ("phantom.nii --levels 5;10", "commas"),
        ("phantom.nii --range 10:99", "has 40 slices"),
        ("phantom.nii --range 0:1", "no slice with a head"),
        ("phantom.nii --by volume --rotations 30", "for slices"),
        ("phantom.nii --truth phantom.nii", "whole numbers"),
        ("phantom.nii --redo nlm", "not among the methods"),
        ("phantom.nii --page-only", "holds no benchmark"),
        ("--set phantom.nii", "names no scan"),
        ("--set a phantom.nii cuont=3", "cuont=3 is no image option"),
        ("--set a phantom.nii count=few", "few"),
        ("--set a phantom.nii --set a phantom.nii", "two data sets"),
    ],
)
def test_a_mistake_is_refused_in_one_line(refusal, phantom, monkeypatch, words, cause):
    monkeypatch.chdir(phantom.parent)
    assert cause in refusal("benchmark", "--out", "out", "--method", "unet", *words.split())


def test_another_programs_page_is_not_replaced(refusal, phantom, out):
    out.mkdir()
    (out / "index.html").write_text("mine")
    assert "--force" in refusal("benchmark", phantom, "--out", out, *QUICK)
