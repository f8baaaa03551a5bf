"""Getting a live system's outputs: repeat after repeat, in shards that outlast a crash."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from math import ceil
from secrets import token_hex

import orjson

from scoregate.core.progress import Progress
from scoregate.core.store.folder import Folder
from scoregate.systems.base import LiveSystem
from scoregate.tasks.engine import Engine
from scoregate.tasks.produce.answering import Job, call_system, repeat_folder, store_outputs, visible_lines
from scoregate.tasks.shards import Shard, fan_out

_SHARDS_PER_WORKER = 4
_CALLS_PER_SLOT = 4
# A crash costs the calls of the shards in flight, so shards stay small until there would be too many tasks.
_LARGEST_SHARD = _MOST_SHARDS = 200
_KILLED_WORKERS = "the call killed every worker that made it"


def produce(
    name: str,
    system: LiveSystem,
    parts: Sequence[int],
    *,
    work: Folder,
    engine: Engine,
    progress: Progress,
    shard_size: int | None,
) -> list[list[Shard]]:
    """For each repeat, the shards that hold its outputs. Those in `work` already, however they were cut, are kept."""

    def one_repeat(repeat: int, report_done: Callable[[int], None]) -> list[Shard]:
        folder, repeat_id = repeat_folder(work, repeat), token_hex(8)
        kept, gaps = _kept_and_gaps(folder, parts)
        size = shard_size or _shard_size(sum(map(len, gaps)), engine.workers, system.concurrency)
        shards = [shard for gap in gaps for shard in gap.cut(size)]
        at_once, share = _shares(system.concurrency, min(engine.workers, len(shards)))

        def prepare(shard: Shard) -> Job | None:
            is_done = folder.has(shard.file("outputs"))
            return None if is_done else Job(name, system, repeat, shard, work, repeat_id, share)

        finished, crashes_worker = fan_out(engine, call_system, kept + shards, prepare, report_done, at_once)
        for shard in crashes_worker:
            case = orjson.loads(visible_lines(work, shard)[0])["id"]
            store_outputs(folder, shard, [{"id": case, "error": _KILLED_WORKERS}])
        return sorted(finished + crashes_worker)

    with progress.stage(f"Calling {name}", sum(parts) * system.repeats) as report_done:
        return [
            one_repeat(index + 1, partial(lambda before, done: report_done(before + done), index * sum(parts)))
            for index in range(system.repeats)
        ]


def _kept_and_gaps(folder: Folder, parts: Sequence[int]) -> tuple[list[Shard], list[Shard]]:
    """Finished shards that do not overlap, and the stretches of cases between them."""
    matches = filter(None, (re.fullmatch(r"(\d+)-(\d+)(?:-of-part-(\d+))?\.outputs", file) for file in folder.names()))
    kept, gaps, reached = [], [], dict.fromkeys(range(len(parts)), 0)
    for shard in sorted(Shard(int(match[3] or 1) - 1, int(match[1]) - 1, int(match[2])) for match in matches):
        if reached[shard.part] <= shard.start and shard.stop <= parts[shard.part]:
            gaps.append(Shard(shard.part, reached[shard.part], shard.start))
            kept.append(shard)
            reached[shard.part] = shard.stop
    return kept, gaps + [Shard(part, start, parts[part]) for part, start in reached.items()]


def _shard_size(cases: int, workers: int, concurrency: int | None) -> int:
    balanced = min(ceil(cases / (workers * _SHARDS_PER_WORKER)), _LARGEST_SHARD)
    return max(balanced, ceil(cases / _MOST_SHARDS), _CALLS_PER_SLOT * _shares(concurrency, workers)[1])


def _shares(concurrency: int | None, workers: int) -> tuple[int | None, int]:
    """How many shards may run at once, and how many calls each may have in flight."""
    if concurrency is None:
        return None, 1
    at_once = max(1, min(concurrency, workers))
    return at_once, concurrency // at_once
