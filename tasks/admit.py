"""Which calls a run makes: equal requests merged, cached ones dropped, the rest cut to the budget in key order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from scoregate.calls.cache import ReplyCache, request_key
from scoregate.calls.responses import Reply
from scoregate.scorers.asking import AskingScorer, Question

Replies = dict[str, dict[str, Any]]

_CHARACTERS_A_TOKEN = 4
_USUAL_REPLY_TOKENS = 100


@dataclass(frozen=True)
class CallEstimate:
    """`requests` is the sum of the next three. `cost` is rough, and None without a `price`."""

    requests: int
    cached: int
    calls: int
    over_budget: int
    cost: float | None


@dataclass(frozen=True)
class CallPlan:
    """One scorer's distinct requests. Those that an earlier scorer of the run sends count as cached."""

    keys: list[str]
    """The key of each question."""
    cached: list[str]
    calls: dict[str, str]
    left_out: list[str]

    @property
    def requests(self) -> int:
        return len(self.cached) + len(self.calls) + len(self.left_out)

    def estimate(self, scorer: AskingScorer, replies: Replies) -> CallEstimate:
        """A prompt has a token for four characters. A reply is as long as the cached ones, or else 100 tokens."""
        cost = None
        if scorer.price:
            counted = [tokens[1] for key in self.cached if key in replies and (tokens := Reply(replies[key]).tokens)]
            reply_tokens = fmean(counted) if counted else _USUAL_REPLY_TOKENS
            prompt_tokens = sum(map(len, self.calls.values())) / _CHARACTERS_A_TOKEN
            cost = scorer.price.of(prompt_tokens, reply_tokens * len(self.calls))
        return CallEstimate(self.requests, len(self.cached), len(self.calls), len(self.left_out), cost)


def plan_calls(
    scorers: Mapping[str, AskingScorer], questions: Mapping[str, Sequence[Question]], cache: ReplyCache, offline: bool
) -> tuple[dict[str, CallPlan], Replies]:
    """Each scorer's plan, and the replies that the cache holds."""
    plans: dict[str, CallPlan] = {}
    replies: Replies = {}
    planned: set[str] = set()
    for name, scorer in scorers.items():
        asked, endpoint = questions.get(name, ()), scorer.identity
        keys = [request_key(endpoint, question.request, question.sample) for question in asked]
        requests = {key: question.request for key, question in zip(keys, asked, strict=True)}
        replies |= cache.found([key for key in requests if key not in replies])
        cached = [key for key in requests if key in replies or key in planned]
        new = sorted(requests.keys() - cached)
        allowed = 0 if offline else scorer.budget.max_calls if scorer.budget else len(new)
        plans[name] = CallPlan(keys, cached, {key: requests[key] for key in new[:allowed]}, new[allowed:])
        planned.update(new[:allowed])
    return plans, replies
