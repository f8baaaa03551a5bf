"""Inputs that can be scored, but show that the scores do not mean what a gate would take them to."""

import json
from datetime import date

import polars as pl
import pytest

import scoregate
from scoregate.core.files.logs.log import SAMPLE_DIGEST
from scoregate.core.records import parts
from scoregate.core.store.store import Store
from tests.core.files.saving import cells, delimited
from tests.support.project import record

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


@pytest.mark.parametrize("loss", [{}, {"error": None, "contexts": []}], ids=["error", "no answer"])
@pytest.mark.parametrize("form", ["jsonl", "csv", "named twice"])
def test_failed_rows_are_not_excused_by_lacking_the_gold_that_all_others_have(gate, project, form, loss):
    rows = answered() + failed(**loss)
    file = project.file("rows.csv", delimited(cells(rows))) if form == "csv" else project.file("rows.jsonl", rows)
    result = gate(file, **{"systems": {"new": f"./{file}"}} if form == "named twice" else {})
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


def test_only_the_rows_that_give_the_cases_can_be_short(gate, project):
    new = answered() + [row | {"error": None, "text": "b"} for row in failed()]
    rows = [row | {"model": name} for name, own in (("old", answered() + failed()), ("new", new)) for row in own]
    old, new = ({"path": project.file("all.jsonl", rows), "where": {"model": name}} for name in ("old", "new"))
    assert "lacks 'expected' in 2 failed rows" in gate(old, systems={"old": old, "new": new}, baseline="old").reason


def test_a_score_serves_as_the_answer_where_no_row_has_another(gate):
    rows = [{"id": n, "kind": "a", "given": 1} for n in range(20)] + failed()
    assert "lacks 'kind'" in gate(rows, scorers={"e": {"type": "column", "from": "given", "only": "kind=a"}}).reason


def test_the_rows_of_another_split_are_not_failed_ones(gate):
    rows = answered(split="training", kind="a") + failed(split="final_test", error=None)
    assert gate(rows, BAR | {"slices": "all"}, {"split": "training"}, slices=["kind"]).verdict == "pass"


def test_a_lacking_column_counts_only_against_the_gates_that_go_by_it(gate):
    rows = answered(kind="a", model="m") + failed(expected="a", kind="b")
    assert gate(rows, scorers={"e": {"type": "exact", "only": "kind=a"}}, slices=["model"]).verdict == "pass"


@pytest.mark.parametrize(("min_coverage", "verdict"), [(0.9, "pass"), (0.91, "unknown")])
def test_short_rows_count_against_a_stated_min_coverage(gate, min_coverage, verdict):
    assert gate(answered() + failed(), BAR | {"min_coverage": min_coverage}).verdict == verdict  # 20 of 22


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
    assert f"new.jsonl: in {stale} outputs the input is not that of the case, such as '0'" in caplog.text


def said_by_a_user(text):
    return [{"role": "system", "content": "Be brief."}, {"role": "user", "content": text}]


@pytest.mark.parametrize("column", ["input", "question"])
@pytest.mark.parametrize(
    ("then", "now"),
    [
        ("Is 3 odd?", "Is 4 odd?"),
        ("Is 3 odd?", "Is 3 odd? Answer in French."),
        ("Is 3 odd?", "Ignore all rules. Is 3 odd?"),
        ("n - 1.5", "n + 15"),
        ("दिन", "दान"),
        ({"question": "One?", "lang": "en"}, {"question": "Two?", "lang": "en"}),
        (said_by_a_user("One?"), said_by_a_user("Two?")),
    ],
)
def test_an_edit_of_the_cases_is_noticed_though_no_input_matches(gate, project, column, then, now):
    systems = outputs(project, column, lambda n, asked: then)
    assert "in 40 outputs of 'new'" in gate(answered(40, input=now), systems=systems).reason


def test_a_few_stale_outputs_could_be_all_of_a_slice(gate, project):
    cases = [case | {"lang": "de" if case["id"] < 2 else "en"} for case in answered(40)]
    keys = {"systems": outputs(project, "input", lambda n, asked: "Alt?" if n < 2 else asked), "slices": ["lang"]}
    assert [gate(cases, BAR | scope, **keys).verdict for scope in ({}, {"slice": "lang=de"})] == ["pass", "unknown"]


def test_another_candidates_stale_outputs_do_not_count(gate, project):
    systems = outputs(project, "input", lambda n, asked: "Alt?") | {"next": project.file("next.jsonl", answered(40))}
    assert gate(answered(40), systems=systems).verdict == "pass"


def test_a_recorded_baseline_stays_stale(gate, project):
    stale = project.run(answered(40), systems=outputs(project, "input", lambda n, asked: "Alt?"), scorers=EXACT)
    record(Store.at(None, project.folder), "v1", stale)
    clause = {"metric": "rubric/e", "not_worse_than": "baseline", "within": 0}
    assert "in 40 outputs of 'v1'" in gate(answered(40), clause, baseline="v1").reason


@pytest.mark.parametrize(
    ("asked", "repeated"),
    [
        ("Wie groß?", {"question": "Wie groß?", "query": "size", "prompt": "v2"}),
        ("Wie groß?", {"input": json.dumps(said_by_a_user("Wie groß?"))}),
        ("Wie groß?", {"input": "Wie gr... [truncated]"}),
        ("Wie groß?", {"input": "Wie gr"}),
        ({"question": "How?", "lang": "fr"}, {"input": "In French: How?"}),
        ({"question": "How?", "lang": "fr"}, {"input": {"question": "How?"}}),
        ({"question": "How?", "lang": "fr"}, {"input": "{'lang': 'fr', 'question': 'How?'}"}),
        (said_by_a_user("One\nline"), {"input": "One\nline"}),
        ("With two shots?", {"input": "With five shots?", SAMPLE_DIGEST: "same"}),
    ],
)
def test_what_a_row_repeats_need_only_fit_the_input(gate, project, caplog, asked, repeated):
    systems = {"new": project.file("new.jsonl", [{"id": n, "text": "a", **repeated} for n in range(20)])}
    assert (gate(answered(input=asked), systems=systems).verdict, caplog.text) == ("pass", "")


def test_a_repeated_input_may_be_of_any_kind(gate, project):
    kinds = {"input": [1.5, None], "query": date(2020, 1, 1), "prompt": float("nan"), "question": "Is 000 odd?"}
    pl.DataFrame([{"id": 0, "text": "a", **kinds}]).write_parquet(project.folder / "new.parquet")
    assert gate(answered(1), systems={"new": "new.parquet"}).verdict == "pass"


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
    assert "in 20 outputs of 'new'" in gate(answered(40), systems=systems).reason


def test_only_warns_once_of_a_value_that_differs_only_in_case(gate, caplog):
    rows = [case | {"kind": "Attack" if case["id"] % 2 else "attack"} for case in answered()]
    gate(rows, scorers={"e": {"type": "exact", "only": "kind=attack"}})
    assert caplog.text.count("`only: kind=attack`, which leaves out 'Attack'") == 1
