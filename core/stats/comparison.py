"""What a contrast shows: better, worse, or too little to tell."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from scoregate.core.records.report import Comparison, Finding, Interval
from scoregate.core.stats.contrast import Contrast
from scoregate.core.stats.intervals import z_score
from scoregate.core.stats.pairing import Pairing
from scoregate.core.stats.sample import MIN_COVERAGE, at_least
from scoregate.core.stats.significance import holm
from scoregate.core.wording import figure, listed

Key = TypeVar("Key")

_WORTH_MORE_DRAWS = 0.01


def compare(contrasts: Mapping[Key, Contrast], *, shield_losses: bool = False) -> dict[Key, Comparison]:
    """One family of tests under Holm's correction.

    Among candidates only a gain must survive the correction, so that adding a candidate never hides another's loss.
    With `shield_losses`, for the slices or metrics of one system, a loss must survive it too.
    """
    return _family(contrasts, [one.p(len(contrasts)) for one in contrasts.values()], shield_losses)


def compare_slices(contrasts: Mapping[Key, Contrast]) -> dict[Key, Comparison]:
    known = {key: one for key, one in contrasts.items() if not one.unknown}
    found = _family(known, [_p_among_many(one, len(known)) for one in known.values()], shield_losses=True)
    return {key: found.get(key) or compare_among(one, []) for key, one in contrasts.items()}


def compare_among(contrast: Contrast, other_ps: Sequence[float], *, shield_losses: bool = False) -> Comparison:
    """One test of a family in which the others have these p-values."""
    tests = len(other_ps) + 1
    return _concluded(contrast, contrast.p(tests), holm([contrast.p(tests), *other_ps])[0], tests, shield_losses)


def wins(pairs: Iterable[tuple[str, str, Pairing]], tests: int) -> list[tuple[str, str]]:
    """The winner and the loser of each pair that differs. All are one family, whichever side leads.

    A pair with too much missing evidence has no winner, but still counts in the correction.
    """
    leads, ps, alpha = [], [], 0.0
    for one, other, pairing in pairs:
        alpha, p = pairing.settings.alpha, 1.0
        if not pairing.unknown and pairing.gain and at_least(pairing.coverage, MIN_COVERAGE):
            # A p below alpha over all tests survives at any place in Holm's order, so its exact value is not needed.
            p = pairing.p_at_most if pairing.p_at_most * tests < alpha else _p_among_many(pairing, tests)
            p = max(p, 2.0 ** (1 - pairing.differing))
        leads.append((one, other) if p == 1 or pairing.gain > 0 else (other, one))
        ps.append(p)
    return [lead for lead, adjusted in zip(leads, holm(ps), strict=True) if adjusted < alpha]


def _p_among_many(contrast: Contrast, tests: int) -> float:
    """The tests may be hundreds, so only a small p gets the many draws that so many call for."""
    return contrast.p() if contrast.p() > _WORTH_MORE_DRAWS else contrast.p(tests)


def _family(contrasts: Mapping[Key, Contrast], ps: Sequence[float], shield_losses: bool) -> dict[Key, Comparison]:
    return {
        key: _concluded(contrast, p, adjusted, len(contrasts), shield_losses)
        for (key, contrast), p, adjusted in zip(contrasts.items(), ps, holm(ps), strict=True)
    }


def _concluded(contrast: Contrast, p: float, adjusted: float, tests: int, shield_losses: bool) -> Comparison:
    coverage, excluded = contrast.coverage, contrast.exclusions
    if contrast.unknown:
        reason = "; ".join(
            filter(None, (contrast.unknown + f" ({listed(excluded)})" * bool(excluded), contrast.advice))
        )
        return Comparison(verdict="unknown", reason=reason, coverage=coverage, excluded=excluded)
    corrected = contrast.gain > 0 or shield_losses
    verdict, reason, interval = _finding(contrast, adjusted if corrected else p, tests if corrected else 1)
    return Comparison(
        delta=contrast.delta,
        interval=interval,
        p=p,
        p_adjusted=adjusted,
        verdict=verdict,
        reason=reason,
        coverage=coverage,
        excluded=excluded,
        **contrast.counts,
    )


def _finding(contrast: Contrast, p: float, tests: int) -> tuple[Finding, str, Interval | None]:
    alpha = contrast.settings.alpha
    if contrast.is_identical:
        return "identical", f"none of {contrast.size} differs", contrast.interval
    if too_few := contrast.too_few(alpha / tests):
        reason, least_p = too_few
        return "underpowered", reason, _in_step_with(max(p, least_p * tests), contrast)
    evidence, interval = (
        f"p = {p:.2g}" + (f", corrected for {tests} tests" if tests > 1 else ""),
        _in_step_with(p, contrast),
    )
    if p < alpha and contrast.gain:
        finding: Finding = "better" if contrast.gain > 0 else "worse"
        return finding, f"{finding} by {figure(abs(contrast.delta))} over {contrast.size} ({evidence})", interval
    low, high = interval or (None, None)
    allowed = "any change" if low is None or high is None else f"a change from {figure(low)} to {figure(high)}"
    return "no_difference", f"no difference is shown ({evidence}), but the data still allows {allowed}", interval


def _in_step_with(p: float, contrast: Contrast) -> Interval | None:
    """The interval, which holds 0 exactly where the test finds nothing.

    On few cases, or under a correction, the two can disagree. Then the end towards 0 is the test's own (Miettinen
    1976), but no further from 0 than the other end.
    """
    interval, delta, alpha = contrast.interval, contrast.delta, contrast.settings.alpha
    if interval is None:
        return None
    low, high = interval
    holds_zero = (low is None or low <= 0) and (high is None or high >= 0)
    if holds_zero == (p >= alpha or not delta):
        return interval
    is_above = (delta or low or 0) > 0
    far = high if is_above else low
    shrunk = 1 - z_score(alpha) / z_score(min(max(p, 1e-15), 1 - 1e-9))
    near = delta * shrunk if far is None or abs(delta * shrunk) < abs(far) else -far
    return (near, far) if is_above else (far, near)
