"""The step on a worker: puts one shard's cases to a system, with retries, and stores the outputs."""

import math
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, is_dataclass
from functools import partial
from typing import Any

import orjson

from scoregate.core.errors import InputError, RunError, quoted
from scoregate.core.files import output_record, outputs_table
from scoregate.core.files.columns.names import ANSWER, Mapped
from scoregate.core.files.live import listed_record
from scoregate.core.files.strict_json import without_surrogates
from scoregate.core.store.folder import Folder
from scoregate.core.store.frames import pack
from scoregate.core.usercode.calls import Outcome, call_each, describe
from scoregate.systems.base import Answerer, CallFailed, LiveSystem, ReadRecord, VisibleCase
from scoregate.tasks.shards import Shard

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 60.0


@dataclass(frozen=True)
class Job:
    name: str
    system: LiveSystem
    repeat: int
    shard: Shard
    folder: Folder
    repeat_id: str
    concurrency: int

    def __str__(self) -> str:
        return f"{self.name}, repeat {self.repeat}, cases {self.shard}"


def visible_lines(folder: Folder, shard: Shard) -> list[bytes]:
    """A line of JSON for each case, with only what the system may see."""
    if (content := folder.read(cases_file(shard.part))) is None:
        raise RunError(f"A worker finds no cases in {folder}. All workers must see the same store.")
    return content.splitlines()[shard.start : shard.stop]


def cases_file(part: int) -> str:
    return f"part-{part + 1}.cases"


def repeat_folder(folder: Folder, repeat: int) -> Folder:
    return folder / f"repeat-{repeat}"


def call_system(job: Job) -> None:
    if (folder := repeat_folder(job.folder, job.repeat)).has(job.shard.file("outputs")):
        return
    lines = visible_lines(job.folder, job.shard)
    try:
        with job.system.answerer(job.repeat_id) as answer:
            records = _records(job, answer, lines)
    except RunError as error:
        raise RunError(f"System {job.name}: {error}") from None
    store_outputs(folder, job.shard, records)


def store_outputs(folder: Folder, shard: Shard, records: Iterable[dict[str, Any]]) -> None:
    outputs = outputs_table(records)
    folder.write(shard.file("outputs"), pack({"table": outputs.table, "ranked": outputs.ranked}))


def _records(job: Job, answer: Answerer, lines: list[bytes]) -> list[dict[str, Any]]:
    """Failed calls are tried again in rounds, so that a pause holds up no other call and is no part of a latency."""
    system, names = job.system, tuple(job.system.visible_names)
    timeout, retries = (math.inf, 0) if system.has_own_client else (system.timeout, system.retries)
    records: dict[int, dict[str, Any]] = {}
    waiting = list(range(len(lines)))
    for attempt in range(retries + 1):
        cases = [_visible(lines[index], names) for index in waiting]
        ids = [case["id"] for case in cases]
        outcomes = call_each(answer, [(case,) for case in cases], timeout, job.concurrency, partial(_read, system))
        records.update(zip(waiting, map(partial(_record, system), ids, outcomes), strict=True))
        pauses = {index: _pause(outcome.error, attempt) for index, outcome in zip(waiting, outcomes, strict=True)}
        waiting = [index for index, pause in pauses.items() if pause <= _LONGEST_PAUSE]
        if not waiting or attempt == retries:
            break
        time.sleep(max(pauses[index] for index in waiting))
    return list(records.values())


def _visible(line: bytes, names: tuple[str, ...]) -> VisibleCase:
    case = VisibleCase(orjson.loads(line))
    case.absent = names
    return case


def _pause(error: BaseException | None, attempt: int) -> float:
    """The seconds until another try; infinite where there is none to be made."""
    if error is None or (isinstance(error, CallFailed) and not error.retry):
        return math.inf
    backoff = min(_FIRST_PAUSE * 2.0**attempt, _LONGEST_PAUSE)
    return max(backoff, error.wait) if isinstance(error, CallFailed) else backoff


def _read(system: LiveSystem, answer: Any) -> dict[str, Any]:
    """The answer as a record of plain data, which the system can no longer change."""
    try:
        record = dict(answer) if isinstance(answer, ReadRecord) else output_record("", *_row(answer, system.columns))
    except InputError as fault:
        raise CallFailed(f"malformed answer: {fault}") from None
    if "error" in record or record.get("abstained"):
        return record
    if "unread" in record and system.wanted.calls:
        return record | {"error": f"malformed answer: {record['unread']}"}
    if "columns" in record and not system.wanted.columns:
        if record.keys().isdisjoint(("wrapped", *ANSWER)):
            keys = quoted(", ".join(record["columns"]))
            raise CallFailed(f"malformed answer: no field is found among {keys}. Name its key in `columns`.")
        if record["columns"] == record.get("ranking"):
            del record["columns"]
    return record


def _row(answer: Any, columns: Mapped) -> tuple[Any, Mapped]:
    if isinstance(answer, str):
        return {"text": without_surrogates(answer)}, {}
    if hasattr(answer, "_asdict"):
        return answer._asdict(), columns
    if hasattr(answer, "to_dict") and getattr(getattr(answer, "dtype", None), "kind", "") == "f":
        return {"ranking": answer.to_dict()}, {}  # pandas' Series of scores by id
    if isinstance(answer, list | tuple) or getattr(answer, "ndim", None) == 1:
        return listed_record(answer), {}
    if isinstance(answer, Mapping) or is_dataclass(answer) or hasattr(answer, "model_dump"):
        return answer, columns
    kind = "nothing" if answer is None else f"a value of type {type(answer).__name__}"
    raise CallFailed(f"malformed answer: {kind}. Return text, a list of ids or a record.")


def _record(system: LiveSystem, case_id: str, outcome: Outcome) -> dict[str, Any]:
    record, error, seconds = outcome
    if isinstance(error, RunError) and system.has_own_client:
        raise error
    if error is not None:
        return {"id": case_id, "error": str(error) if isinstance(error, CallFailed) else describe(error)}
    return {**record, "id": case_id} | ({} if system.has_own_client else {"latency_ms": round(seconds * 1000, 3)})
