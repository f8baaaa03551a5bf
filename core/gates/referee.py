"""Applies a suite's gates to one candidate."""

from collections.abc import Iterator, Sequence, Set
from functools import cached_property
from itertools import product, starmap

import polars as pl
from msgspec import Struct, field
from msgspec.structs import replace

from scoregate.core.gates.contest import Contest
from scoregate.core.gates.gaps import Advisor
from scoregate.core.gates.gate import Gate
from scoregate.core.gates.thresholds import Bar, told_apart
from scoregate.core.gates.unfit import UnfitInputs
from scoregate.core.gates.verdicts import Ruling, all_of, any_of
from scoregate.core.records.report import Comparison, GateResult, Place
from scoregate.core.stats.comparison import compare, compare_among
from scoregate.core.stats.contrast import Contrast
from scoregate.core.stats.evidence import Evidence, Side
from scoregate.core.stats.filling import reach
from scoregate.core.stats.sample import at_least
from scoregate.core.stats.significance import fewest_to_tell
from scoregate.core.wording import counted

_MIN_JUDGED, _TOO_RARE_FOR_LUCK = 0.8, 0.001
_JUDGE_MORE = "judge more items, or use `convention: trec`"
_NO_SUCH_COLUMN = "no case of the baseline has this column; record the baseline again"


class Rules(Struct, frozen=True):
    """The gates, and what they need to know beside the figures."""

    gates: Sequence[Gate] = ()
    opaque: Set[str] = frozenset()
    """The metrics of opaque scorers."""
    relative: Set[str] = frozenset()
    """The metrics that are scored against the baseline's outputs, such as a win rate."""
    looks: int | None = None
    """How often the held-out cases have been scored, this run included; None if it scored none."""
    inputs: UnfitInputs = field(default_factory=UnfitInputs)
    no_baseline: str = "the suite names no baseline; add `baseline:`"
    advisor: Advisor = field(default_factory=Advisor)
    unlike_sides: str | None = None
    """Why two unpaired sides are no samples of the same cases."""


class Referee(Struct, frozen=True, dict=True):
    evidence: Evidence
    side: Side
    rules: Rules

    def results(self) -> list[GateResult]:
        return list(map(self._result, self.rules.gates))

    def _result(self, gate: Gate) -> GateResult:
        verdict, reason = self._gate(gate)
        result = GateResult(gate=str(gate), verdict=verdict, reason=reason, metric=gate.metric)
        places = list(dict.fromkeys(self._places(gate, None, False, verdict == "pass")))
        return result if places == result.places else result.model_copy(update={"decided_in": places})

    def _places(self, gate: Gate, scope: str | None, sweeping: bool, has_passed: bool) -> Iterator[Place]:
        """All that a passed gate names. Of any other, the metrics and slices in which it does not hold."""
        scopes = {gate.slice or scope: sweeping and not gate.slice}
        if gate.slices and not has_passed:
            rulings = self._in_each_slice(gate)
            overall = self._in_scope(gate, None, False)
            behind = [name for name, one in rulings.items() if one.verdict != "pass" and one != overall]
            behind.sort(key=lambda name: rulings[name].verdict != "fail")
            scopes = ({} if overall.verdict == "pass" and behind else {None: False}) | dict.fromkeys(behind, True)
        for name, is_swept in scopes.items():
            if gate.needs_a_metric and gate.metric:
                yield Place(metric=gate.metric, slice=name)
            for alternative in gate.alternatives:
                yield from self._places(alternative, name, is_swept, has_passed)

    def _gate(self, gate: Gate, scope: str | None = None, sweeping: bool = False) -> Ruling:
        """`sweeping` marks a slice that is looked at only because the gate says `slices: all`."""
        if gate.slice or not gate.slices:
            return self._in_scope(gate, gate.slice or scope, sweeping and not gate.slice)
        overall = self._in_scope(gate, None, False)
        rulings = self._in_each_slice(gate)
        if all(ruling.verdict == "pass" for ruling in (overall, *rulings.values())):
            holds = "no loss is proven in" if gate.within == "noise" else "it also holds in"
            return Ruling("pass", f"{overall.reason}; {holds} {counted(len(rulings), 'slice')}")
        own = {name: one for name, one in rulings.items() if gate.within != "noise" or one != overall}
        return all_of([overall, *(Ruling(verdict, f"in {name}: {why}") for name, (verdict, why) in own.items())])

    def _in_each_slice(self, gate: Gate) -> dict[str, Ruling]:
        rulings = {name: self._in_scope(gate, name, True) for name in self._slices_with_cases(gate)}
        for name in self._slices_hidden_in_the_baseline(gate, rulings.keys()):
            rulings[name] = all_of([Ruling("unknown", _NO_SUCH_COLUMN), rulings[name]])
        return rulings | self._vanished_slices(gate, rulings.keys())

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
        """Where unjudged items are dropped, junk costs nothing. So a pass must also hold with them counted."""
        rulings = self._clauses(gate, metric, scope, sweeping)
        if all_of(rulings).verdict != "pass":
            return rulings
        if doubt := self._doubt_about_the_inputs(gate, metric, scope):
            return [Ruling("unknown", doubt)]
        if not self.evidence.metrics[metric].judged_share:
            return rulings
        if (strictly := all_of(self._strict._clauses(gate, metric, scope, sweeping))).verdict != "pass":
            doubt = f"with unjudged items counted as not relevant, it gives: {strictly.reason}"
            return [Ruling("unknown", f"{doubt}; {_JUDGE_MORE}")]
        return rulings

    @cached_property
    def _strict(self) -> "Referee":
        return replace(self, evidence=self.evidence.strict)

    def _clauses(self, gate: Gate, metric: str, scope: str | None, sweeping: bool) -> list[Ruling]:
        rulings = []
        if sweeping and gate.within == "noise":
            rulings.append(self._no_proven_loss(gate, metric, scope))
            gate = gate.model_copy(update={"not_worse_than": None, "within": None})
            if not gate.needs_a_metric:
                return rulings
        if doubt := self._why_unknown(metric, scope):
            return [*rulings, Ruling("unknown", doubt)]
        clauses = [*self._thresholds(gate, metric, scope), *self._comparisons(gate, metric, scope, sweeping)]
        if doubt := self._too_few_judged(gate, metric, scope):
            clauses = [Ruling("unknown", doubt) if ruling.verdict == "pass" else ruling for ruling in clauses]
        return rulings + clauses

    def _why_unknown(self, metric: str, scope: str | None) -> str | None:
        if metric not in self.evidence.metrics:
            return f"no output gave anything to measure {metric} by"
        if metric in self.rules.opaque:
            return "the scorer is opaque: nothing would show a change in its rules; give it a `version`"
        summary, rows = (
            self.evidence.summary(self.side, metric, scope),
            self.evidence.rows(self.side, metric, scope),
        )
        if not summary.cases and rows.gaps:
            return "no case was measured {}; {}".format(*self.rules.advisor.gaps(metric, rows.gaps))
        return summary.unknown

    def _doubt_about_the_inputs(self, gate: Gate, metric: str, scope: str | None) -> str | None:
        if not (inputs := self.rules.inputs):
            return None
        rows = self.evidence.rows(self.side, metric, scope)
        if doubt := inputs.wrongly_excused(rows, scope and scope.partition("=")[0], gate.min_coverage):
            return doubt
        grounds = self._grounds(gate, metric, scope) if inputs.stale_outputs else ()
        return next(filter(None, starmap(inputs.too_stale, grounds)), None)

    def _grounds(self, gate: Gate, metric: str, scope: str | None) -> Iterator[tuple[Side, pl.Series]]:
        """Whose outputs a gate that has passed rests on, and in which cases."""
        evidence, own = self.evidence, self.side
        both = [own, *filter(None, [evidence.baseline])]
        if gate.at_least is not None or gate.at_most is not None:
            sides = both if metric in self.rules.relative else [own]
            yield from product(sides, evidence.cases_behind(own, metric, scope))
        if gate.compares and evidence.settings.paired:
            yield from product(both, [evidence.pairs(own.system, metric, scope)])
        elif gate.compares:
            yield from ((side, cases) for side in both for cases in evidence.cases_behind(side, metric, scope))

    def _too_few_judged(self, gate: Gate, metric: str, scope: str | None) -> str | None:
        is_floor_alone = not gate.compares and gate.at_most is None
        if (name := self.evidence.metrics[metric].judged_share) is None or (is_floor_alone and gate.min_judged is None):
            return None
        needed = _MIN_JUDGED if gate.min_judged is None else gate.min_judged
        rows = self.evidence.rows(self.side, name, scope)
        measured_alone = gate.min_coverage is not None or not rows.gaps
        share = (self.evidence.summary(self.side, name, scope).value or 0) if measured_alone else reach(rows)[0]
        if at_least(share, needed):
            return None
        found, wanted = told_apart(share, needed, False)
        cause = f"{name} {'is' if measured_alone else 'may be as low as'} {found}, below min_judged {wanted}"
        return f"{cause}, and unjudged items cost nothing under this convention; {_JUDGE_MORE}"

    def _thresholds(self, gate: Gate, metric: str, scope: str | None) -> Iterator[Ruling]:
        value = self.evidence.summary(self.side, metric, scope).value
        assert value is not None
        for bar, is_floor in ((gate.at_least, True), (gate.at_most, False)):
            if bar is not None:
                rows, rule = self.evidence.rows(self.side, metric, scope), Bar(bar, is_floor, gate.min_coverage)
                yield rule.met_for_sure(rows, self.evidence.settings) if gate.confident else rule.met(value, rows)

    def _comparisons(self, gate: Gate, metric: str, scope: str | None, sweeping: bool) -> list[Ruling]:
        if not gate.compares:
            return []
        if self.evidence.baseline is None:
            return [Ruling("unknown", self.rules.no_baseline)]
        if self.rules.unlike_sides:
            return [Ruling("unknown", self.rules.unlike_sides)]
        # A slice that was added since the baseline has nothing to be compared with, and takes the overall ruling.
        is_new = (
            sweeping
            and self.rules.advisor.narrowed_by is None
            and not self.evidence.contrast(self.side.system, metric, scope).due
        )
        contest = Contest(self.evidence, self.side.system, metric, None if is_new else scope, gate, self.rules.advisor)
        return contest.rulings()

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
            for name in self.evidence.roster.slices
            if any(len(self.evidence.rows(self.side, metric, name).scorable) for metric in metrics if metric)
        ]

    def _slices_hidden_in_the_baseline(self, gate: Gate, present: Set[str]) -> list[str]:
        """An unpaired baseline that lacks a column has its slices all the same. They only look new."""
        roster, compares = self.evidence.roster, any(one.compares for one in gate.family())
        known = set(roster.of_baseline.columns.values())
        return [name for name in present if compares and roster.columns[name] not in known]

    def _vanished_slices(self, gate: Gate, present: Set[str]) -> dict[str, Ruling]:
        """Those in which only the baseline has anything to score. Without pairs, a rare one may have gone by luck."""
        evidence, system, roster = self.evidence, self.side.system, self.evidence.roster
        fewest = self._fewest_for_a_loss if gate.within == "noise" else 1
        compared = {one.metric for one in gate.family() if one.compares}
        metrics = [one for one in evidence.metrics if one in compared and not evidence.incomparable(system, one)]
        rulings, advice = {}, "find its cases and their gold, or record the baseline again"
        for name in (name for name in roster.of_baseline.former_slices if name not in present):
            size = max((evidence.contrast(system, metric, name).due for metric in metrics), default=0)
            by_luck = 0 if evidence.settings.paired else (1 - size / roster.of_baseline.own_cases) ** roster.own_cases
            if size >= fewest and by_luck < _TOO_RARE_FOR_LUCK:
                rulings[name] = Ruling(
                    "unknown", f"the baseline has {counted(size, 'case')} and this run none; {advice}"
                )
        return rulings

    def _no_proven_loss(self, gate: Gate, metric: str, scope: str | None) -> Ruling:
        """A slice that proves nothing has the clause's overall ruling, so under `any` it cannot pass by itself."""
        test = self._slice_tests.get((metric, scope))
        if test and test.verdict == "worse":
            return Ruling("fail", test.reason)
        if doubt := self._hidden_loss(gate, metric, scope):
            return doubt
        alone = gate.model_copy(update=dict.fromkeys(("at_least", "at_most", "better_than", "case_regressions")))
        return all_of(self._clauses(alone, metric, None, False))

    def _hidden_loss(self, gate: Gate, metric: str, scope: str | None) -> Ruling | None:
        """Whether the slice's cases that are no pairs could prove a loss, or its figure could not show one."""
        if metric not in self.evidence.metrics or self.evidence.incomparable(self.side.system, metric):
            return None
        contest = Contest(self.evidence, self.side.system, metric, scope, gate, self.rules.advisor)
        if gate.min_coverage is None and (doubt := self._loss_in_the_gaps(metric, scope)):
            return Ruling("unknown", doubt)
        if too_few := contest.too_few_for_a_pass(self._fewest_for_a_loss):
            return too_few
        contrast = self.evidence.contrast(self.side.system, metric, scope)
        cause = contrast.at_worst.unknown if contrast.due >= self._fewest_for_a_loss else None
        own = self.evidence.rows(self.side, metric, scope).scorable.case_count
        if (option := self.rules.advisor.narrowed_by) and contrast.due < self._fewest_for_a_loss <= own:
            cause = (
                f"{option} left the baseline {counted(contrast.due, 'case')}; record it again from a run of all cases"
            )
        return Ruling("unknown", f"no loss could show, since {cause}") if cause else None

    @property
    def _fewest_for_a_loss(self) -> int:
        return fewest_to_tell(self.evidence.settings.alpha)

    def _loss_in_the_gaps(self, metric: str, scope: str | None) -> str | None:
        """Whether some filling of the missing evidence would prove a loss in this slice."""
        family = self._slice_contrasts
        contrast = family.get((metric, scope))
        if contrast is None or contrast.at_worst.unknown or contrast.at_worst.gain >= 0 or not self._slices_have_gaps:
            return None
        # A small p in another slice eases Holm's correction for this one, so each is taken at its smallest.
        others = [
            min(one.at_worst.p(len(family)), one.at_best.p(len(family)))
            for one in family.values()
            if one is not contrast
        ]
        if (at_worst := compare_among(contrast.at_worst, others, shield_losses=True)).verdict != "worse":
            return None
        where, steps = self.rules.advisor.gaps(metric, *(side.gaps for side in contrast.shared))
        cause = f"evidence is missing {where or 'in other slices'}"
        return f"{cause}, and at worst that gives: {at_worst.reason}; {steps or 'supply it'}"

    @cached_property
    def _slices_have_gaps(self) -> bool:
        return any(contrast.has_gaps for contrast in self._slice_contrasts.values())

    @cached_property
    def _slice_tests(self) -> dict[tuple[str, str | None], Comparison]:
        return compare({key: one for key, one in self._slice_contrasts.items() if one.coverage}, shield_losses=True)

    @cached_property
    def _slice_contrasts(self) -> dict[tuple[str, str | None], Contrast]:
        """Every slice that `within: noise` tests for this system. They make one family."""
        evidence, system = self.evidence, self.side.system
        sweeps = (one for gate in self.rules.gates for one in gate.family() if one.slices)
        swept = {one.metric for gate in sweeps for one in gate.family() if one.within == "noise"} - self.rules.opaque
        contrasts: dict[tuple[str, str | None], Contrast] = {
            (metric, name): evidence.contrast(system, metric, name)
            for metric in evidence.metrics
            if metric in swept and not evidence.incomparable(system, metric)
            for name in evidence.roster.slices
        }
        return {key: contrast for key, contrast in contrasts.items() if contrast.at_worst.coverage}
