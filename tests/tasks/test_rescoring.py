"""A recorded baseline is its outputs."""

import pytest

import scoregate
from scoregate.core.store.store import Store
from tests.support import project as support
from tests.support.chat_server import ChatServer
from tests.support.scores import METRIC, SCORER, run_scores

EXACT = {"e": {"type": "exact"}}


@pytest.fixture
def record(project):
    return lambda run, system=None: support.record(Store.at(None, project.folder), "v1", run, system)


@pytest.fixture
def server():
    with ChatServer() as server:
        yield server


def rows(texts, gold="a", **more):
    return [{"id": str(n), "input": f"q{n}", "expected": gold, "text": text, **more} for n, text in enumerate(texts)]


def against_v1(project, cases, metric, request=None, gate=None, **keys):
    """The run, the comparison on a metric, and the gate that allows no loss on it. The run must replay."""
    gates = [{"metric": metric, "not_worse_than": "baseline", "within": 0, **(gate or {})}]
    run = project.run(cases, request, baseline="v1", gates=gates, **keys)
    assert scoregate.replay(run.location).to_json() == run.report.to_json()
    (system,) = run.report.systems.values()
    return run, system.versus_baseline[metric], system.gates[0]


def test_a_new_scorer_scores_the_baselines_outputs_and_the_run_says_so(project, record, caplog):
    record(project.run(rows(["a", "ab", "b", "b"]), scorers=EXACT))
    run, versus, gate = against_v1(project, rows("abbb"), "rubric/c", scorers=EXACT | {"c": {"type": "contains"}})
    assert (versus.pairs, versus.delta, gate.verdict) == (4, -1 / 4, "fail")
    assert (run.report.baseline.rescored, run.report.baseline.metrics["rubric/c"].value) == (["c"], 2 / 4)
    assert "scored again by: c" in caplog.text


def test_with_other_gold_both_sides_are_scored_by_the_new(project, record):
    record(project.run(rows("aaab"), scorers=EXACT))
    _, versus, gate = against_v1(project, rows("aabb", gold="b"), "rubric/e", scorers=EXACT)
    assert (versus.pairs, versus.delta, gate.verdict) == (4, 2 / 4 - 1 / 4, "pass")


@pytest.mark.parametrize("edit", [{"input": "easier"}, {"requested": {"city": "Oslo"}}])
def test_an_answer_to_another_request_is_no_pair(project, record, edit):
    record(project.run(rows("aaaa"), scorers=EXACT))
    first, *others = rows("aaaa")
    _, versus, gate = against_v1(project, [first | edit, *others], "rubric/c", scorers={"c": {"type": "contains"}})
    assert (versus.pairs, versus.excluded, gate.verdict) == (3, {"case_changed": 1}, "unknown")
    assert "record the baseline again" in gate.reason


def test_removed_cases_are_still_owed_under_a_new_scorer_unless_it_would_leave_them_out(project, record):
    kept = rows("aa", kind="short")
    record(project.run([*kept, {"id": "gone", "expected": "a", "text": "a", "kind": "long"}], scorers=EXACT))
    scorers = ({"c": {"type": "contains", **scope}} for scope in ({}, {"only": "kind=short"}))
    assert [against_v1(project, kept, "rubric/c", scorers=one)[2].verdict for one in scorers] == ["unknown", "pass"]


def test_added_cases_and_slices_are_not_missing_evidence(project, record):
    record(project.run(rows("aa", kind="old"), scorers=EXACT))
    cases = rows("aa", kind="old") + rows("bbbbb", kind="new")[2:]
    _, versus, gate = against_v1(project, cases, "rubric/e", gate={"slices": "all"}, scorers=EXACT, slices=["kind"])
    assert (versus.coverage, versus.excluded, gate.verdict) == (1, {"case_added": 3}, "pass")


def test_a_judge_is_not_asked_again_for_gold_that_it_does_not_read(project, record, server):
    scorers = EXACT | {"j": server.judge()}
    record(project.run(rows(["[bad]"]), scorers=scorers))
    run, versus, _ = against_v1(project, rows(["[good]"], gold="b"), "model/rubric/j", scorers=scorers, cache="empty")
    assert (versus.delta, len(server.calls), run.report.baseline.rescored) == (2, 2, ["e"])


def test_a_new_judge_is_asked_about_the_baseline_and_offline_the_gate_says_so(project, record, server):
    record(project.run(rows(["[good]"]), scorers=EXACT))
    keys = {"scorers": {"j": server.judge()}}
    project.run(rows(["[fair]"]), **keys)
    _, _, offline = against_v1(project, rows(["[fair]"]), "model/rubric/j", {"offline": True}, **keys)
    assert offline.verdict == "unknown" and "baseline's side" in offline.reason and "--offline" in offline.reason
    assert against_v1(project, rows(["[fair]"]), "model/rubric/j", **keys)[1].delta == -1


def test_a_failed_call_of_a_recorded_baseline_is_mended_by_recording_it_again(project, record):
    record(project.run([*rows("b"), {"id": "1", "expected": "a", "error": "down"}], scorers=EXACT))
    _, _, gate = against_v1(project, [*rows("b"), {"id": "1", "expected": "a", "text": "b"}], "rubric/e", scorers=EXACT)
    assert gate.verdict == "unknown" and "baseline's side" in gate.reason and "record the baseline again" in gate.reason


def test_a_relevance_judge_pools_the_baselines_lists_too(project, record, server):
    texts = {"x": "[good]", "y": "[good]", "z": "[bad]"}
    keys = {
        "documents": project.file("documents.jsonl", [{"id": item, "text": text} for item, text in texts.items()]),
        "scorers": {
            "r": {"type": "ranking", "convention": "trec", "metrics": ["recall@1"]},
            "fill": server.judge(type="relevance_judge", ranking="r"),
        },
    }
    case = {"id": "1", "input": "q", "relevance": {"z": 0}}
    record(project.run([case | {"ranking": ["x"]}], **keys))
    run, versus, _ = against_v1(project, [case | {"ranking": ["y"]}], "model/ranking/r/recall@1", **keys)
    assert (run.report.baseline.metrics["model/ranking/r/recall@1"].value, versus.verdict) == (1 / 2, "identical")


def test_replay_takes_the_kept_scores_of_a_users_scorer_for_the_baseline_too(project, record):
    record(project.run(rows(["aaa"]), scorers=EXACT))
    project.file("sizes.py", "def short(text):\n    return len(text) < 3\n")
    scorers = {"s": {"type": "python", "function": "sizes:short", "version": "1"}}
    run, versus, _ = against_v1(project, rows("a"), "rubric/s", scorers=scorers)
    (project.folder / "sizes.py").unlink()
    assert versus.delta == 1 and scoregate.replay(run.location).verdict == "pass"


def test_a_corrected_mean_follows_a_change_in_the_scorer_of_its_ratings(project, record):
    def scorers(people):
        return {"given": SCORER | {"kind": "model", "corrected_by": "people"}, "people": people}

    record(run_scores(project, {"app": [0, 1]}, scorers=scorers(SCORER)))
    project.file("rater.py", "def rate(case, output):\n    return 1\n")
    generous = scorers({"type": "python", "function": "rater:rate"})
    gates = [{"metric": f"model/{METRIC}/corrected", "not_worse_than": "baseline", "within": 0}]
    report = run_scores(project, {"app": [0, 1]}, scorers=generous, baseline="v1", gates=gates).report
    assert report.baseline.metrics[f"model/{METRIC}/corrected"].value == 1
    assert "opaque" in report.systems["app"].gates[0].reason


def test_an_edited_document_is_read_again_by_a_constraint(project, record):
    def keys(city_of_a):
        documents = project.file("documents.jsonl", [{"id": "a", "city": city_of_a}, {"id": "b", "city": "y"}])
        return {
            "documents": documents,
            "scorers": {"c": {"type": "constraint", "attribute": "city", "against": {"value": "x"}}},
        }

    record(project.run([{"id": "1", "ranking": ["a"]}], **keys("y")))
    assert against_v1(project, [{"id": "1", "ranking": ["b"]}], "constraint/c", **keys("x"))[1].delta == -1


def test_an_edited_column_is_read_again_by_the_scorers_that_see_it(project, record, server):
    project.file("mine.py", "def right(case, output):\n    return output.text == case.city\n")
    own = {"type": "python", "function": "mine:right", "reads_gold": True, "version": "1"}
    scorers = {"own": own, "sees": server.judge(show=["city"]), "blind": server.judge()}
    record(project.run(rows(["Oslo"], city="Olso"), scorers=scorers))
    run, versus, _ = against_v1(project, rows(["Oslo"], city="Oslo"), "rubric/own", scorers=scorers)
    assert (versus.verdict, run.report.baseline.rescored) == ("identical", ["own", "sees"])


def test_taking_the_gold_from_the_hard_cases_does_not_pass(project, record):
    record(project.run(rows("aaaa"), scorers=EXACT))
    *easy, hard = rows("aaab")
    _, _, gate = against_v1(project, [*easy, hard | {"expected": None}], "rubric/e", scorers=EXACT)
    assert gate.verdict == "unknown" and "gold back" in gate.reason
