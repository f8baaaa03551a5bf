"""Prompt templates: sandboxed Jinja, in which text from the data stands in a fence that it cannot close."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from scoregate.core.digests import canonical
from scoregate.core.errors import InputError, quoted
from scoregate.core.records.case import as_text
from scoregate.scorers.views import HiddenField, View

_BACKTICKS = re.compile("`{3,}")


class SuiteText(str):
    """The suite's own words, such as the rubric. They need no fence."""

    __slots__ = ()


class Template:
    """`option` names it in messages."""

    def __init__(self, source: str, option: str) -> None:
        from jinja2 import StrictUndefined, TemplateSyntaxError, meta, nodes
        from jinja2.sandbox import ImmutableSandboxedEnvironment

        environment = ImmutableSandboxedEnvironment(undefined=StrictUndefined, finalize=fenced, trim_blocks=True)
        # These would give another request each time, which neither the cache nor replay could find again.
        del environment.filters["random"], environment.globals["lipsum"]
        try:
            tree = environment.parse(source)
            self.names = frozenset(meta.find_undeclared_variables(tree))
            self._template = environment.from_string(source)
        except TemplateSyntaxError as error:
            raise InputError(f"line {error.lineno} of `{option}` is no valid template: {error.message}") from None
        except RecursionError:
            raise InputError(f"`{option}` is nested too deeply") from None
        self._option, self._globals = option, dict(environment.globals)
        reads = [(node.node, node.attr) for node in tree.find_all(nodes.Getattr)]
        reads += [
            (node.node, node.arg.value) for node in tree.find_all(nodes.Getitem) if isinstance(node.arg, nodes.Const)
        ]
        self.members = frozenset((owner.name, str(member)) for owner, member in reads if isinstance(owner, nodes.Name))
        """Each `a.b` and `a["b"]` in it, whether or not its branch is ever taken."""

    def render(self, values: Mapping[str, Any], case: str | None = None) -> str:
        try:
            # Template.render would spend half of its time on merging the globals.
            context = self._template.new_context({**self._globals, **values}, shared=True)
            return "".join(self._template.root_render_func(context)).strip()
        except Exception as error:
            where = "" if case is None else f" on case {quoted(case)}"
            hint = "" if isinstance(error, HiddenField) else "Mend the template, or guard that part with {% if … %}."
            raise InputError(f"`{self._option}` fails{where}: {error}", hint) from None


@cache
def compiled(source: str, option: str) -> Template:
    """Kept here and not on the scorer, which has to be pickled."""
    return Template(source, option)


def fenced(value: Any) -> str:
    """The value on lines of its own, between more backticks than it has in a row. Numbers need no fence."""
    if isinstance(value, SuiteText | int | float):
        return as_text(value)
    text = value if isinstance(value, str) else "" if value is None else canonical(_plain(value)).decode()
    longest = max(map(len, _BACKTICKS.findall(text))) if "```" in text else 2
    fence = "`" * (longest + 1)
    return f"\n{fence}\n{text}\n{fence}\n"


def _plain(value: Any) -> Any:
    from jinja2 import Undefined

    if isinstance(value, View):
        return value.as_dict()
    if isinstance(value, Undefined):
        return str(value)  # Raises the error that says which name is undefined.
    return value if isinstance(value, dict) else list(value)
