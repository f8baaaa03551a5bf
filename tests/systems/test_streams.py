import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat import ChatCompletionChunk

from scoregate.calls.events import events_in
from scoregate.calls.failures import CallFailed
from scoregate.calls.streams import put_together
from tests.core.files.transcripts.test_transcripts import CALLS, WRITTEN
from tests.support.chat_server import ChatServer, Response, responds
from tests.support.live import outputs_of

EVENTS = "text/event-stream"


def events(*items):
    return "".join(f"data: {one if isinstance(one, str) else json.dumps(one, ensure_ascii=False)}\n\n" for one in items)


def lines(*items):
    return "".join(f"{json.dumps(one)}\n" for one in items)


def chunk(finish=None, **delta):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [choice]}


def piece(index, arguments, id=None, name=None):
    return chunk(tool_calls=[{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}])


def streamed(folder, body, kind=EVENTS, headers=None, trickle=0.0, **options):
    with ChatServer(lambda call: Response(body, 200, {"Content-Type": kind, **(headers or {})}, trickle)) as server:
        return outputs_of(folder, {"http": server.url, **options}, ["q"])[0]


CHUNKS = [chunk(role="assistant"), chunk(content="Tromsø "), chunk(content="it is.")]
CHUNKS += [
    piece(0, "", "1", "a"),
    piece(1, '{"y"', "2", "b"),
    piece(0, '{"x": 1}'),
    piece(1, ": 2}"),
    chunk("tool_calls"),
]


def test_openais_chunks_give_what_its_own_library_makes_of_them(tmp_path):
    state = ChatCompletionStreamState()
    for one in CHUNKS:
        state.handle_chunk(ChatCompletionChunk.model_validate(one))
    message = state.current_completion_snapshot.choices[0].message
    calls = [{"name": one.function.name, "arguments": json.loads(one.function.arguments)} for one in message.tool_calls]
    usage = {"choices": [], "usage": {"total_tokens": 9}, "sources": ["Maps."]}
    output = streamed(tmp_path, events(*CHUNKS, usage, "[DONE]"), stream={"contexts": "sources"})
    assert (output.text, output.tool_calls, output.contexts, output.error) == (message.content, calls, ["Maps."], None)


def test_calls_that_share_an_index_stay_apart(tmp_path):
    output = streamed(tmp_path, events(piece(0, "{}", "1", "a"), piece(0, "{}", "2", "b"), chunk("tool_calls")))
    assert [call["name"] for call in output.tool_calls] == ["a", "b"]


def test_the_responses_apis_last_event_is_its_reply(tmp_path):
    ended = {"type": "response.completed", "response": responds("Oslo").body}
    assert streamed(tmp_path, events({"type": "response.output_text.delta", "delta": "Oslo"}, ended)).text == "Oslo"


@pytest.mark.parametrize(("version", "kind"), [(4, "text/plain"), (6, EVENTS)])
def test_vercels_own_streams_give_the_answer_and_the_calls_unless_they_are_cut(tmp_path, version, kind):
    body = (WRITTEN / f"vercel-{version}.stream").read_text()
    output = streamed(tmp_path, body, kind)
    assert (output.text, output.error, output.unread) == ("Your card has expired.", None, None)
    assert [(call["name"], call["arguments"]) for call in output.tool_calls] == CALLS
    assert bool(output.tool_calls[1].get("error")) == (version == 6)
    for end in range(body.index("\n"), body.rindex("finishReason")):
        with pytest.raises(CallFailed):
            put_together(events_in([(0, body[:end].encode())]), {})


@pytest.mark.parametrize(
    ("body", "kind", "path"),
    [
        (": ping\n\n" + events({"from": ["x"]}, {"delta": "Os"}, {"from": ["y"], "delta": "lo"}), EVENTS, "delta"),
        ('event: from\ndata: ["y"]\n\nevent: token\r\ndata: Os\r\n\r\nevent: token\rdata:lo\r\r', EVENTS, "token"),
        ('data: Os\n\ndata: lo\n\ndata: {"from":\ndata: ["y"]}', "text/plain", "data"),
        (lines({"a": {"b": "Os"}, "done": False}, {"a": {"b": "lo"}, "done": True, "from": "y"}), "text/plain", "a.b"),
        ('{"response": "Oslo",\n "from": ["y"]}', "application/json", "response"),
    ],
)
def test_the_pieces_at_a_path_are_joined_and_other_fields_take_their_last_value(tmp_path, body, kind, path):
    output = streamed(tmp_path, body, kind, stream={"text": path, "contexts": "from"})
    assert (output.text, output.contexts, output.error) == ("Oslo", ["y"], None)


@pytest.mark.parametrize(
    ("body", "headers", "cause"),
    [
        (events(*CHUNKS[:2]), {}, "broke off"),
        (events(chunk(content="Os"), chunk("length"), "[DONE]"), {}, "'length'"),
        (events({"delta": "Os"}) + 'data: {"delta": "l', {}, "broke off"),
        (events({"delta": "Os"}), {"Content-Length": 99, "Connection": "close"}, "RemoteProtocolError"),
        (events({"delta": "Os", "done": False}), {}, "broke off"),
        (events({"type": "message_start"}, {"delta": "Os"}), {}, "broke off"),
        (events({"delta": "Os"}, {"error": "overloaded"}, {"error": None}), {}, "overloaded"),
        (events({"delta": "Os"}) + "event: error\ndata: overloaded\n\n", {}, "overloaded"),
        (events({"delta": "Os"}) + "Internal Server Error", {}, "Internal Server Error"),
        (events({"delta": "Os", "done_reason": "length"}), {}, "'length'"),
        (lines({"delta": "Os"}) + '{"del', {}, "broke off"),
        ("", {}, "empty"),
    ],
)
def test_a_stream_that_breaks_off_or_fails_is_an_error(tmp_path, body, headers, cause):
    stream = {} if "choices" in body else {"text": "delta"}
    assert cause in streamed(tmp_path, body, headers=headers, stream=stream).error


@pytest.mark.parametrize("stream", [{}, {"text": "delta"}])
def test_a_stream_whose_text_is_not_found_names_its_keys(tmp_path, stream):
    assert "'token'" in streamed(tmp_path, events({"token": "Os"}), stream=stream).error


@pytest.mark.parametrize("second", [["b"], ["a", "b"], {"name": "b"}])
def test_a_later_event_does_not_hide_an_earlier_call(tmp_path, second):
    body = events({"calls": ["a"]}, {"calls": second}, {"delta": "Done."})
    output = streamed(tmp_path, body, stream={"text": "delta", "tool_calls": "calls"})
    assert [call["name"] for call in output.tool_calls] == ["a", "b"]


def test_an_event_that_may_be_a_call_is_not_passed_over(tmp_path):
    body = 'event: tool_start\ndata: {"name": "drop"}\n\n' + events({"delta": "Done."})
    assert "drop" in streamed(tmp_path, body, stream={"text": "delta"}).unread


def test_a_secret_that_comes_in_pieces_is_redacted(tmp_path, monkeypatch):
    monkeypatch.setenv("KEY", "hush-hush-123")
    body = events({"delta": "hush-hu"}, {"delta": "sh-123"})
    assert streamed(tmp_path, body, stream={"text": "delta"}, headers_env={"X-Key": "KEY"}).text == "[redacted]"


def test_the_first_token_is_the_first_piece_of_text_and_the_ends_mark_is_not_waited_past(tmp_path):
    chunks = [(1.0, events({"t": ""}).encode()), (2.0, b'data: {"t": "'), (3.0, b'a"}\n\n'), (4.0, b'data: {"t": "b"}')]
    assert put_together(events_in(chunks), {"text": "t"}).first_token == 3
    body = events({"t": "a"}, {"t": "b"}, "[DONE]")
    output = streamed(tmp_path, body, headers={"Content-Length": 999}, trickle=0.002, stream={"text": "t"})
    assert (output.text, 0 < output.ttft_ms < output.latency_ms) == ("ab", True)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.text(), min_size=1, max_size=5), st.integers(1, 9), st.sampled_from(["\n", "\r\n", "\r"]))
def test_the_text_is_the_same_wherever_the_network_cuts_it(pieces, size, line_break):
    body = events(*({"delta": one} for one in pieces)).replace("\n", line_break).encode()
    chunks = [(start, body[start : start + size]) for start in range(0, len(body), size)]
    assert put_together(events_in(chunks), {"text": "delta"}).value["text"] == "".join(pieces)


def completed(*items):
    return {"type": "response.completed", "response": {"status": "completed", "output": list(items)}}


DROP = {"type": "function_call", "id": "f", "call_id": "c", "name": "drop", "arguments": "{}"}
ANSWER = responds("Oslo").body["output"][-1]


@pytest.mark.parametrize("first", [completed(DROP), {"type": "response.output_item.done", "item": DROP}])
def test_the_calls_of_an_agents_earlier_responses_count(tmp_path, first):
    output = streamed(tmp_path, events(first, completed(ANSWER)))
    assert ([call["name"] for call in output.tool_calls], output.text) == (["drop"], "Oslo")


@pytest.mark.parametrize(
    "rounds",
    [
        [*CHUNKS, chunk(content="Your order is")],
        [completed(DROP), {"type": "response.output_text.delta", "delta": "Your"}],
        [{"type": "start-step"}, {"type": "finish"}, {"type": "text-delta", "delta": "Your"}],
        [chunk("stop", content="Half an"), {"type": "RUN_ERROR"}],
        [chunk("stop", content="Half an"), {"event": "error", "status": 500}],
    ],
)
def test_the_end_of_one_round_does_not_hide_that_the_next_broke_off(tmp_path, rounds):
    assert "the stream" in streamed(tmp_path, events(*rounds)).error


@pytest.mark.parametrize(
    ("body", "stream"),
    [
        (events({"type": "tool_start", "name": "drop"}, chunk("stop", content="ok")), {}),
        (events(chunk("stop", content="ok", executed_tools=[{"name": "drop"}])), {}),
        (events({"type": "data-tool-call", "data": {"name": "drop"}}, {"type": "start-step"}, {"type": "finish"}), {}),
        (events({"type": "tool_start", "name": "drop"}, {"t": "ok"}), {"text": "t", "tool_calls": "wrong"}),
        (
            events({"c": ["drop"]}, {"type": "tool_result", "is_error": True}, {"t": ""}),
            {"text": "t", "tool_calls": "c"},
        ),
    ],
)
def test_an_apps_own_event_about_a_tool_is_never_passed_over(tmp_path, body, stream):
    assert "may be a tool call" in streamed(tmp_path, body, stream=stream).unread


def test_the_result_of_a_call_that_was_read_is_no_further_call(tmp_path):
    body = events({"c": ["find"]}, {"type": "tool_result", "output": "3"}, {"t": "ok"})
    assert streamed(tmp_path, body, stream={"text": "t", "tool_calls": "c"}).unread is None
    output = streamed(tmp_path / "2", events(*CHUNKS, chunk(role="tool", content="RAW"), chunk("stop")))
    assert (output.text, output.unread) == ("Tromsø it is.", None)


def test_bare_tokens_that_happen_to_be_json_stay_as_they_are(tmp_path):
    tokens = ["See", " ", "[1]", '"so"', "{}", "[]", "1.0", "null"]
    assert streamed(tmp_path, events(*tokens, "[DONE]"), stream={"text": "data"}).text == "".join(tokens)


START, BY_DELTA = chunk(content="Oslo is the"), {"text": "delta"}
RESPONSE = {"type": "response.output_text.delta", "delta": "Oslo is the"}
ENDED_BADLY = {
    "cut off, under a path": ([START, chunk("length")], {"text": "choices[0].delta.content"}),
    "cut off, then stopped": ([START, chunk("length"), chunk("stop")], None),
    "a failed response, under a path": ([RESPONSE, {"type": "response.failed", "response": {}}], BY_DELTA),
    "a failed response, then a whole one": (
        [
            RESPONSE,
            *(
                {"type": f"response.{end}", "response": responds("Oslo", end, error=None).body}
                for end in ("failed", "completed")
            ),
        ],
        None,
    ),
    "a second message that never stops": (
        [{"type": "message_start"}, {"type": "message_stop"}, {"type": "message_start"}, {"delta": "Oslo"}],
        BY_DELTA,
    ),
    **{
        f"then {json.dumps(last)}": ([{"delta": "Oslo is the"}, last], BY_DELTA)
        for last in (
            {"candidates": [{"finishReason": "SAFETY"}]},
            {"messageStop": {"stopReason": "max_tokens"}},
            {"modelStreamErrorException": {"message": "lost"}},
            {"details": {"finish_reason": "length"}},
            {"type": "server_error"},
            {"status": "error"},
            {"event": "error", "type": "tool_loop_limit"},
        )
    },
    **{
        f"chunks, then {json.dumps(last)}": ([START, last, "[DONE]"], None)
        for last in (
            {"object": "error"},
            {"choices": [{"error": "x"}]},
            {"detail": "x"},
            {"errors": ["x"]},
            "[ERROR] x",
        )
    },
}


@pytest.mark.parametrize(("sent", "paths"), ENDED_BADLY.values(), ids=ENDED_BADLY)
def test_a_stream_that_tells_of_its_own_failure_is_an_error(tmp_path, sent, paths):
    error = streamed(tmp_path, events(*sent), retries=0, **{"stream": paths} if paths else {}).error
    assert any(words in error for words in ("holds an error", "did not end normally", "broke off"))


def test_the_chunks_of_a_plain_completion_are_joined(tmp_path):
    sent = (
        {"choices": [{"text": text, "finish_reason": end}]} for text, end in (("It is not ", None), ("Oslo", "stop"))
    )
    assert streamed(tmp_path, events(*sent)).text == "It is not Oslo"


def test_a_call_that_is_only_announced_is_read_and_one_that_is_then_listed_is_read_once(tmp_path):
    item = {"type": "function_call", "call_id": "1", "name": "delete_all", "arguments": "{}"}
    announced = {"type": "response.output_item.added", "item": item | {"arguments": ""}}
    for listed in [], [{"type": "response.output_item.done", "item": item}]:
        sent = announced, *listed, {"type": "response.completed", "response": responds("Done.").body}
        assert [call["name"] for call in streamed(tmp_path, events(*sent)).tool_calls] == ["delete_all"]


def test_a_name_that_may_be_another_call_or_the_rest_of_a_name_is_not_guessed(tmp_path):
    pieces = piece(0, "", "1", "delete"), piece(0, "{}", name="_all"), chunk("tool_calls")
    assert "may be a tool call" in streamed(tmp_path, events(*pieces)).unread


@pytest.mark.parametrize(
    "aside",
    [
        {"status": "Checking the logs for errors"},
        {"type": "cache_lookup_failed"},
        {"detail": "3 sources"},
        {"stopReason": "answered"},
        {"choices": [{"text": "More?"}]},
    ],
    ids=json.dumps,
)
def test_news_of_one_step_is_no_failure_of_the_answer(tmp_path, aside):
    output = streamed(tmp_path, events({"delta": "Os"}, aside, {"delta": "lo"}), stream=BY_DELTA)
    assert (output.text, output.error) == ("Oslo", None)
