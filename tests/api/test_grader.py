import copy
import pickle

import pytest

import scoregate
from scoregate import Unscored, Verdict


def test_a_verdict_names_its_grader_and_is_still_four_values():
    verdict = scoregate.grader("exact", expected="a")("a")
    assert verdict == Verdict(True, 1.0) == (True, 1.0, "none", "") and hash(verdict) == hash(Verdict(True, 1.0))
    assert list(verdict._asdict()) == ["passed", "score", "severity", "detail"]
    for kept in (verdict, pickle.loads(pickle.dumps(verdict)), copy.copy(verdict), verdict._replace(score=0.5)):
        assert (type(kept), kept.grader_id) == (Verdict, "exact")
    assert (verdict._replace(grader_id="mine").grader_id, Verdict(False).grader_id) == ("mine", "")


@pytest.mark.parametrize(
    ("returned", "verdict", "grader_id"),
    [
        (True, (True, 1, "none", ""), "own"),
        (False, (False, 0, "low", ""), "own"),
        (0.5, (True, 0.5, "none", ""), "own"),
        (0.4, (False, 0.4, "low", ""), "own"),
        (Verdict(False, 0.9), (False, 0.9, "low", ""), "own"),
        (Verdict(False, None, "high", "rude", "tone"), (False, 0, "high", "rude"), "tone"),
    ],
)
def test_a_lifted_function_gives_verdicts(returned, verdict, grader_id):
    given = scoregate.grader(lambda text: returned, threshold=0.5, severity="low", grader_id="own")("x")
    assert (given, given.grader_id) == (verdict, grader_id)


@pytest.mark.parametrize("returned", [2, -0.1, float("nan"), "yes", None, [True], Verdict(True, 7)])
def test_what_is_off_the_scale_is_no_pass(returned):
    given = scoregate.grader(lambda text: returned)("x")
    assert not given and given.reason == "unscored:invalid_score"


def test_a_lifted_function_is_named_and_its_options_are_checked():
    assert scoregate.grader(str.isupper)("A").grader_id == "isupper"
    with pytest.raises(scoregate.InputError, match="threshold"):
        scoregate.grader(str.isupper, treshold=0.5)


def test_a_lifted_function_is_a_scorer(tmp_path):
    def quarters(text):
        return len(text) / 4 if text != "skip" else Unscored("skipped")

    cases = [{"id": text, "text": text} for text in ("a", "abc", "skip", "too long")]
    suite = {"cases": cases, "scorers": {"q": scoregate.grader(quarters, threshold=0.75)}}
    (system,) = scoregate.run(suite, inline=True, store=tmp_path).systems.values()
    assert (system.metrics["rubric/q"].value, system.metrics["rubric/q/pass_rate"].value) == (0.5, 0.5)
    assert system.metrics["rubric/q"].excluded == {"unscored:skipped": 1, "unscored:invalid_score": 1}
