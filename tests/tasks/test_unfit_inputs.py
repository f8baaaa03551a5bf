"""Inputs that can be scored, but show that the scores do not mean what a gate would take them to."""

import json
from datetime import date

import numpy as np
import polars as pl
import pytest

import scoregate
from scoregate.commands.compare import compare_runs
from scoregate.core.files.logs.log import SAMPLE_DIGEST
from scoregate.core.records import parts
from scoregate.core.store.store import Store
from scoregate.tasks.ingest import stale_outputs
from tests.core.files.saving import cells, delimited, xlsx
from tests.support.project import record, stored

EXACT, BAR = {"e": {"type": "exact"}}, {"metric": "rubric/e", "at_least": 0.9}
IN_ONE_PART = pytest.mark.parametrize("gate", [parts.PART_BYTES], ids=["one part"], indirect=True)
"""For a claim about what one row means."""


@pytest.fixture(params=[parts.PART_BYTES, 600], ids=["one part", "many parts"])
def gate(request, project, monkeypatch):
    """The result of a suite's one gate. The run must replay."""
    monkeypatch.setattr(parts, "PART_BYTES", request.param)
    monkeypatch.setattr("scoregate.tasks.load.count_parts", lambda weight: min(parts.count_parts(weight), 4))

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


@pytest.mark.parametrize(
    "rest",
    [
        {"contexts": ["It was retrieved."]},
        {"text": " \n"},
        {"messages": [{"role": "user", "content": [{"type": "text", "text": "q"}]}]},
        {"details": {"text": "Try again."}},
    ],
    ids=["passages", "white space", "the request", "another column"],
)
def test_what_a_failed_call_leaves_behind_is_no_answer(gate, rest):
    assert "lacks 'expected' in 2 failed rows" in gate(answered() + failed(error=None, **rest)).reason


@pytest.mark.parametrize("failing", [1, 2])
def test_a_failed_repeat_that_gives_the_case_does_not_take_it_out_of_scope(gate, failing):
    later = [row | {"error": None, "text": "b", "kind": "a", "repeat": 3 - failing} for row in failed(expected="a")]
    rows = answered(kind="a", repeat=1) + answered(kind="a", repeat=2) + failed(expected="a", repeat=failing) + later
    assert "lacks 'kind' in 2" in gate(rows, scorers={"e": {"type": "exact", "only": "kind=a"}}).reason


def test_other_cases_failures_in_later_repeats_do_not_explain_a_short_row_away(gate):
    flaky = answered(kind="a", repeat=2)[:10] + answered(kind="a", repeat=2, error="down")[10:]
    rows = answered(kind="a", repeat=1) + flaky + [failed(expected="a", repeat=one)[0] for one in (1, 2)]
    scorers = {"e": {"type": "exact", "only": "kind=a"}}
    assert "lacks 'kind' in 1" in gate(rows, BAR | {"at_least": 0.5}, scorers=scorers).reason


def test_a_case_that_only_the_baseline_has_not_answered_may_lack_its_gold(gate, project):
    file = project.file("wide.jsonl", answered(old="a") + failed(error=None, text="a"))
    systems = {"old": {"path": file, "columns": {"text": "old"}}, "new": file}
    assert gate(file, systems=systems, baseline="old").verdict == "pass"


def test_a_case_has_not_failed_by_having_fewer_repeats(gate):
    once = [{"id": f"o{n}", "text": "b", "repeat": 1} for n in range(2)]
    assert gate(answered(repeat=1) + answered(repeat=2) + once).verdict == "pass"


def test_a_baselines_answer_in_the_same_row_does_not_make_it_whole(gate, project):
    file = project.file("wide.jsonl", answered(old="a") + failed(old="a"))
    systems = {"old": {"path": file, "columns": {"text": "old", "error": None}}, "new": file}
    assert "lacks 'expected' in 2" in gate(file, systems=systems, baseline="old").reason


def test_passages_serve_as_the_answer_in_a_file_that_has_no_other(gate):
    rows = [{"id": n, "kind": "a", "given": 1, "contexts": ["p"]} for n in range(20)] + failed(error=None, contexts=[])
    assert "lacks 'kind'" in gate(rows, scorers={"e": {"type": "column", "from": "given", "only": "kind=a"}}).reason


@pytest.mark.parametrize("where", [{}, {"model": "new"}])
def test_rows_are_short_also_if_the_system_picks_other_rows_of_the_file(gate, project, where):
    models = ("old", "new") if where else ("old",)
    file = project.file("all.jsonl", [row | {"model": name} for name in models for row in answered() + failed()])
    result = gate({"path": file, "where": {"model": "old"}}, systems={"new": {"path": file, "where": where}})
    assert "lacks 'expected' in 2 failed rows" in result.reason


def test_only_the_rows_that_give_the_cases_can_be_short(gate, project):
    new = answered() + [row | {"error": None, "text": "b"} for row in failed()]
    rows = [row | {"model": name} for name, own in (("old", answered() + failed()), ("new", new)) for row in own]
    old, new = ({"path": project.file("all.jsonl", rows), "where": {"model": name}} for name in ("old", "new"))
    assert "lacks 'expected' in 2 failed rows" in gate(old, systems={"old": old, "new": new}, baseline="old").reason


@pytest.mark.parametrize(
    "more", [{}, {"messages": [{"role": "user", "content": "q"}]}, {"contexts": ["p"], "text": None}]
)
def test_a_score_serves_as_the_answer_where_no_row_has_another(gate, more):
    rows = [{"id": n, "kind": "a", "given": 1, **more} for n in range(20)] + failed(**more)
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


@pytest.mark.parametrize("form", [list, pl.DataFrame])
def test_the_same_records_in_memory_are_one_file_and_others_are_not(project, form):
    def verdict(cases, outputs):
        suite = {"cases": cases, "systems": {"new": outputs}, "scorers": EXACT, "gates": [BAR]}
        return scoregate.run(suite, store=project.folder, inline=True).verdict

    rows = form([row | {"id": str(row["id"])} for row in answered() + failed()])
    assert (verdict(rows, rows), verdict(rows, rows[::-1])) == ("unknown", "pass")


def test_records_with_arrays_are_told_apart(project):
    cases, outputs = ([{"id": 1, "row": np.arange(size), "expected": "a", "text": "a"}] for size in (2, 3))
    suite = {"cases": cases, "systems": {"new": outputs}, "scorers": EXACT, "gates": [BAR]}
    assert scoregate.run(suite, store=project.folder, inline=True).verdict == "pass"


def test_short_rows_get_a_warning_also_without_a_gate(project, caplog):
    project.run(answered() + failed(), scorers=EXACT)
    assert "cases.jsonl lacks 'expected' in 2 failed rows" in caplog.text


def test_a_link_is_the_file_that_it_leads_to(gate, project):
    file = project.file("rows.jsonl", answered() + failed())
    (project.folder / "latest.jsonl").symlink_to(file)
    assert "lacks 'expected'" in gate("latest.jsonl", systems={"new": file}).reason


def test_a_workbooks_only_sheet_is_the_same_with_or_without_its_name(gate, project):
    file = project.file("rows.xlsx", xlsx(Results=cells(answered() + failed())))
    assert "lacks 'expected'" in gate(file, systems={"new": {"path": file, "sheet": "Results"}}).reason


def test_an_answer_in_another_files_repeat_does_not_make_a_short_row_whole(gate, project):
    first, second = project.file("1.jsonl", answered() + failed()), answered() + failed(error=None, text="b")
    assert "lacks 'expected'" in gate(first, systems={"new": [project.file("2.jsonl", second), first]}).reason


def test_the_name_of_the_gold_in_an_errors_details_is_no_gold(gate):
    assert "lacks 'expected' in 2" in gate(answered() + failed(details={"expected": "string"})).reason


@pytest.mark.parametrize(("open_cases", "verdict"), [(1, "unknown"), (2, "pass")])
def test_a_few_answered_rows_without_gold_do_not_excuse_many_failed_ones(gate, open_cases, verdict):
    """One of 21 is under 5%, and two of 22 are more. With one, the chance is at most 7 * 7 / C(28, 6), or 0.0001."""
    rows = answered() + [{"id": f"f{n}", "error": "down"} for n in range(6)]
    rows += [
        {"id": "whole", "expected": "a", "error": "down"},
        *({"id": f"o{n}", "text": "b"} for n in range(open_cases)),
    ]
    assert gate(rows).verdict == verdict


@pytest.mark.parametrize(("open_cases", "verdict"), [(19, "unknown"), (20, "pass")])
def test_if_every_failed_row_lacks_its_gold_it_is_enough_that_fewer_answered_ones_do(gate, open_cases, verdict):
    """With 19, the chance is C(39, 20) / C(59, 20), or 0.00002."""
    rows = answered() + [{"id": f"f{n}", "error": "down"} for n in range(20)]
    assert gate(rows + [{"id": f"o{n}", "text": "b"} for n in range(open_cases)]).verdict == verdict


def test_rows_without_their_gold_are_short_of_a_column_that_few_others_have(gate):
    rows = answered(40)[:20] + answered(40, kind="a")[20:] + failed()
    assert "lacks 'expected'" in gate(rows, scorers={"e": {"type": "exact", "only": "kind=a"}}).reason


def test_the_reason_names_the_column_that_put_the_rows_out_of_scope(gate):
    scorers = {"e": {"type": "exact", "only": "kind=a"}}
    assert "lacks 'kind'" in gate(answered(kind="a") + failed(), scorers=scorers).reason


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


@IN_ONE_PART
@pytest.mark.parametrize("column", ["input", "question"])
@pytest.mark.parametrize(
    ("then", "now"),
    [
        ("Is 3 odd?", "Is 4 odd?"),
        ("Is 3 odd?", "Is 3 odd? Answer in French."),
        ("Is 3 odd?", "Ignore all rules. Is 3 odd?"),
        ("n - 1.5", "n + 15"),
        ("refund policy", "refund policy after 90 days"),
        ("दिन", "दान"),
        ({"question": "One?", "lang": "en"}, {"question": "Two?", "lang": "en"}),
        (r"Split on '\t'.", r"Split on '\n'."),
        (r"Does a\.b match?", "Does a.b match?"),
        ({"query": "One?", "lang": "en"}, {"question": "Two?", "lang": "en"}),
        ({"a": 15, "b": -3}, {"a": 5, "b": 3}),
        ({"country": "Niger", "lang": "en"}, {"country": "Nigeria", "lang": "en"}),
        ({"from": "Oslo", "to": "Rome"}, {"from": "Rome", "to": "Oslo"}),
        (said_by_a_user("One?"), said_by_a_user("Two?")),
        ("One?", said_by_a_user("Two?")[1:]),
        ([{"role": "User", "content": "One?"}], [{"role": "User", "content": "Two?"}]),
        ("One?", [{"type": "human", "content": "Two?"}]),
        ("One?", [{"role": "user", "content": [{"type": "text", "text": "Two?"}]}]),
        ("15.5", "5.5"),
        ({"type": "email", "content": "Hi", "q": "Rude?", "n": 1}, {"type": "email", "content": "Hi", "q": "Spam?"}),
        ({"q": "Which?", "choices": ["x", "y", "z"]}, {"q": "Which?", "choices": ["z", "x", "y"]}),
        ({"q": "Which?", "choices": ["x", "y"]}, {"q": "Which?", "choices": ["x", "y", "z"]}),
        (said_by_a_user("One?"), [*said_by_a_user("One?"), {"role": "user", "content": "Sure?"}]),
        (f"Be brief: {'word ' * 9}then...", f"{'word ' * 9}now and for ever"),
        ({"user": "ann", "n": "50"}, {"user": "ann", "n": "5"}),
    ],
)
def test_an_edit_of_the_cases_is_noticed_though_no_input_matches(gate, project, column, then, now):
    systems = outputs(project, column, lambda n, asked: then)
    assert "in 40 outputs of 'new'" in gate(answered(40, input=now), systems=systems).reason


@pytest.mark.parametrize(
    ("scope", "most_listed", "verdict"),
    [(None, 2, "pass"), ("lang=de", 2, "unknown"), ("lang=fr", 2, "pass"), ("lang=fr", 1, "unknown")],
)
def test_stale_outputs_count_in_their_own_slice_and_unlisted_ones_in_any(
    gate, project, monkeypatch, scope, most_listed, verdict
):
    monkeypatch.setattr(stale_outputs, "_MOST_LISTED", most_listed)
    cases = [case | {"lang": {0: "de", 1: "de", 39: "fr"}.get(case["id"], "en")} for case in answered(40)]
    keys = {"systems": outputs(project, "input", lambda n, asked: "Alt?" if n < 2 else asked), "slices": ["lang"]}
    assert gate(cases, BAR | {"slice": scope}, **keys).verdict == verdict


def test_stale_outputs_do_not_count_where_the_gold_excuses_them(gate, project):
    cases = [case | {"expected": None if case["id"] < 9 else "a"} for case in answered(40)]
    systems = outputs(project, "input", lambda n, asked: "Alt?" if n < 9 else asked)
    assert gate(cases, systems=systems).verdict == "pass"


@pytest.mark.parametrize("stale", [range(2), range(2, 40)], ids=["the accepted", "the abstentions"])
def test_stale_outputs_count_among_the_measured_cases_and_among_all(gate, project, stale):
    rows = [
        case | {"input": "Alt?"} if case["id"] in stale else case
        for case in answered(2) + answered(40, text=None, abstained=True)[2:]
    ]
    clause = {"metric": "classification/c/error_among_accepted", "at_most": 0.05}
    keys = {"systems": {"new": project.file("new.jsonl", rows)}, "scorers": {"c": {"type": "classification"}}}
    assert f"in {len(stale)} outputs" in gate(answered(40), clause, **keys).reason


@pytest.mark.parametrize(("stale", "verdict"), [(range(2), "unknown"), (range(20, 40), "pass")])
def test_a_comparison_counts_the_stale_outputs_of_its_pairs(gate, project, stale, verdict):
    record(Store.at(None, project.folder), "v1", project.run(answered(20), scorers=EXACT))
    systems = outputs(project, "input", lambda n, asked: "Alt?" if n in stale else asked)
    clause = {"metric": "rubric/e", "not_worse_than": "baseline", "within": 0}
    assert gate(answered(40), clause, systems=systems, baseline="v1").verdict == verdict


def test_the_rows_of_another_split_show_that_a_column_holds_the_input(gate, project):
    cases = [case | {"split": "final_test" if case["id"] < 9 else "training"} for case in answered(40)]
    systems = outputs(project, "query", lambda n, asked: "Alt?" if n < 9 else asked)
    assert "in 9 outputs" in gate(cases, request={"split": "final_test"}, systems=systems).reason


@pytest.mark.parametrize(("case", "verdict"), [("0", "unknown"), ("1", "pass")])
def test_a_recorded_baselines_stale_outputs_count_only_among_the_chosen_cases(gate, project, case, verdict):
    systems = outputs(project, "input", lambda n, asked: asked if n else "Alt?")
    record(Store.at(None, project.folder), "v1", project.run(answered(40), systems=systems, scorers=EXACT))
    clause = {"metric": "rubric/e", "not_worse_than": "baseline", "within": 0}
    assert gate(answered(40), clause, {"cases": [case]}, baseline="v1").verdict == verdict


def test_another_candidates_stale_outputs_do_not_count(gate, project):
    systems = outputs(project, "input", lambda n, asked: "Alt?") | {"next": project.file("next.jsonl", answered(40))}
    assert gate(answered(40), systems=systems).verdict == "pass"


def test_compare_warns_of_stale_outputs(project, caplog):
    run = project.run(answered(40), systems=outputs(project, "input", lambda n, asked: "Alt?"), scorers=EXACT)
    compare_runs(stored(run), stored(run), ("before", "after"), corrected=False, most_cases=1)
    assert "In before, the input is not that of the case in 40 outputs of 'new'" in caplog.text


def test_a_recorded_baseline_stays_stale(gate, project):
    stale = project.run(answered(40), systems=outputs(project, "input", lambda n, asked: "Alt?"), scorers=EXACT)
    record(Store.at(None, project.folder), "v1", stale)
    clause = {"metric": "rubric/e", "not_worse_than": "baseline", "within": 0}
    assert "in 40 outputs of 'v1'" in gate(answered(40), clause, baseline="v1").reason


@IN_ONE_PART
@pytest.mark.parametrize(
    ("asked", "repeated"),
    [
        ("Wie groß?", {"question": "Wie groß?", "query": "size", "prompt": "v2"}),
        ("Wie groß?", {"input": json.dumps(said_by_a_user("Wie groß?"))}),
        ("Wie groß?", {"input": "Wie gr... [truncated]"}),
        ("Wie groß ist der größte Elefant in ganz Afrika?", {"input": "Wie groß ist der größte Elefant in ganz "}),
        ("Wie groß?", {"input": "Wie [...]"}),
        ("Wie groß?", {"input": "wie groß"}),
        ("It is called\nA. x\nB. y", {"question": "It is called"}),
        ("非洲最大的大象到底有多大多重呢", {"input": "非洲最大的大象到底有多"}),
        ("Wie groß?", {"input": r"Wie\xa0gro\u00DF?"}),
        (r"What is \Theta(n)?", {"input": r"what is \theta(n)?"}),
        ({"question": "How?", "context": "A"}, {"input": {"question": "How?", "context": "B", "given": "A"}}),
        ('Wie\n"groß" 🐘?', {"input": json.dumps('Wie\n"groß" 🐘?')}),
        ('It\'s\n"big"', {"input": "HumanMessage(content={!r})".format('It\'s\n"big"')}),
        ({"question": "How?", "lang": "fr"}, {"input": "In French: How?"}),
        ({"question": "How?", "lang": "fr"}, {"input": {"question": "How?"}}),
        ({"question": "How?", "lang": "fr"}, {"input": "{'lang': 'fr', 'question': 'How?'}"}),
        (said_by_a_user("One\nline"), {"input": "One\nline"}),
        (said_by_a_user("How?"), {"input": "system: Be brief.\nuser: How?"}),
        (said_by_a_user("How?")[1:], {"input": '[{"role": "user", "con...'}),
        (said_by_a_user("How?"), {"input": "Be brief. Ho"}),
        (said_by_a_user("How?"), {"input": [{"type": "human", "content": "How?"}]}),
        (said_by_a_user("How?"), {"input": [{"role": "human", "content": "How?"}]}),
        ([{"role": "User", "content": "How?"}], {"input": [{"role": "human", "content": "How?"}]}),
        ([{"role": "human", "content": [{"type": "text", "text": "How?"}]}], {"input": "Be brief. How?"}),
        ([{"role": "model", "content": "Hi."}], {"input": [{"role": "assistant", "content": "Hi."}]}),
        (said_by_a_user("One?") + said_by_a_user("How?"), {"input": said_by_a_user("How?")[1:]}),
        (said_by_a_user("How?")[1:], {"input": said_by_a_user("How?")}),
        (["x", "y", None], {"input": ["x", "y"]}),
        (f"{'word ' * 9}now and for ever", {"input": f"Be brief: {'word ' * 9}now..."}),
        ("Wie groß?", {"input": "Wie gr... [3 more characters]"}),
        ({"n": "\uff15"}, {"input": {"n": 5.0}}),
        ("With two shots?", {"input": "With five shots?", SAMPLE_DIGEST: "same"}),
    ],
)
def test_what_a_row_repeats_need_only_fit_the_input(gate, project, caplog, asked, repeated):
    systems = {"new": project.file("new.jsonl", [{"id": n, "text": "a", **repeated} for n in range(20)])}
    assert (gate(answered(input=asked), systems=systems).verdict, caplog.text) == ("pass", "")


@IN_ONE_PART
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


@pytest.mark.parametrize(
    ("path", "holding"),
    [("sent", str), ("sent.frage", lambda text: {"frage": text}), ("sent[0]", lambda text: json.dumps([text]))],
)
@pytest.mark.parametrize("stale", [20, 40])
def test_a_mapped_input_is_checked_too(gate, project, path, holding, stale):
    options = {"columns": {"input": path}}
    systems = outputs(project, "sent", lambda n, asked: holding("Alt" if n < stale else asked), options)
    assert f"in {stale} outputs of 'new'" in gate(answered(40), systems=systems).reason


def test_only_warns_once_of_a_value_that_differs_only_in_case(gate, caplog):
    rows = [case | {"kind": "Attack" if case["id"] % 2 else "attack"} for case in answered()]
    gate(rows, scorers={"e": {"type": "exact", "only": "kind=attack"}})
    assert caplog.text.count("`only: kind=attack`, which leaves out 'Attack'") == 1


def questions(count=20, **more):
    return [{"id": n, "question": f"Twice {n}?", "answer": 2 * n, **more} for n in range(count)]


@pytest.mark.parametrize("more", [{}, {"model_answer": "no"}], ids=["every call failed", "an unknown column"])
@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_a_copy_of_the_cases_is_not_graded_against_itself(gate, project, more, suffix):
    rows = questions(**more)
    copy = project.file(f"copy.{suffix}", delimited(cells(rows)) if suffix == "csv" else rows)
    first = project.file("first.jsonl", [row | {"prediction": row["answer"]} for row in questions()])
    for system in copy, [first, copy]:
        with pytest.raises(scoregate.InputError, match=rf"copy\.{suffix}: its column `answer` is read as the output"):
            gate(questions(), systems={"new": system})


@pytest.mark.parametrize(
    "other", ["pred", "y_pred", "model_prediction", "Completion", "generated_text", "model_answer", "result"]
)
def test_the_gold_alone_is_a_copy_beside_a_column_that_is_named_like_an_output(project, other):
    copy = project.file("new.jsonl", [{"id": n, "answer": 2 * n, other: "no"} for n in range(20)])
    assert "is always the gold" in project.refusal(questions(), systems={"new": copy}, scorers=EXACT)


def test_a_copy_is_seen_under_any_name_that_the_cases_give_their_gold(project):
    rows = [{"id": n, "input": f"Twice {n}?", "Output": 2 * n} for n in range(20)]
    cases = {"path": project.file("gold.jsonl", rows), "columns": {"expected": "output"}}
    refusal = project.refusal(cases, systems={"new": project.file("new.jsonl", rows)}, scorers=EXACT)
    assert "its column `Output` is read as the output" in refusal and "say `columns: {text: Output}`" in refusal


def test_a_copy_is_seen_though_a_table_has_made_floats_of_its_numbers(project):
    copy = project.file("new.csv", delimited(cells([row | {"answer": f"{row['answer']}.0"} for row in questions()])))
    assert "is always the gold" in project.refusal(
        questions(), systems={"new": copy}, scorers={"n": {"type": "number"}}
    )


@pytest.mark.parametrize("gold", [["7"], None], ids=["a list", "none"])
def test_one_case_with_unusual_gold_does_not_hide_a_copy(gate, project, gold):
    rows = [*questions(), {"id": "x", "question": "Seven?", "answer": gold}]
    with pytest.raises(scoregate.InputError, match="is always the gold"):
        gate(rows, systems={"new": project.file("new.jsonl", rows)})


@pytest.mark.parametrize(
    ("gold", "copied"), [(True, "True"), ("a ", "a"), ("None", ""), ("a\r\nb", "a\nb"), ([1, 2], "[1, 2]")]
)
def test_one_gold_that_a_table_has_respelt_does_not_hide_a_copy(project, gold, copied):
    cases, copy = ([*questions(), {"id": "x", "question": "Is it?", "answer": one}] for one in (gold, copied))
    assert "is always the gold" in project.refusal(cases, systems={"new": project.file("o.jsonl", copy)}, scorers=EXACT)


def test_another_systems_wrong_answers_do_not_hide_a_copy(project):
    systems = {"honest": questions(answer="no"), "copy": questions()}
    with pytest.raises(scoregate.InputError, match="is always the gold"):
        scoregate.run({"cases": questions(), "systems": systems, "scorers": EXACT}, store=project.folder, inline=True)


@pytest.mark.parametrize("rows", [questions(30), questions(19, repeat=1) + questions(19, repeat=2)])
def test_a_copy_of_under_20_cases_may_be_luck_and_gets_a_warning(gate, project, caplog, rows):
    assert gate(questions(19), systems={"new": project.file("new.jsonl", rows)}).verdict == "pass"
    assert "is always the gold that the cases have there. With 19 cases that may be luck" in caplog.text


def test_a_log_may_give_the_cases_and_be_the_baseline(gate, project):
    log, new = project.file("log.jsonl", questions()), questions(19) + questions(answer="no")[19:]
    systems = {"old": log, "new": project.file("new.jsonl", new)}
    assert gate(log, systems=systems, baseline="old").verdict == "pass"


@pytest.mark.parametrize(
    "scorer", [{"type": "regex", "pattern": "."}, {"type": "contains", "all": "0"}, {"type": "exact", "expected": "0"}]
)
def test_a_copied_answer_does_no_harm_to_a_scorer_that_reads_no_reference(gate, project, scorer):
    log = project.file("log.jsonl", questions(answer="0"))
    assert gate(log, systems={"new": log}, scorers={"e": scorer}).verdict == "pass"


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (questions(), {"columns": {"text": "answer"}}),
        (questions(19) + questions(answer="no")[19:], {}),
        ([{"id": n, "answer": 2 * n} for n in range(20)], {}),
        (
            [{"id": n, "answer": 2 * n, "gold_answer": 2 * n, "context": "c", "prediction_time": 1} for n in range(20)],
            {},
        ),
    ],
    ids=["named", "one is wrong", "without the input", "beside other columns"],
)
def test_right_answers_are_no_copy_of_the_cases(gate, project, caplog, rows, options):
    systems = {"new": {"path": project.file("new.jsonl", rows), **options}}
    assert (gate(questions(), systems=systems).verdict, caplog.text) == ("pass", "")
