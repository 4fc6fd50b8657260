import base64
import io
import json
import re
from dataclasses import dataclass

import numpy as np
import pytest
from browser import opened
from phantoms import write_nifti
from PIL import Image
from scipy import ndimage, stats

from unrice import InputError
from unrice.evaluation.review import make_study, summarise

PICTURE = re.compile(r"data:image/png;base64,([\w+/=]+)")
CRITERIA = ("noise", "sharpness", "artefacts")
WORTH = {"clean": 5, "gentle": 4, "smudge": 2, "noisy": 1}


@dataclass
class Blur:
    name: str
    sigma: float
    identity: str = "secret-weights"

    def __call__(self, volume):
        return ndimage.gaussian_filter(volume.data, self.sigma)


METHODS = [Blur("gentle", 0.5), Blur("smudge", 2)]


@pytest.fixture
def source(tmp_path, clean):
    return write_nifti(tmp_path / "patient-jones.nii", clean)


@pytest.fixture
def page(tmp_path):
    return tmp_path / "study.html"


@pytest.fixture
def study(source, page):
    return make_study([source], METHODS, page, percents=[10], slices_per_scan=6)


def pictures(page):
    files = map(base64.b64decode, PICTURE.findall(page.read_text()))
    return [Image.open(io.BytesIO(file)) for file in files]


def by_method(study, page):
    shown = iter(pictures(page))
    return {
        (case.slice, name): np.asarray(next(shown), float)
        for case in study.key.cases
        for name in case.methods.values()
    }


def ratings(study, reader="R1", worth=WORTH):
    rows = [
        {"case": number, "image": letter} | dict.fromkeys(CRITERIA, worth[name])
        for number, case in enumerate(study.key.cases, 1)
        for letter, name in case.methods.items()
    ]
    stamp = {"format": "unrice-review-ratings", "version": 1, "study": study.key.study}
    return stamp | {"reader": reader, "ratings": rows}


def saved(study, fields, name="ratings.json", encoding="utf-8"):
    path = study.key_path.with_name(name)
    path.write_text(json.dumps(fields), encoding)
    return path


def test_the_key_names_each_picture_and_all_share_a_window(source, page, clean):
    study = make_study([source], METHODS, page, slices=[20, 30])
    shown, peak = by_method(study, page), np.percentile(clean[clean > 0], 99.5)
    for name, sigma in {"noisy": 0, "gentle": 0.5, "smudge": 2}.items():
        for index in (20, 30):
            axial = ndimage.gaussian_filter(clean, sigma)[::-1, ::-1, index].T
            assert shown[index, name] == pytest.approx(255 * (axial / peak).clip(0, 1), abs=0.6)


def test_nothing_but_the_pixels_depends_on_the_methods(study, source, page, tmp_path):
    others = [Blur("x", 3), Blur("a-much-longer-name", 0.1)]
    again = make_study([source], others, tmp_path / "b.html", percents=[30], slices_per_scan=6)
    first = page.read_text().replace(study.key.study, "")
    second = (tmp_path / "b.html").read_text().replace(again.key.study, "")
    assert PICTURE.sub("", first) == PICTURE.sub("", second)
    assert len({len(data) for data in PICTURE.findall(first + second)}) == 1
    assert not any(picture.info for picture in pictures(page))
    assert not re.search("gentle|smudge|noisy|clean|secret|jones", PICTURE.sub("", first))


def test_a_seed_repeats_the_noise_but_never_the_shuffle(source, page):
    made = []
    for _ in range(2):
        study = make_study(
            [source], METHODS, page, percents=[9], seed=0, slices=[slice(9, 39)], force=True
        )
        made.append((study.key.cases, by_method(study, page)))
    (first, pixels), (second, again) = made
    assert all(np.array_equal(pixels[place], again[place]) for place in pixels)
    assert [case.slice for case in first] != [case.slice for case in second]
    assert {c.slice: c.methods for c in first} != {c.slice: c.methods for c in second}
    assert len({case.methods["A"] for case in first}) > 1


def test_enough_context_gives_the_same_pictures(source, page):
    def shown(context):
        options = {"slices": [1, 20], "plane": "coronal", "context": context, "force": True}
        return by_method(make_study([source], METHODS[:1], page, **options), page)

    whole, slab, alone = shown(None), shown(2), shown(0)
    assert all(np.array_equal(whole[place], slab[place]) for place in whole)
    assert not np.array_equal(whole[20, "gentle"], alone[20, "gentle"])


def test_a_large_slice_keeps_every_voxel(tmp_path, page):
    np.save(tmp_path / "wide.npy", np.random.default_rng(0).random((20, 900)))
    make_study([tmp_path / "wide.npy"], METHODS, page)
    assert {picture.size for picture in pictures(page)} == {(900, 20)}


def test_the_command_takes_a_folder_and_real_methods(command, scan, tmp_path, page, noisy):
    write_nifti(tmp_path / "sub-1_dseg.nii", noisy)
    printed = command(
        "review", "make", tmp_path, scan, "--out", page, "--command", "copy=cp {in} {out}"
    )
    assert "3 cases of 3 pictures" in printed.out
    assert "label map" in printed.err
    key = json.loads((tmp_path / "study.key.json").read_text())
    assert sorted(key["cases"][0]["methods"].values()) == ["copy", "noisy", "unet"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--slices", "99"], "slices are 0 to 47"),
        (["--percent", "-1"], "percent must be"),
        (["--slices-per-scan", "0"], "1 or more"),
        (["--key", "key.html"], "must end in .json"),
        (["--method", "nlm", "--command", "broken=false {in} {out}"], "broken: exit status 1"),
        (["--slices", ":", *(f"--percent={level}" for level in range(40))], "split the study"),
    ],
)
def test_a_study_that_cannot_be_made_leaves_nothing(refusal, tmp_path, page, clean, words, cause):
    source = write_nifti(tmp_path / "small.nii", clean[14:26, 14:26])
    assert cause in refusal("review", "make", source, "--out", page, "--plane", "axial", *words)


def test_a_key_is_not_replaced(study, source, page):
    page.unlink()
    with pytest.raises(InputError, match=r"key\.json exists"):
        make_study([source], METHODS, page)


def test_two_readers_are_unblinded_and_summarised(study, command):
    second = WORTH | {"gentle": 5, "smudge": 3}
    files = [saved(study, ratings(study)), saved(study, ratings(study, "R2", second), "2.json")]
    noise = summarise(study.key_path, files).criteria["noise"]
    means = [(name, method.mean) for name, method in noise.methods.items()]
    assert means == [("clean", 5), ("gentle", 4.5), ("smudge", 2.5), ("noisy", 1)]
    assert [method.mean_rank for method in noise.methods.values()] == [None, 1, 2, 3]
    assert noise.methods["gentle"].counts == [0, 0, 0, 6, 6]
    assert noise.methods["gentle"].by_reader == {"R1": 4, "R2": 5}
    assert noise.friedman_p == pytest.approx(stats.chi2.sf(12, 2))
    assert noise.methods["noisy"].p_holm == pytest.approx(2 * 2 / 2**6)
    by_chance = np.mean([(a - b) ** 2 for a in WORTH.values() for b in second.values()])
    assert noise.kappa == pytest.approx(1 - 0.5 / by_chance)
    assert re.search(
        r"gentle +4.50 .* best", command("review", "summarise", study.key_path, *files).out
    )
    printed = json.loads(command("review", "summarise", study.key_path, *files, "--json").out)
    assert len(printed["ratings"]) == 48


def test_a_case_counts_only_where_all_its_pictures_were_rated(study):
    fields = ratings(study)
    del fields["ratings"][0]["noise"], fields["ratings"][-4:]
    summary = summarise(study.key_path, [saved(study, fields)])
    assert [result.cases for result in summary.criteria.values()] == [4, 5, 5]
    assert {sum(method.counts) for method in summary.criteria["noise"].methods.values()} == {4}
    assert "R1 finished 4 of 6" in summary.warnings[0]


def test_one_readers_files_count_once_and_may_not_differ(study):
    whole, part = saved(study, ratings(study)), ratings(study, " r1")
    del part["ratings"][5:]
    both = [whole, saved(study, part, "part.json", "utf-8-sig"), whole]
    assert summarise(study.key_path, both) == summarise(study.key_path, [whole])
    changed = saved(study, ratings(study, worth=WORTH | {"noisy": 2}), "later.json")
    with pytest.raises(InputError, match=r"ratings\.json and .*later\.json differ"):
        summarise(study.key_path, [whole, changed])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"study": "0123"}, "from study 0123"),
        ({"version": 2}, "version 2"),
        ({"format": "unrice-review-key"}, "not a reader's ratings"),
        ({"reader": " "}, "names no reader"),
        ({"ratings": 3}, "damaged"),
        ({"ratings": []}, "no reader has rated"),
        ({"ratings": [{"case": 1}]}, "'image' is missing"),
        ({"ratings": [{"case": 0, "image": "A"}]}, "no case 0"),
        ({"ratings": [{"case": 1, "image": "Z"}]}, "no case 1, image Z"),
        ({"ratings": [{"case": 1, "image": "A", "noise": 6}]}, "from 1 to 5"),
        ({"ratings": [{"case": 1, "image": "A", "noise": True}]}, "from 1 to 5"),
        ({"ratings": [{"case": 1, "image": "A", "nosie": 3}]}, "nosie is not one of"),
    ],
)
def test_faulty_ratings_are_refused(study, refusal, change, cause):
    faulty = saved(study, ratings(study) | change)
    assert cause in refusal("review", "summarise", study.key_path, faulty)


def test_a_cut_off_file_and_a_repeated_field_are_refused(study, refusal):
    file = saved(study, ratings(study))
    text = file.read_text()
    repeated = text.replace('"noise"', '"noise": 3, "noise"', 1)
    for faulty, cause in [(text[:-9], "damaged"), (repeated, "noise twice")]:
        file.write_text(faulty)
        assert cause in refusal("review", "summarise", study.key_path, file)


def start(tab, reader):
    tab.fill("#name", reader)
    tab.click("#start")


def download(tab, path):
    with tab.expect_download() as arriving:
        tab.click("#save")
    arriving.value.save_as(path)
    return path


def test_a_reader_rates_reloads_and_saves(source, page, tmp_path):
    study = make_study([source], METHODS[:1], page, slices_per_scan=2)
    name, remark = "Zoë <b>", '</script> "ringing"'
    with opened(page) as tab:
        start(tab, name)
        assert tab.evaluate("[...document.images].every(image => image.naturalWidth === 40)")
        for number, case in enumerate(study.key.cases, 1):
            for letter, method in case.methods.items():
                for step, criterion in enumerate(CRITERIA):
                    score = WORTH[method] + step % 2
                    tab.check(f"[name='{number}{letter}-{criterion}'][value='{score}']")
            if number == 1:
                tab.fill("article:visible [type=text]", remark)
                tab.click("#unfinished")
                tab.reload()
                assert tab.inner_text("#progress") == f"{name}: 1 of 2 finished"
        tab.click("#leave")
        start(tab, "Another")
        assert tab.locator("article :checked").count() == 0
        tab.click("#leave")
        start(tab, name)
        file = download(tab, tmp_path / "saved.json")
    summary = summarise(study.key_path, [file])
    assert (summary.readers, summary.warnings) == ([name], [])
    assert summary.ratings[0].comment == remark
    assert [result.methods["gentle"].mean for result in summary.criteria.values()] == [4, 5, 4]
    assert [result.methods["noisy"].mean for result in summary.criteria.values()] == [1, 2, 1]


def test_a_browser_that_stores_nothing_says_so_and_still_saves(study, page, tmp_path):
    with opened(page) as tab:
        assert tab.is_hidden("#unstored")
        tab.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full'); }; }")
        start(tab, "R1")
        tab.check("[name='1B-noise'][value='3']")
        assert tab.is_visible("#unstored")
        rows = json.loads(download(tab, tmp_path / "saved.json").read_text())["ratings"]
    assert rows[1] == {"case": 1, "image": "B", "noise": 3}


def test_a_comment_saved_again_is_given_once(study):
    files = []
    for number, comment in enumerate(["ringing", "a streak", "a streak"]):
        fields = ratings(study)
        fields["ratings"][0]["comment"] = comment
        files.append(saved(study, fields, f"{number}.json"))
    assert summarise(study.key_path, files).ratings[0].comment == "ringing / a streak"
