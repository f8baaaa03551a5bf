"""Getting a live system's outputs: repeat after repeat, in shards that outlast a crash."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from math import ceil
from secrets import token_hex
from typing import Any

import orjson
import polars as pl

from scoregate.core.errors import RunError, quoted
from scoregate.core.files.columns.answers import OBJECT_WARNING, is_bare_object
from scoregate.core.progress import Progress, log
from scoregate.core.records.tables import RANKED, RECORDS, Cases, Outputs, parsed
from scoregate.core.store.folder import Folder
from scoregate.core.store.frames import unpack
from scoregate.systems.base import LiveSystem
from scoregate.tasks.engine import Engine
from scoregate.tasks.produce.answering import Job, call_system, cases_file, outputs_file, store_outputs
from scoregate.tasks.shards import Shard, fan_out

_SHARDS_PER_WORKER = 4
_CALLS_PER_SLOT = 4
# A crash costs the calls of the shards in flight, so shards stay small until there would be too many tasks.
_LARGEST_SHARD = _MOST_SHARDS = 200
_DEADLY = "the call killed every worker that made it"


def produce(
    name: str,
    system: LiveSystem,
    cases: Cases,
    *,
    work: Folder,
    engine: Engine,
    progress: Progress,
    shard_size: int | None,
) -> list[Outputs]:
    """One output for every case and repeat. Shards that are in `work` already, however they were cut, are kept."""

    def one_repeat(repeat: int, report_done: Callable[[int], None]) -> Outputs:
        folder, repeat_id = work / f"repeat-{repeat}", token_hex(8)
        kept, gaps = _kept_and_gaps(folder, len(cases))
        size = shard_size or _shard_size(sum(map(len, gaps)), engine.workers, system.concurrency)
        shards = [shard for gap in gaps for shard in gap.cut(size)]
        at_once, share = _shares(system.concurrency, min(engine.workers, len(shards)))

        def prepare(shard: Shard) -> Job | None:
            if folder.has(outputs_file(shard)):
                return None
            visible = map(system.visible, Cases(cases.table[shard.start : shard.stop]))
            folder.write(cases_file(shard), (orjson.dumps(case) + b"\n" for case in visible))
            return Job(name, system, repeat, shard, folder, repeat_id, share)

        finished, crashes_worker = fan_out(engine, call_system, kept + shards, prepare, report_done, at_once)
        for shard in crashes_worker:
            store_outputs(folder, shard, [{"id": cases.ids[shard.start], "error": _DEADLY}])
        return _gathered(folder, sorted(finished + crashes_worker))

    with progress.stage(f"Calling {name}", len(cases) * system.repeats) as report_done:
        repeats = [
            one_repeat(index + 1, partial(lambda before, done: report_done(before + done), index * len(cases)))
            for index in range(system.repeats)
        ]
    _warn_of_errors(name, repeats)
    _warn_of_objects(name, repeats)
    return repeats


def _kept_and_gaps(folder: Folder, count: int) -> tuple[list[Shard], list[Shard]]:
    """Finished shards that do not overlap, and the stretches of cases between them."""
    matches = (re.fullmatch(r"(\d+)-(\d+)\.outputs", file) for file in folder.names())
    kept, gaps, reached = [], [], 0
    for shard in sorted(Shard(int(match[1]) - 1, int(match[2])) for match in matches if match):
        if reached <= shard.start and shard.stop <= count:
            gaps.append(Shard(reached, shard.start))
            kept.append(shard)
            reached = shard.stop
    return kept, [*gaps, Shard(reached, count)]


def _shard_size(cases: int, workers: int, concurrency: int | None) -> int:
    balanced = min(ceil(cases / (workers * _SHARDS_PER_WORKER)), _LARGEST_SHARD)
    return max(balanced, ceil(cases / _MOST_SHARDS), _CALLS_PER_SLOT * _shares(concurrency, workers)[1])


def _shares(concurrency: int | None, workers: int) -> tuple[int | None, int]:
    """How many shards may run at once, and how many calls each may have in flight."""
    if concurrency is None:
        return None, 1
    at_once = max(1, min(concurrency, workers))
    return at_once, concurrency // at_once


def _gathered(folder: Folder, shards: list[Shard]) -> Outputs:
    tables, ranked = [RECORDS.to_frame()], [RANKED.to_frame()]
    for shard in shards:
        if (content := folder.read(outputs_file(shard))) is None:
            raise RunError(f"A worker's outputs are not in {folder}. All workers must see the same store.")
        frames = unpack(content)
        tables.append(frames["table"])
        ranked.append(frames["ranked"])
    return Outputs(pl.concat(tables), pl.concat(ranked))


def _likely_with(field: str, repeats: list[Outputs]) -> Iterator[dict[str, Any]]:
    records = pl.concat(one.table for one in repeats)
    return parsed(records.filter(pl.col("record").str.contains(f'"{field}":', literal=True)))


def _warn_of_objects(name: str, repeats: list[Outputs]) -> None:
    if any(map(is_bare_object, _likely_with("wrapped", repeats))):
        log.warning(OBJECT_WARNING, f"System {quoted(name)}")


def _warn_of_errors(name: str, repeats: list[Outputs]) -> None:
    if failed := [record for record in _likely_with("error", repeats) if record.get("error") is not None]:
        message = "System %s failed on %d of its calls, such as that for case %s: %s"
        log.warning(message, quoted(name), len(failed), quoted(failed[0]["id"]), quoted(failed[0]["error"], 500))
