"""Runs the examples in docs/your-code.md as they are written."""

import re

from ruamel.yaml import YAML

from tests.support.chat_server import ChatServer, Response, says
from tests.support.project import REPOSITORY

PAGE = (REPOSITORY / "docs/your-code.md").read_text(encoding="utf-8")


def blocks(language, page=PAGE):
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


def test_the_scorers_score(project):
    scorers = YAML(typ="safe", pure=True).load(blocks("yaml")[0])["scorers"]
    del scorers["brief"]  # The JavaScript example has its own test.
    project.file("checks.py", blocks("python")[0])
    cases = [
        {"id": "a", "text": "At nine [1].", "contexts": ["x"], "ratings": {"helpful": "good"}},
        {"id": "b", "text": "At ten.", "contexts": ["x"], "ratings": {"helpful": "partial"}},
        {"id": "c", "text": "Never."},
    ]
    metrics = project.metrics(cases, scorers=scorers)
    cites = metrics["rubric/cites"]
    assert (cites.value, cites.excluded, cites.counts) == (1 / 2, {"unscored:no_contexts": 1}, {"severity:high": 1})
    assert metrics["rubric/people"].value == (2 + 1) / 2


def test_the_live_systems_answer(project, monkeypatch):
    (_, systems), body = blocks("yaml"), blocks("yaml", (REPOSITORY / "docs/http.md").read_text(encoding="utf-8"))[0]
    project.file("app.py", "def answer(case): return 'At nine.'\ndef reset(): pass")
    with ChatServer(lambda call: says("Nine.") if "messages" in call.body else Response({"hits": ["a"]})) as server:
        for name, value in {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "k", "SEARCH_TOKEN": "t"}.items():
            monkeypatch.setenv(name, value)
        systems = YAML(typ="safe", pure=True).load(systems)["systems"]
        systems["api"] |= {"http": server.url, **YAML(typ="safe", pure=True).load(body)}
        case = {"id": "c", "input": "When?", "requested": {"city": "Oslo"}}
        run = project.run([case], {"vars": {"build": "b7"}}, systems=systems)
    assert [system.metrics["coverage"].value for system in run.report.systems.values()] == [1, 1, 1]
    search, chat = server.calls
    assert search.body == {"query": "When?", "filters": {"city": "Oslo"}, "note": "case c", "size": 10}
    assert chat.prompt == "Answer briefly: When?"
