"""The part of a case or an output that a judge, a pluggable scorer or a live system may see."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self
from uuid import uuid4

import polars as pl

from scoregate.core.digests import digest
from scoregate.core.errors import InputError, quoted
from scoregate.core.files.columns.conversations import are_messages
from scoregate.core.records.case import CASE_FIELDS, GOLD, OUTPUT_FIELDS, Case, Output, column_key, dig

_OPEN_FIELDS = ("id", "input", "requested")
_CASE_FIELDS = (*_OPEN_FIELDS, *sorted(CASE_FIELDS.difference(_OPEN_FIELDS)))
_OUTPUT_FIELDS = tuple(sorted(OUTPUT_FIELDS))
_ANSWER_FIELDS = tuple(sorted({*OUTPUT_FIELDS, "thinking"} - {"id", "latency_ms", "ttft_ms", "cost"}))
_GOLD = frozenset(map(column_key, set(GOLD).difference(_OPEN_FIELDS)))


class HiddenField(Exception):
    """Not an AttributeError or KeyError, which templates and `getattr` with a default would pass over in silence."""


class View:
    """Fields and columns, by attribute or by item. It holds only what is visible, with None for what is absent.

    `reads_gold` is None for a reader that has no such option.
    """

    __slots__ = ("_kind", "_reads_gold", "_unread", "_values")

    def __init__(self, kind: str, values: dict[str, Any], reads_gold: bool | None, unread: str | None = None) -> None:
        self._kind, self._values, self._reads_gold, self._unread = kind, values, reads_gold, unread

    def __getitem__(self, name: str) -> Any:
        if self._unread is not None and name.partition(".")[0] == "tool_calls":
            raise HiddenField(f"the tool calls are not known: {self._unread}")
        if name in self._values:
            return self._values[name]
        if (value := dig(self._values, name)) is not None or name.partition(".")[0] in self._values:
            return value
        if self._reads_gold:
            raise KeyError(f"the {self._kind} has no {quoted(name)}; name it in `show` to read None where it is absent")
        hint = "set `reads_gold: true`" if _is_gold(name) else "name it in `show`, or set `reads_gold: true`"
        if self._reads_gold is None:
            hint = "a live system has no `reads_gold`, and sees only id, input, requested and the columns in its `show`"
        raise HiddenField(f"{quoted(name)} of the {self._kind} is hidden: {hint}")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        try:
            return self[name]
        except KeyError as error:
            raise AttributeError(*error.args) from None

    def __iter__(self) -> Iterator[str]:
        return iter(self.as_dict())

    def __repr__(self) -> str:
        return f"{self._kind}({', '.join(f'{name}={value!r}' for name, value in self.as_dict().items())})"

    def get(self, name: str, default: Any = None) -> Any:
        """The default where the value is absent. A hidden one still raises."""
        try:
            value = self[name]
        except KeyError:
            return default
        return default if value is None else value

    def as_dict(self) -> dict[str, Any]:
        """What is visible and present."""
        return {name: value for name, value in self._values.items() if value is not None}

    def with_absent(self) -> dict[str, Any]:
        return dict(self._values)

    def implied(self) -> dict[str, Any]:
        """What it gives only to whoever asks."""
        return {}


class _LiveView(View):
    """To whoever asks for them, a case without turns also has `messages` and a `conversation_id`."""

    __slots__ = ("_id",)

    def __getitem__(self, name: str) -> Any:
        implied = {} if name in self._values else self.implied()
        return implied[name] if name in implied else super().__getitem__(name)

    def implied(self) -> dict[str, Any]:
        asked, self._id = self._values["input"], getattr(self, "_id", None) or str(uuid4())
        messages = asked if are_messages(asked) else [{"role": "user", "content": asked}]
        return {"messages": messages, "conversation_id": self._id}


class CaseDict(dict[str, Any]):
    """A view for a function that is promised a dict. For a key that it lacks, it answers as the view does."""

    view: View

    @classmethod
    def of(cls, view: View) -> Self:
        case = cls(view.as_dict())
        case.view = view
        return case

    def __missing__(self, name: str) -> Any:
        return self.view[name]


def case_view(case: Case, show: Sequence[str], reads_gold: bool, relevance: Mapping[str, float] | None = None) -> View:
    """`id`, `input`, `requested` and the shown columns; with `reads_gold`, everything."""
    values = {name: getattr(case, name) for name in (_CASE_FIELDS if reads_gold else _OPEN_FIELDS)}
    if reads_gold:
        values["relevance"] = relevance
    return View("case", _with_columns(values, case, show, reads_gold), reads_gold)


def live_view(visible: Mapping[str, Any], show: Sequence[str], turn: Mapping[str, Any] | None = None) -> View:
    """A live system's, from what `case_view` has let through and, in a conversation, what belongs to this turn."""
    names = (*_OPEN_FIELDS, *(path.partition(".")[0] for path in show))
    return _LiveView("case", {name: visible.get(name) for name in names} | dict(turn or {}), reads_gold=None)


def output_view(output: Output, show: Sequence[str], reads_gold: bool, ranking: Sequence[str] | None = None) -> View:
    """The output's fields. Its other columns may be copies of the gold, so they are hidden as a case's are."""
    values = {name: getattr(output, name) for name in _OUTPUT_FIELDS}
    values["ranking"] = _listed(output, ranking)
    values = _with_columns(values, output, show, reads_gold)
    if output.unread is not None:
        values["tool_calls"] = None
    return View("output", values, reads_gold, output.unread)


def subject(output: Output, ranking: Sequence[str] | None = None) -> str:
    """The digest of what was answered, whatever it took in time and money."""
    answer = {name: value for name in _ANSWER_FIELDS if (value := getattr(output, name)) is not None}
    if (listed := _listed(output, ranking)) is not None:
        answer["ranking"] = listed
    return digest("scoregate.output/1", answer)


def relevance_by_case(judgments: pl.DataFrame) -> dict[str, dict[str, float]]:
    """Item to grade, in the order of the items, for each case that has judgments."""
    grades: dict[str, dict[str, float]] = {}
    for case, item, grade in judgments.select("case", "item", "grade").sort("item").iter_rows():
        grades.setdefault(case, {})[item] = int(grade) if grade.is_integer() else grade
    return grades


def refuse_shown_gold(show: Sequence[str], reads_gold: bool, hint: str = "Set `reads_gold: true`, or drop it.") -> None:
    for name in show:
        if not reads_gold and _is_gold(name):
            raise InputError(f"`show` names {quoted(name)}, which is gold", hint)


def _is_gold(path: str) -> bool:
    return column_key(path.partition(".")[0]) in _GOLD


def _listed(output: Output, ranking: Sequence[str] | None) -> list[str] | None:
    return list(ranking or ()) if ranking is not None or output.ranked else None


def _with_columns(
    values: dict[str, Any], record: Case | Output, show: Sequence[str], reads_gold: bool
) -> dict[str, Any]:
    if reads_gold:
        values |= {name: value for name, value in record.columns.items() if name not in values}
    for path in show:
        if not _is_gold(path) and values.get(path) is None:
            _put(values, path, record.lookup(path))
    return values


def _put(values: dict[str, Any], path: str, value: Any) -> None:
    """Showing `user.plan` gives a `user` that holds `plan` alone."""
    head, _, rest = path.partition(".")
    if not rest:
        values[head] = value
    elif isinstance(inner := values.get(head) or {}, dict):
        values[head] = dict(inner)
        _put(values[head], rest, value)
