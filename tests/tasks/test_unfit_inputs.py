"""Inputs that can be scored, but show that the scores do not mean what a gate would take them to."""

import csv
import io

import pytest

import scoregate
from scoregate.core.records import parts

EXACT, BAR = {"e": {"type": "exact"}}, {"metric": "rubric/e", "at_least": 0.9}


@pytest.fixture(params=[parts.PART_BYTES, 600], ids=["one part", "many parts"])
def gate(request, project, monkeypatch):
    """The result of a suite's one gate. The run must replay."""
    monkeypatch.setattr(parts, "PART_BYTES", request.param)

    def result(cases, clause=BAR, request=None, **keys):
        run = project.run(cases, request, gates=[clause], **{"scorers": EXACT} | keys)
        assert scoregate.replay(run.location).to_json() == run.report.to_json()
        return list(run.report.systems.values())[-1].gates[0]

    return result


def answered(count=20, **more):
    return [{"id": n, "input": f"Is {n:03} odd?", "expected": "a", "text": "a", **more} for n in range(count)]


def failed(**more):
    return [{"id": f"f{n}", "input": "q", "error": "down", **more} for n in range(2)]


def as_csv(rows):
    writer = csv.DictWriter(text := io.StringIO(), list({key: None for row in rows for key in row}))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("loss", [{}, {"error": None}], ids=["error", "no output"])
@pytest.mark.parametrize("form", ["jsonl", "csv", "named twice"])
def test_failed_rows_are_not_excused_by_lacking_the_gold_that_all_others_have(gate, project, form, loss):
    rows = answered() + failed(**loss)
    file = project.file("rows.csv", as_csv(rows)) if form == "csv" else project.file("rows.jsonl", rows)
    result = gate(file, **{"systems": {"new": file}} if form == "named twice" else {})
    assert result.verdict == "unknown" and "lacks 'expected' in 2 failed rows" in result.reason


@pytest.mark.parametrize(
    ("column", "keys"),
    [
        ("kind", {"scorers": {"e": {"type": "exact", "only": "kind=training"}}}),
        ("kind", {"slices": ["kind"], "clause": BAR | {"slices": "all"}}),
        ("split", {"request": {"split": "training"}}),
    ],
    ids=["only", "slice", "split"],
)
def test_failed_rows_do_not_leave_a_gates_cases_by_lacking_a_column(gate, column, keys):
    rows = answered(**{column: "training"})
    assert gate(rows + failed(expected="a", **{column: "training"}), **keys).verdict == "pass"  # 20 of 22 is 0.909.
    assert f"lacks '{column}' in 2 failed rows" in gate(rows + failed(expected="a"), **keys).reason


def test_failed_rows_are_not_excused_by_lacking_their_judgments(gate):
    scorers = {"r": {"type": "ranking", "convention": "trec", "metrics": ["mrr"]}}
    rows = answered(ranking=["d"], relevance=["d"]) + failed(expected="a")
    assert "lacks 'relevance'" in gate(rows, BAR | {"metric": "ranking/r/mrr"}, scorers=scorers).reason


@pytest.mark.parametrize(("others", "verdict"), [(18, "pass"), (19, "unknown")])
def test_one_short_row_counts_once_chance_would_pick_the_failed_case_no_more_than_1_time_in_20(gate, others, verdict):
    assert gate(answered(others) + failed()[:1]).verdict == verdict


def test_a_failed_case_without_gold_is_excused_where_an_answered_one_has_none_either(gate):
    assert gate([*answered(), *failed(), {"id": "open", "text": "b"}]).verdict == "pass"


def test_a_failed_case_without_gold_is_excused_where_the_cases_have_their_own_file(gate, project):
    rows = answered() + failed()
    assert gate(rows, systems={"new": project.file("new.jsonl", rows)}).verdict == "pass"


def test_records_in_memory_are_not_taken_for_one_file(project):
    rows = answered() + failed()
    suite = {"cases": rows, "systems": {"new": rows.copy()}, "scorers": EXACT, "gates": [BAR]}
    assert scoregate.run(suite, store=project.folder, inline=True).verdict == "pass"


def test_short_rows_leave_a_failure_and_a_gate_that_needs_no_gold_as_they_are(gate):
    assert gate(answered(text="b") + failed()).verdict == "fail"
    assert gate(answered() + failed(), BAR | {"metric": "coverage"}).verdict == "pass"


def outputs(project, column, said, options=None):
    rows = [{"id": case["id"], "text": "a", column: said(case["id"], case["input"])} for case in answered(40)]
    return {"new": {"path": project.file("new.jsonl", rows), **(options or {})}}


@pytest.mark.parametrize("column", ["input", "question"])
@pytest.mark.parametrize(("stale", "verdict"), [(2, "pass"), (3, "unknown")])
def test_no_gate_passes_if_over_5_percent_of_the_outputs_answer_other_inputs(
    gate, project, caplog, column, stale, verdict
):
    systems = outputs(project, column, lambda n, asked: "An earlier question" if n < stale else asked)
    assert gate(answered(40), systems=systems).verdict == verdict
    assert f"new.jsonl: the input of {stale} outputs is not that of the case, such as '0'" in caplog.text


def test_cases_that_were_numbered_anew_are_noticed_though_no_input_matches(gate, project):
    systems = outputs(project, "input", lambda n, asked: f"Is {n + 1:03} odd?")
    assert "the input of 40 outputs" in gate(answered(40), systems=systems).reason


def test_a_baselines_stale_outputs_make_no_candidate_look_better(gate, project):
    old = [case | {"input": "Another", "text": "b"} for case in answered()]
    systems = {"old": project.file("old.jsonl", old), "new": project.file("new.jsonl", answered())}
    clause = {"metric": "rubric/e", "better_than": "baseline"}
    assert gate(answered(), clause, systems=systems, baseline="old").verdict == "unknown"


@pytest.mark.parametrize(
    ("column", "said", "options"),
    [
        ("input", lambda n, asked: f"Answer briefly.\n\nQ: {asked}\nA:", None),
        ("input", lambda n, asked: f" {asked.upper()}\r\n", None),
        ("input", lambda n, asked: asked[:7] + "…", None),
        ("input", lambda n, asked: [{"role": "user", "content": asked}], None),
        ("input", lambda n, asked: "A paraphrase", {"columns": {"input": None}}),
        ("prompt", lambda n, asked: "v2", None),
    ],
    ids=["template", "respelt", "cut short", "messages", "turned off", "something else"],
)
def test_an_input_in_another_form_is_not_stale(gate, project, caplog, column, said, options):
    assert gate(answered(40), systems=outputs(project, column, said, options)).verdict == "pass"
    assert not caplog.text


def test_a_mapped_input_is_checked_too(gate, project):
    systems = outputs(project, "frage", lambda n, asked: asked if n % 2 else "Alt", {"columns": {"input": "frage"}})
    assert "the input of 20 outputs" in gate(answered(40), systems=systems).reason


def test_only_warns_once_of_a_value_that_differs_only_in_case(gate, caplog):
    rows = [case | {"kind": "Attack" if case["id"] % 2 else "attack"} for case in answered()]
    gate(rows, scorers={"e": {"type": "exact", "only": "kind=attack"}})
    assert caplog.text.count("`only: kind=attack`, which leaves out 'Attack'") == 1
