"""A case, and what a system answered to it."""

import re
from collections.abc import Mapping
from typing import Any
from unicodedata import normalize

import orjson
from msgspec import Struct, field

SPLITS = ("training", "model_selection", "calibration", "final_test")
GOLD_FIELDS = ("expected", "expected_top", "expected_below", "items", "requested", "fields", "expected_tools", "checks")
GOLD = (*GOLD_FIELDS, "relevance")

DEFINING_FIELDS = frozenset({"input", "turns", "expected_arguments", *GOLD_FIELDS})
"""A case in which one of these differs is another case."""

OTHER_REPLIES = ("tool_calls", "extracted", "probabilities", "evidence", "abstained")
"""Beside a text and a ranking, the fields that show that a call has not failed."""

_BRACKETS = re.compile(r"\[(\*|-?\d{1,9})\]")
_NUMBERS = (int, float, bool)
# Shared by all records that have none, which halves the objects that a shard makes.
_NO_COLUMNS: Mapping[str, Any] = {}


class _Stored(Struct, forbid_unknown_fields=True, gc=False):
    """A record, as it is decoded. JSON's values make no cycles, so the garbage collector can skip it."""

    id: str


class Case(_Stored):
    """One request with its gold. Its relevance judgments stand in a table beside it."""

    input: Any = None
    expected: Any = None
    expected_top: str | None = None
    expected_below: str | None = None
    items: dict[str, dict[str, Any]] | None = None
    requested: dict[str, Any] | None = None
    fields: dict[str, Any] | None = None
    expected_tools: list[str] | None = None
    checks: list[dict[str, Any]] | None = None
    split: str | None = None
    source: str | None = None
    turns: list[str] | None = None
    """The user's messages, where the case is a conversation."""
    expected_arguments: list[Any] | None = None
    """For each of `expected_tools`, with None where any will do."""
    columns: Mapping[str, Any] = field(default_factory=lambda: _NO_COLUMNS)

    @property
    def references(self) -> list[str]:
        """The acceptable answers as text; none where the case has no reference."""
        if self.expected is None:
            return []
        return [as_text(one) for one in self.expected] if isinstance(self.expected, list) else [as_text(self.expected)]

    def lookup(self, path: str) -> Any:
        """A field, or else a column or a dotted path into one."""
        return _lookup(self, CASE_FIELDS, path)

    def labels(self, column: str) -> list[str]:
        """What the case holds in a column, as slices and `only` spell it. A list gives a label for each entry."""
        value = self.lookup(column)
        texts = (as_text(one).strip() for one in (value if isinstance(value, list) else [value]) if one is not None)
        return [normalize("NFC", text) for text in texts if text]


class Output(_Stored):
    """One answer. The entries of its ranking stand in a table beside it; `ranked` says that it gave a list."""

    text: str | None = None
    contexts: list[str] | None = None
    ranked: bool = False
    tool_calls: list[dict[str, Any]] | None = None
    messages: list[dict[str, Any]] | None = None
    extracted: dict[str, Any] | None = None
    probabilities: dict[str, float] | None = None
    evidence: dict[str, Any] | None = None
    abstained: bool = False
    error: str | None = None
    latency_ms: float | None = None
    ttft_ms: float | None = None
    cost: float | None = None
    wrapped: str | None = None
    """The value that held `text`, such as a chat completion, as JSON."""
    thinking: str | None = None
    cut_off: bool = False
    """The text ends at a limit on tokens that the suite has set."""
    unread: str | None = None
    """What was not understood, and may hold calls that `tool_calls` lacks."""
    unread_place: str | None = None
    """Where the first such output stands in its file."""
    columns: Mapping[str, Any] = field(default_factory=lambda: _NO_COLUMNS)

    def lookup(self, path: str) -> Any:
        """A field, or else a column or a dotted path into one."""
        value = _lookup(self, OUTPUT_FIELDS, path)
        return self.thinking if value is None and path == "thinking" else value


# What reading adds to a record takes no name away from the user's columns.
_ADDED = {"turns", "expected_arguments", "ranked", "wrapped", "thinking", "cut_off", "unread", "unread_place"}
CASE_FIELDS = frozenset(Case.__struct_fields__) - {"columns", *_ADDED}
OUTPUT_FIELDS = frozenset(Output.__struct_fields__) - {"columns", *_ADDED}


def why_unanswered(output: Output | None) -> str | None:
    """The reason for excluding a case whose output holds no answer."""
    if output is None:
        return "missing_output"
    if output.error is not None:
        return "system_error"
    return "abstained" if output.abstained else None


def as_text(value: Any) -> str:
    """A value as it would stand in a cell, so that JSON's 7 and a table's "7" are one thing."""
    if isinstance(value, str):
        return value
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    return orjson.dumps(value).decode()


def in_any_form(record: dict[str, Any], names: frozenset[str]) -> dict[str, Any]:
    """Those fields of a case, spelt the same from any file: a table has no numbers, and no lists of one."""
    spelt = record.copy() if names.issuperset(record) else {name: record[name] for name in names & record.keys()}
    if type(spelt.get("input")) in _NUMBERS:
        spelt["input"] = as_text(spelt["input"])
    if type(expected := spelt.get("expected")) is str:
        spelt["expected"] = [expected]
    elif expected is not None:
        spelt["expected"] = list(map(as_text, expected)) if isinstance(expected, list) else [as_text(expected)]
    return spelt


def column_key(name: str) -> str:
    """What is left of a column's name without its case, padding and word separators."""
    return name.casefold().replace(" ", "").replace("-", "").replace("_", "").strip()


def dig(value: Any, path: str) -> Any:
    """Follows a dotted path through objects and lists; None where it leads nowhere. Keys may hold dots.

    `hits[0].id` is `hits.0.id`, and `hits[*].id` lists the `id` of every entry.
    """
    if isinstance(value, Mapping):
        if path in value:
            return value[path]
        wanted = column_key(path)
        for key, inner in value.items():
            if column_key(key) == wanted:
                return inner
        for key, inner in value.items():
            parts = path.split(".", key.count(".") + 1)
            if len(parts) > 1 and column_key(".".join(parts[:-1])) == column_key(key):
                return dig(inner, parts[-1])
    elif isinstance(value, list):
        index, _, rest = path.partition(".")
        if index.removeprefix("-").isdecimal() and -len(value) <= int(index) < len(value):
            return dig(value[int(index)], rest) if rest else value[int(index)]
    return _dig_into_list(value, *_BRACKETS.split(path, 1)) if "[" in path and _BRACKETS.search(path) else None


def _dig_into_list(value: Any, start: str, index: str, rest: str) -> Any:
    """An entry that lacks the rest keeps its place as None, since in a ranking the places count."""
    start, rest = start.removesuffix("."), rest.removeprefix(".")
    if not isinstance(entries := dig(value, start) if start else value, list):
        return None
    if index != "*":
        return dig(entries, f"{index}.{rest}")
    found = [dig(entry, rest) for entry in entries] if rest else entries
    if "[*]" in rest:
        found = [one for inner in found for one in (inner if isinstance(inner, list) else [inner])]
    return None if found and all(one is None for one in found) else found


def _lookup(record: Case | Output, known: frozenset[str], path: str) -> Any:
    head, _, rest = path.partition(".")
    if head in known and (value := getattr(record, head)) is not None:
        return dig(value, rest) if rest else value
    return dig(record.columns, path)
