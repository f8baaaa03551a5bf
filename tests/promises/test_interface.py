"""A program written against a release keeps working: nothing that `interface.txt` lists may go or change."""

import inspect
from pathlib import Path

from typer.main import get_command

import scoregate
from scoregate import extend
from scoregate.cli import app
from scoregate.commands.schema import suite_schema
from scoregate.flows.evaluate import evaluate
from scoregate.flows.replay import replay


def of_function(name, function):
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        where = "" if parameter.kind in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD) else f" at {place}"
        default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
        yield f"{name} {parameter.name}{where}{default}"


def of_command(name, command):
    yield from (f"{name} {spelling}" for parameter in command.params for spelling in parameter.opts)
    for word, inner in getattr(command, "commands", {}).items():
        yield from of_command(f"{name} {word}", inner)


def of_suite():
    schema = suite_schema()
    for name, definition in {"Suite": schema, **schema["$defs"]}.items():
        keys = definition.get("properties", {})
        owner = keys.get("type", {}).get("const", name)
        for key, rule in keys.items():
            yield f"suite {owner} {key}" + (f" = {rule['default']!r}" if rule.get("default") is not None else "")


def interface():
    yield from (f"python {name}" for name in scoregate.__all__)
    yield from (
        f"python Report.{name}"
        for name in (*scoregate.Report.model_fields, *vars(scoregate.Report))
        if name[0] != "_" and not name.startswith("model_")
    )
    for name in ("run", "rank", "replay", "grader", "Verdict", "Unscored"):
        yield from of_function(f"python {name}", getattr(scoregate, name))
    yield from (f"python extend.{name}" for name in extend.__all__)
    for function in (
        extend.check_scorer,
        extend.Metric,
        extend.Grader.grade,
        extend.Scorer.metrics,
        extend.Scorer.measure,
    ):
        yield from of_function(f"python extend.{function.__qualname__}", function)
    yield from (f"python extend.Grader.{name} = {getattr(extend.Grader, name)!r}" for name in ("needs", "by_model"))
    for flow in (evaluate, replay):
        yield from of_function(f"flow {flow.fn.__name__}", flow.fn)
    yield from of_command("scoregate", get_command(app))
    yield from of_suite()


def test_the_interface_is_what_was_promised():
    promised, present = set(Path(__file__).with_name("interface.txt").read_text().splitlines()), set(interface())
    assert sorted(promised - present) == [], "a release promised these"
    assert sorted(present - promised) == [], "add these to interface.txt, if they are to be promised for good"
