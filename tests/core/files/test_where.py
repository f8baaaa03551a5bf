import pytest

from scoregate.core.files import Source, scan_outputs
from scoregate.core.files.stretches import Stretches
from tests.core.files.saving import cells, delimited, lists_of, parquet, read_outputs, records_of, xlsx

ROWS = [
    {"id": "1", "variant": "a", "heat": 0.5, "on": True, "size": 7, "version": "1.10", "text": "first"},
    {"id": "1", "variant": "b", "heat": 1.0, "on": False, "size": 8, "version": "1.1", "text": "second"},
]
FORMS = {"a.jsonl": ROWS, "a.csv": delimited(cells(ROWS)), "a.parquet": parquet(ROWS), "a.xlsx": xlsx(s=cells(ROWS))}
PAIRS = "query_id,doc_id,score,by\nq,d1,2,a\nq,d2,1,a\nq,d2,3,b\n"


@pytest.mark.parametrize("name", FORMS)
def test_where_picks_the_same_rows_in_every_form(read, name):
    assert [one["text"] for one in read.outputs(name, FORMS[name], where={"Variant": "a", "size": 7})] == ["first"]


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
@pytest.mark.parametrize("where", [{"heat": 0.5}, {"on": True}, {"size": "7"}, {"version": "1.10"}])
def test_numbers_and_booleans_match_and_text_keeps_its_spelling(read, name, where):
    assert [one["text"] for one in read.outputs(name, FORMS[name], where=where)] == ["first"]


def test_a_path_leads_into_objects_and_any_entry_of_a_list_matches(read):
    rows = [{"id": "1", "meta": {"tags": ["a", "b"]}}, {"id": "2", "meta": {"tags": ["a"]}}, {"id": "3", "meta": {}}]
    for name, content in (("c.jsonl", rows), ("c.csv", delimited(cells(rows)))):
        assert [case["id"] for case in read.cases(name, content, where={"meta.tags": "b"})] == ["1"]


def test_where_picks_among_rankings_judgments_and_documents(read):
    assert read.run("r.csv", PAIRS, where={"by": "a"}) == {"q": ["d1", "d2"]}
    assert scan_outputs(read.source("r.csv", PAIRS, where={"by": "b"}), lists_of, ranks=False) == [{"q": ["d2"]}]
    assert read.judgments("j.csv", PAIRS, where={"by": "b"}) == {("q", "d2"): 3}
    assert [one["text"] for one in read.documents("d.jsonl", ROWS, where={"variant": "b"})] == ["second"]


@pytest.mark.parametrize("reader", ["cases", "outputs", "judgments", "documents"])
def test_a_where_that_picks_nothing_is_refused(read, reader):
    assert "none has 'c' in by. Choose values that one row has: by has 'a', 'b'" in read.refusal(
        reader, "a.csv", PAIRS, where={"by": "c"}
    )
    assert "no column 'bye' for `where` to pick by. Did you mean 'by'?" in read.refusal(
        reader, "a.csv", PAIRS, where={"bye": "a"}
    )


def test_where_is_refused_for_trec_rows(read):
    assert "TREC" in read.refusal("run", "a.run", "q Q0 d 1 2.0 bm25\n", where={"tag": "bm25"})


def test_one_of_several_files_may_have_no_such_row_but_needs_the_column(project):
    project.file("all/a.jsonl", ROWS[:1])
    project.file("all/b.jsonl", ROWS[1:])
    [outputs] = read_outputs(Source(path=project.folder / "all", where={"variant": "b"}))
    assert [one["text"] for one in records_of(outputs)] == ["second"]
    assert "picks no row" in project.refusal({"path": "all", "where": {"variant": "c"}})
    project.file("all/c.csv", "id,kind,text\n2,b,third\n")
    assert "c.csv: there is no column 'variant'" in project.refusal({"path": "all", "where": {"variant": "b"}})


def test_a_file_is_picked_from_as_a_whole(read):
    assert len(Stretches.of(read.source("a.jsonl", ROWS * 9, where={"variant": "a"}), "outputs").cut(100).all) == 1
