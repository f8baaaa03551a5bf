"""Which calls a run makes: equal requests merged, cached ones dropped, the rest cut to the budget in key order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from scoregate.scorers.asking import AskingScorer

_CHARACTERS_A_TOKEN = 4
_USUAL_REPLY_TOKENS = 100


@dataclass(frozen=True)
class CallPlan:
    """One scorer's distinct requests, as keys. Those that an earlier scorer of the run sends count as cached."""

    cached: pl.DataFrame
    calls: pl.DataFrame
    """With the `shard` that holds the text of each."""
    left_out: pl.DataFrame

    @property
    def requests(self) -> int:
        return self.cached.height + self.calls.height + self.left_out.height

    def cost(self, scorer: AskingScorer) -> float | None:
        """Rough: a prompt has a token for four characters, and a reply is as long as the cached ones, or 100 tokens."""
        if not scorer.price:
            return None
        reply_tokens = self.cached.select(pl.col("output").mean().fill_null(_USUAL_REPLY_TOKENS)).item()
        return scorer.price.of(
            int(self.calls["characters"].sum()) / _CHARACTERS_A_TOKEN, reply_tokens * self.calls.height
        )


def admit(scorers: Mapping[str, AskingScorer], requests: Sequence[pl.DataFrame]) -> dict[str, CallPlan]:
    """`requests` are those of each shard, after its first round."""
    everything = pl.concat(rows.with_columns(shard=pl.lit(number, pl.Int64)) for number, rows in enumerate(requests))
    plans, planned = {}, everything["key"].clear()
    for name, scorer in scorers.items():
        own = everything.filter(scorer=name).unique("key", keep="first").sort("key")
        is_cached = pl.col("has_reply") | pl.col("key").is_in(planned.implode())
        new = own.filter(~is_cached)
        allowed = min(new["failure"].null_count(), scorer.budget.max_calls if scorer.budget else new.height)
        plans[name] = CallPlan(own.filter(is_cached), new[:allowed].sort("shard", "key"), new[allowed:])
        planned = pl.concat([planned, new["key"][:allowed]])
    return plans
