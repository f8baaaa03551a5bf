"""Files of cases, of outputs, or of both."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, reduce
from typing import Any

import polars as pl
from msgspec import Struct

from scoregate.core.batching import batched
from scoregate.core.digests import bare, canonical, digest
from scoregate.core.errors import InputError, quoted
from scoregate.core.files.builders import GRADED, ROW, Columns, OutputsBuilder, Records
from scoregate.core.files.cells import Dialect, is_number
from scoregate.core.files.columns import names
from scoregate.core.files.columns.answers import is_bare_object
from scoregate.core.files.columns.layout import REPEATED_INPUTS, Layout, paths_in, without
from scoregate.core.files.columns.passed_over import PassedOver
from scoregate.core.files.faults import Faults
from scoregate.core.files.findings import Chunk, Findings, Hints
from scoregate.core.files.formats.table import Row
from scoregate.core.files.logs.log import SAMPLE_DIGEST
from scoregate.core.files.source import Source
from scoregate.core.files.stretches import Stretch
from scoregate.core.records.case import DEFINING_FIELDS, GOLD, as_text, in_any_form
from scoregate.core.records.tables import HANDFUL, RANKED, RECORDS, Outputs, by_repeat

_ID_DIGITS = 16
_TWINS_HINT = (
    "Remove a copy, give each row an id of its own, number the rows in `repeat`, or set `columns: {id: null}`. "
    "If the file holds several systems or filters, pick one with `where`."
)
_INPUT = frozenset({"input"})
_INPUT_AND_GOLD = DEFINING_FIELDS.union(GOLD)
_ANSWER_FIELDS = frozenset(names.ANSWER)


class _Identified(Struct, gc=False):
    """A row whose case has its id. The case `is_new` unless an earlier repeat has given it."""

    number: int
    repeat: str | None
    is_new: bool
    case: dict[str, Any]
    output: dict[str, Any]
    others: dict[str, Any]
    gold_paths: list[str]


class RecordReader:
    """Reads the stretches of one source in turn. With `is_partial`, other readers have its other stretches."""

    def __init__(self, hints: Hints, *, cases: bool, outputs: bool, is_partial: bool) -> None:
        self._hints, self._wants_cases, self._wants_outputs, self._is_partial = hints, cases, outputs, is_partial
        self._cases, self._judgments, self._outputs = Records(), Columns({**GRADED, **ROW}), OutputsBuilder()
        self._gold: dict[str, tuple[int, int]] = {}
        self._unnamed: Counter[tuple[str | None, str]] = Counter()
        self._gold_of_input: dict[tuple[str | None, str], int] = {}
        self._file_of_id: dict[tuple[str | None, str], str] = {}
        self._has_unread = False

    def chunks(self, stretch: Stretch, found: Findings, most_bytes: int) -> Iterator[Chunk]:
        table, faults = stretch.table, Faults(stretch.table.place)
        self._stretch, self._found = stretch, found
        self._layout = layout = self.layout(stretch.source, self._hints.columns or table.columns, table.dialect)
        layout.plan(tuple(table.columns))
        try:
            for rows in batched(self._identified(table.rows(faults), faults), HANDFUL):
                if self._wants_cases:
                    self._add_cases([row for row in rows if row.is_new])
                if self._wants_outputs:
                    self._add_outputs(rows)
                if self._is_partial and found.needs_one_stream:
                    return
                if sum(builder.weight for builder in self._builders.values()) > most_bytes:
                    yield self._taken()
            faults.refuse()
        finally:
            file = stretch.source.name
            found.seen, found.unfound, found.meanings = layout.seen, {file: dict(layout.unfound)}, {layout.meanings}
            # A part without rows cannot show what lies within its columns, and hides nothing.
            if found.rows:
                found.fields, found.other_columns = {file: layout.fields - layout.unfound.keys()}, {file: layout.others}
        yield self._taken()

    def layout(self, source: Source, columns: Iterable[str], dialect: Dialect) -> Layout:
        return Layout(columns, source.columns, dialect, cases=self._wants_cases, outputs=self._wants_outputs)

    @cached_property
    def _builders(self) -> dict[str, Columns]:
        builders = {"cases": self._cases, "judgments": self._judgments} if self._wants_cases else {}
        return builders | (
            {"outputs": self._outputs.records, "ranked": self._outputs.ranked} if self._wants_outputs else {}
        )

    def _taken(self) -> Chunk:
        return {name: builder.take() for name, builder in self._builders.items()}

    def _identified(self, rows: Iterable[Row], faults: Faults) -> Iterator[_Identified]:
        read, offset, found = self._layout.read, self._stretch.offset, self._found
        mapped, dialect = self._stretch.source.columns, self._stretch.table.dialect
        passed_over = PassedOver(mapped, dialect, cases=self._wants_cases, outputs=self._wants_outputs)
        found.namesakes = passed_over.first_rows
        for line, row in rows:
            if not found.rows:
                found.example_paths = paths_in(row)
            found.rows += 1
            try:
                case, output, others, gold_paths = read(row)
                if others and passed_over.paths:
                    passed_over.see(offset + line, row, others, output)
                repeat = case.pop("repeat", None)
                if case["id"] is None:
                    case["id"] = self._made_up_id(case, repeat)
                is_new = repeat is None or (self._wants_cases and self._is_new(case, offset + line))
                yield _Identified(offset + line, repeat, is_new, case, output, others, gold_paths)
            except InputError as error:
                faults.add(line, error)

    def _add_cases(self, rows: list[_Identified]) -> None:
        for row in rows:
            if graded := row.case.pop("relevance", None):
                ids, numbers = [row.case["id"]] * len(graded), [row.number] * len(graded)
                self._judgments.extend(ids, *zip(*graded, strict=True), numbers)
                self._found.has_judgments = True
            if row.others:
                row.case["columns"] = row.others
        self._cases.add([row.case for row in rows], [row.number for row in rows])

    def _add_outputs(self, rows: list[_Identified]) -> None:
        found, contents = self._found, [OutputsBuilder.ANSWER] * len(rows)
        for place, row in enumerate(rows):
            output = row.output
            output["id"] = row.case["id"]
            if len(output) == 1:
                contents[place] = OutputsBuilder.COLUMNS_ONLY if row.others else OutputsBuilder.NOTHING
            elif not found.has_answers:
                found.has_fields, found.has_answers = True, not _ANSWER_FIELDS.isdisjoint(output)
            if "unread" in output and not self._has_unread:
                output["unread_place"], self._has_unread = self._stretch.place(row.number), True
            if "wrapped" in output and found.first_object is None and is_bare_object(output):
                found.first_object = row.number
            if row.others:
                output["columns"] = reduce(without, row.gold_paths, row.others)
            if row.repeat not in found.repeats:
                found.repeats[row.repeat] = row.number
        numbers, repeats = [row.number for row in rows], [row.repeat for row in rows]
        inputs = () if self._wants_cases else list(map(_repeated_inputs, rows))
        self._outputs.add([row.output for row in rows], numbers, repeats, contents, inputs)

    def _made_up_id(self, case: dict[str, Any], repeat: str | None) -> str:
        """A digest of the input. Rows that share one are told apart by their gold, and then by their order."""
        request = case.get("turns") or in_any_form(case, _INPUT).get("input")
        name = _short_digest(request)
        if not (self._wants_cases and self._wants_outputs):
            if request is None:
                raise self._layout.why_unidentified()
            return name
        self._found.needs_one_stream = True
        if name in self._hints.shared_inputs or request is None:
            name = _short_digest(_gold(case))
        elif self._gold_of_input.setdefault((repeat, name), gold := hash(canonical(_gold(case)))) != gold:
            self._found.shared_inputs.add(name)
        first = self._file_of_id.setdefault((repeat, name), file := self._stretch.source.name)
        if first != file and request is not None:
            cause = f"the row has no id, and the same input and gold as one in {first}"
            raise InputError(cause, "Remove the copy, or give each row an `id`.")
        self._unnamed[repeat, name] += 1
        return name if (count := self._unnamed[repeat, name]) == 1 else f"{name}-{count}"

    def _is_new(self, case: dict[str, Any], row: int) -> bool:
        self._found.needs_one_stream = True
        gold = hash(canonical(_gold(case)))
        first_gold, first_row = self._gold.setdefault(case["id"], (gold, row))
        if first_gold != gold:
            cause = f"the case {quoted(case['id'])} has another input or gold in an earlier repeat"
            raise InputError(cause, "Make its repeats agree, or keep the cases in a file of their own.")
        return first_row == row


def _repeated_inputs(row: _Identified) -> str | None:
    """A log's prompt varies with its settings, and its samples are told apart by their digest."""
    values = row.case.get(REPEATED_INPUTS)
    return as_text(values) if values and SAMPLE_DIGEST not in row.others else None


def _gold(case: dict[str, Any]) -> dict[str, Any]:
    """The case without its id, spelt the same whatever form its file had."""
    gold = in_any_form(case, _INPUT_AND_GOLD)
    if "relevance" in gold:
        gold["relevance"] = dict(gold["relevance"])
    return gold


def _short_digest(value: Any) -> str:
    return bare(digest("scoregate.input/1", value))[:_ID_DIGITS]


def repeat_order(repeat: str | None) -> tuple[float, str]:
    """Numbers by their size, and then names."""
    name = repeat or ""
    return float(name) if is_number(name) and name.lower() != "nan" else float("inf"), name


def refuse_twins(records: pl.DataFrame, place: Callable[[int], str], hint: str = _TWINS_HINT) -> None:
    def why(name: str, first: int) -> InputError:
        return InputError(f"the id {quoted(name)} is also that of {place(first)}", hint)

    key = [column for column in ("id", "repeat") if column in records.columns and records[column].count()]
    if records.select(key).n_unique() < records.height:
        firsts = records.select("row", "id", first=pl.col("row").first().over(key))
        Faults(place).note(firsts.filter(pl.col("row") != pl.col("first")), why).refuse()


def outputs_by_repeat(chunk: Chunk, found: Findings, file: str) -> list[Outputs]:
    """In a file of cases, a row may lack an output. Where no row has an answer, other columns may be one."""
    table = chunk["outputs"]
    if "cases" in chunk and found.has_fields:
        fullest_left_out = OutputsBuilder.COLUMNS_ONLY if found.has_answers else OutputsBuilder.NOTHING
        table = table.filter(pl.col("content") < fullest_left_out)
    keys = sorted(found.repeats, key=repeat_order)
    tables, lists = by_repeat(table, keys, [*RECORDS, "input"]), by_repeat(chunk["ranked"], keys, RANKED)
    return [
        Outputs(one[RECORDS.names()], ranked, file, one["id", "input"].drop_nulls() if one["input"].count() else None)
        for one, ranked in zip(tables, lists, strict=True)
    ]
