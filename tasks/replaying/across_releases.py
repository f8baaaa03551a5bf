"""Replays a run of an earlier release: sorts what differs into corrections, and what did not reproduce.

The kept measures are first assessed again as they stand. What then differs can only be due to a corrected rule, so a
forged figure is still found. What differs beyond that is due to the measures, and so must be due to a corrected scorer.
"""

from collections import defaultdict
from typing import Any

import orjson
import polars as pl

from scoregate.core.records.digesting import dataset_digest
from scoregate.core.records.measures import stacked
from scoregate.core.records.report import Report
from scoregate.core.store.runs import RESCORED, StoredRun
from scoregate.suite.plan import Plan
from scoregate.suite.slicing import compared_cases, entries_of
from scoregate.tasks.assess import Basis, Recorded, assess
from scoregate.tasks.replaying import corrections
from scoregate.tasks.replaying.corrections import Correction
from scoregate.tasks.replaying.discrepancies import Path, differing_cases, differing_results

Changes = dict[Correction | None, list[str]]
"""What differs, under the correction that explains it; under None, what nothing explains."""


def changes_since(old: StoredRun, new: StoredRun, plan: Plan, written_by: str | None) -> Changes:
    reassessed = _reassessed(old, plan, written_by)
    by_rules = differing_results(_plain(old.report), _plain(reassessed))
    rules = {path: _corrected_rule(path, reassessed, plan, written_by) for path in by_rules}
    changes: Changes = defaultdict(list)
    for path, line in by_rules.items():
        if _is_a_conclusion(path):
            rules[path] = rules[path] or next(filter(None, rules.values()), None)
        if rules[path] is None:
            changes[None].append(line)

    scorers = {metric: _corrected_scorer(metric, old.report, written_by) for metric in old.report.definitions}
    for correction in dict.fromkeys(scorers.values()):
        metrics = [name for name, one in scorers.items() if one == correction]
        changes[correction] += differing_cases(old, new, pl.col("metric").is_in(metrics))

    active = [correction for correction, lines in changes.items() if correction and lines]
    if new.was_rescored and corrections.RESCORING.is_later_than(written_by):
        active.append(corrections.RESCORING)
    changed = differing_results(_plain(old.report), _plain(new.report))
    # A verdict may turn on several corrections, and the first that fits is named. Conclusions come last, to see them.
    for path in sorted(changed, key=_is_a_conclusion):
        if path in rules and rules[path] is None:
            continue
        own = [*map(scorers.get, _metrics_behind(path, plan)), corrections.RESCORING]
        fitting = active if _is_a_conclusion(path) else [one for one in own if one in active]
        found = rules.get(path) or next(iter(fitting), None) or _corrected_rule(path, new.report, plan, written_by)
        changes[found].append(changed[path])
        active += [found] if found else []
    return {correction: lines for correction, lines in changes.items() if lines}


def _reassessed(old: StoredRun, plan: Plan, written_by: str | None) -> Report:
    report, baseline, parts = old.report, old.recorded_baseline, len(old.inputs.parts)
    entries, digests = [], []
    for number in old.inputs.parts:
        cases, before, changed = old.inputs.cases(number), None, None
        if baseline:
            before = baseline.inputs.cases(number, parts)
            since = cases.changed_since if corrections.RESCORING.is_later_than(written_by) else cases.reworded_since
            before, changed = compared_cases(before, cases, plan), since(before)
        entries.append(entries_of(cases, plan.slices, plan.statistics, before, changed))
        digests.append(cases.digests)

    def read(metric: str) -> pl.DataFrame:
        own = old.measures_where(wanted := pl.col("metric") == metric)
        if baseline is None:
            return own
        theirs = old.measures_where(wanted, table=RESCORED) if old.was_rescored else baseline.measures_where(wanted)
        return stacked([own, theirs.with_columns(system=pl.lit(plan.baseline, pl.Categorical()))])

    recorded = Recorded(baseline.report, report.baseline.rescored or ()) if baseline and report.baseline else None
    basis = Basis(plan, old.inputs.repeats, list(report.definitions.values()), report.scorers, recorded)
    return assess(basis, basis.evidence(read, entries), dataset_digest(pl.concat(digests)))


def _corrected_rule(path: Path, report: Report, plan: Plan, written_by: str | None) -> Correction | None:
    correction = None
    match path:
        case ("systems", _, "versus_baseline", metric, _):
            correction = corrections.of_comparison(report, metric)
        case ("systems", _, "gates", number, _) if int(number) <= len(plan.gates):
            correction = corrections.of_gate(report, plan.gates[int(number) - 1])
        case ("selection", *_) if any(one.unchecked for s in report.systems.values() for one in s.metrics.values()):
            correction = corrections.MISSING_EVIDENCE
        case ("baseline", "metrics", *_) if plan.split:
            correction = corrections.BASELINES_SPLIT
        case (*_, "metrics", metric, "value"):
            correction = corrections.of_value(report, metric)
        case ("systems", system, "verdict") if system in report.systems and report.systems[system].unknown:
            correction = corrections.SILENT_SYSTEM
    return correction if correction and correction.is_later_than(written_by) else None


def _corrected_scorer(metric: str, report: Report, written_by: str | None) -> Correction | None:
    behind = [report.scorer_of(metric), *map(report.scorers.get, report.definitions[metric].sources)]
    types = {scorer.config.get("type") for scorer in behind if scorer}
    return next((one for one in corrections.OF_SCORERS if one.scorers & types and one.is_later_than(written_by)), None)


def _is_a_conclusion(path: Path) -> bool:
    """A system's or the run's verdict, or the selection: these only follow from the rest."""
    return path[0] in ("verdict", "selection") or (path[0] == "systems" and path[2:] == ("verdict",))


def _metrics_behind(path: Path, plan: Plan) -> list[str]:
    match path:
        case ("systems", _, "gates", number, _) if int(number) <= len(plan.gates):
            return [gate.metric for gate in plan.gates[int(number) - 1].family() if gate.metric]
    return list(path[-2:-1])


def _plain(report: Report) -> Any:
    return orjson.loads(report.to_json())
