"""Tables with a row for each pair of query and document, as checked frames. No row becomes a Python object."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import polars as pl

from scoregate.core.errors import InputError, quoted
from scoregate.core.files.cells import Dialect, number_in
from scoregate.core.files.columns import names
from scoregate.core.files.columns.kinds import grade_in
from scoregate.core.files.faults import Faults
from scoregate.core.files.formats.table import Row, Table, Wanted, frames_of
from scoregate.core.files.formats.trec import Trec
from scoregate.core.files.stretches import Stretch
from scoregate.core.progress import Count, warn

_NUMBERS = ("grade", "score", "rank")
_LARGEST_RANK = 2**53
_THOUSANDS_POINT = r"\.\d{3}\s*$"


def pair_columns(table: Table, fields: names.Names, mapped: names.Mapped) -> dict[str, tuple[str, str]]:
    """The columns of the fields that are there. The query may also be mapped as `id`, as it is in records."""
    mapped = {"query" if field == "id" else field: path for field, path in mapped.items()}
    names.check_fields(mapped, fields)
    found = names.resolve(fields, mapped, table.columns)
    for field, path in mapped.items():
        if path and field not in found:
            raise names.no_such_column(field, path, table.columns)
    for field in ("query", "document"):
        if field not in found:
            raise names.no_column_for(field, table.columns)
    return found


def pair_frames(stretch: Stretch, wanted: Wanted) -> Iterator[pl.DataFrame]:
    """Frames of `row` and the wanted fields."""
    row = pl.col("line").cast(pl.UInt64) + stretch.offset
    return (frame.with_columns(row).rename({"line": "row"}) for frame in checked_frames(stretch, wanted))


def checked_frames(stretch: Stretch, wanted: Wanted) -> Iterator[pl.DataFrame]:
    """Frames of `line` and the wanted fields. Once a row is bad, the rest is read only to count the others."""
    table, faults = stretch.table, Faults(stretch.table.place)
    frames = frames_of(_checked(stretch, wanted, faults), wanted) if table.is_ragged else table.frames(wanted, faults)
    for given in frames:
        if "grade" in wanted:
            given = _judged(given, stretch)
        frame = given.with_columns(_typed(given[field], table, wanted[field][0]) for field in wanted)
        _note_bad_rows(frame, given, table.dialect, faults)
        if not faults and (frame.height or "grade" in wanted):
            yield frame.cast({"rank": pl.Int64}) if "rank" in wanted else frame
    faults.refuse()


def _checked(stretch: Stretch, wanted: Wanted, faults: Faults) -> Iterator[Row]:
    """The fields were settled by the first row, so one that only later rows have would go unread."""
    fields, known = names.JUDGMENT if stretch.holds == "judgments" else names.RANKED, set(stretch.table.columns)
    unread = [field for field in fields if field not in wanted and field not in stretch.source.columns]
    for number, row in stretch.table.rows(faults):
        if unread and not known.issuperset(row):
            new = [name for name in row if name not in known]
            late = names.called((tier for field in unread for tier in fields[field]), new)
            # Any number beside a query and a document may be their grade.
            late += [name for name in new if "grade" in unread and isinstance(row[name], int | float)]
            if late:
                cause = f"the row has {quoted(late[0])}, and the first row does not"
                raise InputError(cause, "Give the first row that key too.", place=stretch.table.place(number))
            known.update(name for name in new if row[name] is not None)
        yield number, row


def _judged(rows: pl.DataFrame, stretch: Stretch) -> pl.DataFrame:
    """A row with a blank grade is not yet judged."""
    grade = pl.col("grade")
    is_blank = grade.fill_null("").str.strip_chars() == "" if rows["grade"].dtype == pl.String else grade.is_null()
    if (judged := rows.filter(~is_blank)).height < rows.height:
        warn("%s: %s of its rows have no grade yet.", stretch.source.name, Count(rows.height - judged.height))
    return judged


def _typed(values: pl.Series, table: Table, column: str) -> pl.Series:
    if values.name in _NUMBERS:
        return _numbers(values, table.dialect)
    if isinstance(table, Trec):
        return values
    if values.dtype.is_float():
        values = values.set(~(values.abs() < 2**53), None).cast(pl.String).str.strip_suffix(".0")
    values = values.cast(pl.String)
    if table.dialect.cells:
        values = values.str.strip_chars()
    return (values.str.strip_suffix(".0") if column in table.dialect.float_columns else values).replace("", None)


def _numbers(values: pl.Series, dialect: Dialect) -> pl.Series:
    """Null where a value is no number. Only unusual spellings are read one by one."""
    if values.dtype != pl.String:
        return values if values.name == "rank" and values.dtype == pl.Int64 else values.cast(pl.Float64)
    texts = values
    if dialect.decimal_marks == ",":
        texts = texts.set(texts.str.contains(_THOUSANDS_POINT), None)
    if "," in dialect.decimal_marks:
        texts = texts.str.replace(",", ".", literal=True)
    if (numbers := texts.cast(pl.Float64, strict=False)).has_nulls():
        numbers = texts.str.strip_chars().cast(pl.Float64, strict=False)
    if not numbers.has_nulls():
        return numbers
    unusual, read = {}, grade_in if values.name == "grade" else number_in
    for text in values.filter(numbers.is_null()).drop_nulls().unique():
        with suppress(InputError):
            unusual[text] = read(text, dialect)
    return (
        numbers.fill_null(values.replace_strict(unusual, default=None, return_dtype=pl.Float64)) if unusual else numbers
    )


def _note_bad_rows(frame: pl.DataFrame, given: pl.DataFrame, dialect: Dialect, faults: Faults) -> None:
    """Each row counts once, for the first of its values that is bad."""
    for field in frame.columns:
        if field == "origin" or not (frame[field].has_nulls() or frame[field].dtype.is_float()):
            continue
        if not (good := _is_good(frame[field]).fill_null(False)).all():
            faults.note(given.filter(~good).select("line", field), partial(_why_bad, field, dialect))
            frame, given = frame.filter(good), given.filter(good)


def _is_good(values: pl.Series) -> pl.Series:
    match values.name:
        case "score":
            return values.is_not_nan()
        case "grade":
            return values.is_finite()
        case "rank":
            return (values == values.floor()) & (values.abs() < _LARGEST_RANK)
    return values.is_not_null()


def _why_bad(field: str, dialect: Dialect, value: object) -> InputError:
    if value is None or not str(value).strip():
        return InputError(f"the row has no {field}", "Fill it in, or remove the row.")
    if field not in _NUMBERS:
        return InputError(f"the {field} {quoted(value)} is not an id", "Write ids as text.")
    try:
        number_in(str(value), dialect)
    except InputError as error:
        return InputError(f"the {field} {error.cause}", error.hint)
    kind = {"rank": "a whole number", "grade": "a finite number", "score": "a number"}[field]
    hint = "If the column holds scores, call it `score` in a header." if field == "rank" else f"Write {kind} there."
    return InputError(f"the {field} {quoted(value)} is not {kind}", hint)
