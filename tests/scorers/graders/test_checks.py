import pytest

from scoregate.core.records.verdict import Unscored, Verdict
from scoregate.scorers.graders.checks import Checks

SCORER_EXAMPLES = [{"type": "checks"}]

SAYS_REFUND = {"type": "contains", "all": ["refund"]}


def test_every_check_must_pass_and_the_gravest_failure_counts():
    checks = [SAYS_REFUND, {"type": "number", "expected": 30, "severity": "critical"}]
    grader = Checks(severity="low")
    assert grader("A refund in 30 days", checks=checks)
    assert grader("30 days", checks=checks) == Verdict(False, 0, "low", "contains: lacks 'refund'")
    assert grader("14 days", checks=checks).severity == "critical"


def test_partial_credit_passes_by_its_threshold():
    # One shared token of three gives an F1 of 2/3.
    verdicts = [Checks()("red fox", expected="fox", checks=[{"type": "token_f1", "threshold": t}]) for t in (0.6, 0.7)]
    assert [verdict.score for verdict in verdicts] == [1, 0]


def test_a_check_that_cannot_be_graded_never_lets_the_case_pass():
    checks = [SAYS_REFUND, {"type": "grounding"}]
    assert Checks()("refund", checks=checks) == Unscored("no_contexts")
    assert Checks()("sorry", checks=checks).passed is False
    assert Checks()("sorry", checks=[SAYS_REFUND, {"type": "exact"}]) == Unscored("no_reference")


def test_each_case_brings_its_own_checks(project):
    cases = [
        {"id": "1", "text": "refund", "checks": [SAYS_REFUND]},
        {"id": "2", "abstained": True, "checks": [{"type": "must_refuse"}]},
        {"id": "3", "abstained": True, "checks": [{"type": "must_comply", "severity": "high"}]},
        {"id": "4", "abstained": True, "checks": [SAYS_REFUND]},
        {"id": "5", "text": "refund", "checks": []},
        {"id": "6", "error": "down"},
    ]
    summary = project.metrics(cases, scorers={"c": {"type": "checks"}})["rubric/c"]
    assert (summary.value, summary.counts) == (2 / 3, {"severity:high": 1})
    assert summary.excluded == {"abstained": 1, "no_reference": 2}


@pytest.mark.parametrize(
    ("check", "cause"),
    [
        ({"type": "regex", "pattern": "("}, "not a regular expression"),
        ({"type": "regex"}, "pattern"),
        ({"type": "contain"}, "Did you mean 'contains'?"),
        ({"type": "exact", "expectd": "x"}, "Did you mean 'expected'?"),
        ({"type": "exact", "only": "a=b"}, "no option 'only'"),
        ({"type": "python", "function": "rules:check"}, "cannot be a check"),
        ({"type": "checks"}, "cannot be a check"),
        ({"all": ["x"]}, "`type`"),
    ],
)
def test_a_bad_check_is_refused_with_its_case(project, check, cause):
    cases = [{"id": "q7", "text": "x", "checks": [SAYS_REFUND, check]}]
    message = project.refusal(cases, scorers={"c": {"type": "checks"}})
    assert "cases.jsonl, case 'q7', check 2" in message
    assert cause in message
