"""Goes through a table of ranked rows that can be far larger than memory, a block of whole queries at a time."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import polars as pl

from scoregate.core.errors import InputError, RunError
from scoregate.core.files.faults import naming
from scoregate.core.files.formats.picked import no_rows
from scoregate.core.files.pairs import checked_frames, pair_frames
from scoregate.core.files.rankings import as_outputs, ranking_columns
from scoregate.core.files.reading import Reading, differing_forms
from scoregate.core.files.source import Source
from scoregate.core.files.stretches import Stretches
from scoregate.core.records.tables import Outputs

_T = TypeVar("_T")

_BLOCKS_AHEAD = 2
_MOST_HEAPS = 64
_HEAP_BYTES = 64 * 2**20
_ROWS_IN_MEMORY = 500_000
_USUAL_DEPTH = 4096


class _QueryCameBack(Exception):
    """A query has rows in two blocks."""


def scan_outputs(source: Source, visit: Callable[[Outputs], _T], *, ranks: bool) -> list[_T]:
    """What `visit` makes of each block of whole queries, with one block in memory at a time.

    If the rows of a query turn out to be scattered, the visits start over on regrouped rows. Without `ranks`, the rank
    column is not read where there are scores.
    """
    reading = Reading.of(source, "outputs")
    stretches = reading.stretches
    with naming(reading.source.name):
        wanted = ranking_columns(stretches.all[0])
    with naming(source.name):
        if wanted is None or "repeat" in wanted:
            reading, chunk = reading.whole()
            if len(repeats := reading.outputs(chunk)) > 1:
                raise InputError(f"the file holds {len(repeats)} repeats", "Score repeats with a suite, or give one.")
            return [visit(repeats[0])]
        frames = partial(_frames, stretches, tuple(wanted), skip_ranks=not ranks and "score" in wanted)
        try:
            blocks = (as_outputs(rows, stretches) for rows in _ahead(_whole_queries(frames())))
            return _visit_in_order(_apart(blocks), visit)
        except _QueryCameBack:
            pass
        # Each heap costs time, so there are no more than the size calls for.
        heaps = min(_MOST_HEAPS, stretches.weight // _HEAP_BYTES + 1) if stretches.weight else _MOST_HEAPS
        return [visit(as_outputs(rows, stretches)) for rows in _regrouped(frames(), heaps)]


def _frames(stretches: Stretches, fields: tuple[str, ...], skip_ranks: bool) -> Iterator[pl.DataFrame]:
    # Only the refusals of a repeated rank and of a query in two files need a row's number in the whole source.
    read = pair_frames if "score" not in fields or stretches.all[0].is_one_of_several else checked_frames
    is_empty = True
    for stretch in stretches.all:
        with naming(stretch.source.name):
            if tuple(wanted := ranking_columns(stretch) or {}) != fields:
                raise differing_forms(stretches.all[0].source.name, stretch.source.name)
            for frame in read(stretch, {f: place for f, place in wanted.items() if f != "rank" or not skip_ranks}):
                is_empty = False
                yield frame
        stretch.close()
    stretches.require_unchanged()
    if is_empty:
        raise no_rows(stretches.all[0].source.where)


def _ahead(blocks: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The same blocks, read while those before them are in use."""
    with ThreadPoolExecutor(1) as thread:
        coming = deque(thread.submit(next, blocks, None) for _ in range(_BLOCKS_AHEAD))
        while (block := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, blocks, None))
            yield block


def _apart(blocks: Iterable[Outputs]) -> Iterator[Outputs]:
    """The same blocks. No query may be in two of them."""
    seen: set[str] = set()
    for block in blocks:
        if not seen.isdisjoint(queries := block.ids.to_list()):
            raise _QueryCameBack
        seen.update(queries)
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
