"""What every tool's log is read into."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import isfinite
from typing import Any, NamedTuple, TypeVar

from msgspec import Struct
from pydantic import BaseModel, ValidationError

from scoregate.core.digests import bare, digest
from scoregate.core.errors import InputError, quoted
from scoregate.core.files import strict_json
from scoregate.core.files.columns import names
from scoregate.core.files.faults import Faults
from scoregate.core.files.formats.table import Row, Table
from scoregate.core.records.case import column_key
from scoregate.core.records.measures import Direction

SAMPLE_DIGEST = "sample_digest"
"""The column that says which sample an id stood for. Tools number their samples, so an id alone does not."""

ONLY_NAMED = "only_named"
"""The column that marks a case of which a log has nothing but the id."""

_Shape = TypeVar("_Shape", bound=BaseModel)
_DIGITS = 16
_OWN_COLUMNS = (
    f"metadata choices model limit filter provider prompt_label prompt_index description metrics {SAMPLE_DIGEST}"
)
_TAKEN = names.RECORD_WORDS | names.vocabulary({"document": names.RANKED["document"]}) | names.keys(_OWN_COLUMNS)


class LogEntry(NamedTuple):
    place: str
    case: dict[str, Any]
    output: dict[str, Any]
    scores: Mapping[str, Any]


class LoggedScore(Struct, frozen=True):
    name: str
    """What the tool calls it, which need not be unique."""
    by_model: bool = False
    direction: Direction = "higher"
    only: str | None = None
    reported: float | None = None
    """The tool's own mean."""


class System(NamedTuple):
    name: str
    where: dict[str, str]


@dataclass
class Log(Table):
    """`gaps` say what the log lacks, whenever it is read. `notes` are for whoever writes a suite for it."""

    entries: Sequence[LogEntry]
    systems: Sequence[System]
    scores: Mapping[str, LoggedScore]
    gaps: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not self.entries:
            raise InputError("the log holds no samples", "Run the evaluation again, with its samples logged.")
        self._columns: dict[str, str] = {}
        taken = set(_TAKEN)
        for key in sorted({key for entry in self.entries for key in entry.scores}.union(self.scores)):
            column = key
            while column_key(column) in taken:
                column += "_score"
            taken.add(column_key(column))
            self._columns[key] = column
        self.columns = list(self._row(self.entries[0]))

    def column(self, score: str) -> str:
        """A score that is called like a field, as Inspect's `answer` is, must not be taken for that field."""
        return self._columns[score]

    def place(self, number: int) -> str:
        return self.entries[number - 1].place

    def rows(self, faults: Faults) -> Iterator[Row]:
        return enumerate(map(self._row, self.entries), 1)

    def _row(self, entry: LogEntry) -> dict[str, Any]:
        return entry.case | entry.output | {column: entry.scores.get(key) for key, column in self._columns.items()}


def checked(shape: type[_Shape], value: Any, tool: str, place: str = "") -> _Shape:
    try:
        return shape.model_validate(value)
    except ValidationError as error:
        first = error.errors()[0]
        path = ".".join(map(str, first["loc"])) or "the record"
        cause = f"`{path}` is not as {tool} writes it ({first['msg'].lower()})"
        raise InputError(cause, f"Give the log as {tool} wrote it, or save its rows as a table.", place=place) from None


def sample_digest(*parts: Any) -> str:
    return bare(digest("scoregate.sample/1", strict_json.plain(parts)))[:_DIGITS]


def another_sample(name: str, other_file: str) -> InputError:
    cause = f"the id {quoted(name)} stands for another sample here than in {other_file}"
    return InputError(cause, "Compare runs of one task on the same data. If that is shuffled, give its samples ids.")


def as_score(value: Any) -> Any:
    """A float, or None for NaN and infinity. Anything else stays, so that a scorer reports it as invalid."""
    if isinstance(value, int | float):
        return float(value) if isfinite(value) else None
    return value


def mean_of(entries: Iterable[LogEntry], score: str) -> float | None:
    """Over the cases, of each one's mean over its repeats."""
    by_case: dict[str, list[float]] = {}
    for entry in entries:
        if isinstance(value := entry.scores.get(score), float):
            by_case.setdefault(entry.case["id"], []).append(value)
    return sum(sum(values) / len(values) for values in by_case.values()) / len(by_case) if by_case else None
