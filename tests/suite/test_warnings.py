import pytest

import scoregate
from scoregate.core.files.formats import trec

EXACT = {"e": {"type": "exact"}}
RANKING = {"r": {"type": "ranking", "convention": "trec"}}
GROUNDING = {"g": {"type": "grounding"}}


@pytest.mark.parametrize("command", ["rank", "run"])
@pytest.mark.parametrize(("last", "warnings"), [("D1", 1), ("d1", 0)])
def test_a_run_gets_a_warning_unless_one_of_its_documents_is_judged(
    project, caplog, monkeypatch, command, last, warnings
):
    monkeypatch.setattr(trec, "BLOCK_BYTES", 2000)
    rows = "".join(f"{query} Q0 x{n} {n} {-n} s\n" for query in "ab" for n in range(1500))
    qrels, run = project.file("qrels", "a 0 d2 1\nb 0 d1 1\n"), project.file("run", f"{rows}b Q0 {last} 0 -2000 s\n")
    if command == "rank":
        scoregate.rank(project.folder / qrels, project.folder / run)
    else:
        project.run(judgments=qrels, systems={"s": run}, scorers=RANKING | {"again": RANKING["r"]})
    assert caplog.text.count("matches no judged document") == warnings


@pytest.mark.parametrize(("answer", "warnings"), [("[5,2]", 1), ("Sorted: [5, 2].", 1), ("5", 0), ("[2, 5]", 0)])
def test_an_answer_that_spells_its_list_of_references_gets_a_warning(project, caplog, answer, warnings):
    cases = project.file("cases.csv", 'id,expected\n1,"[5, 2]"\n2,"[5, 2]"\n')
    outputs = project.file("s.jsonl", [{"id": number, "text": answer} for number in (1, 2)])
    project.run(cases, systems={"s": outputs}, scorers=EXACT)
    assert caplog.text.count("`lists: false`") == warnings


def test_without_lists_a_cell_is_text_unless_its_field_holds_lists(project, caplog):
    table = 'id,expected,text,shape,contexts\n1,"[5, 2]","[5, 2]",[2],"[""a""]"\n2,"[5, 2]",5,[2],\n'
    run = project.run({"path": project.file("c.csv", table), "lists": False}, scorers=EXACT)
    assert run.measures.filter(metric="rubric/e").sort("case")["numerator"].to_list() == [1, 0]
    [outputs] = run.dataset.systems["default"]
    assert [(one.columns["shape"], one.contexts) for one in outputs] == [("[2]", ["a"]), ("[2]", None)]
    assert "lists: false" not in caplog.text


@pytest.mark.parametrize("column", ["context", "Retrieved Chunks", "docs"])
def test_a_column_that_may_hold_the_missing_contexts_is_named(project, caplog, column):
    row = {"id": "1", "text": "a", column: "a"}
    project.run([row], scorers=EXACT)
    project.run([row, {"id": "2", "text": "a", "contexts": ["a"]}], scorers=GROUNDING)
    project.run({"path": project.file("c.jsonl", [row]), "columns": {"contexts": column}}, scorers=GROUNDING)
    assert "contexts" not in caplog.text
    project.run([row], scorers=GROUNDING)
    assert f"say `columns: {{contexts: {column}}}`" in caplog.text


@pytest.mark.parametrize(
    ("more", "warnings"),
    [({"truth": "b"}, 1), ({"Gold Answer": 7}, 1), ({"truth": ""}, 0), ({"gold_docs": ["d"]}, 0), ({"correct": 1}, 0)],
)
def test_a_column_that_may_hold_the_missing_gold_is_named(project, caplog, more, warnings):
    rows = [{"id": "1", "text": "a", "expected": "a", "truth": "a"}, *({"id": n, "text": "a", **more} for n in "23")]
    project.run(rows, scorers={"r": {"type": "regex", "pattern": "a"}})
    project.run(rows, scorers=EXACT)
    assert (
        caplog.text.count(f"case '2': it has no `expected`, so no answer is held against it. If its '{min(more)}'")
        == warnings
    )
    assert len(caplog.messages) == warnings


def test_contexts_that_stand_with_the_cases_have_to_move_to_the_outputs(project, caplog):
    outputs = project.file("s.jsonl", [{"id": "1", "text": "a"}])
    project.run([{"id": "1", "input": "q", "context": "a"}], systems={"s": outputs}, scorers=GROUNDING)
    assert "move it from cases.jsonl to the outputs" in caplog.text


@pytest.mark.parametrize(
    ("labels", "warnings"),
    [(["fr", "FR", "Fr"], 1), (["ｶﾅ", "カナ"], 1), (["e", "é"], 0), ([1, "1.0"], 1), (["1.1", "1.10"], 0)],
)
def test_slices_that_differ_only_in_spelling_get_a_warning(project, caplog, labels, warnings):
    project.run([{"id": label, "text": "", "kind": label} for label in labels], slices=["kind"])
    assert caplog.text.count("differ only in spelling") == warnings


def test_a_live_system_gets_the_same_warnings(project, caplog):
    project.file("finder.py", "def find(case):\n    return ['D1']\n")
    project.run([{"id": "1", "relevance": ["d1"]}], systems={"s": {"python": "finder:find"}}, scorers=RANKING)
    assert "matches no judged document" in caplog.text
