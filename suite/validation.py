"""Holds a suite against its inputs, and refuses one that could not mean what it says."""

from collections.abc import Iterable

from msgspec.structs import replace

from scoregate.core.errors import InputError, quoted, suggestion
from scoregate.core.gates.gate import Gate
from scoregate.core.progress import log
from scoregate.core.records.measures import MODEL_PREFIX, Metric
from scoregate.scorers.base import LoadContext, Scorers
from scoregate.scorers.outcomes import OUTCOMES, Outcomes
from scoregate.suite.mistakes import Locator
from scoregate.suite.model import Suite
from scoregate.suite.plan import DEFAULT_SYSTEM, Plan, ScoringOptions, SliceBy
from scoregate.suite.warnings import warn_of_twin_slices


def plan_of(suite: Suite, context: LoadContext, locator: Locator) -> Plan:
    """Makes the checks that need no case, so that a large run is not read for a misspelt metric."""
    scorers = dict(suite.scorers)
    for name, scorer in sorted(suite.scorers.items(), key=lambda named: not named[1].combines):
        with locator.blame("scorers", name):
            if scorer.needs_baseline and suite.baseline is None:
                raise InputError("it compares with the baseline, and there is none", "Add `baseline: NAME`.")
            if scorer.needs_baseline and not suite.statistics.paired:
                raise InputError("it holds two answers to one case against each other", "Drop it, or `paired: false`.")
            scorers[name] = scorer.resolve(name, replace(context, scorers=scorers))
    everyone = {**scorers, OUTCOMES: Outcomes()}
    metrics = [metric for name, one in everyone.items() for metric in one.metrics(name, scorers)]
    _check_gates(suite, metrics, locator)
    _warn_of_opaque_scorers(suite, scorers)
    if set(suite.systems or [DEFAULT_SYSTEM]) == {suite.baseline} and (suite.gates or suite.select):
        with locator.blame("baseline"):
            cause = f"the gates apply to no system: the only one, {quoted(suite.baseline)}, is the baseline"
            raise InputError(cause, "Add a candidate under `systems`, or name a recorded baseline.")
    for number, metric in enumerate(suite.select.rank_by if suite.select else ()):
        with locator.blame("select", "rank_by", number):
            _declared(metric, metrics)

    unchanged = {name: getattr(suite, name) for name in ScoringOptions.model_fields.keys() - {"scorers", "slices"}}
    about = {name: system.about for name, system in suite.live_systems.items() if system.about}
    return Plan.model_construct(scorers=scorers, slices=_slices_in_use(suite), about=about, **unchanged)


def check_slices(suite: Suite, known: list[str], columns: Iterable[str], locator: Locator) -> None:
    """`known` are the slices that the cases are in, and `columns` those that they have beside their fields."""
    with locator.blame("slices"):
        for column in suite.slices.by:
            if not any(name.startswith(f"{column}=") for name in known):
                raise InputError(f"no case has anything in the column {quoted(column)}", suggestion(column, columns))
    for number, written in enumerate(suite.gates):
        with locator.blame("gates", number):
            for gate in written.family():
                if gate.slice and gate.slice not in known:
                    raise InputError(f"no case is in the slice {quoted(gate.slice)}", suggestion(gate.slice, known))
                if gate.slices and not known:
                    raise InputError(
                        "the gate says `slices: all`, and the suite has no slices", "Add `slices: [column]`."
                    )
    warn_of_twin_slices(known)


def _all_gates(suite: Suite) -> Iterable[Gate]:
    return (one for gate in suite.gates for one in gate.family())


def _slices_in_use(suite: Suite) -> SliceBy:
    """A gate that names a slice brings its column with it."""
    columns = [gate.slice.partition("=")[0] for gate in _all_gates(suite) if gate.slice]
    return suite.slices.model_copy(update={"by": tuple(dict.fromkeys([*suite.slices.by, *columns]))})


def _check_gates(suite: Suite, metrics: list[Metric], locator: Locator) -> None:
    directions: dict[str | None, str] = {}
    for number, written in enumerate(suite.gates):
        with locator.blame("gates", number):
            for gate in written.family():
                _check_gate(gate, metrics)
                if gate.case_regressions and not suite.statistics.paired:
                    raise InputError("`case_regressions` needs pairs of cases", "Drop it, or `paired: false`.")
                if gate.direction and directions.setdefault(gate.metric, gate.direction) != gate.direction:
                    raise InputError(f"two gates give {gate.metric} opposite directions", "Keep one `direction`.")


def _check_gate(gate: Gate, metrics: list[Metric]) -> None:
    if gate.metric is None and gate.needs_a_metric:
        raise InputError("this gate names no metric", "Add `metric:`, with a name as `scoregate check` lists it.")
    if gate.metric is not None:
        metric = _declared(gate.metric, metrics)
        if gate.within == "noise" and gate.limit is None and metric.limits is None:
            cause = f"{gate.metric} has no bounds, so `within: noise` has no default limit"
            raise InputError(cause, "Add `limit:`, the largest loss that you would accept.")
        if metric.limits:
            _warn_of_numbers_off_the_scale(gate, *metric.limits)


def _warn_of_numbers_off_the_scale(gate: Gate, low: float, high: float) -> None:
    """Such as 80, meant as a percentage."""
    bars = (bar for bar in (gate.at_least, gate.at_most) if bar is not None)
    loss = gate.within if isinstance(gate.within, float) else gate.limit
    if any(not low <= bar <= high for bar in bars) or (loss or 0) > high - low:
        log.warning("The gate `%s` has a number beyond its metric's range, which is %g to %g.", gate, low, high)


def _warn_of_opaque_scorers(suite: Suite, scorers: Scorers) -> None:
    gated = [gate.metric for gate in _all_gates(suite) if gate.metric]
    for name, scorer in scorers.items():
        if scorer.opaque and any(any(map(metric.covers, gated)) for metric in scorer.metrics(name, scorers)):
            log.warning("The scorer %s has no `version`, so every gate on it will be unknown.", name)


def _declared(name: str, metrics: list[Metric]) -> Metric:
    if found := next((metric for metric in metrics if metric.covers(name)), None):
        return found
    if any(metric.covers(MODEL_PREFIX + name) for metric in metrics):
        raise InputError(f"{name} is a model's opinion, and its name says so", f"Write {MODEL_PREFIX}{name}.")
    raise InputError(f"no scorer gives the metric {quoted(name, 200)}", suggestion(name, (one.name for one in metrics)))
