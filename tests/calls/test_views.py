import pickle

import pytest

from scoregate.calls.views import HiddenField, case_view, output_view, refuse_shown_gold, subject
from scoregate.core.errors import InputError
from scoregate.core.records.case import Case, Output

CASE = Case(
    "a",
    "question",
    expected="GOLD",
    items={"d": {"city": "GOLD"}},
    source="GOLD",
    columns={"notes": "GOLD", "language": "de", "user": {"plan": "pro", "wanted": "GOLD"}},
)


@pytest.mark.parametrize("name", ["expected", "relevance", "items", "checks", "source", "notes", "columns", "absent"])
def test_reading_anything_hidden_raises_an_error_that_names_reads_gold(name):
    view = case_view(CASE, ["language"], False, {"GOLD": 1})
    for read in (lambda: view[name], lambda: getattr(view, name, None), lambda: view.get(name)):
        with pytest.raises(HiddenField, match="reads_gold"):
            read()


def test_the_error_for_a_column_also_names_show():
    with pytest.raises(HiddenField, match="`show`"):
        case_view(CASE, [], False)["notes"]


def test_a_view_holds_nothing_that_is_hidden():
    view = case_view(CASE, ["language", "user.plan", "expected", "items.d"], False, {"GOLD": 1})
    assert b"GOLD" not in pickle.dumps(view)
    assert view.as_dict() == {"id": "a", "input": "question", "language": "de", "user": {"plan": "pro"}}
    assert (view.language, view["user.plan"]) == ("de", "pro")


def test_what_is_visible_but_absent_is_none():
    view = case_view(CASE, ["tier"], False)
    assert (view.requested, view.tier, view.get("tier", 3), "tier" in view) == (None, None, 3, False)


def test_reads_gold_shows_everything_but_a_misspelt_name_is_still_an_error():
    view = case_view(CASE, [], True, {"d": 2})
    assert (view.expected, view.items, view.relevance, view.notes) == ("GOLD", CASE.items, {"d": 2}, "GOLD")
    with pytest.raises(AttributeError, match="expectd"):
        _ = view.expectd


def test_an_outputs_other_columns_are_hidden_unless_shown():
    view = output_view(Output("a", "yes", columns={"truth": "GOLD", "steps": 3}), ["steps"], False, ["x", "y"])
    assert (view.text, view.steps, view.ranking, view.contexts) == ("yes", 3, ["x", "y"], None)
    assert "GOLD" not in repr(view)


def test_an_empty_list_differs_from_no_list():
    assert [output_view(Output("a", ranked=ranked), [], False).ranking for ranked in (True, False)] == [[], None]


@pytest.mark.parametrize("name", ["expected", "Expected Top", "relevance", "fields.city"])
def test_show_cannot_name_gold_without_reads_gold(name):
    refuse_shown_gold([name], reads_gold=True)
    with pytest.raises(InputError, match="reads_gold"):
        refuse_shown_gold(["requested", name], reads_gold=False)


def test_the_subject_follows_the_answer_and_not_what_it_took():
    assert subject(Output("a", "yes")) == subject(Output("a", "yes", latency_ms=5, cost=1))
    subjects = [subject(Output("a", "yes"), ranking) for ranking in (None, [], ["x", "y"], ["y", "x"])]
    assert len({*subjects, subject(Output("a", "no"))}) == 5
