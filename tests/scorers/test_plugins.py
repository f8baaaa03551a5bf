"""Each test lays out a small package as an installer would: a module, and the metadata that names its scorers."""

import shutil
import sys
from importlib import invalidate_caches
from itertools import count
from textwrap import dedent

import pytest

import scoregate
from scoregate.extend import check_scorer
from scoregate.scorers.plugins.adapters import _built
from tests.support.resuming import resumed

CASES = [{"id": "a", "expected": "yes"}, {"id": "b", "expected": "no"}, {"id": "c"}]
OUTPUTS = [{"id": "a", "text": "yes"}, {"id": "b", "text": "yes"}, {"id": "c", "text": "no"}]
JOINED = [case | output for case, output in zip(CASES, OUTPUTS, strict=True)]
MINE = {"mine": {"type": "ours"}}
_numbers = count()


class Package:
    def __init__(self, folder):
        self.folder, self.module = folder, f"plugin_{next(_numbers)}"

    def install(self, source, version="1", type="ours", name=None):
        name = name or self.module
        for old in self.folder.glob(f"{name}-*.dist-info"):
            shutil.rmtree(old)
        (self.folder / f"{self.module}.py").write_text("from scoregate.extend import *\n" + dedent(source))
        (info := self.folder / f"{name}-{version}.dist-info").mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        (info / "entry_points.txt").write_text(f"[scoregate.scorers]\n{type} = {self.module}:Ours\n")
        sys.modules.pop(self.module, None)
        invalidate_caches()


@pytest.fixture
def package(tmp_path_factory, monkeypatch):
    monkeypatch.syspath_prepend(folder := tmp_path_factory.mktemp("packages"))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    return Package(folder)


def grader(result, *attributes):
    return "\n    ".join(["class Ours(Grader):", *attributes, f"def grade(self, case, output): return {result}"])


def scorer(result, metrics='[Metric("size", bounds=(0, None))]', *attributes):
    methods = f"def metrics(self): return {metrics}", f"def measure(self, case, output): return {result}"
    return "\n    ".join(["class Ours(Scorer):", *attributes, *methods])


@pytest.mark.parametrize(
    ("result", "value", "pass_rate"),
    [("Verdict(True)", 1, 1), ("output.text == 'yes'", 2 / 3, 2 / 3), ("0.5", 0.5, 0), ("Verdict(True, 0.5)", 0.5, 1)],
)
def test_a_grader_is_one_method_that_gives_a_boolean_a_number_or_a_verdict(project, package, result, value, pass_rate):
    package.install(grader(result))
    metrics = project.metrics(JOINED, scorers=MINE)
    assert (metrics["rubric/mine"].value, metrics["rubric/mine/pass_rate"].value) == (value, pass_rate)


def test_a_case_that_lacks_what_a_plugin_needs_is_excluded_and_holds_a_gate_back(project, package):
    package.install(grader("output.text in case.expected", 'needs = ["case.expected", "output.text"]'))
    cases = [*JOINED, {"id": "d", "expected": "no", "latency_ms": 3}]
    report = project.run(cases, scorers=MINE, gates=[{"metric": "rubric/mine", "at_least": 0.5}]).report
    summary = report.systems["default"].metrics["rubric/mine"]
    assert (summary.value, summary.excluded) == (1 / 2, {"no_reference": 1, "missing_output": 1})
    assert report.verdict == "unknown"


@pytest.mark.parametrize(
    ("result", "reason"),
    [
        ("1 / 0", "scorer_failed"),
        ("None", "invalid_score"),
        ("{}", "invalid_score"),
        ("{'size': 1, 'other': 1}", "invalid_score"),
        ("{'size': -1}", "invalid_score"),
        ("{'size': float('nan')}", "invalid_score"),
        ("{'size': '3'}", "invalid_score"),
        ("Unscored('too_hard')", "too_hard"),
    ],
)
def test_what_is_not_a_number_within_the_declared_bounds_is_excluded(project, package, result, reason):
    package.install(scorer(result))
    summary = project.metrics(JOINED, scorers=MINE)["ours/mine/size"]
    assert (summary.value, summary.excluded) == (None, {f"unscored:{reason}": 3})


def test_a_plugin_that_asks_a_model_is_kept_apart(project, package):
    package.install(scorer("{'size': len(output.text)}", "[Metric('size', bounds=(0, 9))]", "by_model = True"))
    metrics = project.metrics(JOINED, scorers=MINE)
    assert list(metrics)[-1] == "model/ours/mine/size" and metrics["model/ours/mine/size"].value == (3 + 3 + 2) / 3


def test_a_gate_against_the_baseline_goes_by_the_declared_direction(project, package):
    package.install(scorer("{'size': len(output.text)}", "[Metric('size', direction='lower', bounds=(0, None))]"))
    ids = [{"id": str(number)} for number in range(30)]
    systems = {
        text: project.file(f"{text}.jsonl", [one | {"text": text} for one in ids]) for text in ("aa", "a", "aaa")
    }
    gates = [{"metric": "ours/mine/size", "not_worse_than": "baseline", "within": 0.5}]
    report = project.run(ids, systems=systems, baseline="aa", scorers=MINE, gates=gates).report
    assert (report.systems["a"].verdict, report.systems["aaa"].verdict) == ("pass", "fail")


def test_the_digest_follows_the_version_the_source_and_the_options(project, package):
    def digest(result="True", version="1", **options):
        package.install(grader(result, "limit: int = 1"), version)
        return project.run(JOINED, scorers={"mine": {"type": "ours", **options}}).report.scorers["mine"].digest

    assert digest() == digest(limit=1) == digest(timeout=5)
    assert len({digest(), digest("False"), digest(version="2"), digest(limit=2)}) == 4


def test_a_resumed_run_scores_again_once_a_plugins_helper_module_is_edited(project, package, monkeypatch):
    helper = f"{package.module}_rule"

    def giving(score):
        (package.folder / f"{helper}.py").write_text(f"SCORE = {score}")
        sys.modules.pop(helper, None)
        package.install(f"import {helper}\n" + grader(f"{helper}.SCORE"))
        _built.cache_clear()
        return {"scorers": {"right": {"type": "ours"}}, "cases": JOINED}

    assert resumed(project, monkeypatch, lambda: giving(1), lambda: giving(0)) == 0


def test_replay_imports_a_plugin_only_when_asked_and_only_the_version_that_scored(project, package):
    package.install(grader("output.text == 'yes'"))
    run = scoregate.run(project.suite(JOINED, scorers=MINE), inline=True)
    assert scoregate.replay(run.folder, rescore=True) == run
    package.install("raise SystemExit('imported')", version="2")
    assert scoregate.replay(run.folder) == run and package.module not in sys.modules
    with pytest.raises(scoregate.InputError, match=f"needs the plugin {package.module} 1"):
        scoregate.replay(run.folder, rescore=True)


def test_a_suite_imports_only_the_plugins_that_it_names_and_our_own_types_win(project, package):
    package.install("raise SystemExit('imported')", type="exact")
    assert project.metrics(JOINED, scorers={"same": {"type": "exact"}})["rubric/same"].value == 1 / 2


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import absent_module", "absent_module"),
        ("class Ours: pass", "no subclass"),
        ("class Ours(Grader): pass", "lacks the method `grade`"),
        (grader("1", "timeout: int = 3"), "`timeout` is one of scoregate's own"),
        (grader("1", "needs = 'output.text'"), "`needs` must be a list"),
        (scorer("{}", "[]"), "at least one"),
        (scorer("{}", "[Metric('a'), Metric('a')]"), "no name twice"),
        (scorer("{}", "[Metric('a/b')]"), "pattern"),
        (scorer("{}", "[Metric('a', bounds=(1, 0))]"), "from a lower to a higher"),
    ],
)
def test_a_faulty_plugin_is_refused_by_its_package(project, package, source, cause):
    package.install(source)
    message = project.refusal(JOINED, scorers=MINE)
    assert f"of {package.module} 1 cannot be used" in message and cause in message


def test_a_mistake_in_a_plugins_options_or_type_gets_a_suggestion(project, package):
    package.install(grader("1", "limit: int = 1"))
    assert "'limit'" in project.refusal(JOINED, scorers={"mine": {"type": "ours", "limt": 2}})
    assert "'ours'" in project.refusal(JOINED, scorers={"mine": {"type": "ourz"}})


def test_two_packages_cannot_bring_one_type(project, package):
    package.install(grader("1"), name="first")
    package.install(grader("1"), name="second")
    assert "first and second each bring" in project.refusal(JOINED, scorers=MINE)


@pytest.mark.parametrize(
    ("source", "fault"),
    [
        (grader("output.text[0] == 'y'"), "on empty texts, case 'a' could not be scored"),
        (grader("output.text != 'no'", "needs = []"), "Missing evidence must never be a number"),
        (grader("output.text in case.expected"), "add to `needs`"),
        (grader("__import__('random').random()"), "scoring again gives other scores"),
    ],
)
def test_the_shared_properties_find_an_authors_mistakes(package, source, fault):
    package.install(source)
    with pytest.raises(AssertionError, match=fault):
        check_scorer({"type": "ours"}, CASES[:2], OUTPUTS[:2])
