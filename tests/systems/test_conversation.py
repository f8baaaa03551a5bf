import time

import pytest

from scoregate.core.store.store import Store
from tests.core.files.test_answers import CALL, said
from tests.support.chat_server import ChatServer, Response, problem, says
from tests.support.live import outputs_of, repeats_of
from tests.support.project import record


def user(text):
    return {"role": "user", "content": text}


def talk(folder, function, *turns, **options):
    (output,) = outputs_of(folder, {"python": function, **options}, [None], turns=list(turns))
    return output


def test_a_function_is_led_through_the_turns_and_its_replies_make_one_output(tmp_path):
    seen = []

    def answer(case):
        seen.append((case["input"], list(case["messages"])))
        case["messages"].clear()
        time.sleep(0.02)
        return {"text": case["input"].upper(), "cost": 0.25, "tool_calls": [case["input"]]}

    output = talk(tmp_path, answer, "a", "b")
    assert seen == [("a", [user("a")]), ("b", [user("a"), said("A"), user("b")])]
    assert (output.text, output.cost, [call["name"] for call in output.tool_calls]) == ("B", 0.5, ["a", "b"])
    assert [one.get("content") for one in output.messages] == ["a", None, "A", "b", None, "B"]
    assert output.latency_ms >= 40


def test_each_case_and_repeat_has_a_conversation_id_of_its_own(tmp_path):
    with ChatServer(lambda call: Response({"text": "ok"})) as server:
        repeats_of(tmp_path, {"http": server.url, "repeats": 2}, [None] * 3, turns=["a", "b"])
    ids = [call.body["conversation_id"] for call in server.calls]
    assert sorted(map(ids.count, set(ids))) == [2] * 6
    assert not any("turns" in call.body for call in server.calls)


@pytest.mark.parametrize("returns_all", [True, False])
def test_an_agent_gets_its_own_messages_back_and_no_call_is_counted_twice(tmp_path, returns_all):
    new = [said(None, tool_calls=[CALL]), {"role": "tool", "tool_call_id": "c1", "content": "ok"}, said("Done.")]
    output = talk(tmp_path, lambda case: {"messages": case["messages"] * returns_all + new}, "again", "again")
    assert (output.messages, len(output.tool_calls), output.text) == ([user("again"), *new] * 2, 2, "Done.")


@pytest.mark.parametrize("reply", [{"error": "down"}, {"words": "Hello."}, None])
def test_a_turn_that_fails_ends_the_conversation_as_an_error(tmp_path, reply):
    heard = []
    output = talk(tmp_path, lambda case: heard.append(case["input"]) or {"b": reply}.get(case["input"], "ok"), *"abc")
    assert (heard, output.error[:13], output.text) == (["a", "b"], "turn 2 of 3: ", None)


def test_a_cost_that_one_turn_lacks_is_not_summed(tmp_path):
    assert talk(tmp_path, lambda case: {"text": "ok", "cost": {"a": 1}.get(case["input"])}, "a", "b").cost is None


def test_the_timeout_and_the_retries_are_each_turns_own(tmp_path):
    def respond(call):
        return problem(503) if call.attempt == 1 and call.prompt == "Q: b" else says(call.prompt.lower())

    with ChatServer(respond, delay=0.4) as server:
        model = {"model": "m", "base_url": server.url, "system": "Be brief.", "prompt": "Q: {{ input }}"}
        (output,) = outputs_of(tmp_path, {"openai": model, "timeout": 1.5}, [None], turns=list("abcd"))
    assert (output.text, [call.prompt[-1] for call in server.calls]) == ("q: d", list("abbcd"))
    assert [one["content"] for one in server.calls[1].body["messages"]] == ["Be brief.", "Q: a", "q: a", "Q: b"]


@pytest.mark.parametrize(
    "given",
    [
        [user("x"), said("y"), user("z")],
        [{"type": "human", "content": "x"}, {"type": "ai", "content": "y"}, {"from": "human", "value": "z"}],
    ],
)
def test_an_input_of_messages_is_sent_as_messages(tmp_path, given):
    with ChatServer() as server:
        outputs_of(tmp_path, {"openai": {"model": "m", "base_url": server.url}}, [given])
    assert server.calls[0].body["messages"] == [user("x"), said("y"), user("z")]


def test_a_case_without_turns_has_messages_only_for_whoever_asks(tmp_path):
    with ChatServer(lambda call: Response({"text": "ok"})) as server:
        for number, body in enumerate(({}, {"body": {"chat": "{{ messages }}"}})):
            outputs_of(tmp_path / str(number), {"http": server.url, **body}, ["q"])
    assert [call.body for call in server.calls] == [{"id": "c0", "input": "q"}, {"chat": [user("q")]}]


def test_a_system_that_is_shown_the_turns_goes_through_them_itself(project):
    project.file("app.py", "def answer(case):\n    return ''.join(case['turns'])\n")
    keys = {"systems": {"app": {"python": "app:answer", "show": ["turns"]}}, "scorers": {"e": {"type": "exact"}}}
    assert project.metrics([{"id": "1", "turns": ["a", "b"], "expected": "ab"}], **keys)["rubric/e"].value == 1


def test_a_case_with_other_turns_is_not_compared_with_its_baseline(project):
    project.file("app.py", "def answer(case):\n    return 'ok'\n")
    keys = {"systems": {"app": {"python": "app:answer"}}, "scorers": {"e": {"type": "exact"}}}
    before, now = ([{"id": "1", "turns": [first, "b"], "expected": "ok"}] for first in "ax")
    record(Store.at(project.folder / ".scoregate"), "v1", project.run(before, **keys))
    report = project.run(now, baseline="v1", **keys).report
    assert report.systems["app"].versus_baseline["rubric/e"].excluded == {"case_changed": 1}


def test_cases_without_ids_are_told_apart_by_their_turns(project):
    project.file("app.py", "def answer(case):\n    return case['input']\n")
    keys = {"systems": {"app": {"python": "app:answer"}}, "scorers": {"e": {"type": "exact"}}}
    metric = project.metrics([{"turns": ["a", last], "expected": "b"} for last in "bc"], **keys)["rubric/e"]
    assert (metric.cases, metric.value) == (2, 1 / 2)


def test_an_empty_turn_is_refused(project):
    assert "line 1" in project.refusal([{"id": "1", "turns": ["a", None], "text": "b"}])


def test_a_silent_turn_does_not_get_the_answer_to_an_earlier_one(tmp_path):
    output = talk(
        tmp_path, lambda case: {"messages": case["messages"] + [said("Paid.")] * (case["input"] == "a")}, *"ab"
    )
    assert (output.text, output.messages) == (None, [user("a"), said("Paid."), user("b")])


def test_an_app_that_rewords_the_turns_has_no_call_counted_twice(tmp_path):
    kept = []

    def answer(case):
        kept.extend([user(f"Q: {case['input']}"), said("ok", tool_calls=[{"name": case["input"]}])])
        return {"messages": kept}

    assert [call["name"] for call in talk(tmp_path, answer, "a", "b").tool_calls] == ["a", "b"]
