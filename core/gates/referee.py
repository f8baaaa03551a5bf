"""Applies a suite's gates to one candidate."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from functools import cached_property

from scoregate.core.gates import comparisons
from scoregate.core.gates.gate import Band, Gate
from scoregate.core.gates.thresholds import threshold, told_apart, too_little_coverage
from scoregate.core.gates.verdicts import Ruling, all_of, any_of
from scoregate.core.records.report import Comparison, GateResult
from scoregate.core.stats.comparison import compare
from scoregate.core.stats.evidence import Evidence, Side
from scoregate.core.stats.pairing import Pairing
from scoregate.core.stats.sample import at_least
from scoregate.core.wording import counted, listed

_MIN_JUDGED = 0.8


@dataclass(frozen=True)
class Rules:
    """The gates, and what they need to know beside the figures."""

    gates: Sequence[Gate] = ()
    opaque: Set[str] = frozenset()
    """The metrics of opaque scorers."""
    looks: int | None = None
    """How often the held-out cases have been scored, this run included; None if it scored none."""
    no_baseline: str = "the suite names no baseline; add `baseline:`"


@dataclass(frozen=True)
class Referee:
    evidence: Evidence
    side: Side
    rules: Rules

    def results(self) -> list[GateResult]:
        rulings = ((gate, self._gate(gate)) for gate in self.rules.gates)
        return [
            GateResult(gate=str(gate), verdict=verdict, reason=reason, metric=gate.metric)
            for gate, (verdict, reason) in rulings
        ]

    def _gate(self, gate: Gate, scope: str | None = None, sweeping: bool = False) -> Ruling:
        """`sweeping` marks a slice that is looked at only because the gate says `slices: all`."""
        if gate.slice or not gate.slices:
            return self._in_scope(gate, gate.slice or scope, sweeping and not gate.slice)
        overall = self._in_scope(gate, None, False)
        rulings = {name: self._in_scope(gate, name, True) for name in self._slices_with_cases(gate)}
        if all(ruling.verdict == "pass" for ruling in (overall, *rulings.values())):
            return Ruling("pass", f"{overall.reason}; it also holds in {counted(len(rulings), 'slice')}")
        own = {name: one for name, one in rulings.items() if gate.within != "noise" or one != overall}
        return all_of([overall, *(Ruling(verdict, f"in {name}: {why}") for name, (verdict, why) in own.items())])

    def _in_scope(self, gate: Gate, scope: str | None, sweeping: bool) -> Ruling:
        rulings = []
        if gate.needs_a_metric:
            assert gate.metric is not None
            rulings += self._on_the_metric(gate, gate.metric, scope, sweeping)
        if gate.held_out:
            rulings.append(self._held_out(gate.held_out.max_evaluations))
        if gate.any:
            rulings.append(any_of([self._gate(one, scope, sweeping) for one in gate.alternatives]))
        return all_of(rulings)

    def _on_the_metric(self, gate: Gate, metric: str, scope: str | None, sweeping: bool) -> list[Ruling]:
        rulings = []
        if sweeping and gate.within == "noise":
            rulings.append(self._no_proven_loss(gate, metric, scope))
            gate = gate.model_copy(update={"not_worse_than": None, "within": None})
            if not gate.needs_a_metric:
                return rulings
        if doubt := self._why_unknown(metric, scope):
            return [*rulings, Ruling("unknown", doubt)]
        clauses = [*self._thresholds(gate, metric, scope), *self._comparisons(gate, metric, scope)]
        if doubt := self._too_few_judged(gate, metric, scope):
            clauses = [Ruling("unknown", doubt) if ruling.verdict == "pass" else ruling for ruling in clauses]
        return rulings + clauses

    def _why_unknown(self, metric: str, scope: str | None) -> str | None:
        if metric not in self.evidence.metrics:
            return f"no output gave anything to measure {metric} by"
        if metric in self.rules.opaque:
            return "the scorer is opaque: nothing would show a change in its rules; give it a `version`"
        return self.evidence.summary(self.side, metric, scope).unknown

    def _too_few_judged(self, gate: Gate, metric: str, scope: str | None) -> str | None:
        if (name := self.evidence.metrics[metric].judged_share) is None:
            return None
        needed = _MIN_JUDGED if gate.min_judged is None else gate.min_judged
        if at_least(share := self.evidence.summary(self.side, name, scope).value or 0, needed):
            return None
        found, wanted = told_apart(share, needed, False)
        cause = f"{name} is {found}, below min_judged {wanted}, and unjudged items cost nothing under this convention"
        return f"{cause}; judge more items, or use `convention: trec`"

    def _thresholds(self, gate: Gate, metric: str, scope: str | None) -> Iterator[Ruling]:
        value = self.evidence.summary(self.side, metric, scope).value
        assert value is not None
        for bar, is_floor in ((gate.at_least, True), (gate.at_most, False)):
            if bar is not None:
                yield threshold(value, self.evidence.column(self.side, metric, scope), bar, is_floor, gate.min_coverage)

    def _comparisons(self, gate: Gate, metric: str, scope: str | None) -> Iterator[Ruling]:
        if not (gate.not_worse_than or gate.better_than or gate.case_regressions):
            return
        if (baseline := self.evidence.baseline) is None:
            yield Ruling("unknown", self.rules.no_baseline)
            return
        comparison = self.evidence.comparison(self.side.system, metric, scope)
        if comparison.verdict == "unknown":
            yield Ruling("unknown", comparison.reason)
            return
        pairing = self.evidence.pairing(self.side.system, metric, scope)
        if doubt := too_little_coverage(pairing.coverage, gate.min_coverage, listed(pairing.exclusions)):
            yield doubt
            return
        if gate.within == "noise":
            yield comparisons.within_noise(pairing, comparison, gate.limit)
        elif isinstance(gate.within, Band):
            repeats = self.evidence.summary(baseline, metric, scope).across_repeats
            yield comparisons.within_band(pairing, gate.within.k_sd, repeats)
        elif gate.within is not None:
            yield comparisons.within(pairing, gate.within)
        if gate.better_than:
            yield comparisons.better(comparison, pairing.gain)
        if gate.case_regressions:
            yield comparisons.few_regressions(pairing, gate.case_regressions)

    def _held_out(self, allowed: int) -> Ruling:
        if (looks := self.rules.looks) is None:
            return Ruling("pass", "this run scored no final_test case")
        if looks <= allowed:
            return Ruling("pass", f"this is look {looks} of {allowed} at these final_test cases")
        return Ruling(
            "fail", f"this is look {looks} at these final_test cases, and {allowed} are allowed; draw new ones"
        )

    def _slices_with_cases(self, gate: Gate) -> list[str]:
        metrics = [one.metric for one in gate.family() if one.metric in self.evidence.metrics]
        return [
            name
            for name in self.evidence.slices.cases
            if any(self.evidence.column(self.side, metric, name).owed.height for metric in metrics if metric)
        ]

    def _no_proven_loss(self, gate: Gate, metric: str, scope: str | None) -> Ruling:
        """A slice that proves nothing has the clause's overall ruling, so under `any` it cannot pass by itself."""
        test = self._slice_tests.get((metric, scope))
        if test and test.verdict == "worse":
            return Ruling("fail", test.reason)
        alone = gate.model_copy(update=dict.fromkeys(("at_least", "at_most", "better_than", "case_regressions")))
        return all_of(self._on_the_metric(alone, metric, None, False))

    @cached_property
    def _slice_tests(self) -> dict[tuple[str, str | None], Comparison]:
        """Every slice test that `within: noise` makes for this system, as one family."""
        evidence, system = self.evidence, self.side.system
        sweeps = (one for gate in self.rules.gates for one in gate.family() if one.slices)
        swept = {one.metric for gate in sweeps for one in gate.family() if one.within == "noise"} - self.rules.opaque
        pairings: dict[tuple[str, str | None], Pairing] = {
            (metric, name): evidence.pairing(system, metric, name)
            for metric in evidence.metrics
            if metric in swept and not evidence.incomparable(system, metric)
            for name in evidence.slices.cases
        }
        return compare({key: pairing for key, pairing in pairings.items() if pairing.pairs}, shield_losses=True)
