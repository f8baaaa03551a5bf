"""Shows each part's cases to the live systems, and adds what they answered to the part."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import orjson
import polars as pl

from scoregate.core.errors import quoted
from scoregate.core.files.columns.answers import OBJECT_WARNING, is_bare_object
from scoregate.core.progress import Count, Notice, Progress, give_warnings, warn, warnings_kept
from scoregate.core.records.parts import Part, part_name
from scoregate.core.records.tables import Outputs, parsed
from scoregate.core.store.folder import Folder
from scoregate.core.store.inputs import Checksums, StoredInputs, write_part
from scoregate.scorers.base import Scorers
from scoregate.scorers.doubts import Doubt, settle
from scoregate.suite.warnings import doubts_about_outputs
from scoregate.systems.base import LiveSystem
from scoregate.tasks.engine import Engine
from scoregate.tasks.ingest.assembly import DocumentSupply
from scoregate.tasks.mapper import Mapper
from scoregate.tasks.prepare import Prepared
from scoregate.tasks.produce.answering import cases_file
from scoregate.tasks.produce.journal import Journal
from scoregate.tasks.produce.outputs import produce


@dataclass(frozen=True)
class LiveJob:
    number: int
    inputs: StoredInputs
    supply: DocumentSupply
    scorers: Scorers
    live: Mapping[str, LiveSystem]
    work: Folder

    def __str__(self) -> str:
        return part_name(self.number, len(self.inputs.parts))

    def folder(self, system: str) -> Folder:
        return self.work / str(list(self.live).index(system) + 1)


def add_live_outputs(prepared: Prepared, shard_size: int | None, engine: Engine, progress: Progress) -> Checksums:
    inputs, work = prepared.inputs, prepared.attempt.work / "produce"
    mapper = Mapper.over(len(inputs.parts), engine, progress)
    jobs = [
        LiveJob(number, inputs, prepared.supply, prepared.plan.scorers, prepared.live, work) for number in inputs.parts
    ]
    mapper.map("Hiding the gold", show_cases, jobs)
    for name, system in prepared.live.items():
        folder = jobs[0].folder(name)
        produce(name, system, inputs.index.parts, work=folder, engine=engine, progress=progress, shard_size=shard_size)
    gathered = mapper.map("Gathering outputs", gather_outputs, jobs)
    give_warnings(notice for _, notices, _ in gathered for notice in notices)
    settle(doubt for _, _, doubts in gathered for doubt in doubts)
    return {file: checksum for files, _, _ in gathered for file, checksum in files.items()}


def show_cases(job: LiveJob) -> None:
    cases = job.inputs.cases(job.number)
    for name, system in job.live.items():
        job.folder(name).write(cases_file(job.number), (orjson.dumps(system.visible(case)) + b"\n" for case in cases))


def gather_outputs(job: LiveJob) -> tuple[Checksums, list[Notice], list[Doubt]]:
    inputs = job.inputs
    dataset = inputs.part(job.number, inputs.repeats.keys() - job.live).dataset(inputs.repeats)
    answered = {
        name: [
            Journal.of(job.folder(name), repeat).outputs(job.number, dataset.cases.ids)
            for repeat in range(1, system.repeats + 1)
        ]
        for name, system in job.live.items()
    }
    with warnings_kept() as notices:
        for name, repeats in answered.items():
            _warn_of_errors(name, repeats)
            if any(map(is_bare_object, _likely_with("wrapped", repeats))):
                warn(OBJECT_WARNING, f"System {quoted(name)}")
    cases = replace(dataset.cases, file="the cases' file")
    doubts = list(doubts_about_outputs(replace(dataset, cases=cases, systems=answered), job.scorers))
    part = Part.of(job.supply.with_documents(replace(dataset, systems={**dataset.systems, **answered}), job.number))
    inputs.remember(job.number, part)
    return write_part(inputs.folder, job.number, part), notices, doubts


def _likely_with(field: str, repeats: list[Outputs]) -> Iterator[dict[str, Any]]:
    records = pl.concat(one.table for one in repeats)
    return parsed(records.filter(pl.col("record").str.contains(f'"{field}":', literal=True)))


def _warn_of_errors(name: str, repeats: list[Outputs]) -> None:
    if failed := [record for record in _likely_with("error", repeats) if record.get("error") is not None]:
        message = "System %s failed on %s of its calls, such as that for case %s: %s"
        warn(message, quoted(name), Count(len(failed)), quoted(failed[0]["id"]), quoted(failed[0]["error"], 500))
