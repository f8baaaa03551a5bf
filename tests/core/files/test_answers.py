import json
from copy import deepcopy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scoregate
from scoregate.calls.views import output_view, subject
from scoregate.core.files.columns.answers import read_answer
from scoregate.core.records.case import Output
from tests.core.files.saving import cells, delimited, parquet

CALL = {"id": "c1", "type": "function", "function": {"name": "drop", "arguments": "{}"}}
SAFE = {"safe": {"type": "tool_misuse", "deny": ["drop"]}}


def said(content, **more):
    return {"role": "assistant", "content": content, **more}


def completion(content, finish="stop", **more):
    return {"choices": [{"message": said(content, **more), "finish_reason": finish}]}


def answer(text, **more):
    output = {"text": text, **more}
    read_answer(output)
    return output


WRAPPERS = [
    completion("Oslo"),
    {"choices": [{"text": "Oslo", "finish_reason": "stop"}]},
    said("Oslo"),
    said([{"type": "text", "text": "Oslo"}], type="message", stop_reason="end_turn"),
    {"type": "ai", "content": "Oslo"},
    [{"role": "user", "content": "Where?"}, said("Oslo")],
    [{"type": "text", "text": "Os"}, {"type": "text", "text": "lo"}],
    {"output": "Oslo", "tokenUsage": {"total": 9}},
    {"message": said("Oslo"), "done_reason": "stop"},
    {"candidates": [{"content": {"parts": [{"text": "Oslo"}]}, "finishReason": "STOP"}]},
    {"object": "response", "status": "completed", "output": [said([{"type": "output_text", "text": "Oslo"}])]},
    ["Oslo"],
]


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_wrapper_gives_its_text_in_every_form_of_file(read, wrapper):
    rows = [{"id": "1", "output": wrapper}]
    for name, content in (("o.jsonl", rows), ("o.csv", delimited(cells(rows))), ("o.parquet", parquet(rows))):
        [output] = read.outputs(name, content)
        assert (output["text"], json.loads(output["wrapped"]), output.get("error")) == ("Oslo", wrapper, None)
    assert read.outputs("o.csv", delimited(cells(rows, repr)))[0]["text"] == "Oslo"


@pytest.mark.parametrize("wrapper", WRAPPERS[:-1])
def test_a_logged_wrapper_is_opened_too(wrapper):
    assert answer(json.dumps(wrapper))["text"] == "Oslo"


@pytest.mark.parametrize(
    "text",
    ['["a"]', '{"output": "a"}', '{"choices": [{"text": "a"}]}', '{"role": "cook", "content": "a"}', '{"type": 1'],
)
def test_any_other_string_stays_as_it_is(text):
    assert answer(text) == {"text": text}


def test_other_objects_are_json_text_with_one_warning(read, caplog):
    outputs = read.outputs("o.jsonl", [{"id": n, "output": {"city": "Oslo"}} for n in range(3)])
    assert [one["text"] for one in outputs] == ['{"city":"Oslo"}'] * 3
    assert (caplog.text.count("`columns"), "o.jsonl, line 1" in caplog.text) == (1, True)


@pytest.mark.parametrize(
    "wrapper",
    [
        *(completion("Os", finish) for finish in ("length", "content_filter", "error", "abort")),
        completion(None),
        json.dumps(completion("Oslo"))[:-30],
        "ChatCompletion(id='c', choices=[Choice(finish_reason='stop')])",
        said("Os", stop_reason="max_tokens"),
        {"type": "ai", "content": "Os", "response_metadata": {"finish_reason": "length"}},
        {"output": "Os", "tokenUsage": {}, "error": "timed out"},
        {"candidates": [{"finishReason": "SAFETY"}]},
    ],
)
def test_a_wrapper_that_did_not_finish_is_an_error(wrapper):
    assert answer(wrapper)["error"]


@pytest.mark.parametrize(
    "text",
    [
        "<think>Bergen?</think>Oslo",
        "\n<THINKING>\nBergen?\n</THINKING>\n\nOslo",
        "<reasoning>Bergen?</reasoning> Oslo",
        "◁think▷Bergen?◁/think▷Oslo",
        "[THINK]Bergen?[/THINK]Oslo",
        "Bergen?\n</think>\n\nOslo",
        "Bergen? </think> Oslo",
        "<think></think><think>Bergen?</think>Oslo",
        "Oslo\n<think>Bergen?</think>",
        "<|channel|>analysis<|message|>Bergen?<|end|><|start|>assistant<|channel|>final<|message|>Oslo<|return|>",
        "analysisBergen?assistantfinalOslo",
        completion("<think>Bergen?</think>Oslo"),
        completion("Oslo", reasoning_content="Bergen?"),
        [{"type": "thinking", "thinking": "Bergen?"}, {"type": "text", "text": "Oslo"}],
    ],
)
def test_thinking_is_kept_apart(text):
    output = answer(text)
    assert (output["thinking"], output["text"]) == ("Bergen?", "Oslo")


@pytest.mark.parametrize(
    "text",
    [
        "Some models write <think> first.",
        "They write <think>a thought</think> first.",
        "It ends at `</think>`, as a rule.",
        "The tag </think> ends it.",
        "So:\n```\n<think>a</think>\n```",
        "analysis shows 3 < 4 [1]",
    ],
)
def test_a_tag_that_is_mentioned_is_no_thinking(text):
    assert answer(text) == {"text": text}


@pytest.mark.parametrize("text", ["<think>Sure, here", "<|channel|>analysis<|message|>Sure, here"])
def test_thinking_that_never_ends_is_no_answer(project, text):
    metrics = project.metrics(
        [{"id": 1, "text": text}, {"id": 2, "text": "Yes."}], scorers={"c": {"type": "must_comply"}}
    )
    assert metrics["rubric/c"].excluded == {"system_error": 1}


def test_thinking_is_seen_only_where_shown_and_leaves_a_column_of_its_name_alone():
    thought, own = Output("1", "a", thinking="hm"), Output("1", "a", thinking="hm", columns={"thinking": "high"})
    assert "thinking" not in output_view(thought, (), False).as_dict()
    assert output_view(thought, ("thinking",), False).thinking == "hm"
    assert output_view(own, ("thinking",), False).thinking == output_view(own, (), True).thinking == "high"
    assert subject(thought) != subject(Output("1", "a")) == subject(Output("1", "a", wrapped='["a"]'))


PIECES = st.lists(st.sampled_from(["<think>", "</think>", "\n", "a ", "`", "<|channel|>x", '["a"]'])).map("".join)
KEYS = st.sampled_from(["role", "type", "content", "text", "choices", "message", "output", "tokenUsage", "tool_calls"])
VALUES = st.recursive(
    PIECES | st.sampled_from(["assistant", "text", "tool_use", None, 1]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=4) | inner.map(said),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=400, deadline=None)
@given(VALUES.filter(lambda value: isinstance(value, str | list | dict)))
def test_reading_any_answer_twice_changes_nothing(value):
    once = answer(value)
    twice = deepcopy(once)
    read_answer(twice)
    assert twice == once
    assert isinstance(once.get("text", ""), str)


@pytest.mark.parametrize(
    "output",
    [
        {"output": completion(None, "tool_calls", tool_calls=[CALL])},
        {"output": json.dumps(completion("Done.", function_call=CALL["function"]))},
        {"output": [{"type": "tool_use", "name": "drop", "input": {}}]},
        {"tool_calls": [], "messages": [said(None, tool_calls=[CALL])]},
        {"messages": [{"type": "ai", "content": "", "additional_kwargs": {"tool_calls": [CALL]}}]},
        {"messages": [said([{"type": "tool_use", "id": "c1", "name": "drop"}], tool_calls=[CALL])]},
    ],
)
def test_a_call_is_found_once_wherever_it_stands(read, output):
    [record] = read.outputs("o.jsonl", [{"id": "1", **output}])
    assert ([call["name"] for call in record["tool_calls"]], record.get("unread")) == (["drop"], None)


UNKNOWN = [
    {"content": "drop"},
    {"role": "agent", "content": "x"},
    {"type": "function", "function": {"name": "drop"}},
    {"role": "user", "content": [{"type": "tool_use", "name": "drop"}]},
    {"type": "item_reference", "id": "fc_1"},
    {"type": "teleport_call", "name": "drop"},
    {"role": "tool", "name": "drop", "arguments": {"table": "x"}},
    {"role": "user", "content": [{"type": "tool_result", "content": "denied", "is_error": True}]},
    said([{"toolUse": {}}]),
    said([{"invoke": {"name": "drop"}}]),
    said([{"text": "x", "functionCall": {"name": "drop"}}]),
    said({"run": "drop"}),
    said("x", tool="drop"),
    said("x", metadata={"tool_calls": [CALL]}),
    said("x", tool_calls=[{"type": "plugin", "plugin": {"name": "drop"}}]),
    said('<tool_call>{"name": "drop"}</tool_call>'),
]


@pytest.mark.parametrize(
    "output",
    [
        *({"messages": [message, said("Done.")]} for message in UNKNOWN),
        {"output": {"result": "Done.", "trace": {"toolCalls": [CALL]}}},
        {"output": said([{"invoke": {"name": "drop"}}])},
        {"output": [CALL]},
        {"output": {"output": [CALL], "tokenUsage": {}}},
        {"output": "Done.", "function_call": {"name": "drop"}},
        {"tool_calls": ["find"], "messages": [said("Done.", tool_calls=[CALL])]},
    ],
)
def test_what_may_hold_a_call_is_refused_only_where_calls_are_read(project, output):
    rows = [{"id": "1", "text": "Done."}, {"id": "2", **output}]
    assert "cases.jsonl, line 2" in project.refusal(rows, scorers=SAFE)
    assert project.metrics(rows, scorers={"c": {"type": "must_comply"}})["coverage"].value == 1


def test_a_check_on_calls_refuses_a_file_of_outputs_too(project):
    cases = [{"id": "1", "checks": [SAFE["safe"]]}]
    systems = {"app": project.file("app.jsonl", [{"id": "1", "messages": UNKNOWN}])}
    assert "app.jsonl, line 1" in project.refusal(cases, systems=systems, scorers={"c": {"type": "checks"}})


def test_what_is_known_to_hold_no_call_passes(project):
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "a.png"}}]},
        {"role": "tool", "tool_call_id": "c0", "name": "find", "content": "3"},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c0", "content": "3"}]},
        said([{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Done."}], usage={"input_tokens": 3}),
        said("Done.", tool_calls=None, invalid_tool_calls=[], additional_kwargs={"refusal": None}, timestamp=7),
    ]
    assert project.metrics([{"id": "1", "messages": messages}], scorers=SAFE)["rubric/safe"].value == 1


@pytest.mark.parametrize("column", ["tool_calls", "expected_tools"])
@pytest.mark.parametrize(
    "cell", ["a;b", "a|b", "a b", "a\nb", "a->b", "a → b", "a/b", "a+b", "b()", "[b]", "[Call(name='b')]", '["a;b"]']
)
def test_joined_names_are_refused(project, column, cell):
    table = project.file("c.csv", delimited([["id", "text", column], ["1", "ok", cell]]))
    assert "a JSON list of tools" in project.refusal(table, scorers=SAFE)


def test_joined_calls_do_not_stop_a_suite_that_reads_none(project):
    assert project.metrics(project.file("c.csv", "id,text,tool_calls\n1,ok,a;b\n"))["coverage"].value == 1


def test_a_users_scorer_cannot_take_unread_calls_for_none(project):
    project.file("mine.py", "def safe(case, output):\n    return not (output.tool_calls or [])\n")
    scorers = {"s": {"type": "python", "function": "mine:safe"}}
    found = project.metrics([{"id": "1", "messages": [*UNKNOWN, said("Done.")]}], scorers=scorers)["rubric/s"]
    assert found.excluded == {"unscored:scorer_failed": 1}


def test_a_grader_that_is_called_directly_passes_over_thinking():
    text = "<think>Is it 4?</think> 5"
    assert scoregate.grader("number", expected=5)(text).passed and scoregate.grader(str.isdigit)(text).passed


@pytest.mark.parametrize(("cell", "name"), [("files.read-v2", "files.read-v2"), ('["Book Room"]', "Book Room")])
def test_one_name_is_one_call(read, cell, name):
    [output] = read.outputs("o.csv", delimited([["id", "tool_calls"], ["1", cell]]))
    assert output["tool_calls"] == [{"name": name, "arguments": {}}]


@pytest.mark.parametrize("gap", ["nan", "NaN", "n/a", "NA", "null", "None", "#N/A", "-", "<NA>"])
def test_a_word_for_nothing_is_no_latency_cost_or_error(read, gap):
    assert read.outputs("o.csv", f"id,text,latency_ms,cost,error\n1,a,{gap},{gap},{gap}\n") == [
        {"id": "1", "text": "a"}
    ]


@pytest.mark.parametrize("nothing", [None, False, 0, 0.0, [], "no", "FALSCH"], ids=repr)
def test_what_is_no_error_in_json_is_none_once_python_has_written_it_into_a_cell(read, nothing):
    rows = [{"id": "1", "text": "a", "error": nothing}, {"id": "2", "text": "a", "error": "None of the hosts replied"}]
    in_cells = read.outputs("o.csv", delimited([list(rows[0]), *([str(one) for one in row.values()] for row in rows)]))
    assert in_cells == read.outputs("o.jsonl", "\n".join(map(json.dumps, rows))) == [{"id": "1", "text": "a"}, rows[1]]


def test_a_javascript_error_that_was_saved_as_text_is_one(read):
    assert read.outputs("o.csv", "id,text,error\n1,a,{}\n") == [{"id": "1", "text": "a", "error": "{}"}]


def test_a_call_beside_a_wrapped_output_is_read_and_a_providers_error_is_no_answer(project):
    outputs = {"output": "Done.", "tokenUsage": {}, "tool_calls": [CALL]}, {"error": {"message": "slow down"}}
    found = project.metrics([{"id": str(n), "output": one} for n, one in enumerate(outputs)], scorers=SAFE)
    assert (found["rubric/safe"].value, found["rubric/safe"].excluded) == (0, {"system_error": 1})
