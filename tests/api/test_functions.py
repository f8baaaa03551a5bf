import asyncio
import subprocess
import sys

import polars as pl
import pytest

import scoregate

CASES = [{"id": "1", "expected": "a", "text": "a"}, {"id": "2", "expected": "a", "text": "long"}]
JUDGMENTS = {"q": {"a": 1}}


def test_a_suite_may_be_a_dict_with_frames_and_functions_inside_a_running_event_loop(tmp_path):
    async def is_short(case, output):
        return len(output.text) < 2

    async def notebook_cell():
        suite = {
            "cases": pl.DataFrame(CASES).drop("text"),
            "systems": {"kept": CASES, "live": lambda case: "a"},
            "baseline": "kept",
            "scorers": {"e": {"type": "exact"}, "short": is_short, "lower": str.islower},
        }
        return scoregate.run(suite, inline=True, store=tmp_path)

    report = asyncio.run(notebook_cell())
    rubrics = report.metrics.filter(pl.col("metric").str.contains("^rubric/[a-z]+$"))
    assert rubrics["system", "metric", "value", "delta"].rows() == [
        ("kept", "rubric/e", 0.5, None),
        ("kept", "rubric/short", 0.5, None),
        ("kept", "rubric/lower", 1, None),
        ("live", "rubric/e", 1, 0.5),
        ("live", "rubric/short", 1, 0.5),
        ("live", "rubric/lower", 1, 0),
    ]
    assert report.measures.filter(system="kept", metric="rubric/e")["case", "value"].rows() == [("1", 1), ("2", 0)]
    assert scoregate.replay(report.folder) == report
    assert "rubric/short" in report._repr_html_()


@pytest.mark.parametrize(
    "run",
    [
        {"q": {"b": 2.0, "a": 1.0}},
        {"q": ["b", "a"]},
        [{"id": "q", "ranking": ["b", "a"]}],
        pl.DataFrame({"query_id": ["q", "q"], "doc_id": ["a", "b"], "score": [1, 2]}),
    ],
    ids=["scores", "lists", "records", "frame"],
)
def test_rank_takes_one_run_a_list_of_them_or_a_dict_of_them(run):
    for runs, names in ((run, ["run"]), ([run, run], ["run", "run (2)"]), ({"mine": run}, ["mine"])):
        report = scoregate.rank(JUDGMENTS, runs, metrics="mrr")
        assert report.metrics.filter(metric="ranking/main/mrr")["system", "value"].rows() == [(n, 0.5) for n in names]


def test_refused_input_raises_an_error_that_names_the_mend():
    with pytest.raises(scoregate.InputError, match="The measures are precision, recall"):
        scoregate.rank(JUDGMENTS, JUDGMENTS, metrics="mrrr")
    with pytest.raises(scoregate.InputError, match="holds no ranking"):
        scoregate.rank(JUDGMENTS, [{"id": "q", "text": "a topic, given by mistake"}])
    with pytest.raises(scoregate.InputError, match="no grader"):
        scoregate.grader("ranking")


def test_a_grader_can_be_called_on_a_string():
    assert [scoregate.grader("number", expected=8)(text).passed for text in ("8.0", "48")] == [True, False]


def test_importing_the_package_and_its_pytest_plugin_loads_nothing_heavy():
    code = "import sys, scoregate, scoregate.pytest_plugin; print({'polars', 'pydantic', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_pytest_plugin_fails_a_test_with_the_gates_reasons(project):
    project.suite(CASES, scorers={"e": {"type": "exact"}}, gates=[{"metric": "rubric/e", "at_least": 0.9}])
    project.file(
        "test_release.py",
        "def test_all(scoregate_gate):\n    scoregate_gate('suite.yaml')\n"
        "def test_first(scoregate_gate):\n    assert scoregate_gate('suite.yaml', limit=1).cases == 1\n",
    )
    done = subprocess.run([sys.executable, "-m", "pytest"], cwd=project.folder, capture_output=True, text=True)
    assert "1 failed, 1 passed" in done.stdout and "0.5 < 0.9" in done.stdout


def test_a_run_ends_under_a_tracer_such_as_coverage(project):
    suite = project.suite([{"id": "a", "text": "a", "expected": "a"}], scorers={"e": {"type": "exact"}})
    code = (
        f"import sys, scoregate; run = scoregate.run; sys.settrace(lambda *_: None); run({str(suite)!r}, inline=True)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)


def test_an_inline_run_leaves_the_environment_alone(project):
    suite = project.suite([{"id": "1", "text": "a"}])
    program = f"""import os, polars, scoregate
before = dict(os.environ)
scoregate.run({str(suite)!r}, inline=True)
assert os.environ == before"""
    assert subprocess.run([sys.executable, "-c", program], env={}).returncode == 0
