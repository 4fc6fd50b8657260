import json
from dataclasses import asdict, dataclass

import pytest

from unrice import InputError
from unrice.evaluation import contenders, safety


@dataclass
class Idle:
    name: str = "idle"

    def __call__(self, volume):
        return volume.data


@dataclass
class Broken:
    name: str = "<b>a|b</b>"

    def __call__(self, volume):
        raise contenders.ContenderError(f"{self.name}: it takes no series")


@pytest.fixture(scope="module")
def results():
    chosen = [Broken(), Idle(), *contenders.choose(["unet"])]
    return safety.run(chosen, checks=["relaxometry"])


def test_each_contender_stands_beside_the_truth_and_the_noisy_input(results):
    assert results.columns == ("Truth", "Noisy input", Broken.name, "idle", "unet")
    for row in results.tables[0].rows:
        truth, noisy, _, idle, _ = row.figures
        assert truth.value == 0
        assert idle == noisy
        assert noisy.error > 0


def test_the_default_takes_most_of_the_bias_out_of_a_short_t2star(results):
    (row,) = (row for row in results.tables[0].rows if row.label == "Nuclei: bias")
    assert abs(row.figures[-1].value) < row.figures[1].value / 2


def test_a_contender_that_fails_gives_its_reason_and_stops_no_other(results):
    (table,) = results.tables
    assert table.failures == (f"{Broken.name}: it takes no series",)
    assert all(row.figures[2] is None and row.figures[3] for row in table.rows)


def test_the_seed_alone_sets_a_checks_figures():
    alone, reseeded = (safety.run([], checks=["relaxometry"], seed=seed) for seed in (0, 1))
    with_another = safety.run([], checks=["relaxometry", "dark-tissue"])
    assert alone.tables[0] == with_another.tables[1] != reseeded.tables[0]


def test_names_stay_text_in_every_form(results):
    html, markdown = safety.to_html(results), safety.to_markdown(results)
    assert "<b>" not in html
    assert html.count("&lt;b&gt;a|b&lt;/b&gt;") == 2
    assert markdown.count(r"\<b\>a\|b\</b\>") == 2
    stored = json.loads(json.dumps(asdict(results), allow_nan=False))
    assert (stored["columns"][2], stored["format_version"]) == (Broken.name, 1)


def test_a_row_gives_its_errors_and_counts():
    figures = (safety.Figure(-0.01, 0, 0), None, safety.Figure(2.54, 0.26, 1200))
    table = safety.Table("spots", "Spots", "", (safety.Row("Tall", 1, "spots", figures),), ())
    text = safety.to_markdown(safety.Results(("a", "b", "c"), (table,), seed=0))
    assert "| Tall | 0.0 | n/a | 2.5 ± 0.3 | 0 / n/a / 1,200 spots |" in text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"checks": ["lesion"]}, "no check 'lesion'"),
        ({"checks": ["volumes"]}, "tissue map"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        safety.run([Idle()], **options)
