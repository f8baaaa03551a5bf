import datetime
import io
import zipfile

import pytest

from tests.core.files.saving import delimited, xlsx

ROWS = [["id", "expected", "output"], ["007", "NA", 'a, "b"; c|d'], ["7", "null", ""], ["8", "", "two\nlines"]]
READ = (
    [{"id": "007", "expected": "NA"}, {"id": "7", "expected": "null"}, {"id": "8"}],
    [{"id": "007", "text": 'a, "b"; c|d'}, {"id": "7", "text": ""}, {"id": "8", "text": "two\nlines"}],
)
UNTIDY = {
    "plain": ROWS,
    "title": [["Results of March"], [], *ROWS],
    "title in a full row": [["Output", "", ""], ["", "", ""], *ROWS],
    "export details": [["Exported", "2024-03-01"], ["Source", "support"], [], *ROWS],
    "group names": [["Case", "", "System"], *ROWS],
    "blank rows": [ROWS[0], ROWS[1], [], ["", "", ""], [" "], *ROWS[2:], ["", "", ""]],
    "spelling of names": [["ID", " Expected-Output", "actualOutput "], *ROWS[1:]],
    "space after names": [[f"{name} " for name in ROWS[0]], *ROWS[1:]],
    "empty last column": [[*row, ""] for row in ROWS],
    "column order": [row[::-1] for row in ROWS],
}


@pytest.mark.parametrize("separator", [",", ";", "\t", "|", None], ids=repr)
@pytest.mark.parametrize("rows", UNTIDY.values(), ids=UNTIDY)
def test_an_untidy_table_reads_as_the_tidy_one(read, rows, separator):
    assert read.both("table", delimited(rows, separator) if separator else xlsx(data=rows)) == READ


def test_excels_separator_line_and_padding_are_no_data(read):
    expected = [{"id": "1", "text": "a, b", "columns": {"note": "x"}}]
    assert read.outputs("o.csv", "sep=;\nid;text;note\n1;a, b;x\n") == expected
    assert read.outputs("o.csv", 'id, text,   note\n1,  "a, b" , x\n') == expected


def test_a_tsv_file_that_never_quotes_keeps_its_quotes(read):
    cases = read.cases("c.tsv", 'id\tquery\n1\t"to be\n2\t"or not" to be\n')
    assert [case["input"] for case in cases] == ['"to be', '"or not" to be']


@pytest.mark.parametrize("end", ["\n", "\t\n"], ids=repr)
def test_ids_and_texts_need_no_header(read, end):
    content = f"1\twhat is a query, or a question{end}2\tcosts in 2019{end}"
    texts = ["what is a query, or a question", "costs in 2019"]
    assert read.cases("q.tsv", content) == [{"id": "1", "input": texts[0]}, {"id": "2", "input": texts[1]}]
    assert read.documents("d.tsv", content) == [{"id": "1", "text": texts[0]}, {"id": "2", "text": texts[1]}]
    assert read.outputs("o.tsv", content) == [{"id": "1", "text": texts[0]}, {"id": "2", "text": texts[1]}]


def test_options_settle_a_table_without_a_header(read):
    assert "Add a header" in read.refusal("cases", "c.csv", "1,why\n2,how\n")
    assert read.cases("c.csv", "1,why\n2,how\n", separator=",")[1] == {"id": "2", "input": "how"}
    assert read.cases("c.txt", "query\nd2\n", header=False) == [{"id": "query"}, {"id": "d2"}]


def test_a_table_of_one_column_keeps_its_commas(read):
    assert [case["input"] for case in read.cases("c.csv", "question\nwhy, and how\n")] == ["why, and how"]


def test_whole_numbers_as_ids_lose_their_point_but_versions_keep_it(read):
    assert [case["id"] for case in read.cases("c.csv", "id,query\n7.0,a\n8.0,b\n")] == ["7", "8"]
    assert [case["id"] for case in read.cases("c.csv", "id,query\n7.0,a\n7.1,b\n")] == ["7.0", "7.1"]


@pytest.mark.parametrize("cell", ['["a", "b"]', "['a', 'b']", "['a' 'b']", "['a'\n 'b']"])
def test_a_list_in_a_cell_is_json_or_as_pandas_writes_it(read, cell):
    assert read.cases("c.csv", delimited([["id", "expected"], ["1", cell]]))[0]["expected"] == ["a", "b"]


def test_brackets_that_hold_no_list_are_text(read):
    assert read.cases("c.csv", "id,expected\n1,[citation needed]\n")[0]["expected"] == "[citation needed]"


def latencies(read, separator, cells, **options):
    rows = [["id", "latency_ms"], *enumerate(cells)]
    return [output["latency_ms"] for output in read.outputs("o.csv", delimited(rows, separator), **options)]


@pytest.mark.parametrize(
    ("separator", "cells", "numbers"),
    [
        (";", ["2,5", "1.250,5", "1\xa0250,5", "2,400"], [2.5, 1250.5, 1250.5, 2.4]),
        (";", ["2.5", "2.400"], [2.5, 2.4]),
        ("\t", ["0,25", "2,400"], [0.25, 2.4]),
        (",", ["1,250.5", "1'250", "2.400", "1E+3"], [1250.5, 1250, 2.4, 1000]),
        (",", ["１２．５", "80 ms", " 3 "], [12.5, 80, 3]),
    ],
)
def test_numbers_are_read_as_people_spell_them(read, separator, cells, numbers):
    assert latencies(read, separator, cells) == numbers


@pytest.mark.parametrize(
    ("separator", "cells", "mark"),
    [(",", ["2.5", "2,400"], "."), ("\t", ["2,5", "2.400"], ","), (";", ["2,5", "2.400"], ",")],
)
def test_a_number_that_may_be_thousands_is_refused_until_the_mark_is_named(read, separator, cells, mark):
    message = read.refusal("outputs", "o.csv", delimited([["id", "latency_ms"], *enumerate(cells)], separator))
    assert message.startswith(f"line 3: in `latency_ms`, '{cells[1]}' could be")
    assert "`decimal:" in message
    assert latencies(read, separator, cells, decimal=mark) == [2.5, 2400]


def test_only_semicolons_or_the_option_make_a_number_of_any_other_cell(read):
    def note(separator, **options):
        return read.outputs("o.csv", delimited([["id", "note"], [1, "1,5"]], separator), **options)[0]["columns"][
            "note"
        ]

    assert (note(";"), note("\t", decimal=","), note("\t"), note(",")) == ("1.5", "1.5", "1,5", "1,5")


def test_slices_ignore_padding_and_the_form_of_accents(project):
    project.file("c.csv", "id,text,place\n1,a,café\n2,a, cafe\u0301 \n")
    run = project.run("c.csv", scorers={"e": {"type": "exact", "expected": "a"}}, slices=["place"])
    assert {name: one.cases for name, one in run.report.systems["default"].slices.items()} == {"place=café": 2}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('id,text\n1,"a\nb"\n2\n', "line 4: the row has 1 cells where the table has 2 columns"),
        ("id,text\n1,a,b\n", "line 2: the row has 3 cells"),
        ('id,text\n1,a\n2,"cut\n3,b\n', "line 3: a quoted cell is cut off"),
        ("id,text,Text\n1,a,b\n", "line 1: two columns are called 'text'"),
        ("id,text\n1,a\nid,text\n2,b\n", "line 3: the header stands here a second time"),
        ("id,text,cost\n1,a,2\n2,b,3\nTotal,,5\n", "line 4: the last row holds totals"),
        ("id,text,latency_ms\n,,ms\n1,a,5\n", "line 2: in `latency_ms`, 'ms' is not a number"),
        ("a,b,c\n1,2,3\n", "line 1: no column has a known name; the row holds 'a', 'b', 'c'"),
        ("id,contexts\n1,\"['a', 'b\"\n", "line 2: in `contexts`, \"['a', 'b\" is cut off or malformed"),
    ],
)
def test_a_bad_table_is_refused_at_its_line(read, content, message):
    assert read.refusal("both", "c.csv", content).startswith(message)


def test_a_case_may_be_called_sum(read):
    assert read.cases("c.csv", "id,expected,note\nproduct,6,\nsum,5,\n")[1]["id"] == "sum"


def test_a_workbooks_cells_read_as_they_are_shown(read):
    rows = [["id", "expected", "cost", "day"], [7, 0.1234567890123, "$0.25", datetime.date(2024, 3, 1)]]
    assert read.both("c.xlsx", xlsx(data=rows)) == (
        [{"id": "7", "expected": "0.1234567890123", "columns": {"day": "2024-03-01"}}],
        [{"id": "7", "cost": 0.25, "columns": {"day": "2024-03-01"}}],
    )


def test_a_formulas_error_is_not_an_empty_cell(read):
    def fill(sheet):
        sheet.write_row(0, 0, ["id", "text"])
        sheet.write(1, 0, 1)
        sheet.write_formula(1, 1, "=NA()", None, "#N/A")

    assert read.outputs("o.xlsx", xlsx(data=fill)) == [{"id": "1", "text": "#N/A"}]


def test_the_only_sheet_with_a_table_is_read_and_else_one_must_be_named(read):
    assert read.both("c.xlsx", xlsx(notes=[["Read me"]], empty=[], data=ROWS)) == READ
    two = xlsx(march=ROWS[:2], april=ROWS)
    assert "Choose one with `sheet: march`" in read.refusal("both", "c.xlsx", two)
    assert "Did you mean 'april'" in read.refusal("both", "c.xlsx", two, sheet="April")
    assert read.both("c.xlsx", two, sheet="april") == READ


def test_what_is_no_whole_workbook_is_refused(read):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as packing:
        packing.writestr("c.csv", "id\n1\n")
    assert "unpack a zip archive" in read.refusal("cases", "c.zip", archive.getvalue())
    assert "cut off or damaged" in read.refusal("cases", "c.xlsx", xlsx(data=ROWS)[:-100])
    assert "old .xls workbook" in read.refusal("cases", "c.xls", b"\xd0\xcf\x11\xe0" + bytes(600))
