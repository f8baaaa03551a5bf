import json
import sys

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scoregate.core.records.verdict import Unscored
from scoregate.core.store.folder import Folder
from scoregate.scorers.pluggable.command import isolating

PROGRAM = """import json, subprocess, sys
views = json.load(sys.stdin)
json.dump(views, open("seen.json", "w"))
def hang():
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
    open("child", "w").write(str(child.pid))
    child.wait()
entries = [dict(case=e["case"], subject=e["subject"], **eval(e["output_view"]["text"])) for e in views["entries"]]
print(json.dumps({"schema": "scoregate.scores/1", "views": views["digest"], "entries": entries[::%d]}))
"""
COMMAND = {"type": "external", "version": "1", "command": [sys.executable, "-S", "score.py"]}
FILED = {"type": "external", "version": "1", "scores": {"default": "scores.json"}}
CRASH = Unscored("scorer_failed")


def answers(*texts, **fields):
    return [{"id": f"c{index}", "input": "question", "text": text, **fields} for index, text in enumerate(texts)]


def scores_answering_the_views(project, suite, scores):
    done = project.command("views", suite, "--scorer", "s", "--system", "default", "--out", "views.json")
    assert done.returncode == 0, done.stderr
    views = json.loads((project.folder / "views.json").read_text())
    entries = [
        {"case": entry["case"], "subject": entry["subject"], "score": score}
        for entry, score in zip(views["entries"], scores, strict=True)
    ]
    return {"schema": "scoregate.scores/1", "views": views["digest"], "entries": entries}


def test_a_program_sees_the_answered_cases_and_no_gold(project):
    project.file("score.py", PROGRAM % 1)
    texts = "{'score': 0.5}", "{'unscored': 'unsure'}", "{'score': float('nan')}", "{}"
    cases = [*answers(*texts, expected="GOLD", notes="GOLD", tier="pro"), {"id": "x", "error": "boom"}]
    metric = project.metrics(cases, scorers={"s": COMMAND | {"show": ["tier"]}})["rubric/s"]
    assert metric.value == 0.5
    assert metric.excluded == {"unscored:unsure": 1, "unscored:invalid_score": 2, "system_error": 1}
    seen = (project.folder / "seen.json").read_text()
    assert "GOLD" not in seen
    assert json.loads(seen)["entries"][0]["case_view"] == {"id": "c0", "input": "question", "tier": "pro"}


def test_a_crash_or_a_stray_print_costs_only_its_case(project):
    project.file("score.py", PROGRAM % 1)
    run = project.run(answers("{'score': 1}", "1 / 0", "{'score': 0}", "print('hi') or {}"), scorers={"s": COMMAND})
    rows = run.measures.filter(metric="rubric/s").sort("case")
    assert rows["numerator"].to_list() == [1, None, 0, None]
    assert rows["detail"][1] == "exit 1: ZeroDivisionError: division by zero"


def test_a_program_that_hangs_is_ended_with_its_children(project):
    project.file("score.py", PROGRAM % 1)
    metric = project.metrics(answers("hang()"), scorers={"s": COMMAND | {"timeout": 1.5}})["rubric/s"]
    assert metric.excluded == {"unscored:scorer_deadline": 1}
    child = int((project.folder / "child").read_text())
    assert not psutil.pid_exists(child) or psutil.Process(child).status() == psutil.STATUS_ZOMBIE


@given(st.lists(st.booleans(), max_size=32) | st.lists(st.sampled_from([True, False, False]), min_size=100))
def test_bisection_fails_exactly_the_cases_that_cause_a_crash(crashes_worker):
    def attempt(indexes):
        return CRASH if any(crashes_worker[index] for index in indexes) else indexes

    if len(crashes_worker) <= 32 or crashes_worker.count(True) < len(crashes_worker) / 2:
        results = isolating(attempt, list(range(len(crashes_worker))))
        assert results == [CRASH if kills else index for index, kills in enumerate(crashes_worker)]


@pytest.mark.parametrize(("failure", "runs"), [(CRASH, 1 + 32), (Unscored("scorer_deadline"), 1 + 4)])
def test_a_program_that_always_fails_is_given_up_on(failure, runs):
    attempts = []
    assert isolating(lambda items: attempts.append(items) or failure, list(range(5000))) == [failure] * 5000
    assert len(attempts) == runs


def test_a_program_that_reorders_its_entries_is_refused(project):
    project.file("score.py", PROGRAM % -1)
    assert "scores-mismatch" in project.refusal(answers("{'score': 1}", "{'score': 0}"), scorers={"s": COMMAND})


def test_a_file_scores_all_repeats_in_scope_and_nothing_else(project):
    cases = [
        {"id": case, "repeat": repeat, "text": f"{case}{repeat}", "kind": "out" if case == "c" else "in"}
        for repeat in (1, 2)
        for case in "abc"
    ]
    scorers = {"s": FILED | {"only": "kind=in"}}
    project.file("scores.json", "stale, and no obstacle to writing the views")
    document = scores_answering_the_views(project, project.suite(cases, scorers=scorers), [0.1, 0.2, 0.3, 0.4])
    project.file("scores.json", document)
    rows = project.run(cases, {"shard_size": 1}, scorers=scorers).measures.filter(metric="rubric/s")
    assert rows.sort("repeat", "case")["numerator"].to_list() == [0.1, 0.2, None, 0.3, 0.4, None]

    first, *rest = entries = document["entries"]
    for fault in (
        {"views": "sha256:0"},
        {"schema": "scoregate.scores/2"},
        {"entries": entries[::-1]},
        {"entries": rest},
        {"entries": [first | {"subject": rest[0]["subject"]}, *rest]},
    ):
        project.file("scores.json", document | fault)
        message = project.refusal(cases, scorers=scorers)
        assert "scores.json" in message
        assert "scores-mismatch" in message


def test_a_file_of_scores_may_lie_behind_a_url(project):
    folder = Folder(f"memory://{project.folder.name}")
    scorers = {"s": FILED | {"scores": {"default": f"{folder}/scores.json"}}}
    assert project.metrics(answers("a"), scorers=scorers)["rubric/s"].value is None
    document = scores_answering_the_views(project, project.suite(answers("a"), scorers=scorers), [0.25])
    folder.write("scores.json", json.dumps(document).encode())
    assert project.metrics(answers("a"), scorers=scorers)["rubric/s"].value == 0.25


def test_a_file_that_is_not_there_leaves_the_metric_unknown(project):
    metric = project.metrics(answers("a"), scorers={"s": FILED})["rubric/s"]
    assert (metric.value, metric.excluded) == (None, {"unscored:scores_missing": 1})


@pytest.mark.parametrize(
    ("scorer", "keys", "words"),
    [
        (COMMAND | {"command": ["./not-there"]}, {}, "no program"),
        (COMMAND | FILED, {}, "either"),
        (FILED | {"scores": {"defualt": "scores.json"}}, {}, "Did you mean 'default'"),
        (FILED | {"scores": {"default": "broken.json"}}, {}, "not JSON"),
        (FILED, {"systems": {"default": {"python": "builtins:repr"}}}, "live system"),
    ],
)
def test_an_external_scorer_that_cannot_work_is_refused(project, scorer, keys, words):
    project.file("broken.json", '{"schema": ')
    assert words in project.refusal(answers("a"), scorers={"s": scorer}, **keys)
