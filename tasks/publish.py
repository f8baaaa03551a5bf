"""Writes the run folder, `run.json` last, and enters the run in the store's history."""

from time import monotonic
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from scoregate.core.progress import Progress
from scoregate.core.records.report import Report
from scoregate.core.records.run import JudgeUsage, Manifest, PastRun
from scoregate.core.store.attempt import Attempt, now
from scoregate.core.store.frames import Pack
from scoregate.core.store.inputs import INDEX, Checksums, StoredInputs
from scoregate.core.store.runs import PLAN, REPORT, Excerpt, StoredRun
from scoregate.core.store.store import Store
from scoregate.core.versions import versions
from scoregate.reports.html import render_html
from scoregate.reports.html.charts import RUNS_IN_A_TREND
from scoregate.reports.junit import render_junit
from scoregate.reports.markdown import render_markdown
from scoregate.tasks.engine import Engine
from scoregate.tasks.engine.mapper import Mapper
from scoregate.tasks.load import Loaded
from scoregate.tasks.pool import Scored
from scoregate.tasks.prepare import Prepared
from scoregate.tasks.write import WriteJob, write, write_wholes


class RunDetails(Struct, frozen=True):
    """How the run went, for `run.json`."""

    engine: Engine
    shard_size: int
    judges: dict[str, JudgeUsage]
    seconds: dict[str, float]


class Staged(NamedTuple):
    """A whole run folder, which still lies in the store's `work/`."""

    run: StoredRun
    manifest: Manifest


def stage(
    loaded: Loaded, prepared: Prepared, scored: Scored, report: Report, details: RunDetails, progress: Progress
) -> Staged:
    started, attempt, store, inputs = monotonic(), prepared.attempt, loaded.store, prepared.inputs
    run = StoredRun(report, inputs, attempt.staged, loaded.opened.recorded_baseline)
    mapper = Mapper.over(scored.parts, details.engine, progress)
    jobs, files = [WriteJob(scored, run, number) for number in inputs.parts], dict(prepared.files)
    for written in (*mapper.map("Writing parts", write, jobs), *mapper.map("Joining files", write_wholes, jobs[:1])):
        files |= written

    telling = Excerpt.joined(Excerpt.of(Pack(scored.results.work, job.excerpt_file).tables()) for job in jobs)
    history = [] if report.partial else store.trend(report.suite, RUNS_IN_A_TREND)
    this = PastRun.of(report, attempt.start.id, now(), "", details.judges)
    documents = {
        PLAN: scored.basis.plan.model_dump_json(indent=2).encode() + b"\n",
        INDEX: inputs.index.to_json(),
        REPORT: report.to_json(),
        "report.html": render_html(run.in_memory(telling), [*history, this], details.judges).encode(),
        "report.md": render_markdown(report, details.judges).encode(),
        "junit.xml": render_junit(report).encode(),
    }
    files |= {name: attempt.staged.write(name, content) for name, content in documents.items()}
    details = replace(details, seconds=details.seconds | {"publish": monotonic() - started})
    return Staged(run, _manifest(loaded, prepared, details, files))


def publish(staged: Staged, attempt: Attempt, store: Store) -> StoredRun:
    run, manifest = staged
    attempt.finish(manifest.files, manifest.to_json())
    run = replace(run, inputs=StoredInputs(attempt.out, run.inputs.index), folder=attempt.out)
    store.remember(PastRun.of(run.report, manifest.id, manifest.finished, run.location, manifest.judges))
    return run


def _manifest(loaded: Loaded, prepared: Prepared, details: RunDetails, checksums: Checksums) -> Manifest:
    judges = details.judges.values()
    costs = [judge.cost for judge in judges if judge.calls or judge.cost is not None]
    packages = {name: version for one in prepared.plan.scorers.values() for name, version in one.packages.items()}
    return Manifest(
        id=loaded.attempt.start.id,
        suite=prepared.plan.name,
        suite_folder=str(loaded.opened.folder),
        started=loaded.attempt.start.started,
        finished=now(),
        seconds={step: round(seconds, 3) for step, seconds in details.seconds.items()},
        versions=versions() | packages,
        engine=details.engine.name,
        flow_run_id=details.engine.flow_run_id,
        settings=_settings(loaded, prepared, details),
        calls=sum(judge.calls for judge in judges),
        tokens={"input": sum(one.input_tokens for one in judges), "output": sum(one.output_tokens for one in judges)},
        cost=sum(filter(None, costs)) if costs and None not in costs else None,
        judges=details.judges,
        files=dict(sorted(checksums.items())),
    )


def _settings(loaded: Loaded, prepared: Prepared, details: RunDetails) -> dict[str, Any]:
    request = loaded.request
    return {
        "store": str(loaded.store.folder),
        "cache": str(loaded.cache),
        "workers": details.engine.workers,
        "shard_size": details.shard_size,
        "offline": request.offline,
        "resumed": loaded.attempt.is_resumed,
        "vars": sorted(request.vars),  # Names alone: a value may be a secret.
        "matched": loaded.opened.sources.matched,
        "systems": {name: system.settings for name, system in prepared.live.items()},
    }
