"""What a pairing shows: better, worse, or too little to tell."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from scoregate.core.records.report import Comparison, Finding
from scoregate.core.stats.pairing import Pairing
from scoregate.core.stats.significance import fewest_to_tell, holm
from scoregate.core.wording import counted, figure, listed

Key = TypeVar("Key")


def compare(pairings: Mapping[Key, Pairing], *, shield_losses: bool = False) -> dict[Key, Comparison]:
    """One family of tests under Holm's correction.

    Among candidates only a gain must survive the correction, so that adding a candidate never hides another's loss.
    With `shield_losses`, for the slices or metrics of one system, a loss must survive it too.
    """
    ps = [pairing.p(len(pairings)) for pairing in pairings.values()]
    return {
        key: _concluded(pairing, p, adjusted, len(pairings), shield_losses)
        for (key, pairing), p, adjusted in zip(pairings.items(), ps, holm(ps), strict=True)
    }


def compare_among(pairing: Pairing, other_ps: Sequence[float], *, shield_losses: bool = False) -> Comparison:
    """One test of a family in which the others have these p-values."""
    tests = len(other_ps) + 1
    return _concluded(pairing, pairing.p(tests), holm([pairing.p(tests), *other_ps])[0], tests, shield_losses)


def _concluded(pairing: Pairing, p: float, adjusted: float, tests: int, shield_losses: bool) -> Comparison:
    if pairing.unknown:
        reason = pairing.unknown + (f" ({listed(pairing.exclusions)})" if pairing.exclusions else "")
        return Comparison(verdict="unknown", reason=reason, coverage=pairing.coverage, excluded=pairing.exclusions)
    corrected = pairing.gain > 0 or shield_losses
    verdict, reason = _finding(pairing, adjusted if corrected else p, tests if corrected else 1)
    wins, losses = int((pairing.case_gains > 0).sum()), int((pairing.case_gains < 0).sum())
    return Comparison(
        delta=pairing.delta,
        interval=pairing.interval,
        wins=wins,
        losses=losses,
        ties=pairing.pairs - wins - losses,
        p=p,
        p_adjusted=adjusted,
        verdict=verdict,
        reason=reason,
        pairs=pairing.pairs,
        coverage=pairing.coverage,
        excluded=pairing.exclusions,
        unstable=pairing.unstable,
        noise_floor=pairing.noise_floor,
    )


def _finding(pairing: Pairing, p: float, tests: int) -> tuple[Finding, str]:
    alpha, differing = pairing.settings.alpha, pairing.differing
    if not differing:
        return "identical", f"none of {counted(pairing.pairs, 'case')} differs"
    if differing < (needed := fewest_to_tell(alpha / tests)):
        verb = "differs" if differing == 1 else "differ"
        return "underpowered", f"only {counted(differing, 'case')} {verb}, and it takes {needed} to tell"
    evidence = f"p = {p:.2g}" + (f", corrected for {tests} tests" if tests > 1 else "")
    if p < alpha and pairing.gain:
        finding: Finding = "better" if pairing.gain > 0 else "worse"
        return finding, f"{finding} by {figure(abs(pairing.delta))} over {counted(pairing.pairs, 'case')} ({evidence})"
    low, high = pairing.interval or (None, None)
    allowed = "any change" if low is None or high is None else f"a change from {figure(low)} to {figure(high)}"
    return "no_difference", f"no difference is shown ({evidence}), but the data still allows {allowed}"
