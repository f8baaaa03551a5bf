"""What only all of a source can tell, gathered from stretches that were read apart."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import polars as pl
from msgspec import Struct

from scoregate.core.errors import InputError
from scoregate.core.files.columns.passed_over import Namesake

Chunk = dict[str, pl.DataFrame]
"""Rows as they were read, by table: `cases`, `judgments`, `outputs`, `ranked`, `pairs` or `documents`."""

KEYS = {"cases": "id", "judgments": "case", "outputs": "id", "ranked": "case", "pairs": "query"}
"""The column that holds the case's id."""


class Hints(Struct, frozen=True):
    """What an earlier reading has shown."""

    columns: tuple[str, ...] = ()
    shared_inputs: frozenset[str] = frozenset()
    """The made-up ids of inputs that several cases with different gold share."""
    in_one_stream: bool = False


@dataclass
class Findings:
    rows: int = 0
    fault: InputError | None = None
    """It is raised only once the reading is known not to have been misled."""
    forms: dict[tuple[str, ...], str] = field(default_factory=dict)
    """For each set of fields that a table of pairs has, a file that has it. Records have none."""
    seen: dict[str, None] = field(default_factory=dict)
    fields: dict[str, set[str]] = field(default_factory=dict)
    other_columns: dict[str, set[str]] = field(default_factory=dict)
    """For each file that has rows, the fields that have a column, and the columns that are no field."""
    example_paths: list[str] = field(default_factory=list)
    meanings: set[object] = field(default_factory=set)
    unfound: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each file, the mapped columns that no row had."""
    namesakes: dict[Namesake, int] = field(default_factory=dict)
    """Each with its first row."""
    shared_inputs: set[str] = field(default_factory=set)
    needs_one_stream: bool = False
    """Its rows depend on earlier ones: they lack ids, or repeat their cases."""
    needs_whole_files: bool = False
    """A span could not tell its file's encoding."""
    repeats: dict[str | None, int] = field(default_factory=dict)
    """Each with its first row."""
    has_answers: bool = False
    has_fields: bool = False
    """Whether any output has an answer, or another field such as `error`."""
    has_judgments: bool = False
    first_object: int | None = None

    @classmethod
    def of(cls, stretches: Iterable["Findings"]) -> "Findings":
        """They come in the order of the rows, and the first of anything is kept."""
        whole = cls()
        for one in stretches:
            whole.rows += one.rows
            whole.fault = whole.fault or one.fault
            whole.forms, whole.repeats = one.forms | whole.forms, one.repeats | whole.repeats
            whole.namesakes = one.namesakes | whole.namesakes
            whole.seen |= one.seen
            for file in one.fields:
                whole.fields.setdefault(file, set()).update(one.fields[file])
                whole.other_columns.setdefault(file, set()).update(one.other_columns[file])
            whole.example_paths = whole.example_paths or one.example_paths
            whole.meanings |= one.meanings
            for file, unfound in one.unfound.items():
                whole.unfound[file] = {k: v for k, v in unfound.items() if k in whole.unfound.get(file, unfound)}
            whole.shared_inputs |= one.shared_inputs
            for flag in ("needs_one_stream", "needs_whole_files", "has_answers", "has_fields", "has_judgments"):
                setattr(whole, flag, getattr(whole, flag) or getattr(one, flag))
            whole.first_object = one.first_object if whole.first_object is None else whole.first_object
        return whole


def concatenated(chunks: Iterable[Chunk]) -> Chunk:
    tables: dict[str, list[pl.DataFrame]] = {}
    for chunk in chunks:
        for name, frame in chunk.items():
            tables.setdefault(name, []).append(frame)
    return {name: pl.concat(frames) for name, frames in tables.items()}
