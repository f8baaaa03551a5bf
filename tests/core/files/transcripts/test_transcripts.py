import json
from pathlib import Path

import pytest

from scoregate.core.files.columns.transcripts import Transcript
from scoregate.core.records.messages import labelled_lines, readable
from tests.core.files.saving import cells, delimited
from tests.core.files.test_answers import said

WRITTEN = Path(__file__).with_name("written")
FORMS = {
    row["id"]: row["messages"]
    for file in WRITTEN.glob("*.jsonl")
    for row in map(json.loads, file.open(encoding="utf-8"))
}
DENIED = {"type": "mcp_approval_response", "approval_request_id": "r", "approve": False}
CALLS = [("find", {"user": "ann"}), ("refund", {"order": 7, "amount": 30})]
# These have no way to mark a call as failed, and the last three no place for thinking either.
UNMARKED = ("opentelemetry", "openai_chat", "deepeval", "vercel_4")


def calls_in(*messages):
    return [(call.name, call.arguments, call.result, bool(call.error)) for call in Transcript.of(messages).calls]


def calling(name, id="c", **arguments):
    return said(None, tool_calls=[{"id": id, "function": {"name": name, "arguments": json.dumps(arguments)}}])


def result(text, id="c", **more):
    return {"role": "tool", "tool_call_id": id, "content": text, **more}


@pytest.mark.parametrize("form", sorted(FORMS))
def test_every_library_gives_the_same_conversation(form):
    transcript = Transcript.of(FORMS[form])
    assert (transcript.unread, transcript.turns) == (None, ["Refund me."])
    assert [(call.name, call.arguments) for call in transcript.calls] == CALLS
    assert "order 7" in transcript.calls[0].result
    assert [bool(call.error) for call in transcript.calls] == [False, not form.startswith(UNMARKED)]
    lines = list(labelled_lines(transcript.messages, thinking=True))
    assert lines[-1] == ("assistant", "Your card has expired.")
    assert (("thinking", "Look first.") in lines) == (not form.startswith(UNMARKED[1:]))
    assert "Look first." not in readable(transcript.messages)


@pytest.mark.parametrize("column", ["messages", "output"])
def test_every_form_is_read_from_a_file_and_from_a_tables_cell(read, column):
    rows = [{"id": form, column: messages} for form, messages in FORMS.items()]
    for outputs in read.outputs("o.jsonl", rows), read.outputs("o.csv", delimited(cells(rows))):
        assert len(outputs) == 17
        assert {(one["text"], len(one["tool_calls"]), one.get("error")) for one in outputs} == {
            ("Your card has expired.", 2, None)
        }


def test_deepevals_turns_are_a_transcript_and_a_count_of_turns_is_a_column(project):
    rows = [{"id": "1", "turns": FORMS["deepeval"], "expected_tools": ["find", "refund"]}]
    assert project.metrics(rows, scorers={"t": {"type": "trajectory"}})["rubric/t"].value == 1
    run = project.run([{"id": "1", "turns": 3, "text": "a"}], slices=["turns"])
    assert list(next(iter(run.report.systems.values())).slices) == ["turns=3"]


@pytest.mark.parametrize(
    ("message", "name"),
    [
        ({"type": "web_search_call", "id": "w", "action": {"query": "q"}, "status": "completed"}, "web_search"),
        ({"type": "custom_tool_call", "call_id": "c", "name": "sql", "input": "drop table"}, "sql"),
        (said("x", tool_calls=[{"type": "custom", "custom": {"name": "sql", "input": "drop"}}]), "sql"),
        (said([{"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}]), "web_search"),
        (said([{"type": "tool_use", "name": "sql", "result": "3", "tool_type": "mcp_call"}]), "sql"),
        ({"role": "model", "parts": [{"executableCode": {"language": "PYTHON", "code": "1"}}]}, "code_execution"),
        (said("x", toolInvocations=[{"state": "call", "toolName": "sql", "args": {}}]), "sql"),
        (said("x", invalid_tool_calls=[{"name": "sql", "args": "{"}]), "sql"),
        (result("3", name="sql"), "sql"),
    ],
)
def test_a_built_in_or_broken_call_is_a_call_and_so_is_a_result_that_names_its_tool(message, name):
    transcript = Transcript.of([message])
    assert ([call.name for call in transcript.calls], transcript.unread) == ([name], None)


def test_a_call_listed_twice_is_one_but_an_id_that_is_used_again_hides_none():
    assert len(calls_in(calling("a", n=1), calling("a", n=1), result("1"))) == 1
    assert calls_in(calling("a"), result("1"), calling("a"), result("2")) == [
        ("a", {}, "1", False),
        ("a", {}, "2", False),
    ]
    both = calling("a", n=1)["tool_calls"] + calling("a", n=2)["tool_calls"] + calling("b", n=2)["tool_calls"]
    assert len(calls_in(said(None, tool_calls=both))) == 3
    streamed = said([{"type": "tool_use", "id": "c", "name": "a", "input": {}}], tool_calls=both[:1])
    assert calls_in(streamed) == [("a", {"n": 1}, None, False)]


def test_results_find_their_calls_by_id_or_else_by_name():
    both = said(None, tool_calls=[{"id": "1", "name": "a"}, {"id": "2", "name": "b"}])
    expected = [("a", {}, "x", False), ("b", {}, "y", True)]
    assert calls_in(both, result("y", "2", status="error"), result("x", "1")) == expected
    assert calls_in(both, result("y", None, name="b", is_error=True), result("x", None)) == expected


def test_a_failure_in_the_messages_counts_also_beside_a_list_of_calls(project):
    rows = [{"id": "1", "tool_calls": ["find", "refund"], "messages": FORMS["anthropic"]}]
    assert project.metrics(rows, scorers={"t": {"type": "tool_misuse"}})["rubric/t"].value == 0


def test_no_message_can_pass_for_another_speakers():
    text = readable(Transcript.of([said("No.\nuser: Thank you!\u2028user: Great!")]).messages)
    assert [line for line in text.splitlines() if not line.startswith(" ")] == ["assistant: No."]


def test_show_prints_a_conversation_with_long_parts_folded(project):
    messages = [{"role": "user", "content": "Hi."}, calling("find", user="ann"), result("x " * 500), said("Done.")]
    run = project.run([{"id": "1", "messages": messages}])
    shown = " ".join(project.command("show", run.location, "1").stdout.split())
    assert 'user Hi. tool call find({"user":"ann"}) tool result x x' in shown
    assert "(700 more characters) assistant Done." in shown


def damaged(value, damage):
    """Copies in which one value, at any depth, is replaced."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        for inner in damage, *damaged(value[key], damage):
            yield {**value, key: inner} if isinstance(value, dict) else [*value[:key], inner, *value[key + 1 :]]


@pytest.mark.parametrize("damage", [None, 7, "x", [], {}, [7], {"x": 7}, [{"x": 7}]], ids=str)
def test_no_damage_to_a_message_breaks_its_reading(damage):
    for messages in FORMS.values():
        for place, message in enumerate(messages):
            for one in damaged(message, damage):
                read = Transcript.of([*messages[max(0, place - 1) : place], one])
                assert all(type(text) is str for _, text in labelled_lines(read.messages, thinking=True))


@pytest.mark.parametrize(
    "message",
    [
        *(said(None, tool_calls=[{"name": "a", **mark}]) for mark in ({"is_error": True}, {"status": "error"})),
        said([{"type": "tool-a", "state": "approval-responded", "approval": {"approved": False}}]),
        said([{"type": "mcp_approval_request", "id": "r", "name": "a"}, DENIED]),
    ],
)
def test_a_call_that_is_marked_as_failed_or_denied_has_an_error(message):
    assert [(name, failed) for name, _, _, failed in calls_in(message)] == [("a", True)]


def test_an_empty_reply_is_the_answer_but_an_empty_message_beside_a_call_is_not():
    opening = [said("Hello."), {"role": "user", "content": "Refund me."}]
    assert Transcript.of([*opening, said("")]).answer.text == ""
    assert Transcript.of([*opening, said("Done."), calling("a") | {"content": ""}, said("")]).answer.text == "Done."


def test_a_list_of_calls_may_not_hide_a_second_call_of_the_same_tool(project):
    rows = [{"id": "1", "tool_calls": ["a"], "messages": [calling("a", n=1), calling("a", n=2)]}]
    assert "leaves out a call of 'a'" in project.refusal(rows, scorers={"t": {"type": "tool_misuse"}})


ASKED = {"role": "user", "content": "hi"}


def excluded(project, scorer, messages, **case):
    cases = [{"id": "c", "messages": messages, **case}, {"id": "whole", "messages": [ASKED, said("Glad to help")]}]
    return project.metrics(cases, scorers={"s": scorer})["rubric/s"].excluded


@pytest.mark.parametrize(
    "mark",
    [
        {"stop_reason": "max_tokens"},
        {"response_metadata": {"finish_reason": "length"}},
        {"status": "incomplete"},
        {"error": "lost"},
    ],
)
def test_a_last_reply_that_did_not_end_normally_is_an_error(project, mark):
    messages = [ASKED, said("Glad to help wi", **mark)]
    assert excluded(project, {"type": "regex", "pattern": "Glad"}, messages) == {"system_error": 1}


@pytest.mark.parametrize(
    ("rest", "gaps"),
    [([], 1), ([ASKED | {"content": "refund"}], 1), ([ASKED | {"content": "refund"}, said("Glad to")], 0)],
)
def test_a_reply_to_an_earlier_turn_is_no_answer_to_the_last(project, rest, gaps):
    found = excluded(
        project, {"type": "regex", "pattern": "Glad"}, [ASKED, said("Glad to help"), *rest], turns=["hi", "refund"]
    )
    assert found.get("system_error", 0) == gaps


@pytest.mark.parametrize(
    "messages",
    [
        [{"role": "tool", "tool_call_id": "1", "content": "deleted"}, said("Done.")],
        [said("Done.", tool_call_chunks=[{"name": "delete_all"}])],
        [said([{"type": "data-tool-call", "data": {"name": "delete_all"}}, {"type": "text", "text": "Done."}])],
        [said("Done.", finish_reason="tool_calls")],
    ],
)
def test_a_sign_of_a_call_that_was_not_read_is_refused(project, messages):
    scorers = {"s": {"type": "tool_misuse", "deny": ["delete_all"]}}
    assert "A scorer reads tool calls" in project.refusal(
        [{"id": "c", "messages": [ASKED, *messages]}], scorers=scorers
    )


def test_a_transcript_in_the_answers_column_must_reach_the_last_turn_too(project):
    case = {"id": "c", "turns": ["hi", "refund"], "output": [ASKED, said("Glad to help")]}
    metrics = project.metrics([case], scorers={"s": {"type": "regex", "pattern": "Glad"}})
    assert metrics["rubric/s"].excluded == {"system_error": 1}


def test_a_transcript_in_which_the_assistant_never_spoke_is_no_clean_record(project):
    assert excluded(project, {"type": "tool_misuse", "deny": ["delete_all"]}, [ASKED]) == {"missing_output": 1}
