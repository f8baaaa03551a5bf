"""Judges that go through the Batch API."""

import pytest

from scoregate.core.errors import RunError
from tests.support.batch_server import BatchApi
from tests.support.chat_server import DROP, ChatServer, Response, obedient, problem, responds, verdict


def test_a_batch_costs_its_share_fills_the_same_cache_and_leaves_no_file_behind(judging):
    with ChatServer(api := BatchApi()) as server:
        batched = judging(server, "abc", batch=True, price={"input": 1e6, "output": 0})
        dearer = judging(server, "de", batch=True, price={"input": 1e6, "output": 0, "batch": 0.75})
        plain = judging(server, "abcde", offline=True)
    assert (batched.usage.cost, dearer.usage.cost, plain.usage.cached) == (3 * 40 / 2, 2 * 40 * 0.75, 5)
    assert sorted(api.deleted) == sorted(api.files)


@pytest.mark.parametrize(("limit", "value"), [("MOST_LINES", 2), ("MOST_BYTES", 500)])
def test_requests_are_split_to_the_limits_of_a_file(judging, monkeypatch, limit, value):
    monkeypatch.setattr(f"scoregate.calls.batches.{limit}", value)
    with ChatServer(api := BatchApi()) as server:
        assert judging(server, "abcde", batch=True).failures == [None] * 5
    assert [api.files[one["input_file_id"]].count("\n") for one in api.batches.values()] == [2, 2, 1]


def test_each_lines_failure_is_handled_as_a_calls_is(judging):
    at_first = {"busy": problem(500), "faulty": verdict("good", finish_reason="error"), "expired": None}
    always = {"long": problem(400, "Too much", code="context_length_exceeded"), "down": problem(500)}

    def respond(call):
        return (always | at_first if call.attempt == 1 else always).get(call.prompt, obedient(call))

    with ChatServer(api := BatchApi(respond, "expired")) as server:
        failures, usage, _ = judging(server, ["fine", *at_first, *always], batch=True, retries=2)
    assert (failures, usage.calls, usage.failed) == ([None] * 4 + ["judge_failed"] * 2, 6, 2)
    assert len(api.lines) == 6 + 4 + 1


@pytest.mark.parametrize("options", [{}, {"retries": 0}])
def test_a_rate_limit_on_lines_costs_no_case_while_others_get_through(judging, options):
    def respond(call):
        return obedient(call) if call.attempt > int(call.prompt) else problem(429)

    with ChatServer(api := BatchApi(respond)) as server:
        assert judging(server, range(7), batch=True, **options).failures == [None] * 7
    assert len(api.lines) == 1 + 2 + 3 + 4 + 5 + 6 + 7


@pytest.mark.parametrize(
    ("api", "words"),
    [
        (BatchApi(lambda call: problem(400, "No", code="unsupported_parameter")), "Check `params`"),
        (BatchApi(lambda call: problem(500)), "30 calls in a row"),
        (BatchApi(lambda call: None, "failed"), "batch_0 failed"),
        (BatchApi(lambda call: None, "cancelled"), "batch_0 was cancelled"),
        (lambda call: problem(404), "the Batch API"),
    ],
)
def test_a_batch_that_comes_to_nothing_stops_the_run(judging, api, words):
    with ChatServer(api) as server, pytest.raises(RunError, match=words):
        judging(server, range(40), batch=True, retries=1)


@pytest.mark.parametrize("lost", ["POST /v1/batches", "GET /v1/batches/batch_0", "GET /v1/files/file-1/content"])
@pytest.mark.parametrize("retries", [0, 1])
def test_a_batch_is_never_submitted_twice_whichever_reply_is_lost(judging, lost, retries):
    api, seen = BatchApi(), []

    def respond(call):
        seen.append(f"{call.method} {call.path}")
        response = api(call)
        return DROP if seen[-1] == lost and seen.count(lost) == 1 else response

    with ChatServer(respond) as server:
        if not retries:
            with pytest.raises(RunError, match="--resume"):
                judging(server, "abc", batch=True, retries=0)
        failures, usage, _ = judging(server, "abc", batch=True, retries=retries, resume=not retries)
    assert (failures, usage.calls, len(api.batches)) == ([None] * 3, 3, 1)


def test_a_file_that_is_refused_is_not_offered_again(judging):
    api = BatchApi()
    with ChatServer(lambda call: problem(400) if "file-0" in str(call.body) else api(call)) as server:
        with pytest.raises(RunError, match="HTTP 400"):
            judging(server, "a", batch=True)
        assert judging(server, "a", batch=True, resume=True).failures == [None]


def test_a_request_with_two_lines_has_no_reply(judging):
    api = BatchApi()
    with ChatServer(
        lambda call: Response(api(call).body * 2) if call.path.endswith("content") else api(call)
    ) as server:
        assert judging(server, "a", batch=True, retries=0).failures == ["judge_failed"]


def test_a_batch_may_go_to_the_responses_api(project, impatient):
    with ChatServer(api := BatchApi(lambda call: responds("good"))) as server:
        metrics = project.metrics([{"id": "1", "text": "a"}], scorers={"j": server.judge(batch=True, api="responses")})
    assert (metrics["model/rubric/j"].value, api.lines[0]["url"]) == (2, "/v1/responses")
