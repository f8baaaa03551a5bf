"""A whole run against a server that echoes all it was sent: no secret may be kept or said."""

import logging
from base64 import b64encode

import pytest

from scoregate.core.errors import RunError
from scoregate.scorers.models.judge import Judge
from tests.support.chat_server import ChatServer, problem, says, unused_url, verdict

SECRET = "s3cret-0123456789"
SPELLINGS = SECRET, b64encode(f"me:{SECRET}".encode()).decode()
CASES = [{"id": text, "text": text} for text in ("verdict", "prose", "failure")]
PLACES = {
    "variable": lambda url: {"base_url": url, "api_key_env": "MY_KEY"},
    "azure": lambda url: {"base_url": url, "api_key_env": "MY_KEY", "api_version": "2024-10-21"},
    "password": lambda url: {"base_url": url.replace("//", f"//me:{SECRET}@")},
    "query": lambda url: {"base_url": f"{url}?token={SECRET}"},
    "query under any name": lambda url: {"base_url": f"{url}?k={SECRET}"},
}


def tells(text):
    return any(spelling in text for spelling in SPELLINGS)


def echo(call):
    heard = f"{call.path} {call.headers.get('authorization')} {call.headers.get('api-key')}"
    assert tells(heard)
    if "failure" in call.prompt:
        return problem(500, heard)
    return says(heard) if "prose" in call.prompt else verdict("good", heard)


@pytest.fixture(params=PLACES)
def place(request, monkeypatch):
    monkeypatch.setenv("MY_KEY", SECRET)
    return PLACES[request.param]


def test_no_file_and_no_warning_holds_the_secret(project, place, caplog):
    caplog.set_level(logging.INFO)
    with ChatServer(echo) as server:
        options = server.judge(retries=0, **place(server.url))
        run = project.run(CASES, scorers={"j": options})
    files = [path for path in (project.folder / ".scoregate").rglob("*") if path.is_file()]
    assert run.report.systems["default"].metrics["model/rubric/j"].cases == 1
    assert {"suite.json", "run.json", "j.jsonl"} < {path.name for path in files}
    assert not [path for path in files if tells(path.read_text(errors="replace"))]
    assert "[redacted]" in caplog.text
    assert not tells(f"{caplog.text} {run.measures['detail'].to_list()} {Judge(**options)!r}")


def test_no_error_holds_the_secret(project, place):
    with ChatServer(lambda call: problem(401, str(call))) as server:
        for url in server.url, unused_url():
            with pytest.raises(RunError, match="Cannot use tiny at http://127") as stopped:
                project.run(CASES, scorers={"j": server.judge(retries=0, **place(url))})
            assert not tells(str(stopped.value))
