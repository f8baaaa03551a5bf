"""Prompts and request bodies, in sandboxed Jinja. What a case holds is only ever data in the result."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

import orjson

from scoregate.calls.views import HiddenField, View
from scoregate.core.digests import canonical
from scoregate.core.errors import InputError, quoted
from scoregate.core.records.case import as_text

if TYPE_CHECKING:
    from jinja2 import Environment, nodes

Filler = Callable[[Mapping[str, Any]], Any]

_ONE_EXPRESSION = re.compile(r"\{\{((?:(?!\}\}).)*)\}\}", re.DOTALL)
_STRING_OR_SLOT = re.compile(r'"(?:[^"\\]|\\.)*"|\0', re.DOTALL)
_BACKTICKS = re.compile("`{3,}")


class SuiteText(str):
    """The suite's own words, such as the rubric. They need no fence."""

    __slots__ = ()


class Template:
    """`option` names it in messages. In a judge's, each value stands in a fence; elsewhere it goes in as it is."""

    def __init__(self, source: str, option: str, *, of_a_judge: bool = False) -> None:
        from jinja2 import TemplateSyntaxError, meta, nodes

        environment = _environment(of_a_judge)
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
            # Jinja's own `render` would spend half of its time on merging the globals.
            context = self._template.new_context({**self._globals, **values}, shared=True)
            return "".join(self._template.root_render_func(context))
        except Exception as error:
            where = "" if case is None else f" on case {quoted(case)}"
            hint = "" if isinstance(error, HiddenField) else "Mend the template, or guard that part with {% if … %}."
            raise InputError(f"`{self._option}` fails{where}: {error}", hint) from None


compiled = cache(Template)
"""Kept here and not on a scorer or a system, which has to be pickled."""


def refuse_hidden(template: Any, option: str, case: View) -> None:
    """For a live system's template, or a structure that holds some."""
    for one in (compiled(text, option) for text in _texts(template)):
        for name in sorted({*one.names, *(member for owner, member in one.members if owner == "case")} - {"case"}):
            try:
                case[name]
            except HiddenField as error:
                raise InputError(f"`{option}` reads what the system may not see: {error}") from None


def variables(case: View) -> dict[str, Any]:
    """What a live system's template can read."""
    return {"case": (values := case.with_absent()), **case.implied(), **values}


def json_filler(template: Any, option: str) -> Filler:
    """Fills the strings of a structure. One that is a single `{{ … }}` becomes that value, be it a list or a number."""
    if isinstance(template, dict):
        members = {key: json_filler(value, option) for key, value in template.items()}
        return lambda values: {key: fill(values) for key, fill in members.items()}
    if isinstance(template, list):
        entries = [json_filler(value, option) for value in template]
        return lambda values: [fill(values) for fill in entries]
    if not isinstance(template, str):
        return lambda values: template
    if _ONE_EXPRESSION.fullmatch(template):
        with_slots = _with_slots(template)
        return lambda values: with_slots(values)[1][0]
    return compiled(template, option).render


def json_text_filler(template: str) -> Filler:
    """Fills JSON that is written as text. A value is escaped between quotes, and written as JSON elsewhere."""
    from markupsafe import Markup

    with_slots = _with_slots(template)

    def fill(values: Mapping[str, Any]) -> Any:
        skeleton, slots = with_slots(values)
        remaining = iter(slots)

        def filled(match: re.Match[str]) -> str:
            if match[0] != "\0":
                return re.sub("\0", lambda _: orjson.dumps(_as_text(next(remaining))).decode()[1:-1], match[0])
            value = next(remaining)
            # Markup is what the `tojson` filter gives.
            return str(value) if isinstance(value, Markup) else orjson.dumps(value).decode()

        return orjson.loads(_STRING_OR_SLOT.sub(filled, skeleton))

    return fill


class Condition:
    """An expression over a reply. A name that the reply lacks is false, but cannot be compared by size."""

    def __init__(self, source: str, option: str) -> None:
        from jinja2 import ChainableUndefined, TemplateSyntaxError, nodes

        environment = _environment(of_a_judge=False).overlay(undefined=ChainableUndefined)
        source = whole[1] if (whole := _ONE_EXPRESSION.fullmatch(source.strip())) else source
        try:
            self._evaluate = environment.compile_expression(source)
        except (TemplateSyntaxError, RecursionError) as error:
            raise InputError(f"`{option}` is no valid expression: {error}", "Write it as `a or b.c > 0`.") from None
        names = Template(whole_text := f"{{{{ {source} }}}}", option).names
        paths = set(map(_path, environment.parse(whole_text).find_all((nodes.Name, nodes.Getattr))))
        calls = {_path(call.node) for call in environment.parse(whole_text).find_all(nodes.Call)}
        self.paths = frozenset(path for path in paths - calls if path.partition(".")[0] in names)
        """What it reads, such as `meta` and `meta.partial`."""

    def holds(self, values: Mapping[str, Any]) -> bool:
        return bool(self._evaluate(values))


condition = cache(Condition)


def _path(node: Any) -> str:
    return f"{_path(node.node)}.{node.attr}" if hasattr(node, "attr") else getattr(node, "name", "")


def fenced(value: Any) -> str:
    """The value on lines of its own, between more backticks than it has in a row. Numbers need no fence."""
    if isinstance(value, SuiteText | int | float):
        return as_text(value)
    text = value if isinstance(value, str) else "" if value is None else canonical(_plain(value)).decode()
    longest = max(map(len, _BACKTICKS.findall(text))) if "```" in text else 2
    fence = "`" * (longest + 1)
    return f"\n{fence}\n{text}\n{fence}\n"


def _with_slots(template: str) -> Callable[[Mapping[str, Any]], tuple[str, list[Any]]]:
    """A function that gives the text with a NUL for each `{{ … }}`, and the values that belong there."""
    from jinja2 import pass_context

    @pass_context
    def slot(context: Any, value: Any) -> str:
        context["_slots"].append(_defined(value))
        return "\0"

    made = _environment(of_a_judge=False).overlay(finalize=slot).from_string(template)
    return lambda values: (made.render({**values, "_slots": (slots := list[Any]())}), slots)


@cache
def _environment(of_a_judge: bool) -> "Environment":
    from jinja2 import StrictUndefined
    from jinja2.compiler import CodeGenerator
    from jinja2.sandbox import ImmutableSandboxedEnvironment, SandboxedEnvironment

    class MembersFirst(CodeGenerator):
        def visit_Template(self, node: "nodes.Template", frame: Any = None) -> None:
            super().visit_Template(_with_members_first(node), frame)

    environment: Environment
    if of_a_judge:
        environment = ImmutableSandboxedEnvironment(undefined=StrictUndefined, finalize=fenced, trim_blocks=True)
        # These would give another request each time, which neither the cache nor replay could find again.
        del environment.filters["random"], environment.globals["lipsum"]
    else:
        environment = SandboxedEnvironment(undefined=StrictUndefined, finalize=_as_text, keep_trailing_newline=True)
    environment.code_generator_class = MembersFirst
    environment.policies["json.dumps_kwargs"] = {"sort_keys": True, "ensure_ascii": False}
    return environment


def _with_members_first(tree: "nodes.Template") -> Any:
    """`input.items` is the data's `items` where it has that. Only `input.items()` is the method of a dict."""
    from jinja2 import nodes
    from jinja2.visitor import NodeTransformer

    called = {id(call.node) for call in tree.find_all(nodes.Call)}

    class Rewrite(NodeTransformer):
        def visit_Getattr(self, node: nodes.Getattr) -> nodes.Node:
            self.generic_visit(node)
            if id(node) in called or not hasattr(dict, node.attr):
                return node
            return nodes.Getitem(node.node, nodes.Const(node.attr), node.ctx, lineno=node.lineno)

    return Rewrite().visit(tree).set_environment(tree.environment)


def _plain(value: Any) -> Any:
    if isinstance(value, View):
        return value.as_dict()
    return value if isinstance(_defined(value), dict) else list(value)


def _as_text(value: Any) -> str:
    """Text goes in as it is, an absent value as nothing, and any other as JSON."""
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
