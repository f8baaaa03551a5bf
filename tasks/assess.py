"""From a complete table of measures to the report."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Self

import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from scoregate.core.errors import quoted
from scoregate.core.gates.gaps import Advisor
from scoregate.core.gates.referee import Referee, Rules
from scoregate.core.gates.unfit import UnfitInputs
from scoregate.core.gates.verdicts import worst
from scoregate.core.records.measures import NO_ANSWER_REASONS, Metric
from scoregate.core.records.report import BaselineUsed, Report, ScorerIdentity, Selection, SliceResult, SystemResult
from scoregate.core.stats.evidence import Evidence, Side
from scoregate.core.stats.roster import Entries, Roster
from scoregate.core.wording import listed
from scoregate.suite.narrowing import Narrowing, option_that_left_out, why_unlike
from scoregate.suite.plan import Plan
from scoregate.tasks.score.completing import Metrics

_FEWEST_FOR_A_TABLE, _MOST_FOR_ALL_PAIRS = 3, 26


class Recorded(NamedTuple):
    """A recorded baseline as a run uses it: its own report, and the scorers that have scored it again."""

    report: Report
    rescored: Sequence[str] = ()


class Basis(Struct, frozen=True):
    """What a report says before anything is pooled."""

    plan: Plan
    repeats: Mapping[str, int]
    metrics: Sequence[Metric]
    scorers: dict[str, ScorerIdentity]
    recorded: Recorded | None = None
    are_rivals: bool = True
    """Whether to ask which of the systems beats which."""

    @classmethod
    def of(cls, plan: Plan, repeats: Mapping[str, int], metrics: Metrics, recorded: Recorded | None = None) -> Self:
        identities = {
            name: ScorerIdentity(
                digest=scorer.digest(plan.scorers),
                config=scorer.config(plan.scorers),
                opaque=scorer.opaque,
                metrics=[metric.name for metric in metrics[name]],
            )
            for name, scorer in plan.scorers.items()
        }
        return cls(plan, repeats, [metric for own in metrics.values() for metric in own], identities, recorded)

    @property
    def tabled(self) -> list[str] | None:
        """The metrics on which all pairs of systems are tested, if the systems are enough for a table."""
        if not self.are_rivals or len(self.repeats) < _FEWEST_FOR_A_TABLE:
            return None
        metrics = (metric.name for metric in self.metrics if metric.role != "curve")
        return list(metrics) if len(self.repeats) <= _MOST_FOR_ALL_PAIRS else []

    @property
    def rescored_metrics(self) -> frozenset[str] | None:
        if self.recorded is None:
            return None
        return frozenset(metric for name in self.recorded.rescored for metric in self.scorers[name].metrics)

    @property
    def pools_the_baseline_anew(self) -> bool:
        """If not, a recorded baseline's own report has its figures."""
        plan = self.plan
        is_a_subset = plan.split or plan.partial or (plan.sample and plan.statistics.paired)
        has_other_rules = plan.statistics.cluster_by or any(metric.reducer == "corrected" for metric in self.metrics)
        return bool(self.recorded and (self.recorded.rescored or is_a_subset or has_other_rules))

    def evidence(self, read: Callable[[str], pl.DataFrame], entries: Sequence[Entries]) -> Evidence:
        """`read` gives a metric's measures, with a recorded baseline's under its name."""
        plan, definitions = self.plan, _definitions(self.plan, self.metrics)
        digests = scorer_digests(definitions, self.scorers)
        sides = {name: Side(name, count, digests) for name, count in self.repeats.items()}
        baseline = sides.get(plan.baseline or "")
        if self.recorded:
            kept = side_of(self.recorded.report)
            renewed = {metric: digests[metric] for metric in self.rescored_metrics or ()}
            baseline = Side(str(plan.baseline), kept.repeats, {**kept.digests, **renewed})
        roster = Roster(entries, plan.slices.min_cases)
        return Evidence(definitions, list(sides.values()), baseline, read, roster, plan.statistics)


def assess(basis: Basis, evidence: Evidence, dataset_digest: str) -> Report:
    plan, scorers, definitions = basis.plan, basis.scorers, dict(evidence.metrics)
    behind = {metric.name: _behind(metric, scorers) for metric in basis.metrics}
    opaque = {metric for metric, names in behind.items() if any(scorers[name].opaque for name in names)}
    comparing = {name for name, scorer in plan.scorers.items() if scorer.needs_baseline}
    relative = {metric for metric, names in behind.items() if comparing.intersection(names)}
    narrowed_by, unlike = _doubts_about_the_baseline(basis, evidence.roster.own_cases)
    advisor = Advisor(basis.rescored_metrics, narrowed_by)
    rules = Rules(plan.gates, opaque, relative, plan.looks, _unfit_inputs(basis), advisor=advisor, unlike_sides=unlike)
    if plan.baseline is not None:
        hint = f"record it with `scoregate baseline record RUN {plan.baseline}`"
        rules = replace(rules, no_baseline=f"the baseline {quoted(plan.baseline)} is not in the store; {hint}")
    # Until people have labelled them, even the best answers have no score.
    scored = [metric for one in scorers.values() if one.config["type"] != "labels" for metric in one.metrics]
    systems = {side.system: _result(evidence, side, rules, plan, scored) for side in evidence.sides}

    selection, verdict = None, worst(result.verdict for result in systems.values())
    if plan.select:
        selection, verdict = plan.select.among({name: systems[name] for name in evidence.candidates}, definitions)
        selection = _with_its_lead(selection, evidence)
        verdict = worst([verdict, *(result.verdict for result in systems.values() if result.unknown)])
    return Report(
        suite=plan.name,
        dataset=dataset_digest,
        cases=evidence.roster.own_cases,
        split=plan.split,
        limit=plan.limit,
        sample=plan.sample,
        partial=plan.partial,
        outputs_from=plan.outputs_from,
        verdict=verdict,
        baseline=_baseline_used(basis, evidence),
        selection=selection,
        statistics=plan.statistics,
        scorers=scorers,
        systems=systems,
        beats=None if basis.tabled is None else {metric: evidence.beats(metric) for metric in basis.tabled},
        definitions=definitions,
    )


def assess_in_memory(
    basis: Basis, by_metric: Mapping[str, pl.DataFrame], cases: pl.Series, dataset_digest: str
) -> Report:
    """For the commands that have no suite, no baseline and no store."""
    return assess(basis, basis.evidence(by_metric.__getitem__, [Entries.of(cases)]), dataset_digest)


def side_of(report: Report, system: str | None = None) -> Side:
    """One system of a finished run; its only one, if none is named."""
    system = next(iter(report.systems)) if system is None else system
    return Side(system, report.systems[system].repeats, scorer_digests(report.definitions, report.scorers))


def scorer_digests(metrics: Mapping[str, Metric], scorers: Mapping[str, ScorerIdentity]) -> dict[str, str]:
    """By metric. Coverage, latency and cost have no settings, and so an empty digest."""
    return {name: " ".join(scorers[one].digest for one in _behind(metric, scorers)) for name, metric in metrics.items()}


def _unfit_inputs(basis: Basis) -> UnfitInputs:
    plan = basis.plan
    recorded = basis.recorded.report.systems.values() if basis.recorded else ()
    stale = (plan.stale_outputs or {}) | {
        str(plan.baseline): one.stale_outputs for one in recorded if one.stale_outputs
    }
    return UnfitInputs(plan.only_named, plan.short_rows or {}, set(plan.scope_columns), stale)


def _doubts_about_the_baseline(basis: Basis, cases: int) -> tuple[str | None, str | None]:
    """The option by which a recorded baseline lacks cases, and why unpaired sides cannot be compared."""
    if basis.recorded is None:
        return None, None
    both = Narrowing.of_report(basis.recorded.report), Narrowing.of(basis.plan, cases)
    paired = basis.plan.statistics.paired
    return option_that_left_out(*both, paired=paired), None if paired else why_unlike(*both)


def _behind(metric: Metric, scorers: Mapping[str, ScorerIdentity]) -> list[str]:
    """The scorers whose scores enter it."""
    return [*(name for name, one in scorers.items() if metric.name in one.metrics), *metric.sources]


def _definitions(plan: Plan, metrics: Sequence[Metric]) -> dict[str, Metric]:
    directions = {gate.metric: gate.direction for written in plan.gates for gate in written.family() if gate.direction}
    in_order = sorted(metrics, key=lambda metric: metric.derivation == "model")
    return {one.name: one.replace(direction=directions.get(one.name, one.direction)) for one in in_order}


def _result(evidence: Evidence, side: Side, rules: Rules, plan: Plan, scored: Sequence[str]) -> SystemResult:
    is_candidate = side is not evidence.baseline
    compared = evidence.metrics if is_candidate and evidence.baseline else ()
    gates = Referee(evidence, side, rules).results() if is_candidate else []
    silence = _why_silent(evidence, side, scored)
    return SystemResult(
        repeats=side.repeats,
        verdict=worst([*(gate.verdict for gate in gates), "unknown" if silence else "pass"]),
        unknown=silence,
        stale_outputs=(plan.stale_outputs or {}).get(side.system),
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
    summaries = {metric: evidence.summary(side, metric) for metric in scored}
    gaps = {
        why for metric, one in summaries.items() for why in one.excluded if why not in evidence.metrics[metric].excuses
    }
    if gaps and gaps <= NO_ANSWER_REASONS and not any(one.cases for one in summaries.values()):
        return "it answered no case: no output holds what the scorers read; mend the system, or its `columns`"
    return None


def _slices(evidence: Evidence, side: Side, metrics: Sequence[str]) -> dict[str, SliceResult]:
    compared = metrics if evidence.baseline and side is not evidence.baseline else ()
    return {
        name: SliceResult(
            cases=size,
            metrics={metric: evidence.summary(side, metric, name) for metric in metrics},
            versus_baseline={metric: evidence.slice_changes(side.system, metric)[name] for metric in compared} or None,
        )
        for name, size in evidence.roster_of(side).sizes.items()
    }


def _with_its_lead(selection: Selection, evidence: Evidence) -> Selection:
    if len(best := selection.ranked[:2]) < 2:
        return selection
    values = {m: {evidence.summary(evidence.candidates[name], m).value for name in best} for m in selection.rank_by}
    metric = next((metric for metric, both in values.items() if len(both) > 1), selection.rank_by[0])
    return selection.model_copy(update={"decided_by": metric, "lead": evidence.between(best[0], best[1], metric)})


def _baseline_used(basis: Basis, evidence: Evidence) -> BaselineUsed | None:
    name, recorded = basis.plan.baseline, basis.recorded
    if name is None:
        return None
    if (side := evidence.baseline) is None:
        return BaselineUsed(name=name, kind="absent")
    if recorded is None:
        return BaselineUsed(name=name, kind="system")
    if not basis.pools_the_baseline_anew:
        return BaselineUsed(name=name, kind="recorded", metrics=next(iter(recorded.report.systems.values())).metrics)
    known = [metric for metric in evidence.metrics if metric in side.digests]
    return BaselineUsed(
        name=name,
        kind="recorded",
        metrics={metric: evidence.summary(side, metric) for metric in known},
        rescored=list(recorded.rescored) or None,
        slices=_slices(evidence, side, known),
    )
