"""Prompts and request bodies with `{{ … }}` in them. What a case holds is only ever data in the result."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import orjson

from scoregate.core.errors import InputError, quoted
from scoregate.core.records.case import as_text

if TYPE_CHECKING:
    from jinja2 import Environment

Filler = Callable[[Mapping[str, Any]], Any]

_ONE_EXPRESSION = re.compile(r"\{\{((?:(?!\}\}).)*)\}\}", re.DOTALL)
_STRING_OR_SLOT = re.compile(r'"(?:[^"\\]|\\.)*"|\0', re.DOTALL)


def check(template: Any, option: str, names: Sequence[str]) -> None:
    """Refuses a template that does not parse, or that reads what the system cannot see."""
    from jinja2 import TemplateSyntaxError, meta, nodes

    for text in _texts(template):
        try:
            tree = _environment().parse(text)
            _environment().compile(text)
        except TemplateSyntaxError as error:
            raise InputError(f"`{option}` is not a valid template: {error.message}", "Mend its `{{ … }}`.") from None
        members = (one.attr for one in tree.find_all(nodes.Getattr) if one.node == nodes.Name("case", "load"))
        if hidden := sorted({*meta.find_undeclared_variables(tree), *members} - {"case", *names}):
            raise InputError(
                f"`{option}` uses {quoted(hidden[0])}, which is hidden",
                "Name it in `show` if it is a column. A live system has no `reads_gold`.",
            )


def text_filler(template: str) -> Filler:
    """Text goes in as it is, an absent value as nothing, and any other as JSON."""
    return _environment().from_string(template).render


def json_filler(template: Any) -> Filler:
    """Fills the strings of a structure. One that is a single `{{ … }}` becomes that value, be it a list or a number."""
    if isinstance(template, dict):
        members = {key: json_filler(value) for key, value in template.items()}
        return lambda values: {key: fill(values) for key, fill in members.items()}
    if isinstance(template, list):
        entries = [json_filler(value) for value in template]
        return lambda values: [fill(values) for fill in entries]
    if not isinstance(template, str):
        return lambda values: template
    if whole := _ONE_EXPRESSION.fullmatch(template):
        expression = _environment().compile_expression(whole[1].removeprefix("-").removesuffix("-"), False)
        return lambda values: _defined(expression(values))
    return text_filler(template)


def json_text_filler(template: str) -> Filler:
    """Fills JSON that is written as text. A value is escaped between quotes, and written as JSON elsewhere."""
    from jinja2 import pass_context
    from markupsafe import Markup

    @pass_context
    def slot(context: Any, value: Any) -> str:
        context["_slots"].append(_defined(value))
        return "\0"

    compiled = _environment().overlay(finalize=slot).from_string(template)

    def fill(values: Mapping[str, Any]) -> Any:
        slots: list[Any] = []
        skeleton, remaining = compiled.render({**values, "_slots": slots}), iter(slots)

        def filled(match: re.Match[str]) -> str:
            if match[0] != "\0":
                return re.sub("\0", lambda _: orjson.dumps(_as_text(next(remaining))).decode()[1:-1], match[0])
            value = next(remaining)
            # Markup is what the `tojson` filter gives.
            return str(value) if isinstance(value, Markup) else orjson.dumps(value).decode()

        return orjson.loads(_STRING_OR_SLOT.sub(filled, skeleton))

    return fill


def variables(case: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    values = {name: case.get(name) for name in names}
    return {"case": values, **values}


@cache
def _environment() -> "Environment":
    from jinja2 import StrictUndefined
    from jinja2.sandbox import SandboxedEnvironment

    class MembersFirst(SandboxedEnvironment):
        def getattr(self, obj: Any, attribute: str) -> Any:
            """`input.items` is the data's `items` where it has that, and not the method of a dict."""
            return self.getitem(obj, attribute)

    return MembersFirst(undefined=StrictUndefined, finalize=_as_text, keep_trailing_newline=True)


def _as_text(value: Any) -> str:
    return "" if _defined(value) is None else str(as_text(value))


def _defined(value: Any) -> Any:
    from jinja2 import Undefined

    if isinstance(value, Undefined):
        value._fail_with_undefined_error()
    return value


def _texts(template: Any) -> Iterator[str]:
    if isinstance(template, str):
        yield template
    elif isinstance(template, dict | list):
        for inner in template.values() if isinstance(template, dict) else template:
            yield from _texts(inner)
