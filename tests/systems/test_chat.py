import pytest

from scoregate.core.errors import InputError, RunError
from scoregate.scorers.ranking.order import top_items
from tests.support.chat_server import ChatServer, problem, responds, says, unused_url
from tests.support.live import outputs_of, repeats_of


def model(url, **options):
    return {"openai": {"model": "tiny", "base_url": url, **options}}


def test_the_prompt_is_filled_and_the_reply_priced(tmp_path):
    with ChatServer(lambda call: says("Oslo", usage=(40, 7))) as server:
        options = {"prompt": "Briefly: {{ input }}", "system": "Be kind.", "price": {"input": 1, "output": 10}}
        (output,) = outputs_of(tmp_path, model(server.url, params={"seed": 1}, **options), ["Capital?"])
    messages = [{"role": "system", "content": "Be kind."}, {"role": "user", "content": "Briefly: Capital?"}]
    assert server.calls[0].body == {"model": "tiny", "seed": 1, "messages": messages}
    assert (output.text, output.cost) == ("Oslo", (40 + 70) / 1e6)
    assert output.latency_ms > 0


def test_every_repeat_is_a_new_call(tmp_path):
    with ChatServer(lambda call: says(str(call.attempt))) as server:
        repeats = repeats_of(tmp_path, model(server.url) | {"repeats": 2}, ["q"])
    assert [one.text for outputs in repeats for one in outputs] == ["1", "2"]


def test_a_failed_call_is_retried_as_the_system_says_and_then_is_its_cases_error(tmp_path):
    responses = {"busy": problem(503, headers={"Retry-After": 0.01}), "filtered": says(None, "content_filter")}
    with ChatServer(lambda call: responses.get(call.prompt, says("ok"))) as server:
        busy, filtered, fine = outputs_of(tmp_path, model(server.url) | {"retries": 1}, [*responses, "fine"])
    assert ("503" in busy.error, "content_filter" in filtered.error, fine.text) == (True, True, "ok")
    assert len(server.calls) == 2 + 1 + 1


def test_tool_calls_are_part_of_the_output(tmp_path):
    calls = [{"id": "1", "type": "function", "function": {"name": "search", "arguments": '{"q": 1}'}}]
    with ChatServer(lambda call: says(None, "tool_calls", tool_calls=calls)) as server:
        (output,) = outputs_of(tmp_path, model(server.url), ["q"])
    assert [(call["name"], call["arguments"]) for call in output.tool_calls] == [("search", {"q": 1})]


def test_columns_read_the_reply_as_json(tmp_path):
    with ChatServer(lambda call: says(call.prompt)) as server:
        system = model(server.url) | {"columns": {"ranking": "best"}}
        (outputs,) = repeats_of(tmp_path, system, ['{"best": ["b", "a"]}', "prose"])
    assert top_items(outputs.ranked) == {"c0": ["b", "a"]}
    assert "JSON object" in list(outputs)[1].error


def test_a_wrong_key_stops_the_run(tmp_path):
    with ChatServer(lambda call: problem(401)) as server, pytest.raises(RunError, match=r"the system app at .*401"):
        outputs_of(tmp_path, model(server.url), ["q"])


def test_a_prompt_cannot_read_gold(tmp_path):
    with pytest.raises(InputError, match="reads_gold"):
        outputs_of(tmp_path, model(unused_url(), prompt="{{ expected }}"), ["q"])


@pytest.mark.parametrize(("params", "is_graded"), [({}, False), ({"max_output_tokens": 16}, True)])
def test_the_responses_api_gives_text_calls_and_the_ending(tmp_path, params, is_graded):
    call = {"type": "function_call", "call_id": "1", "name": "search", "arguments": '{"q": 1}'}
    replies = [responds("Oslo"), responds("", output=[call])]
    replies.append(responds("Os", "incomplete", incomplete_details={"reason": "max_output_tokens"}))
    with ChatServer(lambda call: replies[int(call.prompt)]) as server:
        said, called, cut = outputs_of(tmp_path, model(server.url, api="responses", params=params), "012")
    assert server.calls[0].body["store"] is False
    assert (said.text, called.tool_calls[0]["name"], cut.error is None) == ("Oslo", "search", is_graded)


def test_a_fault_inside_a_200_is_tried_again(tmp_path, impatient):
    with ChatServer(lambda call: says("Os", "error") if call.attempt == 1 else says("Oslo")) as server:
        assert outputs_of(tmp_path, model(server.url), ["q"])[0].text == "Oslo"


def test_a_prompt_that_the_server_has_cut_is_warned_of(tmp_path, caplog):
    with ChatServer(lambda call: says("a", usage=(2048, 1))) as server:
        outputs_of(tmp_path, model(server.url), ["word " * 8000, "short"])
    assert "System app: for 1 of its prompts" in caplog.text
