"""The names under which people keep each field, and the finding of a field's column among a file's."""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import cache

from scoregate.core.errors import InputError, quoted, suggestion
from scoregate.core.records.case import GOLD_FIELDS, column_key

Mapped = Mapping[str, str | None]
# For each field, its names in order of preference. Names within one string are equals: two of them are refused.
Names = Mapping[str, tuple[str, ...]]

_STEP = re.compile(r"[.\[]")
_DOCUMENT = "doc_id docid document_id corpus_id"
_DOCUMENT_OR_ELSE = "document doc docno item item_id pid passage_id product_id"
RELEVANT = "relevant is_relevant"

IDENTITY: Names = {"id": ("id _id query_id qid q_id case_id",), "repeat": ("repeat",)}
CASE: Names = {
    "input": ("input question query need prompt user_input",),
    "turns": ("turns",),
    **{field: (field,) for field in GOLD_FIELDS},
    "expected": ("expected reference ground_truth expected_output target label",),
    "split": ("split",),
    "source": ("source",),
    "relevance": ("relevance reference_context_ids",),
}
ANSWER: Names = {
    "text": ("text output response actual_output prediction",),
    "contexts": ("contexts retrieved_contexts retrieval_context",),
    "ranking": ("ranking retrieved_context_ids",),
    "tool_calls": ("tool_calls tools_called",),
    "messages": ("messages", "turns"),
    **{field: (field,) for field in ("extracted", "probabilities", "evidence")},
}
OUTPUT: Names = {**ANSWER, **{field: (field,) for field in ("abstained", "error", "latency_ms", "ttft_ms", "cost")}}
RECORD: Names = {**IDENTITY, **CASE, **OUTPUT}
LIKE_THE_GOLD = re.compile(
    r"(gold|truth|solution|(gold|golden|groundtruth|correct|expected|ideal|reference|true)(answer|label|output))s?$"
)
"""Matches the key of a column that may hold `expected`, though it is not read as that."""

DOCUMENT: Names = {"id": (f"id _id {_DOCUMENT}", _DOCUMENT_OR_ELSE), "text": ("text", "contents")}

_PAIR: Names = {
    "query": ("query_id qid q_id case_id", "id _id", "topic topic_id user_id", "query question", "user"),
    "document": (_DOCUMENT, _DOCUMENT_OR_ELSE),
}
JUDGMENT: Names = {**_PAIR, "grade": ("grade relevance score", "rel label rating judgment", RELEVANT)}
RANKED: Names = {
    **_PAIR,
    "score": ("score",),
    "rank": ("rank", "position"),
    "origin": ("origin",),
    "repeat": ("repeat",),
}


@cache
def keys(names: str) -> frozenset[str]:
    return frozenset(map(column_key, names.split()))


def vocabulary(*tables: Names) -> frozenset[str]:
    return keys(" ".join(tier for table in tables for tiers in table.values() for tier in tiers))


RECORD_WORDS = vocabulary(RECORD) | {"answer"}
TEXT_WORDS = vocabulary(DOCUMENT, _PAIR, {field: RECORD[field] for field in ("input", "expected", "text")}) | {"answer"}


def known_words(mapped: Mapped) -> frozenset[str]:
    """The keys of all the column names that mean something in a file."""
    return RECORD_WORDS | vocabulary(DOCUMENT, JUDGMENT, RANKED) | mapped_words(mapped)


def mapped_words(mapped: Mapped) -> set[str]:
    return {column_key(name) for path in mapped.values() if path for name in (path, _STEP.split(path)[0])}


def check_fields(mapped: Mapped, names: Collection[str], option: str = "columns") -> None:
    for field in mapped:
        if field not in names:
            raise InputError(f"`{option}` names {quoted(field)}, which is no field here", suggestion(field, names))


def called(tiers: Iterable[str], columns: Collection[str]) -> list[str]:
    """The columns that bear the best of a field's names. Beside `docno`, `docid` is PyTerrier's row number."""
    by_key = [(column_key(column), column) for column in columns]
    docnos = [column for key, column in by_key if key == "docno"]
    for tier in tiers:
        if found := [column for key, column in by_key if key in keys(tier)]:
            return docnos if docnos and list(map(column_key, found)) == ["docid"] else found
    return []


def locate(path: str, columns: Collection[str]) -> tuple[str, str] | None:
    """The column in which a dotted path starts, and the rest of the path. A column's own name may hold dots."""
    for end in (len(path), *reversed([step.start() for step in _STEP.finditer(path)])):
        start, rest = path[:end], path[end:].removeprefix(".")
        alike = (column for column in columns if column_key(column) == column_key(start))
        if (column := start if start in columns else next(alike, None)) is not None:
            return column, rest
    return None


def resolve(names: Names, mapped: Mapped, columns: Collection[str]) -> dict[str, tuple[str, str]]:
    """For each field that is there, its column and any path within it. A mapped column fills no other field."""
    located = {field: locate(path, columns) for field, path in mapped.items() if path}
    taken = {place[0] for place in located.values() if place}
    free = [column for column in columns if column not in taken]
    found = {}
    for field, tiers in names.items():
        if field in mapped:
            if place := located.get(field):
                found[field] = place
        elif len(candidates := called(tiers, free)) > 1:
            cause = f"the columns {quoted(candidates[0])} and {quoted(candidates[1])} could both be `{field}`"
            raise InputError(cause, f"Choose with `columns: {{{field}: {candidates[0]}}}`.")
        elif candidates:
            found[field] = (candidates[0], "")
    return found


def no_such_column(field: str, path: str, columns: Iterable[str]) -> InputError:
    return InputError(f"there is no column {quoted(path)} to take `{field}` from", suggestion(path, columns))


def no_column_for(field: str, columns: Iterable[str]) -> InputError:
    listed = ", ".join(quoted(column, 30) for column in list(columns)[:12])
    return InputError(f"no column holds `{field}`; there are {listed}", f"Name it with `columns: {{{field}: …}}`.")
