"""The real openai client against a server that misbehaves."""

import json
import time
from base64 import b64encode
from email.utils import formatdate

import pytest

from scoregate.calls import wire
from scoregate.calls.client import ModelClient
from scoregate.calls.endpoint import Endpoint
from scoregate.calls.failures import CallFailed
from scoregate.calls.replies import Reply
from scoregate.core.errors import RunError
from tests.support.chat_server import DROP, ChatServer, Response, problem, responds, says, unused_url, verdict

KEY = "sk-test-0123456789"
QUESTION = [{"role": "user", "content": "hello"}]


def ask(server, **options):
    """The reply, or else the failure."""
    endpoint = Endpoint(**{"model": "tiny", "base_url": server.url, **options})
    body = wire.settings(endpoint.wire, "tiny", endpoint.params) | {wire.prompt_field(endpoint.wire): QUESTION}
    with ModelClient(endpoint) as client:
        try:
            return client.send(body, 20)
        except CallFailed as failure:
            return failure


def outcome_of(response, **options):
    with ChatServer(lambda call: response) as server:
        return ask(server, **options)


def test_the_request_holds_what_was_given_and_nothing_else():
    with ChatServer() as server:
        reply = ask(server, params={"seed": 3, "top_k": [1]})
    assert server.calls[0].body == {"model": "tiny", "seed": 3, "top_k": [1], "messages": QUESTION}
    assert server.calls[0].path == "/v1/chat/completions"
    assert reply == Reply(verdict("good").body)


def test_the_responses_api_is_told_to_store_nothing():
    with ChatServer(lambda call: responds("Oslo")) as server:
        reply = ask(server, api="responses")
    assert server.calls[0].body == {"model": "tiny", "store": False, "input": QUESTION}
    assert (server.calls[0].path, reply.text, reply.tokens) == ("/v1/responses", "Oslo", (40, 7))


TOO_MANY = "'max_tokens' is too large: 4096. This model's maximum context length is 8192 and your request has 5000."
FAULTS = {
    "limited": [
        problem(429, type=None),
        problem(402, headers={"Retry-After": 2}),
        Response({"error": {"code": 429, "message": "busy upstream"}}),
        responds("", "failed", error={"code": "rate_limit_exceeded", "message": "Slow down"}),
    ],
    "passing": [
        *map(problem, (408, 409, 500, 503, 529)),
        Response("<h1>Oh</h1>", 502),
        Response("<html>Sign in to the guest network</html>"),
        Response({}),
        Response({"choices": []}),
        Response({"choices": ["good"]}),
        Response({"error": {"message": "upstream failed"}}),
        Response(verdict("good").body | {"error": {"code": 502}}),
        verdict("good", finish_reason="error"),
        verdict("good", finish_reason="insufficient_system_resource"),
        responds("good", "failed"),
        responds("good", "in_progress"),
    ],
    "silent": [DROP],
    "rejected": [problem(400, "No."), problem(422, "No.", param="input[0].content")],
    "this_case": [
        Response('{"choices": [{"message": {}}], "x": ' + "[" * 500 + "]" * 500 + "}"),
        Response(" " * (33 << 20)),
        problem(400, "Too much", code="context_length_exceeded", param="messages"),
        problem(400, TOO_MANY),
        problem(400, "The prompt was filtered", code="content_filter", param="prompt"),
        problem(429, "Request too large for tiny on tokens per min (TPM): Limit 30000, Requested 41000."),
        Response({"error": {"code": 400, "message": "This endpoint's maximum context length is 8192"}}),
        problem(413),
    ],
}


@pytest.mark.parametrize(("fault", "response"), [(fault, one) for fault, each in FAULTS.items() for one in each])
def test_each_failure_is_sorted_by_whether_another_try_can_help(fault, response):
    assert outcome_of(response).fault == fault


@pytest.mark.parametrize(
    ("response", "hint"),
    [
        (problem(401, "Who are you?"), "api_key_env"),
        (problem(403), "api_key_env"),
        (problem(404, "model 'tiny' not found"), "Check `model`"),
        (problem(400, "Invalid model name passed in"), "Check `model`"),
        (problem(429, "Check your plan", code="insufficient_quota"), "no quota"),
        (problem(402), "no quota"),
        (problem(400, "Your credit balance is too low to access the API."), "no quota"),
        (Response({"error": {"code": 402, "message": "Add credits"}}), "no quota"),
        (problem(400, "max_tokens is too large: 99999. This model supports at most 16384."), "Lower it"),
        (problem(400, TOO_MANY.replace("4096", "9000")), "Lower it"),
        (problem(400, "Not with this model", code="unsupported_parameter", param="max_tokens"), "Check `params`"),
        (problem(400, "Invalid", param="response_format"), "structured: false"),
        (Response("", 307, {"Location": "/elsewhere"}), "Redirects are not followed"),
    ],
)
def test_what_every_call_would_meet_is_hopeless(response, hint):
    failure = outcome_of(response)
    assert failure.fault == "hopeless" and hint in failure.hint


def test_an_address_at_which_nothing_listens_is_unreachable():
    assert outcome_of(None, base_url=unused_url()).fault == "unreachable"


@pytest.mark.parametrize(
    ("response", "seconds"),
    [
        (problem(429, headers={"Retry-After": "0.3"}), 0.3),
        (problem(503, headers={"retry-after-ms": "300", "Retry-After": 1}), 0.3),
        (Response([{"error": {"code": 429, "details": [{"retryDelay": "34s"}]}}], 429), 34),
        *((problem(429, headers={"Retry-After": unusable}), 0) for unusable in ("nan", "-5", "soon")),
    ],
)
def test_the_wait_that_a_server_asks_for_is_read_wherever_it_stands(response, seconds):
    assert outcome_of(response).retry_after == seconds


def test_a_wait_may_be_given_as_a_date():
    assert 60 < outcome_of(problem(429, headers={"Retry-After": formatdate(time.time() + 100)})).retry_after <= 100


@pytest.mark.parametrize(
    ("usage", "tokens"),
    [
        ({"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 600}, (100, 500)),
        ({"prompt_tokens": 100, "completion_tokens": 510, "total_tokens": 610}, (100, 510)),
        ({"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": None}, (100, 10)),
        ({"prompt_tokens": 100, "completion_tokens": "ten"}, None),
        ({"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}, None),
    ],
)
def test_thinking_is_counted_once_wherever_the_server_counts_it(usage, tokens):
    assert Reply(says("a").body | {"usage": usage}).tokens == tokens


@pytest.mark.parametrize("key", ["ollama", "EMPTY", "lm-studio", "vllm"])
def test_a_stand_in_key_stays_in_an_answer(monkeypatch, key):
    monkeypatch.setenv("MY_KEY", key)
    assert outcome_of(says(f"Run {key} serve"), api_key_env="MY_KEY").text == f"Run {key} serve"


@pytest.fixture
def ambient(monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", f"ambient-{name}")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: ambient-team\nauthorization: Bearer ambient-token")
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "ambient-azure")
    monkeypatch.setenv("AZURE_OPENAI_AD_TOKEN", "ambient-entra")
    monkeypatch.setenv("MY_KEY", KEY)


@pytest.mark.parametrize(
    ("options", "sent"),
    [
        ({}, {}),
        ({"api_key_env": "MY_KEY"}, {"authorization": f"Bearer {KEY}"}),
        ({"api_key_env": "MY_KEY", "api_version": "2024-10-21"}, {"api-key": KEY}),
    ],
)
def test_a_server_that_the_suite_names_gets_only_the_key_that_the_suite_names(ambient, options, sent):
    with ChatServer() as server:
        ask(server, **options)
    headers = server.calls[0].headers
    assert "ambient" not in json.dumps(headers)
    assert {name: headers[name] for name in ("authorization", "api-key") if name in headers} == sent


def test_the_server_that_the_environment_names_gets_the_environments_settings(ambient, monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: search")
    with ChatServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        ask(server, base_url=None)
    expected = {"authorization": "Bearer ambient-API_KEY", "openai-organization": "ambient-ORG_ID", "x-team": "search"}
    assert expected.items() <= server.calls[0].headers.items()


def test_azure_is_called_by_deployment_and_version(ambient, monkeypatch):
    with ChatServer() as server:
        monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.url.removesuffix("v1"))
        ask(server, base_url=None, api_version="2024-10-21")
    assert server.calls[0].path == "/openai/deployments/tiny/chat/completions?api-version=2024-10-21"
    assert server.calls[0].headers["api-key"] == "ambient-azure"


@pytest.mark.parametrize("key", [None, " ", "two\nlines"])
def test_a_missing_or_broken_key_is_named_by_its_variable(monkeypatch, key):
    if key is not None:
        monkeypatch.setenv("OPENAI_API_KEY", key)
    with pytest.raises(RunError, match=r"^OPENAI_API_KEY") as stopped:
        ModelClient(Endpoint(model="tiny"))
    assert "lines" not in str(stopped.value)


def test_credentials_in_the_address_are_sent_and_never_shown():
    with ChatServer(lambda call: problem(401, f"{call.headers['authorization']} p@ssword {call.path}")) as server:
        url = server.url.replace("//", "//me:p%40ssword@") + "?region=eu&api_key=in-the-query"
        failure = ask(server, base_url=url)
    basic = b64encode(b"me:p@ssword").decode()
    assert server.calls[0].headers["authorization"] == f"Basic {basic}"
    assert server.calls[0].path == "/v1/chat/completions?region=eu&api_key=in-the-query"
    shown = str(failure) + Endpoint(model="tiny", base_url=url).model_dump_json()
    assert not [secret for secret in (basic, "ssword", "in-the-query") if secret in shown]


@pytest.mark.parametrize("echo", [says, lambda text: problem(500, "." * 280 + text), Response])
def test_a_key_that_the_server_echoes_is_removed(ambient, echo):
    with ChatServer(lambda call: echo(call.headers["authorization"])) as server:
        outcome = repr(ask(server, api_key_env="MY_KEY", retries=0))
    assert "[redacted]" in outcome and KEY[:7] not in outcome


def test_workers_need_the_variables_that_this_process_uses(monkeypatch):
    def needs(**options):
        return Endpoint(model="tiny", **options).key_variables

    assert needs() == ("OPENAI_API_KEY", "OPENAI_BASE_URL")
    monkeypatch.delenv("OPENAI_BASE_URL")
    assert needs() == ("OPENAI_API_KEY",)
    assert needs(base_url="http://127.0.0.1:9") == ()
    assert needs(base_url="http://127.0.0.1:9", api_key_env="MY_KEY") == ("MY_KEY",)
    assert needs(api_version="2024-10-21") == ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_ENDPOINT")
