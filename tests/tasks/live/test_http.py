import pytest

from scoregate.core.errors import InputError, RunError
from scoregate.scorers.ranking.order import top_items
from tests.support.chat_server import DROP, HANG, ChatServer, Response, unused_url
from tests.support.live import outputs_of, repeats_of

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


def test_a_server_that_is_down_fails_every_case(tmp_path):
    assert all("ConnectError" in one.error for one in outputs_of(tmp_path, {"http": unused_url()}, "ab"))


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
            "refuse": Response({"detail": f"bad token Bearer {TOKEN}"}, 401),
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


def test_a_secret_in_place_of_a_variables_name_is_refused_without_being_repeated(tmp_path):
    with pytest.raises(InputError, match="headers_env") as refused:
        outputs_of(tmp_path, {"http": unused_url(), "headers_env": {"Authorization": f"Bearer {TOKEN}"}}, ["q"])
    assert TOKEN not in str(refused.value)


def test_a_key_in_the_url_is_sent_but_not_kept(project):
    with ChatServer(lambda call: Response({"detail": call.path}, 400)) as server:
        project.run([{"id": "a"}], {"out": project.folder / "out"}, systems={"api": {"http": f"{server.url}?key=k-123"}})
    assert server.calls[0].path.endswith("?key=k-123")
    kept = [file for file in (project.folder / "out").rglob("*") if file.is_file()]
    assert [file for file in kept if b"k-123" in file.read_bytes()] == []
