import pytest

from scoregate.scorers.ranking.order import top_items
from tests.core.files.test_answers import CALL, SAFE, WRAPPERS, completion, said
from tests.support.chat_server import ChatServer, Response, says
from tests.support.live import outputs_of, repeats_of


def returning(*replies):
    return {"python": lambda case: replies[case["input"]]}, range(len(replies))


def served(project, reply, **keys):
    with ChatServer(lambda call: Response(reply)) as server:
        run = project.run([{"id": "1", "input": "q"}], systems={"app": {"http": server.url}}, **keys)
    return run.report.systems["app"].metrics


def test_a_wrapper_gives_its_text_whole_or_within_a_record(tmp_path):
    outputs = outputs_of(tmp_path, *returning(*WRAPPERS, *({"response": one} for one in WRAPPERS)))
    assert {(one.text, one.error) for one in outputs} == {("Oslo", None)}


def test_scores_by_id_are_a_ranking(tmp_path):
    (outputs,) = repeats_of(tmp_path, *returning({"x": 0.1, "y": 3, 7: 0.5}, {}))
    assert top_items(outputs.ranked) == {"c0": ["y", "7", "x"]}
    assert [(one.ranked, one.columns) for one in outputs] == [(True, {})] * 2


def test_a_record_with_no_known_field_is_an_error(tmp_path):
    outputs = outputs_of(tmp_path, *returning({"hits": ["a"]}, {"status": 503}, {"reply": "a", "cost": 1}))
    assert all("`columns`" in one.error for one in outputs)


def test_a_record_of_own_columns_is_kept_for_a_scorer_that_reads_them(project):
    scorers = {"s": {"type": "column", "from": "quality"}}
    assert served(project, {"quality": 0.25, "note": "a"}, scorers=scorers)["rubric/s"].value == 0.25


def test_an_object_as_the_text_is_warned_of_once(project, caplog):
    project.file("app.py", "def answer(case):\n    return {'text': {'a': case['id']}}\n")
    project.run([{"id": "1"}, {"id": "2"}], systems={"app": {"python": "app:answer"}})
    assert caplog.text.count("`columns") == 1


@pytest.mark.parametrize("columns", [{}, {"text": "choices.0.message.content"}])
def test_a_completion_gives_its_calls_and_its_ending(tmp_path, columns):
    system, inputs = returning(completion("a", tool_calls=[CALL]), completion("a", "length"))
    called, cut = outputs_of(tmp_path, system | {"columns": columns}, inputs)
    assert (called.tool_calls[0]["name"], "'length'" in cut.error) == ("drop", True)


def test_a_record_that_says_it_was_cut_off_is_an_error(tmp_path):
    replies = {"text": "a", "finish_reason": "length"}, {"text": "a", "stop_reason": "goal_reached"}
    assert [one.error is None for one in outputs_of(tmp_path, *returning(*replies))] == [False, True]


@pytest.mark.parametrize(
    "reply", [{"messages": [said([{"toolUse": {}}, "a"])]}, {"text": "a", "trace": {"tool_calls": [CALL]}}]
)
def test_what_may_hold_a_call_is_an_error_only_where_calls_are_read(project, reply):
    assert served(project, reply, scorers=SAFE)["rubric/safe"].excluded == {"system_error": 1}
    assert served(project, reply, scorers={"c": {"type": "must_comply"}})["rubric/c"].value == 1


@pytest.mark.parametrize(
    ("kind", "body", "is_stream"),
    [
        ("text/event-stream", "data: a\n\n", True),
        ("application/x-ndjson", '{"text": "a"}\n', True),
        ("text/plain", ': ping\n\nevent: token\ndata: {"text": "a"}\n\n', True),
        ("text/plain", "data: a\r\n\r\ndata: b\r\n\r\n", True),
        ("text/plain", '{"text": "a"}\n{"text": "b"}\n', True),
        ("text/plain", '0:"a"\n0:"b"\n', True),
        ("text/plain", "data: the plural of datum", False),
    ],
)
def test_a_stream_of_unknown_form_is_an_error(tmp_path, kind, body, is_stream):
    with ChatServer(lambda call: Response(body, headers={"Content-Type": kind})) as server:
        (output,) = outputs_of(tmp_path, {"http": server.url}, ["q"])
    assert ("stream" in (output.error or "")) == is_stream


@pytest.mark.parametrize(("params", "graded"), [({}, 0), ({"max_tokens": 5}, 1), ({"max_completion_tokens": 5}, 1)])
def test_only_a_text_cut_off_by_the_suites_own_cap_is_graded(project, impatient, params, graded):
    replies = [says("Os", "length"), says("", "length"), says("<think>Os", "length"), says("Os", "content_filter")]
    replies += [says("Os", "error"), says("Oslo")]
    with ChatServer(lambda call: replies[int(call.prompt)]) as server:
        system = {"openai": {"model": "tiny", "base_url": server.url, "params": params}}
        coverage = project.metrics([{"id": n, "input": n} for n in range(6)], systems={"m": system})["coverage"]
    assert (coverage.value, coverage.counts.get("cut_off", 0)) == (pytest.approx((1 + graded) / 6), graded)


def test_a_model_may_think_before_its_record_and_call_in_the_old_way(tmp_path):
    reply = says('<think>Hm.</think>{"city": "Oslo"}', function_call=CALL["function"])
    with ChatServer(lambda call: reply) as server:
        system = {"openai": {"model": "tiny", "base_url": server.url}, "columns": {"text": "city"}}
        (output,) = outputs_of(tmp_path, system, ["q"])
    assert (output.text, output.thinking, output.tool_calls[0]["name"]) == ("Oslo", "Hm.", "drop")
