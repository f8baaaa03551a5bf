"""From a complete table of measures to the report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from scoregate.core.errors import quoted
from scoregate.core.gates.gaps import Advisor
from scoregate.core.gates.referee import Referee, Rules
from scoregate.core.gates.verdicts import worst
from scoregate.core.records.dataset import Dataset
from scoregate.core.records.measures import NO_ANSWER_REASONS, Metric
from scoregate.core.records.report import BaselineUsed, Report, ScorerIdentity, SliceResult, SystemResult
from scoregate.core.records.run import Run
from scoregate.core.stats.evidence import Evidence, Side
from scoregate.core.wording import listed
from scoregate.suite.plan import Plan
from scoregate.suite.slicing import in_split, slices_of


class Recorded(NamedTuple):
    """A recorded baseline as a run uses it. `measures` replace its own where any `scorers` have scored it again."""

    run: Run
    changed: pl.Series
    measures: pl.DataFrame | None = None
    scorers: Sequence[str] = ()


def assess(
    plan: Plan,
    dataset: Dataset,
    measures: pl.DataFrame,
    metrics: list[Metric],
    scorers: dict[str, ScorerIdentity],
    recorded: Recorded | None = None,
) -> Report:
    definitions = _definitions(plan, metrics)
    digests = scorer_digests(definitions, scorers)
    sides = {name: Side(name, count, measures, dataset.cases, digests) for name, count in dataset.repeats.items()}
    baseline, slices, rescored = sides.get(plan.baseline or ""), slices_of(dataset.cases, plan.slices), None
    if recorded:
        rescored = frozenset(metric for name in recorded.scorers for metric in scorers[name].metrics)
        baseline = _recorded_side(recorded, plan, dataset, {metric: digests[metric] for metric in rescored})
        slices = replace(slices, earlier=slices_of(recorded.run.dataset.cases, plan.slices).cases)
    changed = recorded.changed if recorded else ()
    evidence = Evidence(definitions, list(sides.values()), baseline, slices, plan.statistics, changed)

    opaque = {metric.name for metric in metrics if any(one.opaque for one in _behind(metric, scorers))}
    rules = Rules(plan.gates, opaque, plan.looks, advisor=Advisor(rescored))
    if plan.baseline is not None:
        hint = f"record it with `scoregate baseline record RUN {plan.baseline}`"
        rules = replace(rules, no_baseline=f"the baseline {quoted(plan.baseline)} is not in the store; {hint}")
    scored = [metric for scorer in scorers.values() for metric in scorer.metrics]
    systems = {name: _result(evidence, side, rules, plan, scored) for name, side in sides.items()}

    selection, verdict = None, worst(result.verdict for result in systems.values())
    if plan.select:
        selection, verdict = plan.select.among({name: systems[name] for name in evidence.candidates}, definitions)
        verdict = worst([verdict, *(result.verdict for result in systems.values() if result.unknown)])
    return Report(
        suite=plan.name,
        dataset=dataset.cases.digest,
        cases=len(dataset.cases),
        split=plan.split,
        limit=plan.limit,
        verdict=verdict,
        baseline=_baseline_used(plan.baseline, evidence, recorded),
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


def _recorded_side(recorded: Recorded, plan: Plan, dataset: Dataset, new_digests: Mapping[str, str]) -> Side:
    side = side_of(recorded.run)
    if recorded.measures is not None:
        digests = {**side.digests, **new_digests}
        side = replace(side, system=str(plan.baseline), measures=recorded.measures, digests=digests)
    if plan.split is None:
        return side
    # A case that has moved into the split since is still a pair.
    return replace(side, cases=side.cases.among(pl.concat([in_split(side.cases, plan.split).ids, dataset.cases.ids])))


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


def _result(evidence: Evidence, side: Side, rules: Rules, plan: Plan, scored: Sequence[str]) -> SystemResult:
    is_candidate = side is not evidence.baseline
    compared = evidence.metrics if is_candidate and evidence.baseline else ()
    gates = Referee(evidence, side, rules).results() if is_candidate else []
    silence = _why_silent(evidence, side, scored)
    return SystemResult(
        repeats=side.repeats,
        verdict=worst([*(gate.verdict for gate in gates), "unknown" if silence else "pass"]),
        unknown=silence,
        about=plan.about.get(side.system),
        metrics={metric: evidence.summary(side, metric) for metric in evidence.metrics},
        slices=_slices(evidence, side, list(evidence.metrics)),
        versus_baseline={metric: evidence.comparison(side.system, metric) for metric in compared},
        gates=gates,
    )


def _why_silent(evidence: Evidence, side: Side, scored: Sequence[str]) -> str | None:
    """Set where every call failed, or where no output holds anything that a scorer looks for."""
    if "coverage" not in evidence.metrics:
        return None
    if not evidence.summary(side, "coverage").value:
        reasons = evidence.summary(side, "acceptance_coverage").excluded
        return f"it answered no case ({listed(reasons)}); mend the system"
    columns = [evidence.column(side, metric) for metric in scored]
    gaps = {reason for column in columns for reason in column.gaps}
    if gaps and gaps <= NO_ANSWER_REASONS and not any(column.measured.height for column in columns):
        return "it answered no case: no output holds what the scorers read; mend the system, or its `columns`"
    return None


def _slices(evidence: Evidence, side: Side, metrics: Sequence[str]) -> dict[str, SliceResult]:
    return {
        name: SliceResult(cases=len(ids), metrics={metric: evidence.summary(side, metric, name) for metric in metrics})
        for name, ids in evidence.slices.cases.items()
    }


def _baseline_used(name: str | None, evidence: Evidence, recorded: Recorded | None) -> BaselineUsed | None:
    if name is None:
        return None
    if (side := evidence.baseline) is None:
        return BaselineUsed(name=name, kind="absent")
    if recorded is None:
        return BaselineUsed(name=name, kind="system")
    if recorded.measures is None:
        return BaselineUsed(name=name, kind="recorded", metrics=recorded.run.report.systems[side.system].metrics)
    known = [metric for metric in evidence.metrics if metric in side.digests]
    return BaselineUsed(
        name=name,
        kind="recorded",
        metrics={metric: evidence.summary(side, metric) for metric in known},
        rescored=list(recorded.scorers),
        slices=_slices(evidence, side, known),
    )
