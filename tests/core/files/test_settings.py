import json

import pytest

from scoregate.core.files import read_settings
from scoregate.suite.model import read_suite

SUITE = """\
name: café
scorers:
  ok: {type: column, levels: [No, Yes], reads_gold: false}
gates:
  - metric: rubric/ok
    at_least: 0.5
"""
DATA = {
    "name": "café",
    "scorers": {"ok": {"type": "column", "levels": ["No", "Yes"], "reads_gold": False}},
    "gates": [{"metric": "rubric/ok", "at_least": 0.5}],
}
SAVED = {
    "plain": SUITE,
    "notepad": SUITE.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": SUITE.replace("\n", "\r\n").encode("utf-16"),
    "cp1252": SUITE.encode("cp1252"),
    "markers": f"---\n{SUITE}...\n",
    "comments": "# ours\n\n" + SUITE.replace("\n", "  # why\n").rstrip(),
    "capitals": SUITE.replace("false", "FALSE"),
    "json": json.dumps(DATA),
    "json with tabs": json.dumps(DATA, indent="\t", ensure_ascii=False),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_suite_reads_the_same_however_it_was_saved(read, content):
    assert read.suite("suite.yaml", content) == DATA


def test_words_codes_and_dates_stay_as_typed(read):
    data = read.suite("s.yaml", "a: [on, 007, 1.10, 12:30, 2024-03-01, 1_000, '5', 5, ~]\n1: x\n")
    assert data == {"a": ["on", "007", "1.10", "12:30", "2024-03-01", "1_000", "5", 5, None], "1": "x"}


def test_a_number_keeps_its_spelling_as_text_and_its_value_as_data(read):
    content = """
    cases: c.csv
    scorers:
      same: {type: exact, expected: 1.10}
      cheap: {type: constraint, attribute: price, test: member_of, against: {value: [19.90, 2E3, '1.50', 007]}}
    """
    suite, *_ = read_suite(read.path("s.yaml", content), {})
    assert suite.scorers["same"].expected == ("1.10",)
    assert suite.scorers["cheap"].against.value == [19.9, 2000, "1.50", "007"]


def test_aliases_and_merges_are_spelt_out_as_copies(read):
    data = read.suite("s.yaml", "a: &a {k: 1, m: [x]}\nb: {<<: *a, k: 2}\n")
    assert data["b"] == {"k": 2, "m": ["x"]}
    assert data["b"]["m"] is not data["a"]["m"]


def test_a_variable_fills_a_value_and_cannot_add_keys(read):
    data = read.suite("s.yaml", "a: {path: ${dir}/c.csv, k: ${k}}\nb: $${dir}\n", dir="x, y: z", k="5")
    assert data == {"a": {"path": "x, y: z/c.csv", "k": 5}, "b": "${dir}"}


def test_each_key_knows_its_line(read):
    settings = read_settings(read.path("s.yaml", SUITE), {})
    assert settings.line(["gates", 0, "at_least"]) == 6
    assert settings.line(["scorers", "ok", "column", "levels"]) == 3


@pytest.mark.parametrize(
    ("content", "start", "hint"),
    [
        ("a: 1\nb: 2\na: 3\n", "line 3: the key 'a' stands twice; it is also at line 1", "Keep one"),
        ('{"a": 1,\n"a": 2}', "line 2: the key 'a' stands twice", "Keep one"),
        ("a:\n\tb: 1\n", "line 2: the YAML is malformed", "Indent with spaces"),
        ("a:\xa01\nb: 2\n", "line 2: the YAML is malformed", "Line 1 has a no-break space"),
        ('// ours\n{\n"a": 1}', "line 3: the YAML is malformed", "Start a comment with #"),
        ("a: 1\nrubric: Rate this: is it good?\n", "line 2: the YAML is malformed", "single quotes"),
        ('a: "C:\\Users\\me"\n', "line 1: the YAML is malformed", "single quotes"),
        ("a: 1\nprompt: {{ input }}\n", "line 2: a key is a list or a mapping", "Quote a value"),
        ("a: 1\nb: ${model}\n", "line 2: the variable `${model}` has no value", "--var model=VALUE"),
        ("a: !!python/name:len x\n", "line 1: the tag", "Quote"),
        ("a: &a [*a]\n", "line 1: no finished value has the anchor &a", "Quote"),
        ("a: 1\n---\nb: 2\n", "line 2: a second document", "one suite"),
        ("# nothing\n", "line 1: the file is empty", "scoregate init"),
        ("- a\n", "line 1: the file is not a mapping", "scoregate init"),
    ],
)
def test_a_bad_suite_is_refused_with_its_line_and_mend(read, content, start, hint):
    message = read.refusal("suite", "s.yaml", content)
    assert message.startswith(start)
    assert hint in message
