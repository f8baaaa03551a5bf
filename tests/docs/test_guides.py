"""Follows the pages that walk through an example as a reader would, in a folder that has what a clone has.

A block with `title="NAME"` is saved as that file. In a `console` block, a line that starts with `$` is run, and must
exit with 0 or as its comment says. The lines under it must be among those that it prints, in that order; `…` stands for
any text. Other blocks are left to test_pages.py.
"""

import io
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pytest

from scoregate.cli import main
from scoregate.core.progress import log
from tests.support.chat_server import ChatServer, says
from tests.support.pages import blocks
from tests.support.project import REPOSITORY

DOCS = REPOSITORY / "docs"
PAGES = [DOCS / "tutorial.md", DOCS / "gates.md", DOCS / "reports.md", *sorted(DOCS.glob("guides/*.md"))]


def stand_in(call):
    """A sentence is a claim, and is supported if the passages hold its long words and numbers. All else is fine."""
    asked = call.body["response_format"]["json_schema"]["schema"]["properties"]
    texts = re.findall(r"(?s)```\n(.*?)\n```", call.prompt)
    if "claims" in asked:
        sentences = re.split(r"(?<=\.) ", texts[-1])
        return says(json.dumps({"claims": [one for one in sentences if " " in one and "not know" not in one]}))
    if "level" in asked:
        levels = asked["level"]["enum"]
        return says(json.dumps({"reasoning": "", "level": "tie" if "tie" in levels else levels[-1]}))
    passages, verdicts = " ".join(texts[: -len(asked)]).lower(), {}
    for number, claim in zip(asked, texts[-len(asked) :], strict=True):
        absent = [word for word in re.findall(r"[a-z]{6,}|\d+", claim.lower()) if word not in passages]
        reasoning = f"No passage mentions '{absent[0]}'." if absent else "A passage says so."
        verdicts[number] = {"reasoning": reasoning, "level": "unsupported" if absent else "supported"}
    return says(json.dumps(verdicts))


def run(command):
    """The exit code, and all that was printed. scoregate runs in this process, since its imports take a second."""
    program, *arguments = shlex.split(command, comments=True)
    if program == "cd":
        os.chdir(*arguments)
        return 0, ""
    if program != "scoregate":
        done = subprocess.run(["sh", "-c", command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        return done.returncode, done.stdout
    screen = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True)
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(screen), redirect_stderr(screen):
        patch.setattr(sys, "argv", [program, *arguments])
        patch.setattr(log, "handlers", [])
        patch.setattr(log, "propagate", log.propagate)
        with pytest.raises(SystemExit) as ended:
            main()
    return ended.value.code, screen.buffer.getvalue().decode()


def not_printed(shown, printed):
    """The first shown line that does not follow in what was printed, if there is one."""
    rest = iter(printed.splitlines())
    for line in filter(None, shown):
        pattern = ".*".join(map(re.escape, line.split("…")))
        if not any(re.fullmatch(pattern, one) for one in rest):
            return line
    return None


def follow(page):
    """Yields each command with the lines shown under it, once the files before it are saved."""
    for info, content in blocks(page):
        if name := re.search(r'title="(.+)"', info):
            Path(name[1]).write_text(content, encoding="utf-8")
        elif info == "console":
            before, *steps = re.split(r"(?m)^\$ ", content)
            assert not before, "a console block starts with a command"
            yield from map(str.splitlines, steps)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_page_works_as_written(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(REPOSITORY / "examples", "examples", ignore=shutil.ignore_patterns(".*"))
    Path("tests").symlink_to(REPOSITORY / "tests")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    with ChatServer(stand_in) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        for command, *shown in follow(page):
            code, printed = run(command)
            assert code == int(command.partition("# exits ")[2] or 0), f"$ {command}\n{printed}"
            assert not_printed(shown, printed) is None, f"$ {command}\n{printed}"


@pytest.mark.parametrize(
    ("shown", "missed"), [(["a 1", "", "c…"], None), (["a"], "a"), (["a 2"], "a 2"), (["c 3", "a 1"], "a 1")]
)
def test_a_shown_line_must_be_printed_whole_and_in_its_place(shown, missed):
    assert not_printed(shown, "a 1\nb 2\nc 3\n") == missed
