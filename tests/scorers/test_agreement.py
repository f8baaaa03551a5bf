import random

import krippendorff
import pytest
from pytest import approx
from sklearn.metrics import cohen_kappa_score, confusion_matrix

from scoregate.commands.agree import agree
from scoregate.core.files import Source

LEVELS = ["bad", "fair", "good", "great"]


def rated(project, pairs, levels=LEVELS, **judge):
    cases = [{"id": str(n), "text": "t", "first": a, "second": b} for n, (a, b) in enumerate(pairs)]
    scorers = {
        "judge": {"type": "column", "from": "first", "levels": LEVELS, **judge},
        "people": {"type": "column", "from": "second", "levels": levels},
        "both": {"type": "agreement", "a": "judge", "b": "people"},
    }
    return project.metrics(cases, scorers=scorers)


@pytest.mark.parametrize("seed", range(10))
def test_agreement_matches_scikit_learn_and_krippendorff(project, seed):
    rng = random.Random(seed)
    used = rng.sample(range(4), rng.randint(2, 4))
    a = used + rng.choices(used, k=rng.randint(3, 60))
    b = [level if rng.random() < seed / 10 else rng.randrange(4) for level in a]
    apart = [abs(one - other) for one, other in zip(a, b, strict=True)]
    expected = {
        "exact": apart.count(0) / len(a),
        "adjacent": (apart.count(0) + apart.count(1)) / len(a),
        "mean_abs_diff": sum(apart) / len(a),
        "kappa": cohen_kappa_score(a, b),
        "qwk": cohen_kappa_score(a, b, labels=range(4), weights="quadratic"),
        "alpha": krippendorff.alpha([a, b], value_domain=range(4), level_of_measurement="ordinal"),
    }
    found = rated(project, [(LEVELS[one], LEVELS[other]) for one, other in zip(a, b, strict=True)])
    assert {name: found[f"agreement/both/{name}"].value for name in expected} == approx(expected, abs=1e-12)
    assert found["agreement/both/kappa"].confusion.matrix == confusion_matrix(a, b, labels=range(4)).tolist()


def test_kappa_is_unknown_where_chance_could_not_disagree(project):
    found = rated(project, [("good", "good")] * 3)
    assert (found["agreement/both/exact"].value, found["agreement/both/kappa"].value) == (1, None)


def test_an_unrated_case_is_out_of_scope_but_a_rating_off_the_scale_is_missing_evidence(project):
    found = rated(project, [("good", "good"), ("good", None), ("good", "superb")])["agreement/both/exact"]
    assert (found.cases, found.excluded) == (1, {"out_of_scope": 1, "unscored:invalid_score": 1})


def test_agreement_with_a_model_is_a_model_metric_and_ratings_correct_its_mean(project):
    pairs = [("great", "good"), ("good", "good"), ("great", None), ("bad", None)]
    found = rated(project, pairs, kind="model", corrected_by="people")
    assert "agreement/both/exact" not in found and found["model/agreement/both/exact"].value == 1 / 2
    assert found["model/rubric/judge/corrected"].value == (3 + 2 + 3 + 0) / 4 + (-1 + 0) / 2


def test_two_scales_cannot_be_compared(project):
    with pytest.raises(Exception, match="scale-mismatch"):
        rated(project, [("good", "good")], levels=LEVELS[::-1])


def test_label_files_are_joined_by_query_and_document():
    people = {"q": {"a": 0, "b": 1, "c": 2, "d": 2}, "q a": {"b": 1}}
    model = {"q a": {"b": 0}, "q": {"c": 2, "b": 1, "a": 7, "a b": 1}}
    report = agree(Source.of(people), {"model": Source.of(model)}, None, by_model=True).report
    exact = report.systems["model"].metrics["model/agreement/main/exact"]
    assert (exact.value, exact.excluded) == (2 / 3, {"missing_output": 1, "unscored:invalid_score": 1})
