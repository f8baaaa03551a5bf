"""The suite file: YAML 1.2 or JSON, as plain data that remembers its lines."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct, field

from scoregate.core.errors import InputError, quoted
from scoregate.core.files import limits
from scoregate.core.files.faults import naming
from scoregate.core.files.formats.text import TextFile
from scoregate.core.files.strict_json import without_surrogates
from scoregate.core.options import Numeral

_NAME = r"[A-Za-z_][\w.-]*"
_VARIABLE = re.compile(rf"\$(\$?)\{{({_NAME})\}}")
# Braces would end an unquoted value in flow style, so two private characters stand in while YAML is parsed.
_MASK, _MASKED = "$\\1\U000f0000\\2\U000f0001", re.compile(f"\U000f0000({_NAME})\U000f0001")
_JSON_BUT_NOT_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufffe\uffff]")
_ODD_SPACE = re.compile(r"^ *+(?:-|[\w-]+:)? *\xa0", re.MULTILINE)
_SLASH_COMMENT = re.compile(r"^[ \t]*//", re.MULTILINE)
_NULLS = ("", "~", "null", "Null", "NULL")
_BOOLEANS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False, "FALSE": False}
_NUMERAL = re.compile(r"[-+]?(?:0|[1-9]\d{0,17}|(?=\.\d))(\.\d+)?([eE][+-]?\d{1,2})?", re.ASCII)
_CORE_TAG = re.compile(r"!|tag:yaml\.org,2002:(str|int|float|bool|null|map|seq)")


class _Lines(NamedTuple):
    """The line of a key or an entry, and the same for all within it."""

    line: int
    within: dict[str | int, "_Lines"]


class Settings(Struct, frozen=True):
    data: dict[str, Any]
    _lines: dict[str | int, _Lines] = field(default_factory=dict)

    def line(self, location: Sequence[str | int]) -> int | None:
        """The line of the deepest key on a path. Steps that are not in the file, such as a union's tag, are skipped."""
        line, within = None, self._lines
        for step in location:
            line, within = within.get(step, (line, within))
        return line


def read_settings(path: Path, variables: Mapping[str, str]) -> Settings:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    with naming(str(path)):
        text = TextFile(path).whole(limits.SUITE_BYTES, "Keep cases and long prompts in files of their own.").decode()
        text = _VARIABLE.sub(_MASK, _as_yaml(text))
        try:
            data, lines = _Builder(YAML(typ="safe", pure=True).parse(text), variables).document()
        # ruamel.yaml lets the last three escape for a bad %YAML line and for an escape beyond Unicode.
        except (YAMLError, AssertionError, ValueError, OverflowError) as error:
            raise _malformed(error, text) from None
        if not isinstance(data, dict):
            cause = "the file is empty" if data is None else "the file is not a mapping of keys to values"
            raise InputError(
                cause, "A suite starts like `name: my-suite`; `scoregate init` writes one.", place="line 1"
            )
        return Settings(data, lines)


def fill_variables(data: Any, variables: Mapping[str, str]) -> Any:
    """A copy with each `${NAME}` in its texts filled in. `$${NAME}` stands for `${NAME}` itself."""

    def value_of(match: re.Match[str]) -> str:
        if match[1]:
            return match[0][1:]
        if match[2] not in variables:
            hint = f"Pass `--var {match[2]}=VALUE`, or write `${match[0]}` for the text itself."
            raise InputError(f"the variable `{match[0]}` has no value", hint)
        return str(variables[match[2]])

    if isinstance(data, str):
        return _VARIABLE.sub(value_of, data)
    if isinstance(data, Mapping):
        return {fill_variables(key, variables): fill_variables(inner, variables) for key, inner in data.items()}
    return [fill_variables(inner, variables) for inner in data] if isinstance(data, list) else data


def as_yaml_text(text: str) -> str:
    """A value or key for a suite file that is read back as this very text."""
    kept = re.sub(rf"(?=\$\{{{_NAME}\}})", "$", text)
    is_plain = re.fullmatch(r"[A-Za-z][\w./-]*", kept) and kept not in (*_NULLS, *_BOOLEANS)
    return kept if is_plain else json.dumps(kept, ensure_ascii=not kept.isprintable())


class _Node(NamedTuple):
    """A value with its lines, and its size once every alias in it is spelt out."""

    value: Any
    lines: dict[str | int, _Lines]
    values: int = 1
    characters: int = 0
    depth: int = 0


class _Builder:
    """Builds plain data from the parser's events, so that a limit stops the reading where it is passed."""

    def __init__(self, events: Iterator[Any], variables: Mapping[str, str]) -> None:
        self._events, self._variables = events, variables
        self._anchors: dict[str, _Node] = {}

    def document(self) -> tuple[Any, dict[str | int, _Lines]]:
        found = _Node(None, {})
        for event in self._events:
            if _kind(event) == "DocumentStart":
                node = self._node(next(self._events), 0)
                if node.value is not None and found.value is not None:
                    raise _refusal(event, "a second document starts here", "Keep one suite in a file.")
                found = found if node.value is None else node
        return _unshared(found.value), found.lines

    def _node(self, event: Any, depth: int, is_key: bool = False) -> _Node:
        if depth > limits.DEPTH:
            raise limits.too_deep(f"line {_line(event)}")
        if _kind(event) == "Alias":
            if event.anchor not in self._anchors:
                raise _refusal(
                    event, f"no finished value has the anchor &{event.anchor}", "Quote text that starts with *."
                )
            return self._anchors[event.anchor]
        if event.tag and not _CORE_TAG.fullmatch(event.tag):
            raise _refusal(event, f"the tag {quoted(event.tag)} is not supported", "Quote text that starts with !.")
        if _kind(event) == "Scalar":
            node = _Node(value := self._scalar(event, is_key), {}, characters=len(str(value)))
        else:
            node = self._collection(event, depth)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _scalar(self, event: Any, is_key: bool) -> Any:
        written = without_surrogates(_MASKED.sub(r"{\1}", event.value))
        try:
            text = fill_variables(written, self._variables)
        except InputError as error:
            raise _refusal(event, error.cause, error.hint) from None
        if is_key or event.style or (event.tag or "").endswith(("!", ":str")):
            return text
        return None if written in _NULLS else _BOOLEANS[written] if written in _BOOLEANS else _number_or_text(text)

    def _collection(self, start: Any, depth: int) -> _Node:
        is_mapping = _kind(start) == "MappingStart"
        entries: dict[Any, Any] = {}
        lines: dict[str | int, _Lines] = {}
        values, characters, deepest = 1, 0, 0
        while not _kind(event := next(self._events)).endswith("End"):
            key = self._node(event, depth + 1, is_key=True).value if is_mapping else len(entries)
            if is_mapping and not isinstance(key, str):
                raise _refusal(event, "a key is a list or a mapping", "Quote a value that starts with { or [.")
            if key in entries:
                cause = f"the key {quoted(key)} stands twice; it is also at line {lines[key].line}"
                raise _refusal(event, cause, "Keep one of the two.")
            node = self._node(next(self._events) if is_mapping else event, depth + 1)
            entries[key], lines[key] = node.value, _Lines(_line(event), node.lines)
            values, characters = values + node.values, characters + node.characters + len(str(key))
            deepest = max(deepest, node.depth + 1)
            if deepest > limits.DEPTH:
                raise limits.too_deep(f"line {_line(event)}")
            if values > limits.SUITE_VALUES or characters > limits.SUITE_TEXT:
                size = f"{limits.SUITE_VALUES} values or {limits.SUITE_TEXT // limits.MB} MB"
                raise _refusal(event, f"with its aliases spelt out, the suite has over {size}", "Use fewer aliases.")
        value = _with_merges(entries, lines) if is_mapping else list(entries.values())
        return _Node(value, lines, values, characters, deepest)


def _with_merges(entries: dict[str, Any], lines: dict[str | int, _Lines]) -> dict[str, Any]:
    """YAML's `<<` adds the keys of other mappings, where this one does not have them."""
    if "<<" not in entries:
        return entries
    others, line = entries.pop("<<"), lines.pop("<<").line
    for other in others if isinstance(others, list) else [others]:
        if not isinstance(other, dict):
            raise InputError("`<<` is not given a mapping", "Give it an alias such as *defaults.", place=f"line {line}")
        for key, value in other.items():
            entries.setdefault(key, value)
            lines.setdefault(key, _Lines(line, {}))
    return entries


def _number_or_text(text: str) -> Any:
    """A number only if it would be written back the same way, so that 007 and 1.10 lose nothing as text."""
    if not (match := _NUMERAL.fullmatch(text)):
        return text
    number = float(text) if match[1] or match[2] else int(text)
    return number if repr(number) == text else Numeral(text)


def _unshared(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unshared(inner) for key, inner in value.items()}
    return [_unshared(inner) for inner in value] if isinstance(value, list) else value


def _as_yaml(text: str) -> str:
    """JSON is YAML, but for tabs and a few raw characters."""
    with suppress(ValueError, RecursionError):
        json.loads(text)
        return _JSON_BUT_NOT_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", text.replace("\t", " "))
    return text


def _kind(event: Any) -> str:
    return type(event).__name__.removesuffix("Event")


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _refusal(event: Any, cause: str, hint: str) -> InputError:
    return InputError(cause, hint, place=f"line {_line(event)}")


def _malformed(error: Exception, text: str) -> InputError:
    mark = getattr(error, "problem_mark", None)
    line = mark.line + 1 if mark else text.count("\n", 0, getattr(error, "position", 0)) + 1
    problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
    if (opening := getattr(error, "context_mark", None)) and opening.line + 1 != line:
        problem += f", in what starts at line {opening.line + 1}"
    hint = "Check the indentation, and put single quotes around text that holds `: `, `#`, `{` or `\\`."
    if "\\t" in problem:
        hint = "Indent with spaces, not tabs."
    elif odd := _ODD_SPACE.search(text):
        hint = f"Line {text.count(chr(10), 0, odd.end()) + 1} has a no-break space. Type a plain one there."
    elif _SLASH_COMMENT.search(text):
        hint = "Start a comment with #, not //."
    return InputError(f"the YAML is malformed ({problem})", hint, place=f"line {line}")
