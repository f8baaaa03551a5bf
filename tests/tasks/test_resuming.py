"""A run that is stopped and resumed pays for nothing twice, and mixes nothing that has changed."""

import json
import sys
import time
from datetime import UTC, datetime, timedelta
from functools import partial
from importlib import import_module

import pytest

import scoregate
from scoregate.core.errors import InputError, RunError
from scoregate.core.store.attempt import unfinished_runs
from scoregate.core.store.store import Store
from tests.support.chat_server import ChatServer, Response
from tests.support.flows import EXACT, StallingJudge, graded, unanswered
from tests.support.project import record
from tests.support.resuming import interrupt, resumed
from tests.support.stack import scoregate as command

APP = """import helper
def answer(case):
    with open(__file__ + ".calls", "a") as calls:
        print(case["id"], file=calls)
    return helper.shout(case["input"])
"""


@pytest.fixture
def app(project):
    """Runs a suite with a Python system. `stop=True` breaks it off once all outputs are in."""
    project.file("app.py", APP)
    project.file("helper.py", "shout = str.upper")
    calls = project.folder / "app.py.calls"

    def run(cases=None, system=None, stop=False, scorers=EXACT, **request):
        calls.write_text("")
        keys = {"systems": {"app": {"python": "app:answer", **(system or {})}}, "scorers": scorers}
        with pytest.MonkeyPatch.context() as patch:
            if stop:
                patch.setattr("scoregate.tasks.pipeline.pool_all", interrupt)
                with pytest.raises(KeyboardInterrupt):
                    project.run(cases or unanswered(6), request, **keys)
                return None
            run = project.run(cases or unanswered(6), {"resume": True, **request}, **keys)
        return run.report.systems["app"].metrics, sorted(calls.read_text().split())

    return run


def test_editing_a_scorer_or_the_gold_keeps_the_outputs_and_scores_them_anew(app, caplog):
    app(stop=True)
    cases = [case | {"expected": "other"} if case["id"] < "c3" else case for case in unanswered(6)]
    metrics, calls = app(cases, scorers={"right": {"type": "contains"}})
    assert (metrics["rubric/right"].value, calls) == (0.5, [])
    assert "6 of its outputs are kept" in caplog.text


@pytest.mark.parametrize("part_bytes", [200, 2**26])
def test_only_new_and_reworded_cases_and_further_repeats_are_asked(app, monkeypatch, part_bytes):
    monkeypatch.setattr("scoregate.core.records.parts.PART_BYTES", 1000)
    app(stop=True)
    monkeypatch.setattr("scoregate.core.records.parts.PART_BYTES", part_bytes)
    cases = [{"id": "c2", "input": "new", "expected": "NEW"}, *reversed(unanswered(7)[3:])]
    metrics, calls = app(cases, {"repeats": 2})
    assert (metrics["rubric/right"].value, calls) == (1, ["c2", "c2", "c3", "c4", "c5", "c6", "c6"])


@pytest.mark.parametrize(
    ("helper", "edited"),
    [
        ("from deep import shout", "deep.py"),
        ("import importlib\nshout = importlib.import_module('de' + 'ep').shout", "deep.py"),
        ("def shout(text):\n    import pack.inner\n    return pack.inner.shout(text)", "pack/inner.py"),
        (
            "import sys\ndef shout(x):\n sys.path.append(__file__[:-9] + 'src')\n import far\n return far.shout(x)",
            "src/far.py",
        ),
        ("from afar import shout", "../elsewhere/afar.py"),
        ("import importlib\nshout = importlib.import_module('a' + 'far').shout", "../elsewhere/afar.py"),
        ("from importlib import import_module as load\nshout = load('a' + 'far').shout", "../elsewhere/afar.py"),
        ("import pkgutil\nshout = pkgutil.resolve_name('afar:shout')", "../elsewhere/afar.py"),
    ],
)
def test_editing_any_source_of_a_system_discards_its_outputs(app, project, monkeypatch, helper, edited):
    project.file("helper.py", helper)
    project.file(edited, "shout = str.upper")
    monkeypatch.syspath_prepend(project.folder.parent / "elsewhere")
    app(stop=True)
    project.file(edited, "shout = lambda text: 'worse'")
    forget = lambda: [sys.modules.pop(name, None) for name in ("afar", "far")]  # noqa: E731
    forget()
    metrics, calls = app()
    forget()
    assert (metrics["rubric/right"].value, len(calls)) == (0, 6)


def test_a_module_that_only_the_host_has_loaded_is_no_source_of_a_system(app, project, monkeypatch):
    project.file("helper.py", "import importlib\nshout = importlib.import_module('built' + 'ins').str.upper")
    app(stop=True)
    project.file("../elsewhere/of_the_host.py", "")
    monkeypatch.syspath_prepend(project.folder.parent / "elsewhere")
    monkeypatch.setitem(sys.modules, "of_the_host", import_module("of_the_host"))
    assert app()[1] == []


def test_outputs_are_not_taken_from_a_baseline_that_has_been_recorded_again_for_other_inputs(app, project):
    def record_for(cases):
        run = project.run(cases, systems={"app": {"python": "app:answer"}}, scorers=EXACT)
        record(Store.at(None, project.folder), "v1", run)

    record_for(unanswered(6))
    app(stop=True, outputs_from="v1", out=str(project.folder / "out"))
    record_for([case | {"input": "another"} for case in unanswered(6)])
    metrics, calls = app(outputs_from="v1", out=str(project.folder / "out"))
    assert (metrics["rubric/right"].value, len(calls)) == (1, 6)


def test_another_build_discards_the_outputs(app):
    app(system={"about": {"build": 1}}, stop=True)
    assert len(app(system={"about": {"build": 2}})[1]) == 6


def test_a_python_scorers_rows_outlast_a_change_to_another_scorer_but_not_to_its_own_helper(app, project):
    project.file("rule.py", "SCORE = 1")
    project.file(
        "mine.py", "import rule\ndef f(text):\n    open(__file__ + '.calls', 'a').write('x')\n    return rule.SCORE"
    )
    mine = {"mine": {"type": "python", "function": "mine:f"}}
    app(scorers=mine, stop=True)
    app(scorers=mine | EXACT, stop=True, resume=True)
    assert (project.folder / "mine.py.calls").read_text() == "x" * 6
    project.file("rule.py", "SCORE = 0")
    assert app(scorers=mine | EXACT)[0]["rubric/mine"].value == 0


def test_an_answer_that_a_new_scorer_cannot_read_is_an_error_after_resuming_too(app, project):
    project.file("helper.py", "shout = lambda text: {'odd': text}")
    app(scorers={"odd": {"type": "column", "from": "odd"}}, stop=True)
    metrics, calls = app()
    assert (metrics["rubric/right"].excluded, calls) == ({"system_error": 6}, [])


def test_a_run_of_other_cases_or_variables_leaves_the_unfinished_one_to_be_resumed(app, project):
    app(stop=True, out=project.folder / "out")
    assert (len(app(limit=2)[1]), len(app(vars={"region": "eu"})[1])) == (2, 6)
    with pytest.raises(InputError, match="of other cases"):
        app(limit=2, out=project.folder / "out")
    assert app()[1] == []


def test_outputs_that_a_power_cut_has_damaged_are_asked_for_again(app, project):
    app(stop=True)
    for file in project.folder.rglob("*.outputs"):
        file.write_bytes(file.read_bytes()[:-9])
    assert len(app()[1]) == 6


def test_a_callable_that_is_bound_to_something_else_is_another_system(project, monkeypatch):
    def bound(ending):
        return lambda: {"systems": {"app": {"python": partial(lambda end, case: case["input"] + end, ending)}}}

    assert resumed(project, monkeypatch, bound(""), bound(" worse")) == 0


@pytest.mark.parametrize("kind", ["http", "openai"])
def test_any_change_to_a_url_makes_another_system(project, monkeypatch, kind):
    def at(query):
        url = f"{server.url}?index_key={query}"
        return lambda: {"systems": {"app": {kind: url if kind == "http" else {"model": "m", "base_url": url}}}}

    with ChatServer() as server:
        resumed(project, monkeypatch, at("good"), at("bad"))
    assert len(server.calls) == 4


PROGRAM = """import json, sys, rule
views = json.load(sys.stdin)
entries = [{"case": one["case"], "subject": one["subject"], "score": %s} for one in views["entries"]]
print(json.dumps({"schema": "scoregate.scores/1", "views": views["digest"], "entries": entries}))"""


@pytest.mark.parametrize(
    ("file", "command"),
    [
        ("program.py", [sys.executable, "program.py"]),
        ("my tools/program.py", [sys.executable, "my tools/program.py"]),
        ("program.py", [sys.executable, "-m", "program"]),
        ("tools/__main__.py", [sys.executable, "-m", "tools"]),
        ("my tools/program.py", ["sh", "-c", f"true;{sys.executable} 'my tools/program.py'|cat"]),
        ("my tools/program.py", ["sh", "-c", f"cd 'my tools' && {sys.executable} program.py"]),
        ("tools/program.py", ["env", "PYTHONPATH=.", sys.executable, "tools/program.py"]),
        ("program.py", [sys.executable, "-c", "import program"]),
        ("program", [sys.executable, "program"]),
    ],
)
@pytest.mark.parametrize("edited", ["program", "helper"])
def test_an_edited_external_program_scores_again(project, monkeypatch, file, command, edited):
    monkeypatch.chdir(project.folder)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")

    def giving(score):
        project.file(file, PROGRAM % (score if edited == "program" else "rule.SCORE"))
        project.file("my tools/rule.py" if "my" in file else "rule.py", f"SCORE = {score if edited == 'helper' else 1}")
        return {"cases": graded(2), "scorers": {"right": {"type": "external", "command": command}}}

    assert resumed(project, monkeypatch, lambda: giving(1), lambda: giving(0)) == 0


@pytest.mark.parametrize(("most_sources", "runs"), [(100, 1), (1, 2)])
def test_an_external_program_that_logs_is_not_run_again_unless_its_folder_is_too_large_to_watch(
    project, monkeypatch, most_sources, runs
):
    monkeypatch.chdir(project.folder)
    monkeypatch.setattr("scoregate.scorers.pluggable.command._MOST_SOURCES", most_sources)
    project.file("program.py", PROGRAM % 1)
    project.file("rule.py", "")
    command = ["sh", "-c", f"echo run >> runs.log; {sys.executable} program.py"]
    suite = {"cases": graded(2), "scorers": {"right": {"type": "external", "command": command}}}
    assert resumed(project, monkeypatch, suite.copy, suite.copy) == 1
    assert (project.folder / "runs.log").read_text() == "run\n" * runs


def test_a_plain_run_mentions_an_unfinished_one_whose_outputs_are_then_too_old_to_resume(app, caplog):
    app(stop=True)
    app(resume=False)
    assert "is unfinished" in caplog.text
    assert len(app()[1]) == 6


@pytest.mark.parametrize(("minutes", "calls"), [(-5, 0), (5, 6)])
def test_a_scheduled_run_continues_only_one_of_its_own_period(app, minutes, calls):
    app(stop=True)
    assert len(app(resume=datetime.now(UTC) + timedelta(minutes=minutes))[1]) == calls


def test_the_start_of_a_run_of_release_1_0_still_opens(app, project):
    app(stop=True)
    (file,) = project.folder.rglob("start.json")
    start = {key: value for key, value in json.loads(file.read_text()).items() if key != "selection"}
    file.write_text(json.dumps(start | {"schema": "scoregate.start/1", "fingerprint": "sha256:0"}))
    app()
    assert [path.name for path in project.folder.glob(".scoregate/runs/test/*")] == [start["id"]]


@pytest.mark.parametrize(
    ("convention", "bad"), [("trec", ["a", "a"]), ("complete", ["a", "a"]), ("complete", []), ("complete", ["a", "?"])]
)
def test_a_bad_list_from_a_live_system_costs_its_case(project, convention, bad):
    project.file("lists.py", f"def rank(case):\n    return {bad} if case['id'] == '0' else ['b', 'a']")
    cases = [{"id": str(n), "relevance": {"a": 1, "b": 0}} for n in range(3)]
    scorers = {"r": {"type": "ranking", "convention": convention, "metrics": "mrr"}}
    found = project.metrics(cases, systems={"app": {"python": "lists:rank"}}, scorers=scorers)["ranking/r/mrr"]
    assert (found.value, found.cases, found.excluded) == (0.5, 2, {"invalid_ranking": 1})


def test_a_living_run_is_not_taken_over_and_a_killed_one_is_at_once(project):
    out, store = project.folder / "out", Store.at(project.folder / ".scoregate")
    with StallingJudge(first=2) as server:
        suite = project.suite(graded(4), scorers={"j": server.judge(concurrency=1)})
        with command(project.folder, "run", suite, "--inline", "--out", out) as first:
            first.until(lambda: server.holds(1))
            for options in ({"resume": True}, {"resume": True, "out": out}, {"out": out}):
                with pytest.raises(InputError, match=f"still going, as process {first.process.pid}"):
                    scoregate.run(suite, inline=True, **options)
            assert "still going" in project.command("history").stdout
            assert "0 unfinished runs" in project.command("prune", "--keep", 0, "--cache").stdout
        assert "Continue it with --resume" in project.command("history").stdout
        server.go_on.set()
        assert scoregate.run(suite, inline=True, resume=True).verdict == "pass"
    assert (len(server.calls), unfinished_runs(store), (out / "run.json").exists()) == (4 + 1, [], True)


def test_a_deadline_stops_the_calls_and_leaves_the_run_resumable(project):
    with ChatServer(lambda call: time.sleep(0.05) or Response({"text": "ok"})) as server:
        suite = project.suite(unanswered(60), systems={"app": {"http": server.url, "concurrency": 1}}, scorers=EXACT)
        with pytest.raises(RunError, match=r"deadline, 2 seconds.*--resume"):
            scoregate.run(suite, inline=True, deadline="2s")
        assert len(server.calls) < 60
        assert scoregate.run(suite, inline=True, resume=True, deadline=60).cases == 60
    assert len(server.calls) <= 60 + 1


@pytest.mark.parametrize("deadline", ["soon", "1.5h", 0, timedelta(seconds=-1)])
def test_a_deadline_that_is_none_is_refused(project, deadline):
    with pytest.raises(InputError, match="`deadline` is"):
        scoregate.run(project.suite(graded(1), scorers=EXACT), inline=True, deadline=deadline)


def test_the_command_meets_its_deadline_even_while_a_scorer_holds_the_interpreter(project):
    project.file("mine.py", "import re\ndef f(text):\n    return not re.match('(a+)+$', 'a' * 80 + '!')")
    suite = project.suite(graded(1), scorers={"p": {"type": "python", "function": "mine:f"}})
    ended = project.command("run", suite, "--inline", "--deadline", "3s")
    assert (ended.returncode, "--resume" in ended.stderr, "File " in ended.stderr) == (1, True, False)
