import base64
import io
import re
import tracemalloc

import nibabel as nib
import numpy as np
import pytest
from browser import opened
from dicom_builder import PHASE, write_series
from phantoms import head, rician, write_nifti
from PIL import Image
from scipy import ndimage

import unrice
from unrice.denoising.series import Result
from unrice.record import Record
from unrice.report.scan_report import ScanReport

LIMIT = 3_000_000
SMALL = rician(head((16, 20, 24)))
MARKUP = '<img src=x onerror="document.title=1">{{ 7*7 }}'


def made_up(path, shape, pairs, sigma=6.0, affine=None, **fields):
    """A report of these (noisy, denoised) frames, with no network to wait for."""
    affine = np.diag([-1, 1, 1, 1]) if affine is None else affine
    report = ScanReport(unrice.Volume(np.broadcast_to(np.float32(0), shape), affine))
    for noisy, denoised in pairs:
        report.add(Result(noisy, denoised, np.broadcast_to(np.float32(sigma), noisy.shape)))
    usual = {"method": "unet", "weights": "0" * 64, "input": "in.nii", "output": "out.nii"}
    usual |= {"noise": "rician", "coils": 1, "coils_assumed": True, "strength": 1, "seconds": 1}
    usual |= {"sigma": sigma, "sigma_given": False, "noise_percent": sigma, "warnings": ()}
    report.write(path, Record(shape=shape, **usual | fields))
    return path.read_text(encoding="utf-8")


def pictures(text, kind):
    """As grey levels."""
    found = re.findall(rf'<img class="{kind}"[^>]*base64,([^"]+)"', text)
    files = (io.BytesIO(base64.b64decode(each)) for each in found)
    return [np.asarray(Image.open(file).convert("L"), float) for file in files]


def words(text):
    """What a reader sees."""
    return " ".join(re.sub(r"<(style|script)>.*?</\1>|<[^>]*>", " ", text, flags=re.S).split())


def test_the_pictures_are_the_data_under_the_stated_windows(tmp_path):
    clean = head((60, 50, 1))
    noisy = rician(clean)
    text = made_up(tmp_path / "r.html", (60, 50), [(noisy, clean)], affine=np.eye(4))
    high, spread = map(float, re.search(r"Input 0 to (\S+) .*? ±(\S+)", words(text)).groups())
    for kind, share, tolerance in (
        ("input", noisy / high, 3),
        ("output", clean / high, 3),
        ("removed", 0.5 + (noisy - clean) / (2 * spread), 11),
    ):
        (picture,) = pictures(text, kind)
        np.testing.assert_allclose(picture, 255 * share[..., 0].clip(0, 1), atol=tolerance)


def test_the_page_works_in_a_browser(tmp_path, noisy, clean):
    path, blurred = tmp_path / "r.html", ndimage.gaussian_filter(noisy, 1.5)
    pairs = [(noisy, clean), (noisy, clean), (noisy, blurred)]
    made_up(path, (*noisy.shape, 3), pairs, affine=np.diag([1, 1, 3, 1]), warnings=(MARKUP,))
    with opened(path) as page:
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.locator("#warnings li").last.inner_text() == MARKUP
        assert page.locator("#anatomy strong").inner_text() == "Found"
        assert page.locator(".slice img:visible").count() == 9
        assert page.locator(".map:visible").count() == 3

        coronal = page.locator(".plane:visible").nth(1)
        shown, number = coronal.locator(".input:visible"), coronal.locator("output")
        box = shown.bounding_box()
        assert box["width"] / box["height"] == pytest.approx(40 / (48 * 3), rel=0.01)
        picture, index = shown.get_attribute("src"), int(number.inner_text())
        coronal.locator("input").press("ArrowRight")
        assert shown.get_attribute("src") != picture
        assert int(number.inner_text()) > index

        page.check("#flicker")
        over = coronal.locator(".slice:visible .before")
        place = coronal.locator(".output:visible").bounding_box()
        over.wait_for(state="visible")
        over.wait_for(state="hidden")
        page.uncheck("#flicker")
        assert over.get_attribute("src") == shown.get_attribute("src")
        assert over.locator("..").bounding_box() == place

        page.check("#zoom")
        assert shown.bounding_box()["width"] == pytest.approx(3 * box["width"])
        coronal.locator("figure:visible").last.hover(position={"x": 10, "y": 20})
        focus = shown.evaluate("e => getComputedStyle(e).transformOrigin").replace("px", "")
        assert list(map(float, focus.split())) == pytest.approx([10, 20], abs=1)

        page.check("#one-window")
        removed = coronal.locator(".removed:visible")
        assert removed.evaluate("e => getComputedStyle(e).filter").startswith("contrast(0.")

        assert re.match("3 .*most anatomy", page.locator("option").last.inner_text())
        page.select_option("#volume", index=1)
        assert page.locator(".volume").first.is_hidden()
        assert page.locator(".slice img:visible").count() == 9


def test_the_command_writes_a_page_that_names_nobody(tmp_path, command):
    folder = tmp_path / "Doe_Jane"
    folder.mkdir()
    image = nib.Nifti1Image(SMALL, np.eye(4))
    image.header["descrip"] = image.header["db_name"] = b"Doe^Jane <b>"
    nib.save(image, folder / "Jane's <b>.nii")
    page = folder / "Doe.html"
    command("denoise", folder / "Jane's <b>.nii", folder / "Doe.nii", "--report", page)
    text = re.sub(r"base64,[^\"]+", "", page.read_text(encoding="utf-8"))
    assert not re.search("Doe|Jane|<b>", text)
    assert re.search(r"σ = [4-7]\.\d+, estimated", words(text))  # noqa: RUF001


def test_a_dicom_folders_page_names_nobody_and_nothing_that_was_passed_over(tmp_path):
    folder = tmp_path / "Doe_Jane"
    named = {"PatientName": "Doe^Jane", "SeriesDescription": "Jane t1"}
    stored = SMALL[..., 10:14]
    write_series(folder, stored, **named)
    write_series(folder / "Jane phase", stored, series=2, ImageType=PHASE, **named)
    (folder / "letter to Dr Roe.txt").write_text("Dear")
    unrice.denoise_file(folder, tmp_path / "out.nii", report=tmp_path / "r.html")
    text = re.sub(r"base64,[^\"]+", "", (tmp_path / "r.html").read_text(encoding="utf-8"))
    assert not re.search("Doe|Jane|Roe|20200101", text)
    assert "2 other file(s) or series" in text
    assert "Axial" in text


def test_a_picture_is_shown_upright_with_no_side_named(tmp_path):
    pixels = SMALL[8].round().astype(np.uint8)
    Image.fromarray(pixels).save(tmp_path / "in.png")
    unrice.denoise_file(tmp_path / "in.png", tmp_path / "out.png", report=tmp_path / "r.html")
    text = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert np.corrcoef(pictures(text, "input")[0].flat, pixels.flat)[0, 1] > 0.99
    assert 'class="left"' not in text


@pytest.mark.parametrize(
    ("data", "plane_count", "phrase"),
    [
        (SMALL[8], 1, "20 × 24 voxels of 1 × 1 mm"),  # noqa: RUF001
        (SMALL[:, 9:11], 3, "estimated"),
        (SMALL[8, 10][None], 1, "Not checked"),
        (np.stack([0 * SMALL, SMALL], -1), 6, "2 (lowest SNR)"),
        (np.where(SMALL < 20, np.nan, SMALL), 3, "NaN or Inf"),
        (np.where(SMALL < 5, np.inf, SMALL * 1e30), 3, "NaN or Inf"),
        (SMALL - 50, 3, "Input -"),
        (np.full_like(SMALL, 7), 3, "no noise was found"),
        (np.zeros_like(SMALL), 3, "no noise was found"),
        (np.full_like(SMALL, np.nan), 3, "no noise was found"),
    ],
)
def test_odd_scans_get_a_sound_page(tmp_path, data, plane_count, phrase):
    source = write_nifti(tmp_path / "in.nii", data)
    unrice.denoise_file(source, tmp_path / "out.nii", report=tmp_path / "r.html")
    text = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert text.count('class="plane"') == plane_count
    assert phrase in words(text)
    assert not re.search(r"\b(nan|inf)\b", re.sub(r"base64,[^\"]+", "", text))


@pytest.mark.parametrize("shape", [(416, 512, 400), (300, 300, 260, 3), (2000, 2000, 1, 3)])
def test_the_page_stays_small_even_if_every_picture_is_pure_noise(tmp_path, shape):
    line = np.random.default_rng(0).uniform(0, 100, 2**23).astype(np.float32)
    # Overlapping strides give a large volume, each slice of it random, in little memory.
    noisy, other = (
        np.lib.stride_tricks.as_strided(line[start:], shape[:3], (4 * 2003, 4 * 1499, 4))
        for start in (0, 777)
    )
    pairs = [(noisy, other), (noisy, other[::-1])]
    pairs = pairs[:1] if len(shape) == 3 else [*pairs, (noisy, other[:, ::-1])]
    text = made_up(tmp_path / "r.html", shape, pairs)
    assert len(text.encode()) < LIMIT
    assert "some rows and columns of voxels are left out" in text


def test_a_long_series_is_not_held_in_memory(tmp_path):
    count, held = 60, []

    def fading():
        for index in range(count):
            yield SMALL * np.float32(0.99**index), SMALL * np.float32(0.99 ** (index + 1))
            held.append(tracemalloc.get_traced_memory()[0])

    tracemalloc.start()
    try:
        text = made_up(tmp_path / "r.html", (*SMALL.shape, count), fading())
    finally:
        tracemalloc.stop()
    assert held[-1] - held[10] < 5 * SMALL.nbytes
    assert f"{count} (lowest SNR" in text
