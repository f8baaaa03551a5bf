"""The clauses that hold a candidate against the baseline."""

from scoregate.core.gates.gate import CaseRegressions
from scoregate.core.gates.thresholds import told_apart
from scoregate.core.gates.verdicts import Ruling
from scoregate.core.records.report import Comparison
from scoregate.core.stats.contrast import Contrast
from scoregate.core.stats.intervals import fewest_to_rely_on
from scoregate.core.stats.pairing import Pairing
from scoregate.core.stats.sample import ROUNDING, at_least
from scoregate.core.wording import counted, figure, roughly

_SHARE_OF_THE_RANGE = 0.05


def within(contrast: Contrast, tolerance: float) -> Ruling:
    if contrast.gain >= 0:
        return Ruling("pass", f"ahead by {figure(contrast.gain)}" if contrast.gain else "level with the baseline")
    passes = at_least(tolerance, -contrast.gain)
    loss, allowed = told_apart(-contrast.gain, tolerance, passes)
    return Ruling("pass" if passes else "fail", f"behind by {loss}, {'within' if passes else 'more than'} {allowed}")


def within_band(contrast: Contrast, k_sd: float, sd: float | None) -> Ruling:
    if sd is None:
        return Ruling("unknown", "the baseline has no two repeats to give an sd; run it with repeats")
    verdict, reason = within(contrast, k_sd * sd)
    return Ruling(verdict, f"{reason} (the baseline's sd is {figure(sd)})")


def within_noise(contrast: Contrast, comparison: Comparison, limit: float | None) -> Ruling:
    """Passes only where a loss above the limit is ruled out: no significant difference is not enough."""
    metric, sides = contrast.metric, (contrast.candidate, contrast.baseline)
    if limit is None:
        low, high = metric.limits or (0, 0)
        limit = _SHARE_OF_THE_RANGE * (high - low)
        # A baseline of 0.01 cannot lose 0.05, so that limit would let any collapse pass.
        if comparison.verdict == "worse" and abs(contrast.baseline.value - (low if metric.sign > 0 else high)) <= limit:
            return Ruling("fail", f"{comparison.reason}; to allow a loss at a value this poor, state a `limit`")
    fewest = fewest_to_rely_on(metric, contrast.settings.alpha)
    is_too_small = min(side.sample.independent for side in sides) < fewest
    loss = None if is_too_small else contrast.worst_loss(contrast.cautious_interval)
    if loss is not None and at_least(limit, loss):
        at_worst = f"at worst {figure(abs(loss))} {'behind' if loss > 0 else 'ahead'}"
        return Ruling("pass", f"a loss above {figure(limit)} is ruled out ({at_worst})")
    if comparison.verdict == "worse":
        return Ruling("fail", comparison.reason)
    doubt = f"{contrast.size} cannot rule out a loss above {figure(limit)}"
    if loss is not None:
        doubt += f" (it could be {figure(loss)})"
    if is_too_small:
        return Ruling("unknown", f"{doubt}; on a metric without bounds it takes {fewest} that are independent")
    needed = contrast.cases_to_decide(limit)
    more = (
        ("more labels" if metric.reducer == "corrected" else "more cases")
        + " on both sides" * (not contrast.settings.paired)
        if needed is None
        else f"about {roughly(needed):,} cases"
    )
    return Ruling("unknown", f"{doubt}; {more} would decide" + ", or use a fixed `within`" * contrast.settings.paired)


def better(comparison: Comparison, gain: float) -> Ruling:
    if comparison.verdict == "better":
        return Ruling("pass", comparison.reason)
    if comparison.verdict == "underpowered":
        side = "ahead" if gain > 0 else "not ahead"
        return Ruling(
            "unknown" if gain > 0 else "fail", f"{side}{', but' if gain > 0 else ', and'} {comparison.reason}"
        )
    return Ruling("fail", comparison.reason)


def few_regressions(contrast: Contrast, rule: CaseRegressions) -> Ruling:
    assert isinstance(contrast, Pairing)
    losses = -contrast.case_gains
    count = int(((losses > 0) & (losses >= rule.by - ROUNDING * max(1, rule.by))).sum())
    reason = f"{counted(count, 'case')} got worse by {figure(rule.by)} or more; the limit is {rule.at_most}"
    return Ruling("pass" if count <= rule.at_most else "fail", reason)
