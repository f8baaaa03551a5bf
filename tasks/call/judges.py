"""Answers the judges' questions, round after round: from the cache where it can, and else by calls."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from scoregate.calls.cache import ReplyCache
from scoregate.calls.failures import Streak
from scoregate.calls.rounds import Answer
from scoregate.core.errors import OUT_OF_MEMORY, RunError
from scoregate.core.progress import Progress
from scoregate.core.records.run import JudgeUsage
from scoregate.core.store.folder import Folder
from scoregate.scorers.asking import AskingScorer
from scoregate.tasks.admit import account_of, accounts
from scoregate.tasks.call.lanes import Callers, Lane, call_model
from scoregate.tasks.call.ledger import KEYS, Ledger
from scoregate.tasks.call.usage import usage_of
from scoregate.tasks.engine import Engine, Inline, Lost, Needs, meets
from scoregate.tasks.engine.mapper import Mapper
from scoregate.tasks.engine.shards import Shard
from scoregate.tasks.score.judging import IS_OPEN, OUTCOMES, REQUESTS, Cached, JudgeJob, judge
from scoregate.tasks.score.scoring import Scoring

_OFFLINE = Answer(None, "judge_bundle_missing", "the run is offline, and the cache holds no reply")
_OVER_BUDGET = Answer(None, "budget_exhausted", "the run's `budget` does not reach to this case")


def hear_judges(
    scoring: Scoring,
    shards: Sequence[Shard],
    cache: Folder,
    ledger: Ledger,
    offline: bool,
    engine: Engine,
    progress: Progress,
) -> dict[str, JudgeUsage]:
    """Finishes every shard, and returns what each scorer used."""
    rounds = _Rounds(scoring, shards, ReplyCache(cache), ledger, engine, progress)
    rounds.hear(range(len(shards)), _OFFLINE if offline else None)
    while unfinished := rounds.requests.filter(IS_OPEN)["shard"].unique().to_list():
        has_called = False
        while (calls := rounds.admit()).height:
            rounds.call(calls)
            has_called = True
        for streak in rounds.streaks.values():
            streak.conclude("silent", "rejected")
        rounds.hear(unfinished, None if has_called else _OVER_BUDGET)
    # A committed cache changes only when it gains replies, but on S3 every loose one costs a request.
    if rounds.outcomes.height or not (offline or cache.is_local):
        with suppress(RunError):  # A cache that may only be read still serves.
            rounds.cache.tidy(rounds.requests.sort("shard")["key"])
    admitted, failed = rounds.admitted, rounds.ledger.all("failed")
    return {
        name: usage_of(name, account_of(name, one, rounds.requests, admitted), failed.filter(scorer=name).height)
        for name, one in scoring.judges.items()
    }


@dataclass
class _Rounds:
    scoring: Scoring
    shards: Sequence[Shard]
    cache: ReplyCache
    ledger: Ledger
    engine: Engine
    progress: Progress
    requests: pl.DataFrame = field(default_factory=lambda: REQUESTS.to_frame().with_columns(shard=pl.lit(0, pl.Int64)))
    """Those of all shards, as far as they are known."""
    outcomes: pl.DataFrame = field(default_factory=OUTCOMES.to_frame)
    """Of the calls that this attempt has made."""
    streaks: dict[str, Streak] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.admitted = self.ledger.all("admitted")

    def hear(self, numbers: Collection[int], otherwise: Answer | None) -> None:
        """Runs the judges of these shards from their start, which finishes those that have nothing left to ask."""
        failures = self.requests.filter(failure="judge_failed").unique(("shard", "key"))
        failed: dict[int, dict[str, str]] = defaultdict(dict)
        for number, key, message in failures.select("shard", "key", "message").iter_rows():
            failed[number][key] = message
        jobs = [JudgeJob(self.scoring, self.shards[n], Cached(self.cache, failed[n], otherwise)) for n in numbers]
        parts = len(self.scoring.inputs.parts)
        mapper = Mapper.over(parts, self.engine if parts > 1 and self._cache_is_shared else Inline(), self.progress)
        heard = zip(numbers, mapper.map("Reading replies", judge, jobs), strict=True)
        new = [one.requests.with_columns(shard=pl.lit(number, pl.Int64)) for number, one in heard]
        self.requests = pl.concat([self.requests.filter(~pl.col("shard").is_in(list(numbers))), *new])
        if self.requests.filter(IS_OPEN).join(self.outcomes.filter("has_reply"), on="key", how="semi").height:
            raise RunError(
                f"Replies have gone from {self.cache.folder}, where a worker put them. Continue with --resume."
            )

    def admit(self) -> pl.DataFrame:
        each = accounts(self.scoring.judges, self.requests, self.admitted)
        return pl.concat(account.next_calls().select(*KEYS, "shard") for _, account in each)

    def call(self, calls: pl.DataFrame) -> None:
        judges = {name: self.scoring.judges[name] for name in calls["scorer"].unique(maintain_order=True)}
        self._require_keys(judges.values())
        endpoints, entry = self._by_endpoint(judges), self.ledger.enter("admitted", calls)
        self.admitted = pl.concat([self.admitted, calls.select(*KEYS)])
        count = min(self.engine.workers, len(endpoints))
        lanes = [
            Lane(endpoints[number::count], self.ledger, entry, self.shards, self.scoring.work, self.cache)
            for number in range(count)
        ]
        with self.progress.stage(f"Asking {', '.join(judges)}", calls.height) as report_done:
            done = 0

            def advance(lane: Lane, more: int) -> None:
                nonlocal done
                report_done(done := min(done + more, calls.height))

            for lane, result in self.engine.map(call_model, lanes, None, advance):
                if isinstance(result, Lost):
                    raise RunError(f"Workers keep dying on the calls of {lane}. {OUT_OF_MEMORY}")
                if (failed := calls.join(result.outcomes.filter(~pl.col("has_reply")), on="key", how="semi")).height:
                    self.ledger.enter("failed", failed)
                if result.error:
                    raise result.error
                for streak in result.streaks:
                    self.streaks.setdefault(streak.service, Streak(streak.service)).continue_with(streak)
                    self.streaks[streak.service].conclude()
                self.outcomes = pl.concat([self.outcomes, result.outcomes]).unique("key", keep="last")
            report_done(calls.height)
        self.requests = self.requests.update(self.outcomes, on="key")

    def _by_endpoint(self, judges: Mapping[str, AskingScorer]) -> list[Callers]:
        """A judge's batches share no limit with any other calls."""
        sharing: dict[object, dict[str, AskingScorer]] = defaultdict(dict)
        for name, one in judges.items():
            sharing[name if one.batch else (one.identity, one.model)][name] = one
        cached = set(self.requests.filter("has_reply").join(self.outcomes, on="key", how="anti")["scorer"].unique())
        return [Callers(own, next(iter(own.values())).address, cached >= own.keys()) for own in sharing.values()]

    def _require_keys(self, judges: Collection[AskingScorer]) -> None:
        if self.engine.flow_run_id is None:  # A cluster's workers may hold keys that this process does not.
            for one in judges:
                one.check_environment()
        variables = dict.fromkeys(variable for one in judges for variable in one.key_variables)
        self.engine.require(Needs((self.cache.folder, self.scoring.work), tuple(variables)))

    @cached_property
    def _cache_is_shared(self) -> bool:
        """A run that makes no call needs no cache that the workers can see."""
        return meets(self.engine, Needs((self.cache.folder,)))
