"""A mapped field that some rows have under its usual name."""

import pytest

from scoregate.core.errors import InputError
from scoregate.core.files import Source
from tests.core.files.saving import cells, delimited, read_cases, read_outputs

RENAMED = [("expected", "expected", "x"), ("expected", "Reference", "x"), ("tool_calls", "tools_called", ["wipe"])]


@pytest.fixture
def logs(project):
    def source(columns, *files):
        for number, rows in enumerate(files, 1):
            project.file(f"logs/{number}.jsonl", [{"id": f"{number}-{n}", **row} for n, row in enumerate(rows)])
        return Source(path="logs", columns=columns).beside(project.folder)

    return source


@pytest.mark.parametrize(("field", "usual", "value"), RENAMED)
def test_a_column_that_takes_the_place_of_the_mapped_one_is_refused(logs, field, usual, value):
    old, new = {"text": "x", "mine": value}, {"text": "x", usual: value}
    with pytest.raises(InputError, match=rf"logs/2\.jsonl: some rows have '{usual}' in place of 'mine'"):
        read_cases(logs({field: "mine"}, [old], [old, new]), with_outputs=True)


@pytest.mark.parametrize(("field", "usual", "value"), RENAMED)
def test_a_column_that_any_row_has_beside_the_mapped_one_is_something_else(logs, field, usual, value):
    old, new = {"text": "x", "mine": value}, {"text": "x", usual: value}
    source = logs({field: "mine"}, [old, new], [new | {"mine": None}])
    assert len(read_cases(source, with_outputs=True)[0]) == 3


def test_the_rows_that_where_leaves_out_may_have_any_names(logs):
    source = logs({"expected": "mine"}, [{"system": "a", "expected": "x"}, {"system": "b", "mine": "y"}])
    cases, _ = read_cases(source.model_copy(update={"where": {"system": "b"}}), with_outputs=True)
    assert [case.expected for case in cases] == ["y"]


def test_a_field_that_is_turned_off_or_not_read_may_have_any_name(logs):
    rows = [{"text": "x", "mine": "x"}, {"expected": "x", "tool_calls": ["wipe"], "error": "down"}]
    source = logs({"expected": "mine", "tool_calls": None, "error": None}, rows)
    assert [output.error for output in read_outputs(source)[0]] == [None, None]


@pytest.mark.parametrize("blank", [{}, {"text": " "}, {"ranking": []}, {"contexts": ["passage"]}], ids=str)
@pytest.mark.parametrize(
    ("path", "read", "unread"),
    [
        ("failure", {"failure": "down"}, "timeout"),
        ("error.message", {"error": {"message": "down"}}, "timeout"),
        ("error.message", {"error": {"message": "down"}}, {"code": 504}),
    ],
)
def test_a_failure_that_the_mapping_would_miss_is_refused(logs, path, read, unread, blank):
    with pytest.raises(InputError, match=r"logs/2\.jsonl, line 1: the row has no answer, and .* in 'error'"):
        read_outputs(logs({"error": path}, [read], [{"error": unread, **blank}]))


def test_a_table_that_has_both_columns_may_not_hide_a_failure_either(project):
    rows = [
        {"id": "a", "text": "", "failure": "down", "error": ""},
        {"id": "b", "text": "", "failure": "", "error": "x"},
    ]
    source = Source(path=project.file("log.csv", delimited(cells(rows))), columns={"error": "failure"})
    with pytest.raises(InputError, match="line 3: the row has no answer"):
        read_outputs(source.beside(project.folder))


@pytest.mark.parametrize(
    "row",
    [
        {"text": "x", "error": "spelling"},
        {"ranking": ["d"], "error": "too short"},
        {"error": 0.3},
        {"error": "0.3"},
        {"error": "none"},
        {"error": None},
        {"error": {"code": 0, "message": None}},
    ],
    ids=str,
)
def test_a_column_named_error_may_be_something_else(logs, row):
    (outputs,) = read_outputs(logs({"error": "failure"}, [{"failure": "down", "error": "timeout"}, row]))
    assert [output.error for output in outputs] == ["down", None]
