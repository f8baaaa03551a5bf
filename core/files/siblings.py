"""Holds the files of a glob or folder against each other, since one file's columns can hide what another lacks."""

from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from typing import NamedTuple

from scoregate.core.errors import InputError, quoted
from scoregate.core.files.columns import names
from scoregate.core.progress import log
from scoregate.core.records.case import GOLD, Case, column_key


class InnerKey(NamedTuple):
    """For a `column` such as `meta.lang`, a key that `meta` has in a file."""

    column: str
    file: str
    key: str


def check_siblings(fields: Mapping[str, set[str]], other_columns: Mapping[str, set[str]]) -> None:
    """Both go by file. Where a file lacks a field, a column that only such files have may be that field, renamed.

    Lost gold is refused, because its cases could not fail while the other files' let a gate pass.
    """
    for field in (*names.CASE, *names.ANSWER):
        _check(field, [file for file in fields if field in fields[file]], other_columns, field in GOLD)


def keys_at_the_end(case: Case, path: str) -> list[str]:
    """Those among which its last step is sought, and that step if it leads to a value in any other way."""
    start, _, last = path.rpartition(".")
    outer = case.lookup(start)
    keys = [key for one in (outer if isinstance(outer, list) else [outer]) if isinstance(one, dict) for key in one]
    return keys if case.lookup(path) is None else [*keys, last]


def check_column(column: str, columns: Mapping[str, set[str]], inner_keys: Collection[InnerKey]) -> None:
    """For one that picks a slice or a scope, from which a whole file's cases would drop out without it."""
    last = column.rpartition(".")[2]
    inner: dict[str, set[str]] = {file: set() for file in columns}
    for one in inner_keys:
        inner[one.file].add(one.key)
    if inner_keys:
        holders = [file for file, own in columns.items() if names.locate(last, inner[file]) or column in own]
    else:
        holders = [file for file, own in columns.items() if names.locate(column, own)]
    alike = {file: _alike(column, own) | _alike(last, inner[file]) for file, own in columns.items()}
    _check(column, holders, alike, True)


def _alike(path: str, columns: Iterable[str]) -> set[str]:
    """A column's own name may hold dots. Its last step is then held against that step of the path."""
    steps = [column_key(step.partition("[")[0]) for step in path.split(".")]
    depths = {one: min(one.count("."), len(steps) - 1) for one in columns}
    return {one for one, at in depths.items() if get_close_matches(steps[at], [column_key(one.rpartition(".")[2])])}


def _check(name: str, holders: list[str], other_columns: Mapping[str, set[str]], is_vital: bool) -> None:
    lacking = [file for file in other_columns if file not in holders]
    if not holders or not lacking:
        return
    usual = {column_key(column) for file in holders for column in other_columns[file]}
    strays = ((file, one) for file in lacking for one in sorted(other_columns[file]) if column_key(one) not in usual)
    file, stray = next(strays, (lacking[0], None))
    cause = f"no column holds `{name}`, though one does in {holders[0]}"
    hint = f"If it has none, give a row an empty `{name}`."
    if stray is not None:
        hint = f"If its column {quoted(stray)} or another is that, name it `{name}`. {hint}"
        if is_vital:
            raise InputError(cause, hint, file)
    # Without a split, a file's cases are in no run that asks for one.
    if stray is not None or is_vital or name == "split":
        log.warning("%s: %s. %s", file, cause, hint)
