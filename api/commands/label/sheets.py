"""Writes a sheet for a spreadsheet, and reads it back however it was saved."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from scoregate.commands.label.queue import Item
from scoregate.core.errors import InputError, quoted
from scoregate.core.files import Source, spreadsheets
from scoregate.core.files.cells import BOOLEANS, Dialect, number_in
from scoregate.core.files.columns.kinds import is_nothing, spelt
from scoregate.core.files.faults import Faults, naming
from scoregate.core.files.formats.forms import open_table
from scoregate.core.files.formats.table import Table
from scoregate.core.records.case import column_key
from scoregate.core.records.labels import Label, Sheet, Standing, Subject
from scoregate.core.store.folder import Folder
from scoregate.core.store.labels import LabelFolder, sheets_in
from scoregate.core.store.store import Store

_FIRST, _LAST = ("key", "input", "answer"), ("label", "note")
_LONGEST_CELL = 32_000
"""Excel holds 32,767 characters in one."""
_CUT = "… (cut off here; `scoregate view` shows all of it)"


def sheet_of(items: Sequence[Item], scorer: str) -> pl.DataFrame:
    more = dict.fromkeys(name for item in items for name in item.shown if name not in _FIRST)
    titles = {name: f"shown {name}" if column_key(name) in (*_FIRST, *_LAST) else name for name in more}
    rows = [(item.subject.key(scorer), *map(item.shown.get, (*_FIRST[1:], *more)), None, None) for item in items]
    return pl.DataFrame(rows, dict.fromkeys((*_FIRST, *titles.values(), *_LAST), pl.String), orient="row")


def write_sheet(file: Path, rows: pl.DataFrame) -> None:
    texts = pl.col(pl.String)
    fitting = pl.when(texts.str.len_chars() > _LONGEST_CELL).then(texts.str.head(_LONGEST_CELL) + _CUT).otherwise(texts)
    content = rows.select(spreadsheets.as_text(fitting).replace("", None)).write_csv(line_terminator="\r\n")
    Folder.at(file.parent).write(file.name, spreadsheets.BYTE_ORDER_MARK + content.encode())


class Filled(NamedTuple):
    """One scorer's labels in a file, and the sheet that they were given on."""

    sheet: Sheet
    labels: list[Label]


def labels_in(file: str, store: Store, rater: str) -> tuple[dict[str, Filled], int]:
    """By scorer; and how many rows have none."""
    sheets = list(sheets_in(store))
    known = {subject.key(sheet.scorer): (sheet, subject) for sheet in sheets for subject in sheet.subjects}
    found: dict[str, tuple[int, Label]] = {}
    blank = 0
    with naming(file):
        table = _opened(file)
        faults = Faults(table.place)
        for line, (key, level, note) in _cells(table, ("key", *_LAST), faults):
            if not level:
                blank += 1
                continue
            try:
                sheet, subject = _behind(key := key.lower(), known, store)
                level = level_in(level, sheet.levels)
                label = Label(subject=subject, rater=rater, level=level, note=note or None, rubric=sheet.rubric)
                if (first := found.setdefault(key, (line, label)))[1].level != level:
                    cause = f"the key {key} has the label {quoted(first[1].level)} at {table.place(first[0])}"
                    raise InputError(cause, "Keep one row for each key.")
            except InputError as error:
                faults.add(line, error)
        faults.refuse()
    by_scorer: dict[str, list[Label]] = defaultdict(list)
    for key, (_, label) in found.items():
        by_scorer[known[key][0].scorer].append(label)
    return {name: Filled(_sheet_behind(labels, name, sheets), labels) for name, labels in by_scorer.items()}, blank


def _sheet_behind(labels: Sequence[Label], scorer: str, sheets: Sequence[Sheet]) -> Sheet:
    """The shortest of those that hold the most of these answers."""
    subjects, own = {label.subject for label in labels}, (one for one in sheets if one.scorer == scorer)
    return max(own, key=lambda one: (len(subjects.intersection(one.subjects)), -len(one.subjects)))


def level_in(cell: str, levels: Sequence[str]) -> str:
    """A spreadsheet may have turned 1 into 1.0, and true into WAHR."""
    for reading in _name, _value:
        if len(alike := [level for level in levels if reading(level) == reading(cell)]) == 1:
            return alike[0]
    raise InputError(f"the label {quoted(cell)} is not on the scale", f"Write one of: {', '.join(levels)}.")


def holds_new_work(file: Path, store: Store) -> bool:
    """Whether to overwrite the file would lose anything."""
    with suppress(InputError):
        if spreadsheets.may_be_unjudged_pairs((table := _opened(str(file))).columns):
            return any(grade for _, (grade,) in _cells(table, ("grade",), Faults(table.place)))
        for scorer, (_, labels) in labels_in(str(file), store, "")[0].items():
            standing = Standing(LabelFolder.of(store, scorer).labels())
            if any(one.level not in (kept.level for kept in standing.blind(one.subject).values()) for one in labels):
                return True
        return False
    return file.is_dir() or file.stat().st_size > 0


def _opened(file: str) -> Table:
    return open_table(Source(path=file, columns={"id": "key"}), "cases")


def _cells(table: Table, wanted: Sequence[str], faults: Faults) -> Iterator[tuple[int, list[str]]]:
    columns = {column_key(column): column for column in table.columns}
    for name in (name for name in wanted if name not in columns and name != "note"):
        is_for_a_ranking = spreadsheets.may_be_unjudged_pairs(table.columns)
        hint = "List it under `judgments` in the suite." if is_for_a_ranking else "Give the sheet that `label` wrote."
        raise InputError(f"there is no column `{name}`", hint)
    for line, row in table.rows(faults):
        yield line, [_text(row.get(columns.get(name, name))) for name in wanted]


def _text(cell: Any) -> str:
    return "" if is_nothing(cell) else spelt(cell).strip()


def _behind(key: str, known: Mapping[str, tuple[Sheet, Subject]], store: Store) -> tuple[Sheet, Subject]:
    if key not in known:
        hint = "Leave the keys as they were written, and give the --store that the sheet came from."
        raise InputError(f"no sheet of {store.folder} has the key {quoted(key)}", hint)
    return known[key]


def _name(text: str) -> str:
    return " ".join(text.casefold().split())


def _value(text: str) -> object:
    with suppress(InputError):
        return number_in(text, Dialect(likely_decimals=".,"))
    is_a_truth = _name(text) in BOOLEANS and len(text) > 3
    return str(BOOLEANS[_name(text)]).lower() if is_a_truth else _name(text).removeprefix("'")
