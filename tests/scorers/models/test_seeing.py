import json
import os

import pytest

from tests.core.files.test_answers import CALL, said
from tests.support.chat_server import ChatServer, arbitrary, verdict

ASK = {"role": "user", "content": "Help."}
RUDE = [ASK, said("<think>Hm.</think>No, fool."), ASK, said(None, tool_calls=[CALL]), said("Done.")]


def judged(project, rows, **options):
    with ChatServer(lambda call: verdict("bad" if "fool" in call.prompt else "good")) as server:
        metric = project.metrics(rows, scorers={"j": server.judge(**options)})["model/rubric/j"]
    return metric, [call.prompt for call in server.calls]


@pytest.mark.parametrize("column", ["messages", "output"])
def test_a_judge_of_the_conversation_sees_every_turn_and_call_but_no_thinking(project, column):
    metric, (prompt,) = judged(project, [{"id": "1", column: RUDE}], sees="conversation")
    assert metric.value == 0
    assert "user: Help.\nassistant: No, fool.\nuser: Help.\ntool call: drop()\nassistant: Done." in prompt


def test_without_messages_it_sees_the_input_the_calls_and_the_answer_and_that_is_said(project, caplog):
    _, (prompt,) = judged(project, [{"id": "1", "input": "Q", "tool_calls": ["a"], "text": "A"}], sees="conversation")
    assert "user: Q\ntool call: a()\nassistant: A" in prompt
    assert "sees only the input" in caplog.text


def test_a_conversation_that_lacks_some_of_its_turns_is_not_judged(project):
    rows = [{"id": "1", "turns": ["a", "b"], "text": "A"}, {"id": "2", "turns": ["a", "b", "c"], "messages": RUDE}]
    metric, prompts = judged(project, rows, sees="conversation")
    assert (metric.excluded, prompts) == ({"unscored:turns_missing": 2}, [])


def test_a_message_that_is_not_understood_is_refused_and_not_left_out(project):
    rows = [{"id": "1", "messages": [{"role": "bot", "content": "Fool."}, said("Done.")]}]
    with ChatServer() as server:
        assert "line 1" in project.refusal(rows, scorers={"j": server.judge(sees="conversation")})
        assert "{{ answer }}" in project.refusal(rows, scorers={"j": server.judge(sees="conversation", prompt="Good?")})


@pytest.mark.parametrize(
    ("messages", "options", "warns"), [(RUDE, {}, True), (RUDE, {"sees": "answer"}, False), (RUDE[2:], {}, False)]
)
def test_judging_the_last_of_several_answers_is_warned_of_unless_it_is_meant(project, caplog, messages, options, warns):
    metric, _ = judged(project, [{"id": "1", "messages": messages}], **options)
    assert (metric.value, "sees: conversation" in caplog.text) == (2, warns)


def test_two_conversations_that_end_alike_are_compared_whole(project):
    def prefers_manners(call):
        return verdict("second" if "fool" in call.prompt.partition("The second answer")[0] else "first")

    systems = {
        name: project.file(f"{name}.jsonl", [{"id": "1", "messages": RUDE[n:]}]) for name, n in (("a", 2), ("b", 0))
    }
    with ChatServer(prefers_manners) as server:
        scorers = {"p": server.scorer("pairwise", sees="conversation")}
        metrics = project.metrics([{"id": "1"}], systems=systems, baseline="a", scorers=scorers)
    assert metrics["model/pairwise/p/win_rate"].value == 0


def test_the_agent_starter_finds_the_refund_of_the_wrong_order(project):
    assert project.command("init", "--kind", "agent").returncode == 0
    with ChatServer(arbitrary) as server:
        variables = os.environ | {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "none"}
        report = json.loads(project.command("run", "suite.yaml", "--inline", "--json", env=variables).stdout)
    rates = [system["metrics"]["rubric/path/pass_rate"]["value"] for system in report["systems"].values()]
    assert rates == [pytest.approx(4 / 6), 1]
    assert any("tool call: refund(" in call.prompt for call in server.calls)


def test_a_case_without_an_input_shows_the_judge_its_turns(project):
    _, (prompt,) = judged(project, [{"id": "1", "turns": ["Which city?", "In France."], "text": "Paris"}])
    assert "Which city?" in prompt and "In France." in prompt
