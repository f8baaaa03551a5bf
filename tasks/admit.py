"""Which calls a run makes: equal requests merged, cached ones dropped, and whole cases while the budget lasts."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property

import polars as pl
from msgspec import Struct

from scoregate.calls.replies import CHARACTERS_A_TOKEN, USUAL_REPLY_TOKENS
from scoregate.scorers.asking import AskingScorer
from scoregate.tasks.score.judging import IS_OPEN

_ROUNDING = 1e-9
_IS_SPENT = pl.col("is_admitted") & (pl.col("has_reply") | pl.col("failure").eq_missing("judge_failed"))


class Account(Struct, frozen=True, dict=True):
    """One judge's distinct requests, in the order of their cases' turns, and what it has spent on them."""

    judge: AskingScorer
    requests: pl.DataFrame
    """`is_admitted` marks those that this run, in any of its attempts, has admitted for this judge."""

    @property
    def spent(self) -> pl.DataFrame:
        return self.requests.filter(_IS_SPENT)

    @property
    def open(self) -> pl.DataFrame:
        return self.requests.filter(IS_OPEN)

    def cost(self, requests: pl.DataFrame) -> float | None:
        """With an estimate for those whose tokens are not counted. A follow-up is taken to cost the same again."""
        total = (self._cost * (1 + pl.col("follow_ups") * IS_OPEN)).sum()
        return None if self.judge.price is None else float(requests.select(total).item())

    def affordable(self, share: float = 1.0, most_calls: float = math.inf) -> pl.DataFrame:
        """The open requests of the cases that fit, with their follow-ups, into this share of the money that is left."""
        if (budget := self.judge.budget) is None:
            return self.open
        calls = IS_OPEN.cast(pl.Int64) + pl.col("follow_ups")
        calls_left = math.inf if budget.max_calls is None else budget.max_calls - self.spent.height
        fits = [self._up_to_the_case(calls) <= min(calls_left, most_calls)]
        if budget.max_cost is not None:
            left = budget.max_cost * (1 + _ROUNDING) - (self.cost(self.spent.filter("has_reply")) or 0)
            fits.append(self._up_to_the_case(calls * self._cost) <= left * share)
        return self.requests.filter(IS_OPEN, *fits)

    def next_calls(self) -> pl.DataFrame:
        """A cost is known only afterwards, so `max_cost` is spent in waves.

        Each plans to spend half of what is left, and makes no more calls than there are replies to go by.
        """
        affordable, budget = self.affordable(), self.judge.budget
        if budget is None or budget.max_cost is None or affordable.is_empty():
            return affordable
        wave = self.affordable(0.5, most_calls=int(self.requests["has_reply"].sum()))
        return wave if wave.height else affordable.filter(turn=pl.col("turn").first())

    def _up_to_the_case(self, amount: pl.Expr) -> pl.Expr:
        """For each request, the sum over its own case and all earlier ones."""
        sums = self.requests.select("turn", amount.cum_sum().alias("sum"))
        return pl.lit(sums.select(pl.col("sum").max().over("turn")).to_series())

    @cached_property
    def _cost(self) -> pl.Expr:
        """Of one request. Until tokens have been counted, a prompt has one for four characters, and a reply 100."""
        counted = self.requests.drop_nulls("input")
        given, made, characters = counted.select(pl.col("input", "output", "characters").sum()).row(0)
        rate = given / characters if counted.height else 1 / CHARACTERS_A_TOKEN
        prompt = pl.col("input").cast(pl.Float64).fill_null(pl.col("characters") * rate)
        reply = pl.col("output").cast(pl.Float64).fill_null(made / counted.height if given else USUAL_REPLY_TOKENS)
        return prompt * (self.judge.cost(1, 0) or 0) + reply * (self.judge.cost(0, 1) or 0)


def account_of(name: str, judge: AskingScorer, requests: pl.DataFrame, admitted: pl.DataFrame) -> Account:
    """A request that several cases share belongs to the first, with all their follow-ups."""
    own = requests.filter(scorer=name).sort("turn", "key", maintain_order=True)
    own = own.with_columns(pl.col("follow_ups").sum().over("key"))
    is_admitted = pl.col("key").is_in(admitted.filter(scorer=name)["key"].implode())
    return Account(judge, own.unique("key", keep="first", maintain_order=True).with_columns(is_admitted=is_admitted))


def accounts(
    judges: Mapping[str, AskingScorer], requests: pl.DataFrame, admitted: pl.DataFrame
) -> Iterator[tuple[str, Account]]:
    """What an earlier judge can afford to send, a later one with the same request takes as answered."""
    for name, judge in judges.items():
        yield name, (account := account_of(name, judge, requests, admitted))
        is_taken = pl.col("key").is_in(account.affordable()["key"].implode())
        requests = requests.with_columns(pl.col("has_reply") | is_taken)
