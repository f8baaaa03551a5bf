"""The real openai client against a server that misbehaves."""

import json
import pickle
import time
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest

from scoregate.calls import client as client_module
from scoregate.calls.client import ChatClient, Failure, Reply
from scoregate.calls.endpoint import Endpoint
from scoregate.core.errors import RunError
from tests.support.chat_server import DROP, HANG, ChatServer, Response, problem, says, unused_url, verdict

KEY = "sk-test-0123456789"


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(client_module, "_FIRST_BACKOFF", 0.01)


def question(text="hello"):
    return {"messages": [{"role": "user", "content": text}]}


def client_of(server, **options):
    return ChatClient(Endpoint(**{"model": "tiny", "base_url": server.url, **options}))


def ask(server, **options):
    with client_of(server, **options) as client:
        return client.complete(question())


def test_the_request_holds_what_was_given_and_nothing_else():
    with ChatServer() as server:
        reply = ask(server, params={"seed": 3, "top_k": [1]})
    assert server.calls[0].body == {"model": "tiny", "seed": 3, "top_k": [1], **question()}
    assert server.calls[0].path == "/v1/chat/completions"
    assert pickle.loads(pickle.dumps(reply)) == Reply(verdict("good").body)


@pytest.mark.parametrize("fault", [*map(problem, (408, 409, 429, 500, 503)), Response("<h1>Oh</h1>", 502), DROP, HANG])
def test_a_passing_fault_is_retried(fault):
    with ChatServer(lambda call: fault if call.attempt == 1 else says("fine")) as server:
        assert ask(server, timeout=1).text == "fine"
    assert len(server.calls) == 2


def test_retries_back_off_and_end_in_a_failure():
    with ChatServer(lambda call: problem(500, "on fire")) as server:
        assert ask(server) == Failure("HTTP 500: on fire", "busy")
    assert len(server.calls) == 5
    assert server.calls[4].at - server.calls[3].at >= 0.01 * 2**3


@pytest.mark.parametrize(
    "header",
    [
        lambda: {"Retry-After": "0.3"},
        lambda: {"retry-after-ms": "300"},
        lambda: {"Retry-After": formatdate(time.time() + 1.5)},
    ],
    ids=["seconds", "milliseconds", "date"],
)
def test_no_retry_comes_before_the_server_allows(header):
    with ChatServer(lambda call: problem(429, headers=header()) if call.attempt == 1 else says("fine")) as server:
        ask(server)
    assert server.calls[1].at - server.calls[0].at >= 0.3


@pytest.mark.parametrize(("wait", "calls"), [("3600", 1), ("inf", 1), ("nan", 2), ("-5", 2), ("soon", 2)])
def test_an_unusable_retry_after_never_stalls_the_run(wait, calls):
    with ChatServer(lambda call: problem(429, headers={"Retry-After": wait})) as server:
        assert isinstance(ask(server, retries=1), Failure)
    assert len(server.calls) == calls


@pytest.mark.parametrize(
    "response",
    [
        Response("<html>Sign in to the guest network</html>"),
        Response({}),
        Response({"choices": []}),
        Response({"choices": ["good"]}),
        Response({"error": {"message": "upstream failed"}}),
        Response('{"choices": [{"message": {}}], "x": ' + "[" * 500 + "]" * 500 + "}"),
        Response(" " * (17 << 20)),
        problem(400, "Too much", code="context_length_exceeded", param="messages"),
        problem(400, "The prompt was filtered", code="content_filter", param="prompt"),
        problem(400, "No."),
        problem(413),
    ],
)
def test_a_fault_of_one_case_fails_that_call_without_a_retry(response):
    with ChatServer(lambda call: response) as server:
        assert isinstance(ask(server), Failure)
    assert len(server.calls) == 1


def test_a_reply_that_trickles_in_is_held_to_the_timeout():
    with ChatServer(lambda call: Response(says("x").body, trickle=0.05)) as server:
        assert ask(server, timeout=0.3, retries=0).message == "no reply within 0.3 s"


@pytest.mark.parametrize(
    ("response", "hint"),
    [
        (problem(401, "Who are you?"), "api_key_env"),
        (problem(403), "api_key_env"),
        (problem(404, "model 'tiny' not found"), "Check `model`"),
        (problem(400, "Invalid model name passed in"), "Check `model`"),
        (problem(429, "Check your plan", code="insufficient_quota"), "no quota"),
        (problem(402), "no quota"),
        (problem(400, "Not with this model", code="unsupported_parameter", param="max_tokens"), "Check `params`"),
        (problem(400, "Invalid", param="response_format"), "structured: false"),
        (Response("", 307, {"Location": "/elsewhere"}), "Redirects are not followed"),
    ],
)
def test_a_hopeless_fault_stops_this_call_and_every_later_one(response, hint):
    with ChatServer(lambda call: response) as server, client_of(server) as client:
        for _ in range(2):
            with pytest.raises(RunError, match=hint) as stopped:
                client.complete(question())
    assert len(server.calls) == 1
    assert server.url in str(stopped.value)


def test_an_address_at_which_nothing_listens_is_hopeless():
    with ChatClient(Endpoint(model="tiny", base_url=unused_url())) as client, pytest.raises(RunError, match="running"):
        client.complete(question())


@pytest.mark.parametrize("response", [problem(400, "No."), DROP])
def test_eight_first_calls_that_fail_alike_are_hopeless(response):
    with ChatServer(lambda call: response) as server, client_of(server, retries=0) as client:
        assert all(isinstance(client.complete(question()), Failure) for _ in range(7))
        with pytest.raises(RunError):
            client.complete(question())


def test_quick_rejections_do_not_outvote_a_slow_reply():
    def respond(call):
        while call.prompt == "slow" and len(server.calls) < 13:
            time.sleep(0.01)
        return says("fine") if call.prompt == "slow" else problem(400, "No.")

    with ChatServer(respond) as server, client_of(server) as client, ThreadPoolExecutor() as pool:
        slow = pool.submit(client.complete, question("slow"))
        while not server.calls:
            time.sleep(0.01)
        assert all(isinstance(client.complete(question()), Failure) for _ in range(12))
        assert slow.result().text == "fine"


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
        ChatClient(Endpoint(model="tiny"))
    assert "lines" not in str(stopped.value)


def test_credentials_in_the_address_are_sent_and_never_shown():
    with ChatServer(lambda call: problem(401, f"{call.headers['authorization']} p@ssword {call.path}")) as server:
        url = server.url.replace("//", "//me:p%40ssword@") + "?region=eu&api_key=in-the-query"
        with pytest.raises(RunError) as stopped:
            ask(server, base_url=url)
    basic = b64encode(b"me:p@ssword").decode()
    assert server.calls[0].headers["authorization"] == f"Basic {basic}"
    assert server.calls[0].path == "/v1/chat/completions?region=eu&api_key=in-the-query"
    shown = str(stopped.value) + Endpoint(model="tiny", base_url=url).model_dump_json()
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
