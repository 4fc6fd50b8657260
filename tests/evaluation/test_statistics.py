import numpy as np
import pytest
from scipy import stats

from unrice import InputError
from unrice.evaluation.statistics import friedman, holm, wilcoxon_against_best


@pytest.mark.parametrize("decimals", [0, 6], ids=["ties", "no ties"])
def test_both_tests_agree_with_scipy(decimals):
    table = (
        np.random.default_rng(0).normal([[0], [0.9], [0.5], [0.2]], size=(4, 60)).round(decimals)
    )
    scores = dict(zip("abcd", table, strict=True))
    result, against = friedman(scores), wilcoxon_against_best(scores)
    assert result[1:] == pytest.approx(tuple(stats.friedmanchisquare(*table)))
    assert sum(result.mean_ranks.values()) == pytest.approx(10)
    assert result.best == "b"
    expected = {name: stats.wilcoxon(scores["b"], scores[name]).pvalue for name in "acd"}
    assert {name: test.p for name, test in against.items()} == pytest.approx(expected)
    assert [test.p_holm for test in against.values()] == pytest.approx(holm([*expected.values()]))


def test_two_methods_by_hand():
    scores = {"worse": [1, 2, 3, 4, 5], "better": [2, 4, 6, 8, np.inf]}
    assert friedman(scores)[:2] == ({"worse": 2, "better": 1}, 5)
    assert wilcoxon_against_best(scores) == {"worse": (2 / 2**5, 2 / 2**5)}


def test_holm_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.6, 0.7]) == pytest.approx([0.12, 0.05, 0.12, 1, 1])


def test_equal_methods_do_not_differ():
    scores = {"a": [1, np.inf], "b": [1, np.inf]}
    assert friedman(scores) == ({"a": 1.5, "b": 1.5}, 0, 1)
    assert wilcoxon_against_best(scores) == {"b": (1, 1)}


@pytest.mark.parametrize(
    "scores", [{"a": [1]}, {"a": [1], "b": [1, 2]}, {"a": [], "b": []}, {"a": [1], "b": [np.nan]}]
)
def test_what_cannot_be_ranked_is_refused(scores):
    with pytest.raises(InputError, match="rank"):
        friedman(scores)
