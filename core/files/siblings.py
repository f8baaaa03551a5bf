"""Holds the files of a glob or folder against each other, since one file's columns can hide what another lacks."""

from collections.abc import Mapping
from difflib import get_close_matches

from scoregate.core.errors import InputError, quoted
from scoregate.core.files.columns import names
from scoregate.core.progress import log
from scoregate.core.records.case import GOLD, column_key


def check_siblings(fields: Mapping[str, set[str]], other_columns: Mapping[str, set[str]]) -> None:
    """Both go by file. Where a file lacks a field, a column that only such files have may be that field, renamed.

    Lost gold is refused, because its cases could not fail while the other files' let a gate pass.
    """
    for field in (*names.CASE, *names.ANSWER):
        _check(field, [file for file in fields if field in fields[file]], other_columns, field in GOLD)


def check_column(column: str, other_columns: Mapping[str, set[str]]) -> None:
    """For one that picks a slice or a scope, from which a whole file's cases would drop out without it.

    For a path such as `meta.lang`, `other_columns` has the paths of all keys in `meta` too.
    """

    def holders(name: str) -> list[str]:
        return [file for file, own in other_columns.items() if column_key(name) in map(column_key, own)]

    def is_alike(other: str) -> bool:
        return bool(get_close_matches(column.rpartition(".")[2], [other.rpartition(".")[2]]))

    alike = {file: set(filter(is_alike, own)) for file, own in other_columns.items()}
    _check(column, holders(column) or holders(column.partition(".")[0]), alike, True)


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
