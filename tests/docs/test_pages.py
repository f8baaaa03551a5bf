"""What the docs show is run, or else at least parsed by the product. test_guides.py follows whole pages."""

import doctest
import re
import shlex

import pytest
from ruamel.yaml import YAML
from typer.main import get_command

import scoregate
from scoregate.cli import app
from scoregate.core.errors import InputError
from scoregate.suite.mistakes import Locator
from scoregate.suite.model import Suite
from tests.support.pages import blocks
from tests.support.project import REPOSITORY

PAGES = [
    path
    for pattern in ("*.md", "docs/**/*.md", "deployments/*.md", "examples/*/*.md")
    for path in REPOSITORY.glob(pattern)
]
each_page = pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: str(page.relative_to(REPOSITORY)))


@each_page
def test_every_python_example_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for info, code in blocks(page, "python"):
        if code.startswith(">>>"):
            session = doctest.DocTestParser().get_doctest(code, {"scoregate": scoregate}, page.name, None, 0)
            assert doctest.DocTestRunner().run(session).failed == 0
        elif "title=" not in info:
            exec(code, {"__name__": "example"})


@each_page
def test_every_command_is_one_that_the_program_takes(page):
    text = "\n".join(content for _, content in blocks(page)).replace("\\\n", " ")
    for line in re.findall(r"(?m)(?:^|^ +|^\$ |&& |run: )scoregate ([a-z][^\n&>|]*)", text):
        command, arguments = get_command(app), shlex.split(line, comments=True)
        while hasattr(command, "commands"):
            command = command.commands[arguments.pop(0)]
        assert command.make_context("scoregate", arguments).args == []


@each_page
def test_every_part_of_a_suite_is_valid(page):
    for _, text in blocks(page, "yaml"):
        part = YAML(typ="safe", pure=True).load(text)
        if all(isinstance(value, dict) and "type" in value for value in part.values()):
            part = {"scorers": part}
        if part.keys() & Suite.model_fields.keys() - {"name"}:
            try:
                Locator().validated(Suite, {"cases": "cases.jsonl"} | part)
            except InputError as error:
                pytest.fail(f"{error}\n{text}")


@each_page
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.+)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
