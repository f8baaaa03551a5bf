import json
import logging
import threading
import time
from base64 import b64encode
from urllib.parse import quote

import pytest

from scoregate.core.errors import RunError
from scoregate.scorers.ranking.order import top_items
from tests.support.chat_server import DROP, HANG, ChatServer, Response, unused_url
from tests.support.live import everything_in, outputs_of, repeats_of
from tests.support.stack import until

TOKEN = "tok/en-0123456789"


def by_input(responses):
    return ChatServer(lambda call: responses[call.body["input"]])


def test_the_visible_case_is_posted_and_columns_map_the_reply(tmp_path):
    with ChatServer(lambda call: Response({"id": "request-9", "result": {"hits": ["b", "a"]}})) as server:
        system = {"http": server.url, "columns": {"ranking": "result.hits"}}
        (outputs,) = repeats_of(tmp_path, system, ["q"], expected="GOLD")
    assert [call.body for call in server.calls] == [{"id": "c0", "input": "q"}]
    assert top_items(outputs.ranked) == {"c0": ["b", "a"]}


def test_a_body_takes_the_place_of_the_case(tmp_path):
    with ChatServer(lambda call: Response("42", headers={"Content-Type": "text/plain"})) as server:
        (output,) = outputs_of(tmp_path, {"http": server.url, "body": {"q": "{{ input }}", "k": 3}}, ['a "b"'])
    assert (server.calls[0].body, output.text) == ({"q": 'a "b"', "k": 3}, "42")


def test_each_failed_request_is_the_error_of_its_case(tmp_path):
    responses = {
        "HTTP 500": Response({}, 500),
        "no JSON": Response("<html>Sign in</html>"),
        "RemoteProtocolError": DROP,
        "no answer within": HANG,
        "within 1 s": Response({"text": "x" * 100}, trickle=0.2),
    }
    with by_input(responses | {"fine": Response({"text": "ok"})}) as server:
        *failed, fine = outputs_of(tmp_path, {"http": server.url, "timeout": 1}, [*responses, "fine"])
    assert [words for words, output in zip(responses, failed, strict=True) if words not in output.error] == []
    assert fine.text == "ok"


def test_a_server_that_is_down_stops_the_run(tmp_path):
    with pytest.raises(RunError, match=r"the system app at .*ConnectError.*--resume"):
        outputs_of(tmp_path, {"http": unused_url()}, "ab")


@pytest.mark.parametrize(("status", "inputs"), [(401, "a"), (404, "ab"), (307, "ab")])
def test_so_does_an_error_that_every_call_would_meet(tmp_path, status, inputs):
    with ChatServer(lambda call: Response({}, status)) as server, pytest.raises(RunError, match=f"HTTP {status}"):
        outputs_of(tmp_path, {"http": server.url}, inputs)


def test_a_rate_limit_costs_no_case_though_nothing_is_retried_by_default(tmp_path, impatient):
    with ChatServer(lambda call: Response({"text": "ok"}, 429 if call.attempt < 3 else 200)) as server:
        assert [one.text for one in outputs_of(tmp_path, {"http": server.url}, "ab")] == ["ok", "ok"]


def test_passing_trouble_is_retried_after_the_pause_that_the_server_asks_for(tmp_path):
    def respond(call):
        status = call.body["input"] if call.attempt == 1 else 200
        return Response({"text": "ok"}, status, {"Retry-After": 0.6})

    with ChatServer(respond) as server:
        outputs = outputs_of(tmp_path, {"http": server.url, "retries": 3}, [429, 503, 400])
    assert [one.text for one in outputs] == ["ok", "ok", None]
    assert len(server.calls) == 5
    assert server.calls[-1].at - server.calls[0].at >= 0.6


def test_a_secret_header_reaches_its_server_and_nothing_else(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("SEARCH_TOKEN", f"Bearer {TOKEN}\n")
    with ChatServer() as elsewhere:
        responses = {
            "echo": Response({"text": f"you sent {TOKEN}"}),
            "refuse": Response({"detail": f"bad token Bearer {TOKEN}"}, 403),
            "redirect": Response({}, 307, {"Location": elsewhere.url}),
        }
        with by_input(responses) as server:
            system = {"http": server.url, "headers_env": {"Authorization": "SEARCH_TOKEN"}}
            outputs = outputs_of(tmp_path, system, responses)
    assert {call.headers["authorization"] for call in server.calls} == {f"Bearer {TOKEN}"}
    assert (elsewhere.calls, [one.error is None for one in outputs]) == ([], [True, False, False])
    stored = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert TOKEN not in stored.decode(errors="replace") + caplog.text


def test_a_variable_that_is_not_set_stops_the_run(tmp_path):
    with pytest.raises(RunError, match="NO_SUCH_TOKEN"):
        outputs_of(tmp_path, {"http": unused_url(), "headers_env": {"Authorization": "NO_SUCH_TOKEN"}}, ["q"])


@pytest.mark.parametrize(
    "options",
    [
        {"headers_env": {"Authorization": f"Bearer {TOKEN}"}},
        {"headers": f"Authorization: Bearer {TOKEN}"},
        {"headers": {f"Authorization: Bearer {TOKEN}": None}},
        {"headers": {"Authorization": f"Bearer {TOKEN}\n"}},
        {"headers": {"Authorization": [TOKEN]}},
        {"http": f"localhost/search?key={TOKEN}"},
        {"http": [f"http://localhost/search?key={TOKEN}"]},
    ],
    ids=range(7),
)
def test_a_misplaced_secret_is_refused_without_being_repeated(project, options):
    message = project.refusal([{"id": "a"}], systems={"api": {"http": unused_url()} | options})
    assert f"systems.api.{next(iter(options))}" in message
    assert TOKEN not in message


def test_no_credential_reaches_a_file_or_a_log_though_the_server_echoes_them_all(project, monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    monkeypatch.setenv("SEARCH_TOKEN", "from+the/environment")
    basic = b64encode(b"me:pass/word+1").decode()

    def echo(call):
        crumb = call.headers["cookie"].rpartition("=")[2]
        seen = json.dumps({"text": f"{call.path} {call.headers} {crumb} pass/word+1"})
        # As some servers' JSON has them.
        escaped = seen.replace("/", "\\/").replace("+", "\\u002B")
        return Response(escaped, int(call.body["id"]), {"Content-Type": "application/json"})

    with ChatServer(echo) as server:
        url = server.url.replace("//", f"//me:{quote('pass/word+1', safe='')}@") + "?api_key=in%2fthe%2fquery&size=3"
        headers = {"X-Api-Key": "in-a-header", "Cookie": "theme=dark; session=in-a-cookie"}
        system = {"http": url, "headers": headers, "headers_env": {"X-Search": "SEARCH_TOKEN"}}
        run = project.run([{"id": status, "input": "q"} for status in (200, 403)], systems={"api": system})
    sent = server.calls[0]
    assert (sent.headers["authorization"], sent.headers["x-api-key"]) == (f"Basic {basic}", "in-a-header")
    assert sent.path.endswith("?api_key=in%2fthe%2fquery&size=3")
    answered, failed = run.dataset.systems["api"][0]
    assert "?api_key=[redacted]&size=3" in answered.text
    assert "HTTP 403" in failed.error
    assert "HTTP Request: POST" in caplog.text
    kept = everything_in(run.location) + caplog.text
    assert [one for one in ("word+1", "word%2B1", basic, "fquery", "in-a-", "the/environment") if one in kept] == []


def test_a_key_under_any_name_stays_out_of_errors_and_the_endpoint(project):
    with ChatServer(lambda call: Response({"detail": call.path}, 400)) as server:
        run = project.run([{"id": "a"}], systems={"api": {"http": f"{server.url}?key=k-123&appid=0123-abcd"}})
    assert server.calls[0].path.endswith("?key=k-123&appid=0123-abcd")
    assert "?key=[redacted]&appid=[redacted]" in everything_in(run.location)
    assert [one for one in ("k-123", "0123-abcd") if one in everything_in(run.location)] == []


def test_what_is_short_or_no_secret_is_left_in_an_answer(tmp_path):
    with ChatServer(lambda call: Response({"text": "42 products in nb-NO-Oslo"})) as server:
        system = {"http": f"{server.url}?key=42&index=products", "headers": {"Accept-Language": "nb-NO-Oslo"}}
        (output,) = outputs_of(tmp_path, system, ["q"])
    assert output.text == "42 products in nb-NO-Oslo"


def test_an_outage_is_made_again_though_the_app_is_back_before_the_run_has_stopped(tmp_path):
    def respond(call):
        number = call.body["input"]
        if number == 30:
            until(lambda: len(server.calls) >= 30 + 8)
        if number > 30:
            time.sleep(0.5)
        return Response({"text": "ok"}, 503 if 0 < number <= 30 and call.attempt == 1 else 200)

    with ChatServer(respond) as server:
        with pytest.raises(RunError, match="30 calls in a row"):
            outputs_of(tmp_path, {"http": server.url}, range(40))
        assert {one.text for one in outputs_of(tmp_path, {"http": server.url}, range(40))} == {"ok"}


def test_a_call_that_is_sent_again_after_a_queue_keeps_its_wait_in_its_latency(tmp_path):
    turn = threading.Lock()

    def respond(call):
        with turn:
            time.sleep(0.3)
        return Response({"text": "ok"})

    with ChatServer(respond) as server:
        outputs = outputs_of(tmp_path, {"http": server.url, "timeout": 1}, range(6))
    assert sum(one.latency_ms > 1000 for one in outputs) == len(server.calls) - 6 > 0
