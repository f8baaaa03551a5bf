"""Mistakes in a suite are refused at load, with the file, the line and the mend."""

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from scoregate.commands.schema import suite_schema
from scoregate.core.errors import InputError
from scoregate.tasks.load import RunRequest, load
from tests.support.project import REPOSITORY

OPENING = "cases: cases.jsonl\nscorers:\n  e: {type: exact}\n"
JUDGE = "  j: {type: judge, model: m, rubric: Good?, levels: [no, yes]}\n"


@pytest.fixture
def loaded(project):
    project.file("cases.jsonl", [{"id": "1", "expected": "a", "text": "a", "language": "de"}])
    return lambda text, **options: load(RunRequest(project.folder / project.file("my.yaml", text), **options))


@pytest.mark.parametrize(
    ("rest", "line", "words"),
    [
        ("gatez: []", 4, "Did you mean 'gates'?"),
        ("  f: {type: exakt}", 4, "Did you mean 'exact'?"),
        ("  f:\n    type: exact\n    case_sensitve: true", 6, "Did you mean 'case_sensitive'?"),
        ("  f: {expected: a}", 4, "needs a `type`"),
        ("  f: {type: regex}", 4, "`pattern` is missing"),
        ("  f: {type: number, which: middle}", 4, "'first', 'last' or 'any'"),
        ("  f: {type: exact, only: de}", 4, "such as language=de"),
        ("  a/b: {type: exact}", 4, "cannot name a scorer"),
        ("  e: {type: number}", 4, "'e'"),
        ("slices: [langauge]", 4, "Did you mean 'language'?"),
        ("statistics: {level: 95}", 4, "less than or equal to 0.9999"),
        ("gates:\n- {metric: rubric/f, at_least: 1}", 5, "Did you mean 'rubric/e'?"),
        (JUDGE + "gates:\n- {metric: rubric/j, at_least: 1}", 6, "Write model/rubric/j."),
        ("gates:\n- {metric: rubric/e}", 5, "has no clause"),
        ("  f: {type: ranking, asked: [mrr]}", 4, "unknown key 'asked'"),
        ("gates:\n- {metric: rubric/e, not_worse_than: baseline, within: true}", 5, "true is no number"),
        ("gates:\n- {at_least: 1}", 5, "names no metric"),
        ("gates:\n- {metric: rubric/e, at_least: high}", 5, "Give a valid number"),
        ("gates:\n- {metric: rubric/e, not_worse_than: baseline}", 5, "go together"),
        ("gates:\n- {metric: cost_per_1000, not_worse_than: baseline, within: noise}", 5, "Add `limit:`"),
        ("gates:\n- {metric: rubric/e, at_least: 1, slice: language=dk}", 5, "Did you mean 'language=de'?"),
        ("gates:\n- {metric: rubric/e, at_least: 1, slices: all}", 5, "has no slices"),
        ("gates:\n- {any: [{metric: rubric/x, at_least: 1}]}", 5, "'rubric/x'"),
        ("baseline: default\ngates:\n- {metric: rubric/e, at_least: 1}", 4, "apply to no system"),
        ("select: {rank_by: [rubric/x]}", 4, "'rubric/x'"),
        ("systems:\n  a: []", 5, "a system is a file of outputs"),
    ],
)
def test_a_mistake_is_named_with_its_line_and_mend_and_nothing_is_written(project, loaded, rest, line, words):
    with pytest.raises(InputError) as refusal:
        loaded(OPENING + rest + "\n")
    assert f"my.yaml, line {line}" in str(refusal.value) and words in str(refusal.value)
    assert not (project.folder / ".scoregate").exists()


def test_a_suite_is_named_after_its_file_and_variables_are_filled(loaded):
    found = loaded("cases: ${stem}.jsonl\n", vars={"stem": "cases"})
    assert (found.prepared.plan.name, found.prepared.inputs.index.parts) == ("my", [1])


@pytest.mark.parametrize(
    ("rest", "words"),
    [
        ("gates: [{metric: rubric/e, at_most: 5}]", "beyond its metric's range, which is 0 to 1"),
        ("gates: [{metric: rubric/e, not_worse_than: baseline, within: 5}]", "beyond its metric's range"),
        ("  p: {type: python, function: 'mine:f'}\ngates: [{metric: rubric/p, at_least: 1}]", "no `version`"),
        ("  r: {type: ranking}", "no output in cases.jsonl has a `ranking`"),
        ("baseline: defualt", "Did you mean 'default'?"),
    ],
)
def test_a_suite_that_can_hardly_mean_what_it_says_gets_a_warning(project, loaded, caplog, rest, words):
    project.file("mine.py", "def f(case, output):\n    return 1\n")
    loaded(OPENING + rest)
    assert words in caplog.text


def test_no_stays_a_word(loaded):
    assert loaded(OPENING + JUDGE).prepared.plan.scorers["j"].scale.levels == ("no", "yes")


@pytest.mark.parametrize(
    "path", [*REPOSITORY.glob("examples/*/suite.yaml"), *REPOSITORY.glob("api/commands/starter/*/suite.yaml")], ids=str
)
def test_the_schema_accepts_every_example_and_catches_a_misspelt_key(path):
    validator, suite = Draft202012Validator(suite_schema()), YAML(typ="safe", pure=True).load(path)
    validator.validate(suite)
    assert not validator.is_valid(suite | {"scorers": {"e": {"type": "exact", "case_sensitve": True}}})


def test_a_frozen_suite_takes_other_outputs_and_a_part_of_its_cases_but_no_edit(project):
    def cases(text, expected="a"):
        return [{"id": str(n), "expected": expected, "text": text} for n in range(2)]

    frozen = project.run(cases("a")).report.dataset
    assert project.run(cases("b"), {"limit": 1}, frozen=frozen).report.cases == 1
    assert f"(frozen): the cases are frozen as {frozen}" in project.refusal(cases("a", "b"), frozen=frozen)
