import random

import pytest

from scoregate.core.files import Source, read_judgments, scan_outputs, scanning
from scoregate.core.files.formats import delimited, trec
from tests.core.files import saving
from tests.core.files.saving import cells, lists_of, parquet, read_outputs, xlsx

RUN = "q1 Q0 7 2 1.5 s\nq1 Q0 007 1 2.5 s\nq2 Q0 a 1 -1 s\n"
LISTS = {"q1": ["007", "7"], "q2": ["a"]}
QRELS = "q1 0 7 2\nq1 0 007 0\nq2 0 a -1\n"
GRADES = {("q1", "7"): 2, ("q1", "007"): 0, ("q2", "a"): -1}

UNTIDY = {
    "tidy": lambda text: text,
    "tabs": lambda text: text.replace(" ", "\t"),
    "tabs and spaces": lambda text: text.replace(" ", "\t", 2).replace(" ", " \t "),
    "padding": lambda text: "  " + text.replace(" ", "   ").replace("\n", " \r\n  "),
    "blank lines": lambda text: text.replace("\n", "\n\n"),
    "comment lines": lambda text: "# one two three four five\n" + text.replace("\n", "\n  # a b c\n", 1),
    "comments after rows": lambda text: text.replace("\n", " # seen\n"),
    "decimal commas": lambda text: text.replace(".", ","),
}


@pytest.mark.parametrize("untidy", UNTIDY.values(), ids=UNTIDY)
def test_an_untidy_trec_file_reads_as_the_tidy_one_and_stays_columnar(read, monkeypatch, untidy):
    monkeypatch.delattr(trec.Trec, "_irregular")
    assert read.run("run", untidy(RUN)) == LISTS
    assert read.judgments("qrels", untidy(QRELS)) == GRADES


@pytest.mark.parametrize("untidy", UNTIDY.values(), ids=UNTIDY)
@pytest.mark.parametrize("more", ["x", "12 0.5 ms", "Q01 0 query text score", "判定 #"])
@pytest.mark.parametrize("rows", [{0}, {2}, {0, 1, 2}], ids=["first", "last", "all"])
def test_fields_after_a_runs_tag_are_ignored_and_the_run_stays_columnar(read, monkeypatch, untidy, more, rows):
    monkeypatch.delattr(trec.Trec, "_irregular")
    run = "".join(row + f" {more}" * (number in rows) + "\n" for number, row in enumerate(RUN.splitlines()))
    assert read.run("run", untidy(run)) == LISTS


def test_fields_after_the_tag_are_ignored_in_any_run_and_in_no_qrels(read):
    assert read.run("run", RUN.replace("s\n", "s x\n").replace(" ", "\xa0")) == LISTS
    assert read.run("run", RUN.replace("s\n", "2024 x\n", 2).replace("Q0", "0").replace(" ", "\t")) == LISTS
    assert read.refusal("judgments", "qrels", QRELS + "q2 0 b 1 x\n").startswith("line 4: the row has 5 fields")


def test_docno_wins_over_docid(read):
    run = ",qid,docid,docno,rank,score,query\n0,q,11,a,0,2.5,x\n1,q,12,b,1,1.5,x\n"
    assert read.run("r.csv", run) == {"q": ["a", "b"]}
    assert read.run("r.csv", run, columns={"document": "docid"}) == {"q": ["11", "12"]}
    assert read.run("r.jsonl", [{"id": "q", "ranking": [{"docid": 11, "docno": "a"}]}]) == {"q": ["a"]}
    assert read.judgments("j.csv", "qid,docid,docno,label\nq,11,a,2\n") == {("q", "a"): 2}
    assert read.documents("d.csv", "docid,docno,text\n11,a,x\n") == [{"id": "a", "text": "x", "docid": 11}]
    assert read.documents("d.csv", "id,docno\n11,a\n") == [{"id": "11", "docno": "a"}]


@pytest.mark.parametrize("column", ["relevant", "is_relevant", "Is Relevant"])
@pytest.mark.parametrize(("yes", "no"), [(1, 0), (True, False), ("Yes", "no")])
def test_a_grade_may_be_a_yes_or_no_called_relevant(read, column, yes, no):
    rows = [{"qid": "q", "doc_id": "a", column: yes}, {"qid": "q", "doc_id": "b", column: no}]
    nested = [{"id": "q", "relevance": [{"id": "a", column: yes}, {"id": "b", column: no}]}]
    for content in (rows, nested, parquet(rows), xlsx(data=cells(rows)), saving.delimited(cells(rows))):
        assert read.judgments("judgments", content) == {("q", "a"): 1, ("q", "b"): 0}


def test_a_score_beside_relevant_is_the_grade_with_a_warning(read, caplog):
    assert read.judgments("j.csv", "qid,doc_id,score,relevant\nq,a,3,yes\n") == {("q", "a"): 3}
    assert "columns: {grade: relevant}" in caplog.text


@pytest.mark.parametrize("name", ["#tag", "a#b", '"a', "a,b", "x^", "NA", "判定"])
@pytest.mark.parametrize("space", [" ", "  ", "\xa0"], ids=repr)
def test_a_trec_id_may_hold_anything_but_white_space(read, name, space):
    query = name.lstrip("#")
    rows = f"{query} Q0 {name} 1 2 s\nq2 Q0 b 1 2 s\n".replace(" ", space)
    assert read.run("run", rows) == {query: [name], "q2": ["b"]}


@pytest.mark.parametrize(
    "content",
    [
        "q1\t7\t2\nq1\t007\t1\nq2\ta\t1\n",
        "Query ID;Doc ID;Score\nq1;7;1,5\nq1;007;2,5\nq2;a;−1\n",
        "qid,corpus_id,rank,text\nq1,7,2,some\nq1,007,1,passage\n\nq2,a,1.0,\n",
        'topic,docno,score,text\nq1,7,1.5,"two\nlines"\nq1,007,2.5,x\nq2,a,1,y\n',
        "qid Q0 docno rank score tag\n" + RUN,
        {"q1": {"7": 1.5, "007": 2.5}, "q2": {"a": 1}},
        {"q1": ["007", 7], "q2": ["a"]},
        [{"id": "q1", "ranking": [{"id": "007"}, {"doc_id": 7, "score": 9}]}, {"id": "q2", "ranking": {"a": 1}}],
        [{"qid": query, "docid": item, "score": -n} for query in LISTS for n, item in enumerate(LISTS[query])],
        xlsx(run=[["qid", "docid", "score"], ["q1", 7, 1.5], ["q1", "007", 2.5], ["q2", "a", 1]]),
    ],
    ids=["ms marco", "excel", "ranks", "passages", "header", "nested", "nested lists", "records", "rows", "xlsx"],
)
def test_one_run_in_every_form(read, content):
    assert read.run("run", content) == LISTS


@pytest.mark.parametrize("document", ["doc_id", "docid", "document_id", "corpus-id"])
@pytest.mark.parametrize("grade", ["grade", "relevance", "score"])
def test_judgments_go_by_any_of_their_names(read, document, grade):
    assert read.judgments("j.tsv", f"query-id\t{document}\t{grade}\nq1\t7\t2\nq1\t007\t0\nq2\ta\t-1\n") == GRADES


def test_judgments_may_be_nested_or_in_cases_or_in_three_columns(read):
    nested = {"q1": {"7": 2, "007": 0}, "q2": {"a": -1}}
    assert read.judgments("j.json", nested) == GRADES
    assert read.judgments("j.jsonl", [{"id": query, "relevance": grades} for query, grades in nested.items()]) == GRADES
    assert read.judgments("j.txt", QRELS.replace(" 0 ", " ")) == GRADES


def test_columns_with_other_names_can_be_mapped(read):
    columns = {"query": "shopper", "document": "sku", "grade": "stars"}
    assert read.judgments("j.csv", "shopper,sku,stars\nu,a,4\n", columns=columns) == {("u", "a"): 4}


def test_equal_twin_judgments_are_counted_and_differing_ones_refused(read):
    assert read_judgments(read.source("qrels", QRELS + "q1 0 7 2\n"))["copies"].to_list() == [2, 1, 1]
    message = read.refusal("judgments", "qrels", QRELS + "q1 0 7 1\n")
    assert message.startswith("line 4: query 'q1' and document '7' are judged 1 here, but 2 at line 1")


def test_scores_keep_all_their_digits(read):
    [run] = read_outputs(read.source("run", "q Q0 a 1 1.0000000000000002 s\nq Q0 b 2 1e-300 s\nq Q0 c 3 -inf s\n"))
    assert run.ranked["score"].to_list() == [1 + 2**-52, 1e-300, float("-inf")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (RUN + "q2 Q0 b\n", "line 4: the row has 3 fields, not 6. Write each row as: query Q0 document rank score tag"),
        (RUN + "q2 Q0 b 2 1\nq2 Q0 c 2 1 s x\n", "line 4: the row has 5 fields, not 6. Write"),
        (RUN + "q2 Q0 user guide 2 1.5 s\n", "line 4: the row has 7 fields"),
        (RUN + "q2 Q0 chapter 7 2 1.5 s\n", "line 4: the row has 7 fields"),
        (RUN + "q2\tQ0\tBoeing 747 400\t2\t1.5\ts\n", "line 4: the row has 8 fields"),
        (RUN + "q 2 Q0 17 2 1.5 s\n", "line 4: the row has 7 fields"),
        (RUN + "q2 Q0 b 2 1.5 s q2 Q0 c 3 1.5 s\n", "line 4: the row has 12 fields"),
        (RUN + "q2 Q0 b 2 1.5 sq2 Q0 c 3 1.5 s\n", "line 4: the row has 11 fields"),
        (RUN + "2 Q0 b 2 1.52 Q0 c 3 1.5 s\n", "line 4: the row has 10 fields"),
        (RUN + "q2 0 b 2 1.5 s q2 0 c 3 1.5 s\n", "line 4: the row has 12 fields"),
        ("q1 Q0 a 2.5 1 s x\n", "line 1: the rank 2.5 is not whole"),
        (RUN + " Q0 b 2 1 s\n", "line 4: the row has 5 fields"),
        ("# note\n\n" + RUN + "q2 Q0 b 2 nan s\n", "line 6: the score 'nan' is not a number"),
        (RUN + "q2 Q0 b 2 high s\n", "line 4: the score 'high' is not a number"),
        ("q1 Q0 a 2.5 1 s\n", "line 1: the rank 2.5 is not whole"),
        ("q1\ta\t0.5\n", "line 1: the rank '0.5' is not a whole number. If the column holds scores"),
        ("q1\ta\t1\nq1\tb\t1\n", "line 2: query 'q1' has the rank 1 twice"),
        ("qid,docid,score\nq,a,1\n,,x\n", "line 3: the row has no query. Fill"),
        ("qid,docid,score\nq,a,1\nq,b\n", "line 3: the row has 2 cells"),
        (QRELS, "line 1: these are judgments, where a run belongs"),
        ("# nothing yet\n", "line 1: it is empty"),
    ],
)
def test_a_bad_run_is_refused_at_its_line(read, content, message):
    assert read.refusal("run", "run.txt", content).lower().startswith(message.lower())


@pytest.mark.parametrize(
    "run",
    [RUN, "q1\ta\t1\nq1\tb\t2\n", "qid,docid,rank,score\nq,a,1,2\n", [{"id": "q", "ranking": ["a"]}]],
    ids=["trec", "ms marco", "table", "records"],
)
def test_a_run_is_refused_where_judgments_belong(read, run):
    assert read.refusal("judgments", "qrels", run).startswith("line 1: this is a run, where judgments belong")


@pytest.fixture
def small_blocks(monkeypatch):
    for module in (trec, delimited):
        monkeypatch.setattr(module, "BLOCK_BYTES", 2000)
    monkeypatch.setattr(scanning, "_ROWS_IN_MEMORY", 300)
    monkeypatch.setattr(scanning, "_HEAP_BYTES", 2000)


LONG_LISTS = {f"q{query}": [f"d{query}-{n}" for n in range(200 if query == 3 else 30)] for query in range(20)}
LONG_RUN = [f"{query} Q0 {item} {n} {-n} s\n" for query, items in LONG_LISTS.items() for n, item in enumerate(items)]


@pytest.mark.parametrize("header", ["", "qid Q0 docid rank score tag\n"], ids=["trec", "table"])
@pytest.mark.parametrize(
    "rows",
    [LONG_RUN, LONG_RUN[1:] + LONG_RUN[:1], random.Random(1).sample(LONG_RUN, len(LONG_RUN))],
    ids=["in order", "one late row", "shuffled"],
)
def test_a_scan_visits_each_query_once_and_whole(read, small_blocks, header, rows):
    blocks = scan_outputs(read.source("run", header + "".join(rows)), lists_of, ranks=False)
    assert len(blocks) > 4
    assert sorted(entry for block in blocks for entry in block.items()) == sorted(LONG_LISTS.items())


def test_a_scan_of_one_file_for_each_query_holds_one_query_at_a_time(read):
    for query in "q1", "q2", "q3":
        path = read.path(f"{query}.run", f"{query} Q0 a 1 2 s\n{query} Q0 b 2 1 s\n")
    blocks = scan_outputs(Source(path=str(path).replace("q3.run", "q*.run")), lists_of, ranks=False)
    assert blocks == [{query: ["a", "b"]} for query in ("q1", "q2", "q3")]


@pytest.mark.parametrize(
    "gap", ["\n", "\n" * 7, "\n" * 3000, " \n", "# a note\n", "\r\n"], ids=lambda gap: repr(gap[:9])
)
def test_a_bad_row_has_its_own_line_whatever_stands_between_the_rows_of_earlier_blocks(read, small_blocks, gap):
    before = "".join(row + gap * (line % 11 == 0) for line, row in enumerate(LONG_RUN[:400]))
    line = before.count("\n") + 1
    assert read.refusal("run", "run", before + "q Q0 cut\n").startswith(f"line {line}: the row has 3 fields")


def test_bad_rows_are_counted_across_blocks(read, small_blocks):
    rows = ["q Q0 cut\n" if line % 100 == 0 else row for line, row in enumerate(LONG_RUN, 1)]
    assert read.refusal("run", "run", "".join(rows)).startswith(
        "line 100: the row has 3 fields, not 6. 7 rows are bad; next come line 200; line 300; line 400."
    )


@pytest.mark.parametrize("header", ["query_id,doc_id,grade", "Query_ID,Doc ID,Grade"])
def test_an_id_that_was_guarded_from_a_spreadsheet_comes_back_whatever_else_the_sheet_has_lost(read, header):
    assert read.judgments("holes.csv", f"{header}\nq,'0012,3\nq,'Tis,1\n") == {("q", "0012"): 3, ("q", "'Tis"): 1}


@pytest.mark.parametrize("column", ["grade", "how_good"])
def test_a_grade_that_the_first_row_lacks_does_not_make_every_pair_relevant(read, column):
    rows = [{"query_id": "q", "doc_id": "new"}, {"query_id": "q", "doc_id": "bad", column: 0}]
    assert f"line 2: the row has '{column}', and the first row does not" in read.refusal("judgments", "j.jsonl", rows)


def test_scores_that_the_first_row_lacks_are_not_passed_over(read):
    rows = [{"query_id": "q", "doc_id": "a", "rank": 1}, {"query_id": "q", "doc_id": "b", "rank": 2, "score": 9}]
    assert "the row has 'score'" in read.refusal("outputs", "run.jsonl", rows)
