"""`scoregate compare`: two finished runs, system by system and case by case."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace

from scoregate.core.errors import InputError, quoted
from scoregate.core.progress import log
from scoregate.core.records.measures import NO_ANSWER_REASONS, stacked
from scoregate.core.records.report import Report, Summary
from scoregate.core.records.run import ChangedCase, Run, RunDifference, SystemDifference
from scoregate.core.records.tables import ids_without
from scoregate.core.stats.comparison import compare
from scoregate.core.stats.evidence import Evidence
from scoregate.core.stats.pairing import Pairing
from scoregate.core.stats.roster import Entries, Roster
from scoregate.core.stats.sample import MIN_COVERAGE, at_least
from scoregate.core.store.runs import StoredRun
from scoregate.core.wording import counted
from scoregate.scorers.ranking.order import Ties, top_items
from scoregate.suite.narrowing import Narrowing, why_unlike
from scoregate.suite.plan import SliceBy
from scoregate.suite.slicing import entries_of
from scoregate.tasks.assess import side_of

_TOP_OF_A_LIST = 10


def compare_runs(
    before: StoredRun, after: StoredRun, names: tuple[str, str], *, corrected: bool, most_cases: int
) -> RunDifference:
    """With `corrected`, a verdict must survive Holm's correction over the metrics."""
    parts, entries, compared, added = max(len(run.inputs.parts) for run in (before, after)), [], [], []
    for number in range(parts):
        old, new = before.inputs.cases(number, parts), after.inputs.cases(number, parts)
        entries.append(Entries.of(new.ids, old.ids, changed := new.changed_since(old)))
        compared.append(entries_of(new, SliceBy(), after.report.statistics, old, changed))
        added += ids_without(new.ids, old.ids).to_list()
    roster, cases = Roster(compared), pl.concat(one.cases for one in entries).sort("case")
    systems = [_difference(before, after, pair, roster, corrected, most_cases) for pair in _counterparts(before, after)]
    verdicts = {comparison.verdict for system in systems for comparison in system.metrics.values()}
    reports = before.report, after.report
    lost = _lost_metrics(*reports, systems)
    for name, report in zip(names, reports, strict=True):
        _warn_of_stale_outputs(name, report)
    is_in_doubt = lost or _are_unlike(*reports, len(added)) or any(_leaves_doubt(*reports, one) for one in systems)
    return RunDifference(
        before=names[0],
        after=names[1],
        reproducible=False if verdicts & {"better", "worse"} else None if is_in_doubt else True,
        cases={
            "added": sorted(added),
            "removed": cases.filter(~pl.col("is_own"))["case"].to_list(),
            "case_changed": cases.filter("is_changed")["case"].to_list() if after.report.statistics.paired else [],
        },
        settings=_changed_settings(*reports) + [f"metric {metric} is no longer reported" for metric in lost],
        systems=systems,
    )


def _warn_of_stale_outputs(run: str, report: Report) -> None:
    for system, result in report.systems.items():
        if stale := result.stale_outputs:
            message = "In %s, the input is not that of the case in %s of %s, such as %s."
            log.warning(message, run, counted(stale.count, "output"), quoted(system), quoted(stale.cases[0]))


def _lost_metrics(before: Report, after: Report, systems: Sequence[SystemDifference]) -> list[str]:
    """Those of a removed scorer go without saying, and the points of a curve come and go."""
    of_removed = {metric for name, one in before.scorers.items() if name not in after.scorers for metric in one.metrics}
    return [
        name
        for name, metric in before.definitions.items()
        if name not in after.definitions and name not in of_removed and metric.role != "curve"
        if any(before.systems[system.before].metrics[name].value is not None for system in systems)
    ]


def _are_unlike(before: Report, after: Report, added: int) -> bool:
    """Whether they have too little in common to agree, in ways that no metric's coverage shows."""
    old, new = map(Narrowing.of_report, (before, after))
    then, now = before.systems.keys(), after.systems.keys()
    has_a_renamed_system = then & now and then - now and now - then
    if old.is_partial or new.is_partial or has_a_renamed_system or before.scorers.keys() - after.scorers.keys():
        return True
    if after.statistics.paired:
        return not at_least(after.cases - added, MIN_COVERAGE * after.cases)
    return bool(why_unlike(old, new) or why_unlike(new, old))


def _leaves_doubt(before: Report, after: Report, system: SystemDifference) -> bool:
    """Whether a metric could not be compared, or only on too few cases. It may well have nothing to measure."""

    def summaries(metric: str) -> tuple[Summary, Summary]:
        return before.systems[system.before].metrics[metric], after.systems[system.after].metrics[metric]

    def is_due(metric: str) -> bool:
        reasons = (why for one in summaries(metric) for why in one.excluded)
        has_failed = any(why in NO_ANSWER_REASONS or why.startswith("unscored:") for why in reasons)
        return has_failed or system.values[metric] != (None, None)

    def least_coverage(metric: str) -> float:
        """Items that neither run could check do not stand between them."""
        return MIN_COVERAGE * (1 - min(one.unchecked or 0 for one in summaries(metric)))

    # Every case counts for coverage, so this says that a whole run is too small a sample to differ.
    if not after.statistics.paired and system.metrics["coverage"].verdict == "underpowered":
        return True
    return any(
        comparison.verdict == "unknown" or not at_least(comparison.coverage or 0, least_coverage(metric))
        for metric, comparison in system.metrics.items()
        if is_due(metric)
    )


def _counterparts(before: StoredRun, after: StoredRun) -> list[tuple[str, str]]:
    """Systems of one name; failing that, a lone system against each of the other run's."""
    old, new = before.report.systems, after.report.systems
    if shared := [(name, name) for name in new if name in old]:
        return shared
    if len(old) == 1 or len(new) == 1:
        return [(one, other) for one in old for other in new]
    cause = f"the runs share no system: one has {', '.join(old)}, and the other {', '.join(new)}"
    raise InputError(cause, "Record one system as a baseline, and compare with that.")


def _difference(
    before: StoredRun, after: StoredRun, pair: tuple[str, str], roster: Roster, corrected: bool, most_cases: int
) -> SystemDifference:
    (old, new), metrics = pair, after.report.definitions
    # Both may have one name.
    candidate, baseline = side_of(after.report, new), replace(side_of(before.report, old), system=f"{new} before")

    def read(metric: str) -> pl.DataFrame:
        was, now = (
            run.measures_where(pl.col("metric") == metric, pl.col("system") == system)
            for run, system in ((before, old), (after, new))
        )
        return stacked([was.with_columns(system=pl.lit(baseline.system, pl.Categorical())), now])

    evidence = Evidence(metrics, [candidate], baseline, read, roster, after.report.statistics)
    shared = [metric for metric in metrics if metric in before.report.definitions]
    contrasts = {metric: evidence.contrast(new, metric) for metric in shared if not evidence.incomparable(new, metric)}
    family = (
        compare({m: one for m, one in contrasts.items() if not one.unknown}, shield_losses=True) if corrected else {}
    )

    # Latency and cost move in every case, and would bury the cases whose answers changed.
    telling = {
        m: one
        for m, one in contrasts.items()
        if isinstance(one, Pairing) and not one.unknown and (after.report.scorer_of(m) or one.metric.limits)
    }
    moved = _moved_cases(telling, evidence.roster.ids)
    shown = pl.Series(list(moved)[:most_cases], dtype=pl.String)
    earlier, later = (run.in_memory(run.excerpt(shown, [system])) for run, system in ((before, old), (after, new)))
    inputs = {case.id: case.input for case in later.dataset.cases}
    answers = _answers(earlier, old), _answers(later, new)
    summaries = before.report.systems[old].metrics, after.report.systems[new].metrics
    return SystemDifference(
        before=old,
        after=new,
        values={metric: (summaries[0][metric].value, summaries[1][metric].value) for metric in shared},
        metrics={metric: family.get(metric) or evidence.comparison(new, metric) for metric in shared},
        roles={metric: metrics[metric].role for metric in shared},
        changed_cases=len(moved),
        changed=[
            ChangedCase(
                case=case, input=inputs[case], metrics=moved[case], before=answers[0][case], after=answers[1][case]
            )
            for case in shown
        ],
    )


def _moved_cases(pairings: Mapping[str, Pairing], roster: pl.Series) -> dict[str, dict[str, tuple[float, float]]]:
    """Worst first, by the sum of each metric's gain as a share of its range."""
    moved: dict[str, dict[str, tuple[float, float]]] = defaultdict(dict)
    gains: dict[str, float] = defaultdict(float)
    for metric, pairing in pairings.items():
        low, high = pairing.metric.limits or (0, np.abs(pairing.case_gains).max())
        differs = pairing.case_gains != 0
        columns = (*reversed(pairing.case_values), pairing.case_gains)
        cases = roster.filter(pairing.paired).filter(differs)
        for case, was, now, gain in zip(cases, *(column[differs].tolist() for column in columns), strict=True):
            moved[case][metric] = (was, now)
            gains[case] += gain / (high - low)
    return {case: moved[case] for case in sorted(moved, key=lambda case: (gains[case], case))}


def _answers(run: Run, system: str) -> dict[str, dict[str, Any]]:
    """From the first repeat."""
    outputs = run.dataset.systems[system][0]
    ties: Ties = next((one.config["ties"] for one in run.report.scorers.values() if "ties" in one.config), "id_desc")
    lists = top_items(outputs.ranked, _TOP_OF_A_LIST, ties)
    answers: dict[str, dict[str, Any]] = defaultdict(dict)
    for output in outputs:
        parts = {"text": output.text, "error": output.error, "ranking": lists.get(output.id)}
        answers[output.id] = {name: part for name, part in parts.items() if part is not None}
    return answers


def _changed_settings(before: Report, after: Report) -> list[str]:
    changes = [f"scorer {name} was removed" for name in before.scorers if name not in after.scorers]
    for name, new in after.scorers.items():
        if (old := before.scorers.get(name)) is None:
            changes.append(f"scorer {name} was added")
        elif old.digest != new.digest:
            changes += _changed_keys(f"scorer {name}", old.config, new.config) or [f"scorer {name} has a new revision"]
    for name in {**before.systems, **after.systems} if before.systems.keys() & after.systems.keys() else ():
        if name not in before.systems or name not in after.systems:
            changes.append(f"system {name} was {'added' if name in after.systems else 'removed'}")
        else:
            changes += _changed_keys(
                f"system {name}", before.systems[name].about or {}, after.systems[name].about or {}
            )
    return changes + _changed_keys("statistics", before.statistics.model_dump(), after.statistics.model_dump())


def _changed_keys(owner: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    keys = [key for key in {**old, **new} if old.get(key) != new.get(key)]
    return [f"{owner}: {key} was {old.get(key)!r:.200}, and is now {new.get(key)!r:.200}" for key in keys]
