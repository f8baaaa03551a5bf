from itertools import product
from statistics import median_low

import pytest

from scoregate.core.store.store import Store
from tests.support.project import record

LEVELS = ["bad", "fair", "good"]
MEMBERS = {name: {"type": "column", "from": name, "levels": LEVELS, "kind": "model"} for name in "abcd"}


def rated(*votes):
    return [{"id": str(n), "text": "", **dict(zip("abcd", one, strict=False))} for n, one in enumerate(votes)]


@pytest.mark.parametrize("size", [2, 3, 4])
def test_a_case_is_scored_exactly_when_no_missing_vote_could_move_it(project, size):
    ballots = list(product([0, 1, 2, None], repeat=size))
    cases = rated(*([None if vote is None else LEVELS[vote] for vote in votes] for votes in ballots))
    members = dict(list(MEMBERS.items())[:size])
    measures = project.run(cases, scorers={"all": {"type": "panel", "of": list(members)}, **members}).measures
    for metric, rule in (
        ("model/rubric/all", median_low),
        ("model/rubric/all/unanimous", lambda votes: len(set(votes)) == 1),
    ):
        found = dict(measures.filter(metric=metric).select("case", "numerator").iter_rows())
        for number, votes in enumerate(ballots):
            possible = set(map(rule, product(*(range(3) if vote is None else [vote] for vote in votes))))
            assert found[str(number)] == (possible.pop() if len(possible) == 1 else None), votes


def test_other_scorers_can_read_a_panel_wherever_it_stands(project):
    scorers = {
        "trust": {"type": "agreement", "a": "all", "b": "d"},
        "all": {"type": "panel", "of": ["a", "b", "c"], "corrected_by": "d"},
    }
    metrics = project.metrics(
        rated(["bad", "good", "good", "good"], ["bad", "bad", "good", "fair"]), scorers=scorers | MEMBERS
    )
    names = "agreement/trust/exact", "rubric/all/at_least/good", "rubric/all/corrected"
    assert [metrics[f"model/{name}"].value for name in names] == [0.5, 0.5, 1.5]


def test_a_recorded_baseline_is_put_to_the_panel_as_it_now_sits(project):
    cases = rated(["bad", "good", "good", "bad"])
    run = project.run(cases, scorers={"all": {"type": "panel", "of": ["a", "b", "c"]}, **MEMBERS})
    record(Store.at(project.folder / ".scoregate"), "v1", run)
    scorers = {"all": {"type": "panel", "of": ["a", "b", "c"]}, **MEMBERS, "c": MEMBERS["d"]}
    assert project.run(cases, baseline="v1", scorers=scorers).report.baseline.metrics["model/rubric/all"].value == 0


@pytest.mark.parametrize(
    ("of", "words"),
    [
        (["a", "odd"], "scale-mismatch"),
        (["a", "a"], "twice"),
        (["a", "all"], "sit on a panel"),
        (["a", "z"], "no scorer named 'z'"),
    ],
)
def test_a_panel_that_cannot_sit_is_refused(project, of, words):
    scorers = {"all": {"type": "panel", "of": of}, "odd": MEMBERS["a"] | {"levels": LEVELS[:2]}, **MEMBERS}
    assert words in project.refusal(rated(["bad"] * 4), scorers=scorers)


def test_one_members_scope_does_not_excuse_a_case_on_which_the_others_have_spoken(project):
    scorers = {"all": {"type": "panel", "of": ["a", "b", "c"]}, **MEMBERS, "c": MEMBERS["c"] | {"only": "id=0"}}
    cases = rated(["good"] * 3, ["bad", "bad", "good"], ["bad", "good", "good"])
    summary = project.metrics(cases, scorers=scorers)["model/rubric/all"]
    assert (summary.value, summary.excluded) == ((2 + 0) / 2, {"unscored:member_missing": 1})
