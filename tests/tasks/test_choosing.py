"""`--case`, `--failed-in`, `--sample` and `--outputs-from`."""

import json
from pathlib import Path

import pytest

import scoregate
from scoregate.commands.history import unfinished
from scoregate.core.errors import InputError
from scoregate.core.records import parts
from scoregate.core.store.store import Store
from scoregate.reports.cases.failures import failed_cases
from scoregate.reports.outline import headline, scope
from tests.support.chat_server import ChatServer, Response, problem
from tests.support.project import record, stored
from tests.support.scores import METRIC, run_scores

EXACT = {"scorers": {"e": {"type": "exact"}}}
LEVEL = [{"metric": "rubric/e", "not_worse_than": "baseline", "within": 0}]


def rows(count, wrong=()):
    return [
        {"id": f"c{n}", "input": f"q{n}", "expected": "a", "text": "b" if n in wrong else "a"} for n in range(count)
    ]


@pytest.fixture
def store(project):
    return Store.at(project.folder / ".scoregate")


@pytest.fixture(params=["one part", "several parts"])
def any_parts(request, monkeypatch):
    if request.param == "several parts":
        monkeypatch.setattr(parts, "PART_BYTES", 6000)


def test_a_case_has_failed_if_it_missed_a_pass_mark_got_worse_or_lacks_evidence(project):
    scores = {"old": [1, 0.9, 0.1, 1, None, 0.6], "new": [1, 0.8, 0.2, None, 1, 0.7]}
    run = run_scores(project, scores, scorer={"threshold": 0.5})
    failed = dict(failed_cases(stored(run)).iter_rows())
    assert list(failed) == ["c1", "c2", "c3"]
    assert (failed["c1"], failed["c2"]) == ([f"new is worse in {METRIC}"], [f"new failed {METRIC}"])
    listed = project.command("show", run.location, "--failed").stdout
    assert "3 of 6 cases failed" in listed and "c3" in listed and "c4" not in listed


def test_a_partial_run_says_so_and_is_held_to_the_same_cases_of_the_baseline(project, store, any_parts):
    record(store, "v1", project.run(rows(100, wrong=[1]), **EXACT))
    keys = {"baseline": "v1", "gates": LEVEL, **EXACT}
    project.run(rows(100, wrong=[1, 2, 3]), **keys)
    run = project.run(rows(100, wrong=[1]), {"failed_in": "latest", "cases": ["c50"]}, **keys)
    report = run.report
    assert (sorted(run.dataset.cases.ids), report.partial, report.verdict) == (["c1", "c2", "c3", "c50"], True, "pass")
    assert (report.baseline.metrics["rubric/e"].value, "partial run" in headline(report).sentence) == (3 / 4, True)
    assert scoregate.replay(run.location).verdict == "pass"


def test_a_partial_run_is_the_latest_but_is_in_no_trend_and_is_no_baseline(project, store):
    project.run(rows(9, wrong=[1]), **EXACT)
    partial = project.run(rows(9), {"cases": ["c1"]}, **EXACT)
    assert str(store.locate("latest")) == partial.location
    assert 'id="trend' not in Path(partial.location, "report.html").read_text()
    assert partial.location not in project.command("history", "--json").stdout
    assert len(store.trend("test", 1)) == len(store.trend("test", 9)) == 1
    with pytest.raises(InputError, match="partial run"):
        record(store, "v1", partial)


def test_removing_the_failed_cases_mends_nothing(project, store):
    record(store, "v1", project.run(rows(9), **EXACT))
    keys = {"baseline": "v1", "gates": LEVEL, **EXACT}
    whole = project.run(rows(9, wrong=[1, 8]), **keys).location
    assert project.run(rows(8), {"failed_in": whole}, **keys).report.verdict == "unknown"


@pytest.mark.parametrize(
    ("chosen", "cause"),
    [
        ({"cases": ["c1", "c99"]}, "no case 'c99'"),
        ({"cases": []}, "is empty"),
        ({"failed_in": "latest"}, "no case has failed"),
    ],
)
def test_a_choice_of_nothing_is_refused(project, chosen, cause):
    project.run(rows(3), **EXACT)
    assert cause in project.refusal(rows(3), request=chosen, **EXACT)


def test_a_sample_depends_on_the_ids_and_the_seed_alone_and_lies_within_a_larger_one(project, monkeypatch):
    def drawn(cases, count, **keys):
        return set(project.run(cases, {"sample": count}, **keys).dataset.cases.ids)

    small, large = drawn(rows(200), 10), drawn(rows(200), 50)
    assert (len(small), len(large), len(drawn(rows(7), 50))) == (10, 50, 7) and small < large
    assert drawn(rows(200), 10, statistics={"seed": 1}) != small
    monkeypatch.setattr(parts, "PART_BYTES", 6000)
    assert drawn(rows(200)[::-1], 10) == small


def test_a_sample_is_held_to_the_same_cases_of_the_baseline_and_misses_those_that_were_removed(
    project, store, any_parts
):
    record(store, "v1", project.run(rows(200), **EXACT))
    keys = {"request": {"sample": 40}, "baseline": "v1", "gates": LEVEL, **EXACT}
    report = project.run(rows(200), **keys).report
    assert (report.verdict, report.partial, report.baseline.metrics["rubric/e"].cases) == ("pass", None, 40)
    assert scope(report).startswith("a sample of 40 cases")
    assert project.run(rows(100), **keys).report.verdict == "unknown"


def test_a_resumed_run_is_of_the_same_cases(project, monkeypatch):
    with monkeypatch.context() as patched, pytest.raises(ZeroDivisionError):
        patched.setattr("scoregate.tasks.pipeline.pool_all", lambda *_: 1 / 0)
        project.run(rows(9), {"sample": 3, "out": project.folder / "out"})
    assert "of other cases" in project.refusal(rows(9), request={"resume": True, "out": project.folder / "out"})
    assert next(unfinished(Store.at(None, project.folder), None)).endswith("/out --sample 3")


def test_outputs_are_taken_where_the_request_is_the_same_and_the_call_had_not_failed(project, any_parts):
    def search(call):
        is_down = call.body["id"] == "c1" and call.attempt == 1
        return problem(413) if is_down else Response({"ranking": {"a": 0.5, "b": 0.7}, "text": call.body["input"]})

    cases = [{"id": f"c{n}", "input": f"q{n}", "plan": "free", "relevance": ["a"]} for n in range(40)]
    scorers = {"r": {"type": "ranking", "metrics": ["mrr"], "convention": "trec"}}
    with ChatServer(search) as server:
        app = {"http": server.url, "show": ["plan"]}
        first = project.run(cases, systems={"app": app})
        cases[2]["input"], cases[3]["plan"], cases[4]["relevance"] = "other", "paid", ["b"]
        del server.calls[:]
        run = project.run(
            [*cases, cases[0] | {"id": "new"}], {"outputs_from": "latest"}, systems={"app": app}, scorers=scorers
        )
        assert sorted(call.body["id"] for call in server.calls) == ["c1", "c2", "c3", "new"]
        project.run(cases, {"outputs_from": run.location}, systems={"app": app | {"repeats": 2}})
        assert len(server.calls) == 4 + 40
    assert run.report.systems["app"].metrics["ranking/r/mrr"].value == (40 / 2 + 1) / 41
    assert run.report.outputs_from == json.loads(Path(first.location, "run.json").read_text())["id"]


def test_outputs_of_another_system_are_refused_and_offline_says_what_it_does_not_spare(project, caplog):
    project.file("app.py", "def answer(case):\n    return 'a'\n")
    project.run(rows(2), {"offline": True}, systems={"old": {"python": "app:answer"}})
    assert "--outputs-from" in caplog.text
    keys = {"request": {"outputs_from": "latest"}, "systems": {"new": {"python": "app:answer"}}}
    assert "no system 'new'" in project.refusal(rows(2), **keys)


def test_the_python_api_takes_a_report_for_a_run(project):
    suite = project.suite(rows(9, wrong=[4]), **EXACT)
    again = scoregate.run(suite, inline=True, failed_in=scoregate.run(suite, inline=True), cases="c0")
    assert (again.cases, again.partial, scoregate.run(suite, inline=True, sample=3).sample) == (2, True, 3)


def test_with_a_split_the_baselines_figure_is_that_of_the_split(project, store):
    cases = [row | {"split": "training" if row["text"] == "b" else "calibration"} for row in rows(4, wrong=[0, 1])]
    record(store, "v1", project.run(cases, **EXACT))
    report = project.run(cases, {"split": "calibration"}, baseline="v1", **EXACT).report
    assert report.baseline.metrics["rubric/e"].value == 1


def test_a_sampled_baseline_and_reused_outputs_of_changed_code_are_warned_of(project, store, caplog):
    project.file("app.py", "def answer(case):\n    return 'a'\n")
    keys = {"systems": {"app": {"python": "app:answer"}}, **EXACT}
    record(store, "v1", project.run(rows(9), {"sample": 3}, **keys))
    project.file("app.py", "def answer(case):\n    return 'wrong'\n")
    project.run(rows(9), {"outputs_from": "latest"}, baseline="v1", **keys)
    assert "is a sample of 3 cases" in caplog.text and "'app' has changed" in caplog.text
    project.run(rows(9), {"outputs_from": "latest"}, baseline="v1", **keys)
    assert "took its outputs from the run" in caplog.text
