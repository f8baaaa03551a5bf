"""Outputs in every form: records, and the tables of ranked rows that can be far larger than memory."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import polars as pl

from scoregate.core.errors import InputError, RunError, quoted
from scoregate.core.files.columns import names
from scoregate.core.files.faults import Faults, naming
from scoregate.core.files.formats.forms import open_table
from scoregate.core.files.formats.table import Table, Wanted
from scoregate.core.files.formats.trec import QRELS
from scoregate.core.files.pairs import pair_columns, pair_frames
from scoregate.core.files.records import read_records, repeat_order
from scoregate.core.files.source import Source
from scoregate.core.records.tables import RANKED, Outputs

_T = TypeVar("_T")

_MOST_HEAPS = 64
_HEAP_BYTES = 16 * 2**20
_ROWS_IN_MEMORY = 500_000
_USUAL_DEPTH = 4096


class _QueryCameBack(Exception):
    """A query has rows in two blocks."""


def read_outputs(source: Source) -> list[Outputs]:
    """The outputs of each repeat that the file holds, in order."""
    with naming(source.name):
        table = open_table(source, "outputs")
        return _read(table, source, _ranking_columns(table, source))


def scan_outputs(source: Source, visit: Callable[[Outputs], _T], *, ranks: bool) -> list[_T]:
    """What `visit` makes of each block of whole queries, with one block in memory at a time.

    If the rows of a query turn out to be scattered, the visits start over on regrouped rows. Without `ranks`, the rank
    column is not read where there are scores.
    """
    with naming(source.name):
        table = open_table(source, "outputs")
        wanted = _ranking_columns(table, source)
        if wanted is None or "repeat" in wanted:
            repeats = _read(table, source, wanted)
            if len(repeats) > 1:
                raise InputError(f"the file holds {len(repeats)} repeats", "Score repeats with a suite, or give one.")
            return [visit(repeats[0])]
        if not ranks and "score" in wanted:
            wanted.pop("rank", None)

        as_outputs = partial(_as_outputs, table=table, file=source.name)
        try:
            return _visit_in_order(_ahead(map(as_outputs, _whole_queries(pair_frames(table, wanted)))), visit)
        except _QueryCameBack:
            pass
        return [visit(as_outputs(rows)) for rows in _regrouped(pair_frames(table, wanted), _heaps_for(source))]


def _read(table: Table, source: Source, wanted: Wanted | None) -> list[Outputs]:
    if wanted is None:
        return read_records(table, source, cases=False, outputs=True)[1]
    rows = pl.concat(pair_frames(table, wanted))
    if "repeat" not in wanted:
        return [_as_outputs(rows, table, source.name)]
    repeats = {str(key[0]): part for key, part in rows.partition_by("repeat", as_dict=True).items()}
    return [_as_outputs(repeats[key], table, source.name) for key in sorted(repeats, key=repeat_order)]


def _ranking_columns(table: Table, source: Source) -> dict[str, tuple[str, str]] | None:
    """The columns of a table that has a row for each ranked item; None for output records."""
    if table.columns is QRELS:
        cause = "these are judgments, where a run belongs: the rows have 4 fields, not 6"
        raise InputError(cause, "Give the judgments first and the run after.", place=table.place(1))

    def has(field: str) -> bool:
        return bool(source.columns.get(field, names.called(names.RANKED[field], table.columns)))

    # A ranked row may bring its passage along as `text`; any other answer marks a record.
    answers = (names.vocabulary(names.ANSWER) | {"answer"}) - {"text"}
    is_record = names.called([" ".join(answers)], table.columns) or not names.OUTPUT.keys().isdisjoint(source.columns)
    if not source.columns.get("document") and (is_record or not has("document") or not (has("score") or has("rank"))):
        return None
    wanted = pair_columns(table, names.RANKED, source.columns)
    if "score" not in wanted and "rank" not in wanted:
        raise names.no_column_for("score", table.columns)
    return wanted


def _as_outputs(rows: pl.DataFrame, table: Table, file: str) -> Outputs:
    queries = rows["query"].rle().struct.field("value")
    if queries.n_unique() < len(queries):
        rows = rows.rechunk()
        groups = rows.with_row_index("row").group_by("query", maintain_order=True).agg("row")
        queries, rows = groups["query"], rows[groups["row"].explode()]
    if "score" not in rows.columns:
        _refuse_repeated_ranks(rows, table)
    key = pl.col("score") if "score" in rows.columns else -pl.col("rank").cast(pl.Float64)
    absent = (
        pl.lit(None, RANKED[name]).alias(name) for name in ("score", "rank", "origin") if name not in rows.columns
    )
    ranked = rows.with_columns(*absent, key=key).rename({"query": "case", "document": "item"}).select(RANKED.names())
    record = pl.struct("id", ranked=pl.lit(True)).struct.json_encode()
    return Outputs(queries.to_frame("id").with_columns(record=record), ranked, file)


def _refuse_repeated_ranks(rows: pl.DataFrame, table: Table) -> None:
    def why(query: str, rank: int) -> InputError:
        cause = f"query {quoted(query)} has the rank {rank} twice, and there are no scores to order by"
        return InputError(cause, "Number each query's rows 1, 2, 3, or add a `score` column.")

    rises = (pl.col("rank") > pl.col("rank").shift()) | (pl.col("query") != pl.col("query").shift())
    if not rows.select(rises.all()).item():
        repeated = rows.filter(~pl.struct("query", "rank").is_first_distinct())
        Faults(table.place).note(repeated.select("line", "query", "rank"), why).refuse()


def _ahead(blocks: Iterator[Outputs]) -> Iterator[Outputs]:
    """The same blocks, each one read while the one before it is in use. No query may be in two of them."""
    seen: set[str] = set()
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, blocks, None)
        while (block := coming.result()) is not None:
            if not seen.isdisjoint(queries := block.ids.to_list()):
                raise _QueryCameBack
            seen.update(queries)
            coming = thread.submit(next, blocks, None)
            yield block


def _whole_queries(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The same rows, with a query that straddles two frames moved wholly into the first."""
    held = None
    for frame in frames:
        if held is not None:
            start = _leading(frame["query"], held["query"][-1])
            held, frame = pl.concat([held, frame[:start]]), frame[start:]
            if frame.is_empty():
                continue
            yield held
        held = frame
    if held is not None:
        yield held


def _leading(queries: pl.Series, query: str) -> int:
    """How many rows at the start are of this query. They are few as a rule, so the first look is short."""
    for part in (queries.head(_USUAL_DEPTH), queries):
        if len(others := (part != query).arg_true()):
            return int(others[0])
    return len(queries)


def _visit_in_order(blocks: Iterator[Outputs], visit: Callable[[Outputs], _T]) -> list[_T]:
    results = []
    for block in blocks:
        try:
            results.append(visit(block))
        except InputError:
            # A list that looks faulty may only be incomplete, with its other rows still to come.
            for _ in blocks:
                pass
            raise
    return results


def _heaps_for(source: Source) -> int:
    """Each heap costs time, so a file whose size tells its rows gets no more than it needs."""
    path = Path(source.path)
    if not path.is_file() or path.suffix.lower() in (".gz", ".parquet"):
        return _MOST_HEAPS
    return min(_MOST_HEAPS, path.stat().st_size // _HEAP_BYTES + 1)


def _regrouped(frames: Iterator[pl.DataFrame], count: int) -> Iterator[pl.DataFrame]:
    """Blocks of whole queries from rows in any order. Many rows are first dealt into heaps on disk, by query."""
    rows = _next_rows(frames)
    if rows is not None and rows.height < _ROWS_IN_MEMORY:
        yield rows
        return
    try:
        with TemporaryDirectory(prefix="scoregate-") as folder:
            heaps: dict[object, list[Path]] = {}
            while rows is not None:
                dealt = rows.with_columns(heap=pl.col("query").hash() % count)
                for (heap,), part in dealt.partition_by("heap", as_dict=True, include_key=False).items():
                    paths = heaps.setdefault(heap, [])
                    paths.append(Path(folder, f"{heap}-{len(paths)}"))
                    part.write_ipc(paths[-1])
                rows = _next_rows(frames)
            for paths in heaps.values():
                yield pl.concat(pl.read_ipc(path.read_bytes()) for path in paths)
    except OSError as error:
        raise RunError(f"A run whose rows are out of order needs temporary files, which failed: {error}") from None


def _next_rows(frames: Iterator[pl.DataFrame]) -> pl.DataFrame | None:
    taken, height = [], 0
    while height < _ROWS_IN_MEMORY and (frame := next(frames, None)) is not None:
        taken.append(frame)
        height += frame.height
    return pl.concat(taken) if taken else None
