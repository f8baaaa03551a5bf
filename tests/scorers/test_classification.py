import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import brier_score_loss, log_loss

from tests.support.project import Project

SCORER_EXAMPLES = [{"type": "classification", "bins": 2}]


def scored(project, rows, **options):
    cases = [{"id": str(n), "expected": "a"} | row for n, row in enumerate(rows)]
    metrics = project.metrics(cases, scorers={"c": {"type": "classification", **options}})
    return {name.removeprefix("classification/c/"): one for name, one in metrics.items() if "classification" in name}


def test_abstentions_leave_the_error_but_keep_their_probabilities(project):
    rows = [
        {"text": " A", "probabilities": {"a": 0.9, "b": 0.1}},
        {"text": "b", "probabilities": {"a": 0.2, "b": 0.7, "c": 0.1}},
        {"abstained": True, "probabilities": {"a": 0.5, "b": 0.5}},
        {"text": ""},
        {"error": "down"},
        {"error": "down", "expected": None},
    ]
    metrics = scored(project, rows)
    error, brier = metrics["error_among_accepted"], metrics["brier"]
    assert (error.value, error.excluded) == (2 / 3, {"abstained": 1, "system_error": 1, "no_reference": 1})
    assert brier.value == pytest.approx(((0.01 + 0.01) + (0.64 + 0.49 + 0.01) + (0.25 + 0.25)) / 3)
    assert brier.excluded == {"no_probabilities": 1, "system_error": 1, "no_reference": 1}
    assert metrics["mean_log_loss"].value == pytest.approx(-math.log(0.9 * 0.2 * 0.5) / 3)


@pytest.mark.parametrize("certain", [{"a": 0, "b": 1}, {"b": 1}])
def test_a_true_label_with_no_chance_makes_the_log_loss_unknown(project, certain):
    metrics = scored(project, [{"text": "b", "probabilities": certain}, {"text": "a", "probabilities": {"a": 1}}])
    assert metrics["mean_log_loss"].value is None
    assert "probability 0" in metrics["mean_log_loss"].unknown
    assert metrics["brier"].value == (2 + 0) / 2


@settings(max_examples=5)
@given(st.lists(st.tuples(st.sampled_from("abc"), *[st.integers(1, 50)] * 3), min_size=1, max_size=20))
def test_brier_and_log_loss_agree_with_scikit_learn(tmp_path_factory, draws):
    labels = [label for label, *_ in draws]
    chances = [[weight / sum(weights) for weight in weights] for _, *weights in draws]
    rows = [
        {"expected": label, "text": "a", "probabilities": dict(zip("abc", row, strict=True))}
        for label, row in zip(labels, chances, strict=True)
    ]
    metrics = scored(Project(tmp_path_factory.mktemp("classes")), rows)
    assert metrics["brier"].value == pytest.approx(brier_score_loss(labels, chances, labels=list("abc")))
    assert metrics["mean_log_loss"].value == pytest.approx(log_loss(labels, chances, labels=list("abc")))


def test_a_bin_holds_its_lower_edge_and_empty_bins_are_left_out(project):
    rows = [{"text": "a", "probabilities": {"a": p, "b": round(1 - p, 2)}} for p in (0.7, 0.25, 0.9, 1)]
    metrics = scored(project, rows)
    assert {name: one.value for name, one in metrics.items() if "reliability" in name} == pytest.approx(
        {
            "reliability/7/confidence": (0.7 + 0.75) / 2,
            "reliability/7/accuracy": 1 / 2,
            "reliability/9/confidence": (0.9 + 1) / 2,
            "reliability/9/accuracy": 1,
        }
    )
    assert metrics["reliability/7/accuracy"].excluded == {"out_of_scope": 2}


def test_an_edge_that_binary_cannot_hold_is_still_in_its_bin(project):
    assert "reliability/29/accuracy" in scored(project, [{"probabilities": {"a": 0.58, "b": 0.42}}], bins=50)


def test_a_tie_for_the_top_goes_to_the_answer_and_never_to_the_order_of_keys(project):
    even = {"b": 0.5, "a": 0.5}
    rows = [{"text": "b", "probabilities": even}, {"abstained": True, "probabilities": even}]
    assert scored(project, rows)["reliability/5/accuracy"].value == (0 + 1) / 2


def test_acceptable_labels_are_one_class(project):
    metrics = scored(project, [{"expected": [1, 2], "text": "2", "probabilities": {"1": 0.3, "2": 0.5, "3": 0.2}}])
    assert (metrics["error_among_accepted"].value, metrics["brier"].value) == pytest.approx((0, 0.2**2 + 0.2**2))


def test_only_a_distribution_is_scored(project):
    chances = [{"a": 0.33, "b": 0.33, "c": 0.33}, {"a": 0.6}, {"a": 0.9, "b": 0.9}, {"a": 0.5, "A": 0.5}]
    rows = [{"text": "A", "probabilities": one} for one in chances]
    assert scored(project, rows)["brier"].excluded == {"invalid_probabilities": 3}
    strict = scored(project, rows, case_sensitive=True)
    assert (strict["brier"].excluded, strict["error_among_accepted"].value) == ({"invalid_probabilities": 2}, 1)


def test_without_probabilities_only_the_error_is_reported(project):
    assert list(scored(project, [{"text": "a"}])) == ["error_among_accepted"]


def test_a_label_that_pandas_wrote_as_a_float_is_the_same_label(project):
    cases = [{"id": "1", "expected": "1", "text": "1.0", "probabilities": {"0.0": 0.25, "1.0": 0.75}}]
    metrics = project.metrics(cases, scorers={"c": {"type": "classification"}})
    assert metrics["classification/c/error_among_accepted"].value == 0
    assert metrics["classification/c/brier"].value == 2 * 0.25**2
