"""From a complete table of measures to the report."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from scoregate.core.errors import quoted
from scoregate.core.gates.referee import Referee, Rules
from scoregate.core.gates.verdicts import worst
from scoregate.core.records.dataset import Dataset
from scoregate.core.records.measures import Metric
from scoregate.core.records.report import BaselineUsed, Report, ScorerIdentity, SliceResult, SystemResult
from scoregate.core.records.run import Run
from scoregate.core.stats.evidence import Evidence, Side
from scoregate.tasks.evaluation import Plan
from scoregate.tasks.slicing import in_split, slices_of


def assess(
    plan: Plan,
    dataset: Dataset,
    measures: pl.DataFrame,
    metrics: list[Metric],
    scorers: dict[str, ScorerIdentity],
    recorded: Run | None = None,
) -> Report:
    definitions = _definitions(plan, metrics)
    digests = scorer_digests(definitions, scorers)
    sides = {name: Side(name, count, measures, dataset.cases, digests) for name, count in dataset.repeats.items()}
    baseline = side_of(recorded) if recorded else sides.get(plan.baseline or "")
    if recorded and baseline and plan.split is not None:
        # A case that has moved into the split since is still a pair.
        ids = pl.concat([in_split(baseline.cases, plan.split).ids, dataset.cases.ids])
        baseline = replace(baseline, cases=baseline.cases.among(ids))
    candidates = [side for side in sides.values() if side is not baseline]
    slices = slices_of(dataset.cases, plan.slices)
    if recorded:
        slices = replace(slices, earlier=slices_of(recorded.dataset.cases, plan.slices).cases)
    evidence = Evidence(definitions, candidates, baseline, slices, plan.statistics)

    opaque = {metric.name for metric in metrics if any(one.opaque for one in _behind(metric, scorers))}
    rules = Rules(plan.gates, opaque, plan.looks)
    if plan.baseline is not None:
        mend = f"record it with `scoregate baseline record RUN {plan.baseline}`"
        rules = replace(rules, no_baseline=f"the baseline {quoted(plan.baseline)} is not in the store; {mend}")
    systems = {name: _result(evidence, side, rules, plan) for name, side in sides.items()}

    selection, verdict = None, worst(result.verdict for result in systems.values())
    if plan.select:
        selection, verdict = plan.select.among({side.system: systems[side.system] for side in candidates}, definitions)
    return Report(
        suite=plan.name,
        dataset=dataset.cases.digest,
        cases=len(dataset.cases),
        split=plan.split,
        limit=plan.limit,
        verdict=verdict,
        baseline=_baseline_used(plan.baseline, baseline, recorded),
        selection=selection,
        statistics=plan.statistics,
        scorers=scorers,
        systems=systems,
        definitions=definitions,
    )


def side_of(run: Run, system: str | None = None) -> Side:
    """One system of a finished run; its only one, if none is named."""
    report = run.report
    system = next(iter(report.systems)) if system is None else system
    digests = scorer_digests(report.definitions, report.scorers)
    return Side(system, report.systems[system].repeats, run.measures, run.dataset.cases, digests)


def scorer_digests(metrics: Mapping[str, Metric], scorers: Mapping[str, ScorerIdentity]) -> dict[str, str]:
    """By metric. Coverage, latency and cost have no settings, and so an empty digest."""
    return {name: " ".join(one.digest for one in _behind(metric, scorers)) for name, metric in metrics.items()}


def _behind(metric: Metric, scorers: Mapping[str, ScorerIdentity]) -> list[ScorerIdentity]:
    own = [one for one in scorers.values() if metric.name in one.metrics]
    return own + [scorers[source] for source in metric.sources]


def _definitions(plan: Plan, metrics: list[Metric]) -> dict[str, Metric]:
    directions = {gate.metric: gate.direction for written in plan.gates for gate in written.family() if gate.direction}
    in_order = sorted(metrics, key=lambda metric: metric.derivation == "model")
    return {one.name: replace(one, direction=directions.get(one.name, one.direction)) for one in in_order}


def _result(evidence: Evidence, side: Side, rules: Rules, plan: Plan) -> SystemResult:
    is_candidate = side is not evidence.baseline
    compared = evidence.metrics if is_candidate and evidence.baseline else ()
    gates = Referee(evidence, side, rules).results() if is_candidate else []
    return SystemResult(
        repeats=side.repeats,
        verdict=worst(gate.verdict for gate in gates),
        about=plan.about.get(side.system),
        metrics={metric: evidence.summary(side, metric) for metric in evidence.metrics},
        slices={
            name: SliceResult(cases=len(ids), metrics={m: evidence.summary(side, m, name) for m in evidence.metrics})
            for name, ids in evidence.slices.cases.items()
        },
        versus_baseline={metric: evidence.comparison(side.system, metric) for metric in compared},
        gates=gates,
    )


def _baseline_used(name: str | None, side: Side | None, recorded: Run | None) -> BaselineUsed | None:
    if name is None:
        return None
    if side is None:
        return BaselineUsed(name=name, kind="absent")
    if recorded is None:
        return BaselineUsed(name=name, kind="system")
    return BaselineUsed(name=name, kind="recorded", metrics=recorded.report.systems[side.system].metrics)
