"""A mapped field that some rows have under its usual name."""

import pytest

from scoregate.core.errors import InputError
from scoregate.core.files import Source
from tests.core.files.saving import read_cases, read_outputs

ASKED = {"role": "user", "content": "Where?"}
RENAMED = pytest.mark.parametrize(
    ("columns", "old", "new"),
    [
        ({"expected": "gold"}, {"gold": "x"}, {"Reference": "x"}),
        ({"expected": "meta.gold"}, {"meta": {"gold": "x"}}, {"meta": {"lang": "de"}, "expected": "x"}),
        ({"tool_calls": "calls"}, {"calls": ["wipe"]}, {"tools_called": ["wipe"]}),
        ({"error": "failure"}, {"failure": "down"}, {"error": "down"}),
        ({"messages": "trace"}, {"trace": [ASKED]}, {"messages": [ASKED]}),
        ({"split": "fold"}, {"fold": "final_test"}, {"split": "final_test"}),
        ({"abstained": "refused"}, {"refused": True}, {"abstained": True}),
    ],
)
OTHER_VALUES = {"gold": "y", "calls": [], "failure": "late", "trace": [], "fold": "training", "refused": False}


@pytest.fixture
def logs(project):
    def source(columns, *files):
        for number, rows in enumerate(files, 1):
            project.file(f"logs/{number}.jsonl", [{"id": f"{number}-{n}", **row} for n, row in enumerate(rows)])
        return Source(path="logs", columns=columns).beside(project.folder)

    return source


@RENAMED
def test_a_column_that_takes_the_place_of_the_mapped_one_is_refused(logs, columns, old, new):
    with pytest.raises(InputError, match=rf"logs/2\.jsonl, line 3: the row has '{[*new][-1]}' and nothing"):
        read_cases(logs(columns, [old], [old, new | old, new]), with_outputs=True)


@RENAMED
def test_a_column_that_differs_from_the_mapped_one_in_any_row_is_something_else(logs, caplog, columns, old, new):
    other = {name: {"gold": "y"} if name == "meta" else OTHER_VALUES[name] for name in old}
    assert len(read_cases(logs(columns, [old, new], [new | other]), with_outputs=True)[0]) == 3
    assert "reads" not in caplog.text


@RENAMED
def test_a_column_that_stands_only_beside_blanks_of_the_mapped_one_gets_a_warning(logs, caplog, columns, old, new):
    emptied = {name: {"gold": None} if name == "meta" else None for name in old}
    assert len(read_cases(logs(columns, [old, new], [new | emptied]), with_outputs=True)[0]) == 3
    assert caplog.text.count(f"logs/1.jsonl, line 2: the row has '{[*new][-1]}' and nothing") == 1


def test_two_tables_that_were_joined_with_padding_get_that_warning(project, caplog):
    source = Source(path=project.file("log.csv", "id,gold,expected\na,x,\nb,,y\n"), columns={"expected": "gold"})
    read_cases(source.beside(project.folder), with_outputs=False)
    assert "log.csv, line 3: the row has 'expected' and nothing in 'gold'" in caplog.text


@pytest.mark.parametrize(
    "row", [{"reference": None}, {"reference": " "}, {"tool_calls": []}, {"abstained": False}], ids=str
)
def test_a_usual_name_that_holds_nothing_hides_nothing(logs, row):
    source = logs(
        {"expected": "gold", "tool_calls": "calls", "abstained": "no"}, [{"gold": "x", "calls": [], "no": 0}, row]
    )
    assert len(read_cases(source, with_outputs=True)[0]) == 2


@pytest.mark.parametrize("with_outputs", [True, False])
@pytest.mark.parametrize("name", ["Answer", "label"])
def test_a_name_that_often_means_something_else_gets_only_a_warning(logs, caplog, name, with_outputs):
    rows = [{"text": "x", "gold": "x"}, {"text": "x", "gold": "x", name: "x"}, {"text": "x", name: "y"}]
    assert len(read_cases(logs({"expected": "gold"}, rows), with_outputs=with_outputs)[0]) == 3
    assert f"line 3: the row has '{name}' and nothing in 'gold'" in caplog.text


@pytest.mark.parametrize("with_outputs", [True, False])
def test_a_systems_answer_is_no_lost_gold(logs, caplog, with_outputs):
    source = logs({"expected": "gold"}, [{"answer": "y", "gold": "x"}, {"answer": "z"}])
    assert [case.expected for case in read_cases(source, with_outputs=with_outputs)[0]] == ["x", None]
    assert not caplog.text


def test_a_column_in_which_another_field_is_mapped_is_no_lost_gold(logs):
    source = logs({"expected": "gold", "relevance": "reference.docs"}, [{"gold": "x"}, {"reference": {"docs": ["d"]}}])
    cases, _ = read_cases(source, with_outputs=False)
    assert [case.expected for case in cases] == ["x", None] and cases.judgments["item"].to_list() == ["d"]


def test_gold_may_be_null_at_a_path_through_a_list(logs):
    source = logs({"expected": "reference.0.text"}, [{"reference": [{"text": one}]} for one in ("x", None)])
    assert [case.expected for case in read_cases(source, with_outputs=False)[0]] == ["x", None]


@pytest.mark.parametrize("reshaped", ["x", ["x"], [{"answer": "x"}]], ids=str)
def test_gold_may_leave_out_the_mapped_key_but_not_change_its_shape(logs, reshaped):
    columns, rows = {"expected": "expected.answer"}, [{"expected": {"answer": "x"}}, {"expected": {"why": "unfair"}}]
    assert [case.expected for case in read_cases(logs(columns, rows), with_outputs=True)[0]] == ["x", None]
    with pytest.raises(InputError, match=r"line 3: the row has 'expected' and nothing in 'expected\.answer'"):
        read_cases(logs(columns, [*rows, {"expected": reshaped}]), with_outputs=True)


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
    with pytest.raises(InputError, match=r"logs/2\.jsonl, line 1: the row has 'error' and nothing"):
        read_outputs(logs({"error": path}, [read], [{"error": unread, **blank}]))


def test_a_table_of_scores_may_name_the_kind_of_mistake_in_error(project):
    source = Source(
        path=project.file("log.csv", "id,right,failure,error\na,,down,\nb,0,,made up\n"), columns={"error": "failure"}
    )
    assert [output.error for output in read_outputs(source.beside(project.folder))[0]] == ["down", None]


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
    (outputs,) = read_outputs(logs({"error": "failure"}, [{"failure": "down"}, row]))
    assert [output.error for output in outputs] == ["down", None]
