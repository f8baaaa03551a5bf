"""Shows each part's cases to the live systems, and adds what they answered to the part."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import orjson
import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from scoregate.core.digests import bare, digest
from scoregate.core.errors import quoted
from scoregate.core.files import outputs_table
from scoregate.core.files.columns.answers import OBJECT_WARNING, is_bare_object
from scoregate.core.progress import Count, Notice, Progress, give_warnings, log, warn, warnings_kept
from scoregate.core.records.parts import Part, part_name
from scoregate.core.records.tables import Outputs, parsed
from scoregate.core.store.folder import Folder
from scoregate.core.store.inputs import Checksums, StoredInputs, write_part
from scoregate.core.store.runs import StoredRun
from scoregate.core.store.store import new_id
from scoregate.core.wording import to_the_minute
from scoregate.scorers.base import Scorers
from scoregate.scorers.doubts import Doubt, settle
from scoregate.suite.warnings import doubts_about_outputs
from scoregate.systems.answers import Wanted, fit_for
from scoregate.systems.base import LiveSystem
from scoregate.tasks.engine import Engine
from scoregate.tasks.engine.mapper import Mapper
from scoregate.tasks.ingest.assembly import DocumentSupply
from scoregate.tasks.prepare import Prepared
from scoregate.tasks.produce.journal import REUSED, Journal, Record
from scoregate.tasks.produce.outputs import produce
from scoregate.tasks.produce.reuse import EarlierOutputs

_KEPT = (
    "System %s: %s of its outputs are kept from the attempt that began at %s. If it has changed since, run it afresh."
)
_REUSED = "System %s: %s of its %s outputs are taken from %s. It is called for any others."


class LiveJob(Struct, frozen=True):
    number: int
    inputs: StoredInputs
    supply: DocumentSupply
    scorers: Scorers
    live: Mapping[str, LiveSystem]
    wanted: Wanted
    journals: Mapping[str, Sequence[Journal]]
    """By system: those of the earlier attempts, and last this one's."""
    outputs_from: StoredRun | None

    def earlier_outputs(self) -> EarlierOutputs | None:
        return EarlierOutputs(self.outputs_from, self.number, len(self.inputs.parts)) if self.outputs_from else None

    def __str__(self) -> str:
        return part_name(self.number, len(self.inputs.parts))


def add_live_outputs(prepared: Prepared, shard_size: int | None, engine: Engine, progress: Progress) -> Checksums:
    inputs, attempt, live = prepared.inputs, prepared.attempt, prepared.live
    mapper = Mapper.over(len(inputs.parts), engine, progress)
    journals = {name: _journals(name, system, attempt.work, len(inputs.parts)) for name, system in live.items()}
    jobs = [
        LiveJob(
            number,
            inputs,
            prepared.supply,
            prepared.plan.scorers,
            live,
            prepared.wanted,
            journals,
            prepared.earlier_outputs,
        )
        for number in inputs.parts
    ]
    kept, reused = (
        sum(counts, Counter[str]()) for counts in zip(*mapper.map("Hiding the gold", show_cases, jobs), strict=True)
    )
    for name, count in kept.items():
        log.warning(_KEPT, name, Count(count), to_the_minute(attempt.start.started))
    for name in live if prepared.earlier_outputs else ():
        due = sum(inputs.index.parts) * live[name].repeats
        log.warning(_REUSED, name, Count(reused[name]), Count(due), prepared.plan.outputs_from)
    for *earlier, _ in journals.values():
        for journal in earlier:
            journal.folder.remove()
    for name, system in live.items():
        journal, parts = journals[name][-1], inputs.index.parts
        produce(name, system, parts, journal=journal, engine=engine, progress=progress, shard_size=shard_size)
    gathered = mapper.map("Gathering outputs", gather_outputs, jobs)
    give_warnings(notice for _, notices, _ in gathered for notice in notices)
    settle(doubt for _, _, doubts in gathered for doubt in doubts)
    return {file: checksum for files, _, _ in gathered for file, checksum in files.items()}


def _journals(name: str, system: LiveSystem, work: Folder, parts: int) -> list[Journal]:
    """They lie under the digest of the system, so one that has changed finds none of its outputs."""
    folder = work / "produce" / bare(digest("scoregate.journal/1", [name, system.identity]))
    names = [*folder.names(), f"{new_id()}.{parts}"]
    return [Journal(folder / one, int(count)) for one in names if (count := one.rpartition(".")[2]).isdigit()]


def show_cases(job: LiveJob) -> tuple[Counter[str], Counter[str]]:
    """Returns how many outputs each system keeps from earlier attempts, and how many it takes from an earlier run."""
    cases, kept, reused, run = job.inputs.cases(job.number), Counter[str](), Counter[str](), job.earlier_outputs()
    for name, system in job.live.items():
        (*earlier, journal), lines = job.journals[name], [orjson.dumps(system.visible(case)) for case in cases]
        journal.show(job.number, lines)
        kept[name] = journal.take_over(earlier, job.number, lines, system.repeats) if earlier else 0
        for repeat in range(1, system.repeats + 1):
            if run and (marks := run.marks(name, system, cases, repeat)):
                journal.add_all(repeat, job.number, cases.ids.to_list(), marks)
                reused[name] += len(marks)
    return kept, reused


def gather_outputs(job: LiveJob) -> tuple[Checksums, list[Notice], list[Doubt]]:
    inputs = job.inputs
    dataset = inputs.part(job.number, inputs.repeats.keys() - job.live).dataset(inputs.repeats)

    run, unfound = job.earlier_outputs(), list[Doubt]()

    def outputs(name: str, repeat: int) -> Outputs:
        records = job.journals[name][-1].outputs(repeat, job.number)
        new = [records[case] for case in dataset.cases.ids if case in records and REUSED not in records[case]]
        unfound.extend(_doubts_about_paths(name, job.live[name], new))
        table = outputs_table(fit_for(job.wanted, record) for record in new)
        reused = [case for case, record in records.items() if REUSED in record]
        return run.added_to(table, name, repeat, reused) if run else table

    answered = {name: [outputs(name, n + 1) for n in range(system.repeats)] for name, system in job.live.items()}
    with warnings_kept() as notices:
        for name, repeats in answered.items():
            _warn_of_errors(name, repeats)
            if any(map(is_bare_object, _likely_with("wrapped", repeats))):
                warn(OBJECT_WARNING, f"System {quoted(name)}")
    cases = replace(dataset.cases, file="the cases' file")
    doubts = list(doubts_about_outputs(replace(dataset, cases=cases, systems=answered), job.scorers))
    part = Part.of(job.supply.with_documents(replace(dataset, systems={**dataset.systems, **answered}), job.number))
    inputs.remember(job.number, part)
    return write_part(inputs.folder, job.number, part), notices, doubts + unfound


def _doubts_about_paths(name: str, system: LiveSystem, records: Collection[Record]) -> Iterator[Doubt]:
    found, has_answered = (
        {path for one in records for path in one.get("found", ())},
        any("error" not in one for one in records),
    )
    for path, reader in system.sought.items():
        if has_answered or path in found:
            yield Doubt.unless(path in found, f"System {quoted(name)}: {reader} {quoted(path)}, which no reply has.")


def _likely_with(field: str, repeats: list[Outputs]) -> Iterator[dict[str, Any]]:
    records = pl.concat(one.table for one in repeats)
    return parsed(records.filter(pl.col("record").str.contains(f'"{field}":', literal=True)))


def _warn_of_errors(name: str, repeats: list[Outputs]) -> None:
    if failed := [record for record in _likely_with("error", repeats) if record.get("error") is not None]:
        message = "System %s failed on %s of its calls, such as that for case %s: %s"
        warn(message, quoted(name), Count(len(failed)), quoted(failed[0]["id"]), quoted(failed[0]["error"], 500))
