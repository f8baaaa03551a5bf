"""Reads a suite's files, and chooses the cases to score."""

from pathlib import Path

import polars as pl

from scoregate.core.errors import InputError, quoted, suggestion
from scoregate.core.files import read_cases, read_documents, read_judgments, read_outputs
from scoregate.core.records.case import SPLITS
from scoregate.core.records.dataset import Dataset
from scoregate.core.records.tables import Cases, Outputs, parsed
from scoregate.suite.model import DEFAULT_SYSTEM, Suite
from scoregate.suite.slicing import in_split
from scoregate.systems.base import Wanted
from scoregate.tasks.joins import require_a_match, with_judgments

_MOST_REPEATS = 1000


def read_inputs(suite: Suite, folder: Path) -> Dataset:
    """Everything in the files, rows that match no case included. A live system has no outputs yet."""
    cases, systems = None, {}
    if suite.cases is not None:
        cases, own = read_cases(suite.cases.beside(folder), with_outputs=not suite.systems)
        systems = {} if suite.systems else {DEFAULT_SYSTEM: own}
    if suite.judgments is not None:
        source = suite.judgments.beside(folder)
        cases = with_judgments(cases, read_judgments(source), source.name)
    assert cases is not None
    for name, system in suite.systems.items():
        sources = system if isinstance(system, tuple) else ()
        systems[name] = [outputs for source in sources for outputs in read_outputs(source.beside(folder))]
        for outputs in systems[name]:
            require_a_match(outputs.ids, cases.ids, outputs.file, "output")
    for repeats in systems.values():
        if len(repeats) > _MOST_REPEATS:
            cause = f"it holds {len(repeats):,} repeats, and the limit is {_MOST_REPEATS:,}"
            raise InputError(cause, "Check which column is read as `repeat`.", repeats[0].file)
    _refuse_shared_sources(cases)
    _refuse_unread_calls(suite, cases, [outputs for repeats in systems.values() for outputs in repeats])
    return Dataset(cases, systems, read_documents(suite.documents.beside(folder)) if suite.documents else None)


def chosen(dataset: Dataset, split: str | None, limit: int | None) -> Dataset:
    """The cases that the run will score, with only their outputs and judgments."""
    cases = dataset.cases if split is None else in_split(dataset.cases, split)
    if not len(cases):
        used = sorted({str(case.split) for case in dataset.cases.with_field("split")})
        raise InputError(f"no case is in the split {quoted(split)}", suggestion(str(split), used or SPLITS), cases.file)
    return dataset.narrowed_to(cases.slice(0, limit or len(cases)))


def wanted_by(suite: Suite, cases: Cases) -> Wanted:
    scorers = suite.scorers.values()
    return Wanted(*(any(one.reads(field, cases) for one in scorers) for field in ("tool_calls", "columns")))


def _refuse_unread_calls(suite: Suite, cases: Cases, files: list[Outputs]) -> None:
    for outputs in files:
        for record in parsed(outputs.table.filter(pl.col("record").str.contains('"unread_place":', literal=True))):
            if "unread_place" in record and wanted_by(suite, cases).calls:
                hint = (
                    "A scorer reads tool calls, so give them as OpenAI's or Anthropic's chat messages do, or list them "
                    "all in `tool_calls` and leave the rest out, as with `columns: {messages: null}`."
                )
                raise InputError(record["unread"], hint, outputs.file, record["unread_place"])


def _refuse_shared_sources(cases: Cases) -> None:
    splits: dict[str | None, str] = {}
    for case in cases.with_field("source"):
        if case.split and splits.setdefault(case.source, case.split) != case.split:
            cause = f"the source {quoted(case.source)} is in both {splits[case.source]} and {case.split}, so one leaks"
            raise InputError(cause, "Keep all cases of a source in one split.", cases.file, f"case {quoted(case.id)}")
