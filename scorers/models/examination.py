"""The two rounds of the `claims` scorer on one case: its texts are split, and then their claims are checked."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal

from msgspec import Struct

from scoregate.calls.rounds import Request, Rounds, together
from scoregate.core.errors import quoted
from scoregate.core.records.measures import NO_CLAIMS, Measure, exclusion
from scoregate.scorers.models import verdicts
from scoregate.scorers.models.base import sampled, warn_if_unresolved
from scoregate.scorers.models.verdicts import JudgeVerdict

CLAIMS_A_REQUEST = 50

LEVELS = {
    "contradicted": "the passages show that it is false",
    "unsupported": "the passages do not settle it, or bear out only a part of it",
    "supported": "all of it follows from the passages",
}
_INDEXES = {level: index for index, level in enumerate(LEVELS)}

Share = Literal["faithfulness", "precision", "recall", "context_recall"]
SHARES: dict[Share, tuple[str, str]] = {
    "faithfulness": ("answer", "contexts"),
    "precision": ("answer", "reference"),
    "recall": ("reference", "answer"),
    "context_recall": ("reference", "contexts"),
}
"""Whose claims are checked, and against what."""

Texts = list[str] | Measure
"""Some texts or claims, or else the exclusion that says why there are none."""


def speaker(shares: Sequence[Share]) -> str:
    """Whom `has_claims` is about."""
    return "answer" if any(SHARES[share][0] == "answer" for share in shares) else "reference"


class Examination(Struct, frozen=True):
    """`request` is given some passages with the claims to check against them, or one passage to split."""

    scorer: str
    request: Callable[[Sequence[str], Sequence[str]], str]
    samples: int

    def measures(self, shares: Sequence[Share], texts: Mapping[str, Texts]) -> Rounds[dict[str, Measure]]:
        owners = [SHARES[share][0] for share in shares]
        splits = {owner: self._split_all(owner, texts[owner], owners.count(owner)) for owner in owners}
        claims = dict(zip(splits, (yield from together(*splits.values())), strict=True))
        found = yield from together(*(self._share(share, claims, texts) for share in shares))
        spoken = claims[speaker(shares)]
        has_claims = spoken if isinstance(spoken, Measure) else Measure(float(any(spoken)))
        return {metric: measure for some in found for metric, measure in some.items()} | {"has_claims": has_claims}

    def _split_all(self, owner: str, texts: Texts, checks: int) -> Rounds[list[list[str]] | Measure]:
        """The claims of each text."""
        if isinstance(texts, Measure):
            return texts
        each = yield from together(
            *(self._split(text, f"split-{owner}-{n}", checks) for n, text in enumerate(texts, 1))
        )
        failure = next((one for one in each if isinstance(one, JudgeVerdict)), None)
        return failure.excluded() if failure else [one for one in each if isinstance(one, list)]

    def _split(self, text: str, step: str, checks: int) -> Rounds[list[str] | JudgeVerdict]:
        if not text.strip():
            return []
        request = self.request([text], [])
        ((reply, failure, message),) = yield [Request(request, step=step, follow_ups=checks * self.samples)]
        found = verdicts.read_claims(reply, request) if reply else JudgeVerdict(None, message, failure)
        if isinstance(found, JudgeVerdict):
            warn_if_unresolved(self.scorer, found)
        return found

    def _share(
        self, share: Share, claims: Mapping[str, list[list[str]] | Measure], texts: Mapping[str, Texts]
    ) -> Rounds[dict[str, Measure]]:
        """Of several references, the one that is met best counts."""
        metrics = [share, *("all_supported", "contradicted") * (share == "faithfulness")]
        lists, passages = claims[SHARES[share][0]], texts[SHARES[share][1]]
        if isinstance(passages, Measure) and passages.excluded == "no_reference":
            return dict.fromkeys(metrics, passages)
        if isinstance(lists, Measure) or not any(lists):
            return dict.fromkeys(metrics, lists if isinstance(lists, Measure) else exclusion(NO_CLAIMS))
        if isinstance(passages, Measure):
            return dict.fromkeys(metrics, passages)
        checks = (self._check_all(some, passages, f"{share}-{n}") for n, some in enumerate(lists, 1) if some)
        each = yield from together(*checks)
        for claim, verdict in (pair for checked in each for pair in checked):
            if verdict.level is None:
                return dict.fromkeys(metrics, verdict.excluded(f"for the claim {quoted(claim)}, "))
        best = max(map(_measures, each), key=lambda measures: measures[0].numerator or 0)
        return dict(zip(metrics, best, strict=False))

    def _check_all(self, claims: list[str], passages: list[str], step: str) -> Rounds[list[tuple[str, JudgeVerdict]]]:
        if not any(map(str.strip, passages)):
            return [(claim, JudgeVerdict(_INDEXES["unsupported"], "The answer is empty.")) for claim in claims]
        groups = (claims[start : start + CLAIMS_A_REQUEST] for start in range(0, len(claims), CLAIMS_A_REQUEST))
        found = yield from together(*(self._check(some, passages, f"{step}-{n}") for n, some in enumerate(groups, 1)))
        return list(zip(claims, (verdict for some in found for verdict in some), strict=True))

    def _check(self, claims: list[str], passages: list[str], step: str) -> Rounds[list[JudgeVerdict]]:
        request = self.request(passages, claims)
        samples = [
            verdicts.read_numbered(reply, _INDEXES, len(claims), request)
            if reply
            else [JudgeVerdict(None, message, failure)] * len(claims)
            for reply, failure, message in (yield sampled(request, self.samples, step))
        ]
        for sample in samples:
            warn_if_unresolved(self.scorer, max(sample, key=lambda verdict: verdict.level is None))
        return [verdicts.lower_median(of_a_claim, len(LEVELS)) for of_a_claim in zip(*samples, strict=True)]


def _measures(checked: Sequence[tuple[str, JudgeVerdict]]) -> list[Measure]:
    """The share that is supported, whether all are, and whether any is contradicted."""
    levels = [list(LEVELS)[verdict.level or 0] for _, verdict in checked]
    # A claim is the model's text, and must not pass for a line of ours.
    lines = (
        " ".join(f"{level}: {claim} {f'({verdict.detail})' if verdict.detail else ''}".split())
        for level, (claim, verdict) in zip(levels, checked, strict=True)
    )
    share = levels.count("supported") / len(levels)
    return [
        Measure(share, detail="\n".join(lines)),
        Measure(float(share == 1)),
        Measure(float("contradicted" in levels)),
    ]
