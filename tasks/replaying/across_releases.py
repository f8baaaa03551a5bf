"""Replays a run of an earlier release: sorts what differs into corrections, and what did not reproduce.

The kept measures are first assessed again as they stand. What then differs can only be due to a corrected rule, so a
forged figure is still found. What differs beyond that is due to the measures, and so must be due to a corrected scorer.
"""

from collections import defaultdict
from typing import Any

import orjson
import polars as pl

from scoregate.core.records.report import Report
from scoregate.core.records.run import Run
from scoregate.suite.plan import Plan
from scoregate.tasks.assess import Recorded, assess
from scoregate.tasks.replaying import corrections
from scoregate.tasks.replaying.corrections import Correction
from scoregate.tasks.replaying.discrepancies import Path, differing_cases, differing_results

Changes = dict[Correction | None, list[str]]
"""What differs, under the correction that explains it; under None, what nothing explains."""


def changes_since(old: Run, new: Run, plan: Plan, written_by: str | None) -> Changes:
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
        rows = old.measures.filter(pl.col("metric").is_in([name for name, one in scorers.items() if one == correction]))
        changes[correction] += differing_cases(rows, new.measures)

    active = [correction for correction, lines in changes.items() if correction and lines]
    if new.rescored_baseline is not None and corrections.RESCORING.is_later_than(written_by):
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


def _reassessed(old: Run, plan: Plan, written_by: str | None) -> Report:
    report, recorded = old.report, None
    if baseline := old.recorded_baseline:
        cases, before = old.dataset.cases, baseline.dataset.cases
        changed = cases.changed_since if corrections.RESCORING.is_later_than(written_by) else cases.reworded_since
        rescored = report.baseline.rescored if report.baseline else None
        recorded = Recorded(baseline, changed(before), old.rescored_baseline, rescored or ())
    return assess(plan, old.dataset, old.measures, list(report.definitions.values()), report.scorers, recorded)


def _corrected_rule(path: Path, report: Report, plan: Plan, written_by: str | None) -> Correction | None:
    correction = None
    match path:
        case ("systems", _, "versus_baseline", metric, _):
            correction = corrections.of_comparison(report, metric)
        case ("systems", _, "gates", number, _) if int(number) <= len(plan.gates):
            correction = corrections.of_gate(report, plan.gates[int(number) - 1])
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
