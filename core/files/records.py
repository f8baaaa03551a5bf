"""Files of cases, of outputs, or of both."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

import polars as pl

from scoregate.core.digests import canonical, digest
from scoregate.core.errors import InputError, quoted
from scoregate.core.files.builders import GRADED, Columns, OutputsBuilder, Records, merged
from scoregate.core.files.cells import is_number
from scoregate.core.files.columns import names
from scoregate.core.files.columns.answers import OBJECT_WARNING, is_bare_object
from scoregate.core.files.columns.layout import Layout, without
from scoregate.core.files.faults import Faults, naming
from scoregate.core.files.formats.forms import open_table
from scoregate.core.files.formats.table import Table, empty
from scoregate.core.files.source import Source
from scoregate.core.progress import log
from scoregate.core.records.case import GOLD_FIELDS, in_any_form
from scoregate.core.records.tables import Cases, Outputs

_ID_DIGITS = 16
_TWINS_HINT = "Give each row an id of its own, number the rows in `repeat`, or set `columns: {id: null}`."
_INPUT = frozenset({"input"})
_INPUT_AND_GOLD = _INPUT | {"relevance", *GOLD_FIELDS}
_ANSWER_FIELDS = frozenset(names.ANSWER)


def read_cases(source: Source, *, with_outputs: bool) -> tuple[Cases, list[Outputs]]:
    """The cases of a file and, if it is to hold its own outputs, those of each repeat in order."""
    with naming(source.name):
        return read_records(open_table(source, "cases"), source, cases=True, outputs=with_outputs)


def read_records(table: Table, source: Source, *, cases: bool, outputs: bool) -> tuple[Cases, list[Outputs]]:
    """Reads once, and again only where the whole file shows that its first rows were misunderstood."""
    columns: Iterable[str] = table.columns
    shared_inputs: set[str] = set()
    while True:
        layout = Layout(columns, source.columns, table.dialect, cases=cases, outputs=outputs)
        reading = _RecordReader(table, layout, cases, outputs, frozenset(shared_inputs))
        reading.read()
        if layout.was_misled:
            columns = layout.seen
        elif reading.shared_inputs - shared_inputs:
            shared_inputs |= reading.shared_inputs
        else:
            return reading.result(source.name)


class _RecordReader:
    """One pass over a file. `told_by_gold` holds the ids of inputs that several cases with different gold share."""

    def __init__(self, table: Table, layout: Layout, cases: bool, outputs: bool, told_by_gold: frozenset[str]) -> None:
        self._table, self._layout, self._told_by_gold = table, layout, told_by_gold
        self._wants_cases, self._wants_outputs = cases, outputs
        self._faults = Faults(table.place)
        self._cases, self._judgments = Records(), Columns(GRADED)
        self._repeats: defaultdict[str | None, OutputsBuilder] = defaultdict(OutputsBuilder)
        self._example: dict[str, Any] | None = None
        self._gold: dict[str, tuple[int, int]] = {}
        self._unnamed: Counter[tuple[str | None, str]] = Counter()
        self._gold_of_input: dict[tuple[str | None, str], int] = {}
        self._has_answers = self._has_unread = False
        self._first_object: int | None = None
        self._with_columns_only: list[int] = []
        self._with_nothing: list[int] = []
        self.shared_inputs: set[str] = set()

    def read(self) -> None:
        self._layout.plan(tuple(self._table.columns))
        for line, row in self._table.rows(self._faults):
            if self._example is None:
                self._example = row
            try:
                self._add(line, *self._layout.read(row))
            except InputError as error:
                self._faults.add(line, error)

    def result(self, file: str) -> tuple[Cases, list[Outputs]]:
        self._faults.refuse()
        if self._example is None:
            raise empty()
        self._layout.check_mapping(self._example)
        cases = self._cases.frame()
        if None in self._repeats and len(self._repeats) > 1:
            place = self._table.place(self._repeats[None].records.frame()["line"][0])
            raise InputError("the row has no `repeat`, though others have", "Number every row's repeat.", place=place)
        for records in (cases, *(repeat.records.frame() for repeat in self._repeats.values())):
            refuse_twins(records, self._table, _TWINS_HINT)
        if self._first_object is not None:
            log.warning(OBJECT_WARNING, f"{file}, {self._table.place(self._first_object)}")
        lines = self._lines_without_output()
        repeats = [self._repeats[key].build(file, lines) for key in sorted(self._repeats, key=repeat_order)]
        judgments = merged(self._judgments.frame())
        return Cases(cases.drop("line"), judgments, file, file if judgments.height else ""), repeats

    def _add(
        self, line: int, case: dict[str, Any], output: dict[str, Any], others: dict[str, Any], gold_paths: list[str]
    ) -> None:
        repeat = case.pop("repeat", None)
        if case["id"] is None:
            case["id"] = self._made_up_id(case, repeat)
        if self._wants_cases and (repeat is None or self._is_new(case, line)):
            if graded := case.pop("relevance", None):
                self._judgments.extend([case["id"]] * len(graded), *zip(*graded, strict=True))
            if others:
                case["columns"] = others
            self._cases.add(case, line)
        if not self._wants_outputs:
            return
        output["id"] = case["id"]
        if len(output) == 1:
            (self._with_columns_only if others else self._with_nothing).append(line)
        elif not self._has_answers:
            self._has_answers = not _ANSWER_FIELDS.isdisjoint(output)
        if "unread" in output and not self._has_unread:
            output["unread_place"], self._has_unread = self._table.place(line), True
        if "wrapped" in output and self._first_object is None and is_bare_object(output):
            self._first_object = line
        if others:
            for path in gold_paths:
                others = without(others, path)
            output["columns"] = others
        self._repeats[repeat].add(output, line)

    def _made_up_id(self, case: dict[str, Any], repeat: str | None) -> str:
        """A digest of the input. Rows that share one are told apart by their gold, and then by their order."""
        name = _short_digest(in_any_form(case, _INPUT).get("input"))
        if not (self._wants_cases and self._wants_outputs):
            if "input" not in case:
                raise self._layout.why_unidentified()
            return name
        if name in self._told_by_gold or "input" not in case:
            name = _short_digest(_gold(case))
        elif self._gold_of_input.setdefault((repeat, name), gold := hash(canonical(_gold(case)))) != gold:
            self.shared_inputs.add(name)
        self._unnamed[repeat, name] += 1
        return name if (count := self._unnamed[repeat, name]) == 1 else f"{name}-{count}"

    def _is_new(self, case: dict[str, Any], line: int) -> bool:
        gold = hash(canonical(_gold(case)))
        first_gold, first_line = self._gold.setdefault(case["id"], (gold, line))
        if first_gold != gold:
            cause = f"the case {quoted(case['id'])} has another input or gold in an earlier repeat"
            raise InputError(cause, "Make its repeats agree, or keep the cases in a file of their own.")
        return first_line == line

    def _lines_without_output(self) -> list[int]:
        """In a file of cases, a row may lack an output. Where no row has an answer, other columns may be one."""
        if not self._wants_cases:
            return []
        if self._has_answers:
            return self._with_nothing + self._with_columns_only
        rows = sum(repeat.records.frame().height for repeat in self._repeats.values())
        return [] if len(self._with_nothing) + len(self._with_columns_only) == rows else self._with_nothing


def _gold(case: dict[str, Any]) -> dict[str, Any]:
    """The case without its id, spelt the same whatever form its file had."""
    gold = in_any_form(case, _INPUT_AND_GOLD)
    if "relevance" in gold:
        gold["relevance"] = dict(gold["relevance"])
    return gold


def _short_digest(value: Any) -> str:
    return digest("scoregate.input/1", value).removeprefix("sha256:")[:_ID_DIGITS]


def repeat_order(repeat: str | None) -> tuple[float, str]:
    """Numbers by their size, and then names."""
    name = repeat or ""
    return float(name) if is_number(name) and name.lower() != "nan" else float("inf"), name


def refuse_twins(records: pl.DataFrame, table: Table, hint: str) -> None:
    def why(name: str, first: int) -> InputError:
        return InputError(f"the id {quoted(name)} is also that of {table.place(first)}", hint)

    if records["id"].n_unique() < records.height:
        firsts = records.select("line", "id", first=pl.col("line").first().over("id"))
        Faults(table.place).note(firsts.filter(pl.col("line") != pl.col("first")), why).refuse()
