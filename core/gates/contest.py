"""A candidate against the baseline on one metric, and what missing evidence does to the clauses that compare them."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from scoregate.core.gates import comparisons
from scoregate.core.gates.gaps import Advisor, advice
from scoregate.core.gates.gate import Band, Gate
from scoregate.core.gates.thresholds import too_little_coverage
from scoregate.core.gates.verdicts import Ruling
from scoregate.core.records.measures import CASE_ADDED, CASE_CHANGED
from scoregate.core.records.report import Comparison
from scoregate.core.stats.comparison import compare_among
from scoregate.core.stats.contrast import Contrast
from scoregate.core.stats.evidence import Evidence
from scoregate.core.stats.filling import least_sd
from scoregate.core.stats.sample import MIN_COVERAGE, at_least
from scoregate.core.stats.summary import across_repeats
from scoregate.core.wording import counted, listed


class Scenario(NamedTuple):
    """One way in which the evidence could stand. `sd` is that of the baseline's repeats."""

    contrast: Contrast
    comparison: Comparison
    sd: float | None


Clause = Callable[[Scenario], Ruling]


class Contest(Struct, frozen=True, dict=True):
    evidence: Evidence
    system: str
    metric: str
    scope: str | None
    gate: Gate
    advisor: Advisor

    def rulings(self) -> list[Ruling]:
        if reason := self.evidence.incomparable(self.system, self.metric):
            return [Ruling("unknown", reason)]
        if self._contrast.unknown:
            cause, steps = self._shortfall(self._contrast)
            return [
                Ruling(
                    "unknown", "; ".join(filter(None, (self._contrast.unknown, cause, steps, self._contrast.advice)))
                )
            ]
        if doubt := self._too_few_pairs(self._contrast):
            return [doubt]
        rulings = (self._whatever_is_missing(one) if self._fills else one(self._as_measured) for one in self._clauses())
        return [(self.too_few_for_a_pass() or one) if one.verdict == "pass" else one for one in rulings]

    def too_few_for_a_pass(self, fewest_for_a_loss: int = 0) -> Ruling | None:
        return self._too_few_pairs(self._contrast.on_whole_gold, fewest_for_a_loss)

    def _too_few_pairs(self, contrast: Contrast, fewest_for_a_loss: int = 0) -> Ruling | None:
        """Missing evidence that will be filled in does not count. Nor do cases too few to complete a proven loss."""
        cause, steps = self._shortfall(contrast)
        due, pairs = contrast.due, contrast.due * (contrast.reachable if self._fills else contrast.coverage)
        lacking = due - pairs if self._fills else contrast.unmeasured
        # The cases that a baseline's run left out only look as if they had been added since.
        if (option := self.advisor.narrowed_by) and (added := contrast.exclusions.get(CASE_ADDED)):
            cause = f"the baseline was run with {option}, and lacks {counted(added, 'case')} of this run"
            due, lacking, steps = due + added, lacking + added, "record it again from a run of all cases"
        doubt = too_little_coverage(contrast.metric, pairs / max(due, 1), self.gate.min_coverage, cause, steps)
        if doubt is None or round(lacking) >= fewest_for_a_loss:
            return doubt
        as_it_may_be = contrast.at_worst if self._fills else contrast
        return doubt if round(lacking) + as_it_may_be.towards_a_loss >= fewest_for_a_loss else None

    @property
    def _fills(self) -> bool:
        return self.gate.min_coverage is None and self._contrast.metric.limits is not None

    def _clauses(self) -> Iterator[Clause]:
        gate = self.gate
        match gate.within:
            case "noise":
                yield lambda scenario: comparisons.within_noise(scenario.contrast, scenario.comparison, gate.limit)
            case Band(k_sd=k_sd):
                yield lambda scenario: comparisons.within_band(scenario.contrast, k_sd, scenario.sd)
            case float(tolerance):
                yield lambda scenario: comparisons.within(scenario.contrast, tolerance)
        if gate.better_than:
            yield lambda scenario: comparisons.better(scenario.comparison, scenario.contrast.gain)
        if regressions := gate.case_regressions:
            yield lambda scenario: comparisons.few_regressions(scenario.contrast, regressions)

    def _whatever_is_missing(self, clause: Clause) -> Ruling:
        """A pass must hold at worst. A failure stands where nearly all cases are pairs, or where it holds at best."""
        contrast, ruling = self._contrast, clause(self._as_measured)
        cause, steps = self._shortfall(contrast)
        if ruling.verdict == "pass":
            at_worst = ruling if self._at_worst is None else clause(self._at_worst)
            if at_worst.verdict != "pass":
                cause, steps = (cause, steps) if contrast.has_gaps else self._shortfall_elsewhere()
                return Ruling("unknown", f"{cause}, and at worst that gives: {at_worst.reason}; {steps}")
            return (
                Ruling("pass", f"{ruling.reason}, and it holds however the missing cases go")
                if contrast.has_gaps
                else ruling
            )
        if not contrast.has_gaps or (ruling.verdict == "fail" and at_least(contrast.coverage, MIN_COVERAGE)):
            return ruling
        if ruling.verdict == "fail" and clause(self._at_best).verdict == "fail":
            return Ruling("fail", f"{ruling.reason}, and it fails however the missing cases go")
        return Ruling("unknown", f"{cause}, and the other cases give: {ruling.reason}; {steps}")

    @property
    def _contrast(self) -> Contrast:
        return self.evidence.contrast(self.system, self.metric, self.scope)

    @cached_property
    def _rivals(self) -> list[Contrast]:
        """The other candidates, whose tests share alpha with this one's."""
        others = (name for name in self.evidence.candidates if name != self.system)
        return [self.evidence.contrast(name, self.metric, self.scope) for name in others]

    @cached_property
    def _as_measured(self) -> Scenario:
        is_band = isinstance(self.gate.within, Band)
        repeats = across_repeats(self.evidence.baseline_rows(self.metric, self.scope)) if is_band else None
        comparison = self.evidence.comparison(self.system, self.metric, self.scope)
        return Scenario(self._contrast, comparison, repeats.sd if repeats else None)

    @cached_property
    def _at_worst(self) -> Scenario | None:
        """None where nothing that bears on this gate is missing."""
        baseline = self.evidence.baseline_rows(self.metric, self.scope)
        if not (baseline.gaps or any(one.has_gaps for one in (self._contrast, *self._rivals))):
            return None
        # A rival's small p eases Holm's correction, so it counts only as far as the rival's own gaps cannot undo it.
        tests = len(self._rivals) + 1
        rivals = [
            1.0 if one.has_gaps and (one.at_worst.unknown or one.at_worst.gain <= 0) else one.at_worst.p(tests)
            for one in self._rivals
        ]
        sd = least_sd(baseline) if isinstance(self.gate.within, Band) else None
        return Scenario(self._contrast.at_worst, compare_among(self._contrast.at_worst, rivals), sd)

    @property
    def _at_best(self) -> Scenario:
        """A gap could also hide a wide spread of the baseline's repeats, so a band is taken to allow anything."""
        low, high = self._contrast.metric.limits or (0, 0)
        return Scenario(self._contrast.at_best, compare_among(self._contrast.at_best, []), high - low)

    def _shortfall(self, contrast: Contrast) -> tuple[str, str]:
        """Why some cases are no pairs, and what to do about it."""
        if contrast.coverage == 1:
            return "", ""
        if not contrast.due and CASE_ADDED in contrast.exclusions:
            return "all were added since the baseline", advice(CASE_CHANGED)
        where, steps = self.advisor.gaps(self.metric, *(side.gaps for side in contrast.shared))
        causes, all_steps = [where and f"evidence is missing {where}"], [steps]
        if unshared := contrast.unshared:
            causes.append(f"some cases stand on one side only ({listed(unshared)})")
            all_steps += map(advice, unshared)
        return ", and ".join(filter(None, causes)), ", and ".join(dict.fromkeys(filter(None, all_steps)))

    def _shortfall_elsewhere(self) -> tuple[str, str]:
        """Gaps outside the pairs still bear on the baseline's sd, and on the correction for several candidates."""
        if isinstance(self.gate.within, Band):
            gaps = self.evidence.baseline_rows(self.metric, self.scope).gaps
            where, steps = self.advisor.gaps(self.metric, {}, gaps)
            return f"evidence is missing {where}", steps
        return "another candidate lacks evidence", "supply it, or take that candidate out"
