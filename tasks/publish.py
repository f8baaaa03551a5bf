"""Writes the run folder, `run.json` last, and enters the run in the store's history."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from time import monotonic
from typing import Any

from scoregate.core.records.run import JudgeUsage, Manifest, PastRun, PastValue, Run
from scoregate.core.store.attempt import Staging, now
from scoregate.core.store.runs import Content, result_files
from scoregate.core.versions import versions
from scoregate.reports.html import render_html
from scoregate.reports.junit import render_junit
from scoregate.reports.markdown import render_markdown
from scoregate.scorers.asking import Answer
from scoregate.suite.plan import Plan
from scoregate.tasks.aggregate import Aggregated
from scoregate.tasks.bundles import bundle_lines
from scoregate.tasks.engine import Engine
from scoregate.tasks.load import Loaded

PLAN = "inputs/suite.json"

_RUNS_IN_A_TREND = 30


@dataclass(frozen=True)
class RunDetails:
    """How the run went, for `run.json`."""

    engine: Engine
    shard_size: int
    judges: dict[str, JudgeUsage]
    seconds: dict[str, float]


def publish(
    loaded: Loaded,
    plan: Plan,
    aggregated: Aggregated,
    answers: Mapping[str, Sequence[Answer]],
    details: RunDetails,
    staging: Staging,
) -> Run:
    started, attempt, store = monotonic(), loaded.attempt, loaded.store
    run = replace(aggregated.run, location=str(attempt.out))

    def files() -> Iterator[tuple[str, Content]]:
        yield PLAN, plan.model_dump_json(indent=2).encode() + b"\n"
        yield from result_files(run)
        for name, own in answers.items():
            yield bundles_file(name), bundle_lines(own, run.report.scorers[name].digest)
        yield from aggregated.attachments.items()
        for name, scorer in plan.scorers.items():
            yield from scorer.attachments(name, run.dataset, plan.scorers).items()
        yield "report.html", render_html(run, store.history(plan.name, _RUNS_IN_A_TREND)).encode()
        yield "report.md", render_markdown(run.report).encode()
        yield "junit.xml", render_junit(run.report).encode()

    staging.add(files())
    checksums = staging.checksums()
    manifest = _manifest(
        loaded, replace(details, seconds=details.seconds | {"publish": monotonic() - started}), checksums
    )
    attempt.finish(checksums, manifest.to_json())
    store.remember(_for_the_history(run, manifest))
    return run


def bundles_file(scorer: str) -> str:
    return f"bundles/{scorer}.jsonl"


def _manifest(loaded: Loaded, details: RunDetails, checksums: dict[str, str]) -> Manifest:
    judges = details.judges.values()
    costs = [judge.cost for judge in judges if judge.calls or judge.cost is not None]
    return Manifest(
        id=loaded.attempt.start.id,
        suite=loaded.plan.name,
        suite_folder=str(loaded.folder),
        started=loaded.attempt.start.started,
        finished=now(),
        seconds={step: round(seconds, 3) for step, seconds in details.seconds.items()},
        versions=versions(),
        engine=details.engine.name,
        flow_run_id=details.engine.flow_run_id,
        settings=_settings(loaded, details),
        calls=sum(judge.calls for judge in judges),
        tokens={"input": sum(one.input_tokens for one in judges), "output": sum(one.output_tokens for one in judges)},
        cost=sum(filter(None, costs)) if costs and None not in costs else None,
        judges=details.judges,
        files=dict(sorted(checksums.items())),
    )


def _settings(loaded: Loaded, details: RunDetails) -> dict[str, Any]:
    request = loaded.request
    return {
        "store": str(loaded.store.folder),
        "cache": str(loaded.cache),
        "workers": details.engine.workers,
        "shard_size": details.shard_size,
        "offline": request.offline,
        "vars": sorted(request.vars),  # Names alone: a value may be a secret.
        "systems": {name: system.settings for name, system in loaded.live.items()},
    }


def _for_the_history(run: Run, manifest: Manifest) -> PastRun:
    report = run.report
    return PastRun(
        id=manifest.id,
        suite=report.suite,
        finished=manifest.finished,
        location=run.location,
        verdict=report.verdict,
        dataset=report.dataset,
        scorers={name: scorer.digest for name, scorer in report.scorers.items()},
        answering_models={name: judge.answering_models for name, judge in manifest.judges.items()},
        systems={
            name: {metric: PastValue(value=one.value, interval=one.interval) for metric, one in system.metrics.items()}
            for name, system in report.systems.items()
        },
    )
