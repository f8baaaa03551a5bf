import json
from pathlib import Path

from tests.support.chat_server import ChatServer, says
from tests.support.live import everything_in


def test_run_json_says_where_and_how_each_live_system_was_called(project, monkeypatch):
    monkeypatch.setenv("SEARCH_TOKEN", "hush-header")
    monkeypatch.setenv("MODEL_KEY", "hush-model")
    project.file("app.py", "def answer(case): return 'ok'\ndef reset(): pass")
    with ChatServer(lambda call: says("ok")) as server:
        with_login = server.url.replace("//", "//me:hush-password@")
        systems = {
            "app": {"python": "app:answer", "setup": "app:reset", "repeats": 2, "about": {"build": "${build}"}},
            "api": {"http": f"{with_login}?k=hush-query", "headers_env": {"X-Token": "SEARCH_TOKEN"}, "retries": 1},
            "model": {"openai": {"model": "tiny", "base_url": with_login, "api_key_env": "MODEL_KEY", "timeout": 9}},
            "file": project.file("outputs.jsonl", [{"id": "a", "text": "ok"}]),
        }
        run = project.run([{"id": "a", "input": "q"}], {"vars": {"build": "b7"}}, systems=systems)

    settings = json.loads(Path(run.location, "run.json").read_text())["settings"]["systems"]
    keys = "endpoint", "repeats", "timeout", "retries", "concurrency", "key_variables"
    assert {name: [one[key] for key in keys] for name, one in settings.items()} == {
        "app": [None, 2, 60, 0, None, []],
        "api": [server.url, 1, 60, 1, 8, ["SEARCH_TOKEN"]],
        "model": [server.url, 1, 9, 4, 8, ["MODEL_KEY"]],
    }
    assert (settings["app"]["python"], settings["model"]["model"]) == ("app:answer", "tiny")
    assert run.report.systems["app"].about == {"build": "b7"}
    assert "hush" not in everything_in(run.location)
    assert server.url not in Path(run.location, "report.json").read_text()
