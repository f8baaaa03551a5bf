import random
from itertools import combinations
from statistics import fmean

import pytest

ANSWERS = {"+": {"text": "red fox"}, "~": {"text": "red"}, "-": {"text": "no"}, "!": {"error": "down"}}


def over_repeats(project, histories, **scorer):
    """Each case has a sign for each repeat: right, partly right, wrong or an error."""
    rows = [
        {"id": f"c{case}", "repeat": repeat, "expected": "red fox", **ANSWERS[sign]}
        for case, history in enumerate(histories)
        for repeat, sign in enumerate(history)
    ]
    metrics = project.metrics(rows, scorers={"s": {"type": "exact", **scorer}})
    return {name.removeprefix("rubric/s/"): one for name, one in metrics.items()}


def test_each_case_adds_its_chance_that_any_or_all_of_k_repeats_pass(project):
    metrics = over_repeats(project, ["++++", "+++-", "-+--", "----"], pass_at=[1, 2, 4])
    # Four repeats hold six pairs. With three passes, three pairs are all passes; with one, three pairs hold it.
    assert {name: one.value for name, one in metrics.items() if name.startswith("pass")} == pytest.approx(
        {
            "pass@1": (4 + 3 + 1 + 0) / 16,
            "pass^1": (4 + 3 + 1 + 0) / 16,
            "pass@2": (1 + 1 + 3 / 6 + 0) / 4,
            "pass^2": (1 + 3 / 6 + 0 + 0) / 4,
            "pass@4": 3 / 4,
            "pass^4": 1 / 4,
        }
    )


def test_both_equal_the_mean_over_every_choice_of_k_repeats(project):
    rng = random.Random(0)
    histories = ["".join(rng.choices("+-", k=6)) for _ in range(15)]
    metrics = over_repeats(project, histories, pass_at=[2, 3, 5])
    for k in (2, 3, 5):
        choices = [choice for history in histories for choice in combinations(history, k)]
        assert metrics[f"pass@{k}"].value == pytest.approx(fmean("+" in choice for choice in choices))
        assert metrics[f"pass^{k}"].value == pytest.approx(fmean("-" not in choice for choice in choices))


def test_an_unscored_repeat_is_no_failure_and_does_not_lighten_its_case(project):
    metrics = over_repeats(project, ["++!", "+--", "+!!"], pass_at=[2])
    assert (metrics["pass^2"].value, metrics["pass@2"].value) == pytest.approx(((1 + 0) / 2, (1 + 2 / 3) / 2))
    assert (metrics["pass^2"].cases, metrics["pass^2"].excluded) == (2 + 3, {"system_error": 3, "too_few_repeats": 1})


def test_with_fewer_repeats_than_k_there_is_no_value(project):
    metric = over_repeats(project, ["++"], pass_at=[3])["pass@3"]
    assert (metric.value, metric.excluded) == (None, {"too_few_repeats": 2})


@pytest.mark.parametrize(("threshold", "passes"), [(1, 1), (0.6, 2)])
def test_partial_credit_passes_a_repeat_at_the_threshold(project, threshold, passes):
    metrics = over_repeats(project, ["+~-"], type="token_f1", threshold=threshold, pass_at=[1])
    assert metrics["rubric/s"].value == pytest.approx((1 + 2 / 3 + 0) / 3)
    assert (metrics["pass_rate"].value, metrics["pass^1"].value) == pytest.approx((passes / 3, passes / 3))
    assert metrics["rubric/s"].counts == {"severity:med": 3 - passes}
