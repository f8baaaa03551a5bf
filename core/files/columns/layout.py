"""Which column of a file of records fills which field, and the reading of a row by that."""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from scoregate.core.errors import InputError, quoted
from scoregate.core.files.cells import Dialect, opened
from scoregate.core.files.columns import names
from scoregate.core.files.columns.answers import read_answer
from scoregate.core.files.columns.conversations import logged_turns
from scoregate.core.files.columns.fields import READERS, Reader, other_cell
from scoregate.core.files.columns.tool_calls import CALL_COLUMNS
from scoregate.core.records.case import GOLD, column_key, dig

REPEATED_INPUTS = "repeated_inputs"
"""In a file of outputs alone, the values that a row with an id has in the columns that are named as the input."""

_PLANS_KEPT = 10_000

Step = tuple[str, str, Reader]


class RowPlan(NamedTuple):
    """For rows with one set of keys: the field, column and reader of each value, and the columns left over."""

    case: list[Step]
    output: list[Step]
    others: list[str]
    gold_paths: list[str]
    call_columns: list[str]
    """Those left over that are named as if they held tool calls."""
    repeated_inputs: list[tuple[str, str]]
    """Each a column, and any path within it."""


class Layout:
    """Names are resolved once for each set of keys, but `answer` and `text` mean one thing in a whole file.

    What they mean is told from `columns`. Later rows add to `seen`, and may prove that `meanings` are wrong.
    """

    def __init__(
        self, columns: Iterable[str], mapped: names.Mapped, dialect: Dialect, *, cases: bool, outputs: bool
    ) -> None:
        names.check_fields(mapped, names.RECORD)
        self.seen = dict.fromkeys(columns)
        self._mapped, self._dialect, self._cases, self._outputs = mapped, dialect, cases, outputs
        self._cells_hold_lists = dialect.cells and dialect.lists
        self.fields: set[str] = set()
        self.others: set[str] = set()
        self._names = self._names_in_file()
        self._plans: dict[tuple[str, ...], RowPlan] = {}
        self.unfound = {field: path for field, path in mapped.items() if path and field in self._names}

    @property
    def meanings(self) -> tuple[tuple[str, ...] | None, ...]:
        return tuple(self._names.get(field) for field in ("input", "expected", "text"))

    def read(self, row: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any], list[str]]:
        """The row's case fields, its output fields, its other columns, and the paths to any gold within those."""
        plan = self._plans.get(keys := tuple(row)) or self.plan(keys)
        dialect = self._dialect
        case: dict[str, Any] = {"id": None}
        output: dict[str, Any] = {"id": None}
        try:
            for field, column, reader in plan.case:
                if (value := row[column]) is not None and (value := reader(value, dialect)) is not None:
                    case[field] = value
            for field, column, reader in plan.output:
                if (value := row[column]) is not None and (value := reader(value, dialect)) is not None:
                    output[field] = value
        except InputError as error:
            hint = f"{error.hint} If the column is not `{field}`, say `columns: {{{field}: null}}`."
            raise InputError(f"in `{column}`, {error.cause}", error.hint if field in self._mapped else hint) from None
        if plan.output:
            read_answer(output, self._cells_hold_lists)
        if plan.repeated_inputs:
            given = (dig(opened(row[column]), rest) if rest else row[column] for column, rest in plan.repeated_inputs)
            case[REPEATED_INPUTS] = [value for value in given if value not in (None, "")]
        for column in plan.call_columns:
            if row[column] and row[column] not in ("[]", "{}") and not output.get("tool_calls"):
                output.setdefault("unread", f"the column {quoted(column)} may hold a tool call")
        if not plan.others:
            return case, output, {}, plan.gold_paths
        if dialect.cells:
            return case, output, {name: other_cell(row[name], dialect) for name in plan.others}, plan.gold_paths
        return case, output, {name: row[name] for name in plan.others if row[name] is not None}, plan.gold_paths

    def check_mapping(self, example: dict[str, Any], only: Collection[str] = names.RECORD) -> None:
        """Refuses a mapped column that no row had."""
        for field, path in self.unfound.items():
            if field in only:
                raise names.no_such_column(field, path, [*self.seen, *paths_in(example)])

    def why_unidentified(self) -> InputError:
        for field in ("id", "input"):
            if field in self.unfound:
                return names.no_such_column(field, self.unfound[field], self.seen)
        return InputError("the row has neither an id nor an input", "Add an `id`, or name its column in `columns`.")

    def _names_in_file(self) -> names.Names:
        taken = {place[0] for path in self._mapped.values() if path and (place := names.locate(path, self.seen))}
        free = [column for column in self.seen if column not in taken]

        def has(field: str) -> bool:
            return bool(self._mapped.get(field, names.called(names.RECORD[field], free)))

        table = dict(names.RECORD if self._outputs else {**names.IDENTITY, **names.CASE})
        if names.called(["answer"], free):
            field = "text" if self._outputs and not has("text") else "expected"
            table[field] = (f"{table[field][0]} answer",)
        # Beside our own `expected`, `text` is our own name for an output, even where that is not being read.
        if not self._outputs and not has("input") and not names.called(["expected"], free):
            table["input"] = ("text",)
        return table

    def plan(self, keys: tuple[str, ...]) -> RowPlan:
        self.seen.update(dict.fromkeys(keys))
        wanted, dropped = (self._names, []) if self._cases else self._for_outputs_alone(keys)
        found = names.resolve(wanted, self._mapped, keys)
        places = found | ({"expected_arguments": found["expected_tools"]} if "expected_tools" in found else {})
        steps = [(field, column, self._reader(field, column, rest)) for field, (column, rest) in places.items()]
        # A column `turns` may also count them, for slices.
        used = {column for column, rest in found.values() if not rest and column_key(column) != "turns"}.union(dropped)
        plan = RowPlan(
            [step for step in steps if step[0] not in names.OUTPUT],
            [step for step in steps if step[0] in names.OUTPUT],
            sorted(key for key in keys if key not in used),
            [path for field, path in self._mapped.items() if path and field in GOLD],
            [key for key in keys if key not in used and column_key(key) in CALL_COLUMNS and self._outputs],
            [] if "input" in wanted else self._repeated_inputs(keys, found.values()),
        )
        self.fields.update(found if self._cases else found.keys() - names.CASE)
        self.others.update(plan.others)
        if len(self._plans) < _PLANS_KEPT:
            self._plans[keys] = plan
        return plan

    def _for_outputs_alone(self, keys: Collection[str]) -> tuple[names.Names, list[str]]:
        """The fields to read, and the columns that repeat the case. The input is needed only for want of an id."""
        wanted = {field: tiers for field, tiers in self._names.items() if field not in names.CASE}
        if "id" not in names.resolve(names.IDENTITY, self._mapped, keys):
            wanted |= {field: self._names[field] for field in ("input", "turns")}
        self.unfound = {field: path for field, path in self.unfound.items() if field not in names.CASE.keys() - wanted}
        unmapped = (self._names[field] for field in ("input", *GOLD) if field not in self._mapped)
        # Beside an output, `label` is as likely to be a rating of it as the reference.
        return wanted, [key for tiers in unmapped for key in names.called(tiers, keys) if column_key(key) != "label"]

    def _repeated_inputs(self, keys: Collection[str], taken: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
        if "input" in self._mapped:
            return [place] if (path := self._mapped["input"]) and (place := names.locate(path, keys)) else []
        free = set(keys).difference(column for column, _ in taken)
        return [(column, "") for column in names.called(self._names["input"], free)]

    def _reader(self, field: str, column: str, rest: str) -> Reader:
        is_logged = field == "messages" and field not in self._mapped and column_key(column) == "turns"
        reader = logged_turns if is_logged else READERS[field]
        if not rest:
            self.unfound.pop(field, None)
            if column in self._dialect.float_columns and reader is READERS["id"]:
                return lambda cell, dialect: reader(cell.strip().removesuffix(".0"), dialect)
            return reader

        def read_within(value: Any, dialect: Dialect) -> Any:
            inner = dig(outer := opened(value), rest)
            if field in self.unfound and (inner is not None or has_key(outer, rest)):
                del self.unfound[field]
            return None if inner is None else reader(inner, dialect)

        return read_within


def paths_in(value: Any) -> list[str]:
    """The dotted paths that lead somewhere in nested objects."""
    if not isinstance(value, dict):
        return []
    return [path for key, inner in value.items() for path in (key, *(f"{key}.{rest}" for rest in paths_in(inner)))]


def has_key(value: Any, path: str) -> bool:
    """Whether nested objects have a key at this path. It tells a null there from nothing, as `dig` does not."""
    return column_key(path) in map(column_key, paths_in(value))


def without(value: Any, path: str) -> Any:
    """A copy of nested objects, less what the path leads to."""
    if not isinstance(value, dict) or not (place := names.locate(path, value)):
        return value
    key, rest = place
    if rest and isinstance(value[key], dict):
        return value | {key: without(value[key], rest)}
    return {name: inner for name, inner in value.items() if name != key}
