import json
from decimal import Decimal

import numpy as np
import pytest

import scoregate
from scoregate.core.records.verdict import Unscored, Verdict
from scoregate.scorers.pluggable.python import Python

SCORER = {"type": "python", "function": "mine:score"}


def answers(*texts, **fields):
    return [{"id": f"c{index}", "text": text, **fields} for index, text in enumerate(texts)]


def test_an_exception_an_exit_a_hang_and_a_stray_score_each_cost_one_case(project, caplog):
    project.file("mine.py", "import sys, time\ndef score(case, output):\n    return eval(output.text)")
    cases = answers("1 / 0", "0.5", "sys.exit()", "time.sleep(60)", "7", "None", "'1'", "float('nan')", "True")
    metric = project.metrics(cases, scorers={"s": SCORER | {"timeout": 0.5}})["rubric/s"]
    assert metric.value == (0.5 + 1) / 2
    assert metric.excluded == {"unscored:scorer_failed": 2, "unscored:scorer_deadline": 1, "unscored:invalid_score": 4}
    assert "ZeroDivisionError" in caplog.text
    assert caplog.messages[0].startswith("Scorer s: a call gave no answer within 0.5 s")


@pytest.mark.parametrize(
    ("score", "row"),
    [
        (np.float32(0.5), {"numerator": 0.5, "passed": False}),
        (np.True_, {"numerator": 1, "passed": True}),
        (Decimal("0.25"), {"numerator": 0.25}),
        (10**400, {"excluded": "unscored:invalid_score"}),
        (Verdict(True, 0.6), {"numerator": 0.6, "passed": True}),
        (Verdict(False, None, "high", "a\nb"), {"numerator": 0, "counts": {"severity:high": 1}, "detail": "a b"}),
        (Verdict(True, 2), {"excluded": "unscored:invalid_score"}),
        (Unscored("no_gold"), {"excluded": "unscored:no_gold"}),
        (Unscored("unscored:scorer_deadline"), {"excluded": "unscored:scorer_deadline"}),
    ],
    ids=range(9),
)
def test_what_a_function_returns_is_held_to_the_scale(score, row):
    measure = Python(function="mine:score").on_scale(score)
    assert {name: getattr(measure, name) for name in row} == row


def test_gold_is_hidden_until_it_is_declared(project):
    source = "async def score(case, output):\n    return case.relevance[output.ranking[0]] == int(case.expected)"
    project.file("mine.py", source)
    cases = answers("a", expected="2", relevance={"x": 0, "y": 2}, ranking={"x": 0.1, "y": 0.9})
    run = project.run(cases, scorers={"blind": SCORER, "sighted": SCORER | {"reads_gold": True}})
    assert "reads_gold" in run.measures.filter(metric="rubric/blind")["detail"].item()
    assert run.measures.filter(metric="rubric/sighted")["numerator"].item() == 1
    assert "reads_gold" in project.refusal(cases, scorers={"s": SCORER | {"show": ["expected"]}})


def test_what_one_scorer_changes_no_other_sees(project):
    project.file("mine.py", "def score(case, output):\n    return output.contexts.pop() == 'last'")
    metrics = project.metrics(answers("a", contexts=["first", "last"]), scorers={"a": SCORER, "b": SCORER})
    assert (metrics["rubric/a"].value, metrics["rubric/b"].value) == (1, 1)


def test_gates_are_unknown_without_a_version(project):
    project.file("mine.py", "def score(case, output): return 1")
    gates = [{"metric": "rubric/s", "at_least": 0.5}]
    runs = [project.run(answers("a"), scorers={"s": SCORER | more}, gates=gates) for more in ({}, {"version": 1})]
    assert [run.report.verdict for run in runs] == ["unknown", "pass"]


def test_the_digest_follows_the_version_and_the_source_alone(project):
    def digest(source, /, **options):
        project.file("mine.py", f"def score(case, output): return {source}")
        scorer = project.run(answers("a"), scorers={"s": SCORER | {"version": "1"} | options}).report.scorers["s"]
        assert str(project.folder) not in json.dumps(scorer.config)
        return scorer.digest

    assert digest(1) == digest(1, timeout=5, pass_at=[1], source="forged")
    assert len({digest(1), digest(0), digest(1, version="2")}) == 3


def test_a_second_run_in_one_process_reads_a_modules_data_again(project):
    source = "from pathlib import Path\nMARK = float(Path(__file__).with_name('mark').read_text())\n"
    project.file("mine.py", source + "def score(case, output): return MARK")
    for mark in (0.25, 0.75):
        project.file("mark", str(mark))
        assert project.metrics(answers("a"), scorers={"s": SCORER})["rubric/s"].value == mark


def test_replay_imports_nothing_unless_it_is_told_to_rescore(project):
    project.file("mine.py", "def score(case, output): return 1")
    run = project.run(answers("a"), scorers={"s": SCORER})
    project.file("mine.py", "raise SystemExit('imported')")
    assert scoregate.replay(run.location).systems["default"].metrics["rubric/s"].value == 1
    with pytest.raises(scoregate.InputError, match="SystemExit: imported"):
        scoregate.replay(run.location, rescore=True)


def test_the_python_api_takes_callables_and_lifts_a_function_of_the_text(project):
    scorers = {
        "pair": {"type": "python", "function": lambda case, output: case.id == "c0"},
        "text": {"type": "python", "function": str.isupper},
    }
    suite = {"name": "api", "cases": answers("a", "B", "C", "D"), "scorers": scorers}
    report = scoregate.run(suite, inline=True, store=project.folder)
    assert [report.systems["default"].metrics[f"rubric/{name}"].value for name in scorers] == [1 / 4, 3 / 4]
    assert report.scorers["text"].config["function"] == "builtins:str.isupper"


@pytest.mark.parametrize(
    ("function", "words"),
    [("mine.py", "module:name"), ("absent:score", "no module"), ("mine:score", "f(case, output)")],
)
def test_a_function_that_cannot_score_is_refused_with_its_suite(project, function, words):
    project.file("mine.py", "def score(a, b, c): pass")
    message = project.refusal(answers("a"), scorers={"s": SCORER | {"function": function}})
    assert words in message
    assert "suite.yaml" in message


def test_a_failure_names_the_line_of_the_scorer(project):
    project.file("mine.py", "import json\n\ndef score(case, output):\n    return json.loads(output.text)\n")
    run = project.run([{"id": "1", "text": "prose"}], scorers={"p": {"type": "python", "function": "mine:score"}})
    assert run.measures.filter(metric="rubric/p")["detail"].item().endswith("(mine.py, line 4)")


def test_a_verdict_that_starts_with_a_score_or_a_word_has_not_passed(project):
    project.file("mine.py", "from scoregate import Verdict\ndef score(case, output):\n    return eval(output.text)")
    metric = project.metrics(answers("Verdict(0.2)", "Verdict('no', 0.0)", "Verdict(1)"), scorers={"s": SCORER})[
        "rubric/s"
    ]
    assert (metric.value, metric.excluded) == (1, {"unscored:invalid_score": 2})
