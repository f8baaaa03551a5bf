"""The pool step: one metric's numbers, from all shards, become its figures."""

from collections.abc import Mapping, Sequence
from typing import Self

import polars as pl
from msgspec import Struct

from scoregate.core.errors import RunError
from scoregate.core.progress import Progress, give_warnings, log
from scoregate.core.stats.evidence import Evidence, Figures
from scoregate.scorers.base import Scorer
from scoregate.tasks.assess import Basis, Recorded
from scoregate.tasks.engine import Engine
from scoregate.tasks.engine.mapper import Mapper
from scoregate.tasks.engine.shards import Shard
from scoregate.tasks.score.completing import reported_metrics
from scoregate.tasks.score.results import Results
from scoregate.tasks.score.scoring import Scoring


class Scored(Struct, frozen=True):
    """A run whose shards are all finished. It holds no case, so it can travel to a worker."""

    basis: Basis
    results: Results
    scorer_of: Mapping[str, Scorer]
    """By metric."""
    parts: int
    bundle_bytes: Mapping[str, int]

    @classmethod
    def of(cls, scoring: Scoring, shards: Sequence[Shard]) -> Self:
        """Gives the warnings that the shards have kept."""
        plan, results, recorded = scoring.plan, Results(scoring.work, shards), None
        tally = results.tally()
        if baseline := scoring.baseline:
            recorded = Recorded(baseline.run.report, [name for name in plan.scorers if name in tally.rescored])
            if changed := [one for one in recorded.rescored if not baseline.is_always_rescored(one, plan.scorers)]:
                cause = "Scorers, gold or labels have changed since the baseline %r was recorded"
                log.warning(f"{cause}, so its outputs are scored again by: %s.", plan.baseline, ", ".join(changed))
        give_warnings(tally.notices)
        metrics = reported_metrics(scoring.scorers, tally.metrics)
        scorer_of = {metric.name: scoring.scorers[name] for name, own in metrics.items() for metric in own}
        basis = Basis.of(plan, scoring.inputs.repeats, metrics, recorded)
        return cls(basis, results, scorer_of, len(scoring.inputs.parts), tally.bundle_bytes)

    def evidence(self) -> Evidence:
        return self.basis.evidence(self._numbers, self.results.entries())

    def _numbers(self, metric: str) -> pl.DataFrame:
        return self.results.measures(metric, self.scorer_of[metric], with_details=False)


class PoolJob(Struct, frozen=True):
    scored: Scored
    metrics: Sequence[str]

    def __str__(self) -> str:
        return ", ".join(self.metrics)


def pool(job: PoolJob) -> Figures:
    evidence = job.scored.evidence()
    baseline, tabled = evidence.baseline, set(job.scored.basis.tabled or ())
    rescored = [baseline] if baseline and job.scored.basis.pools_the_baseline_anew else []
    for metric in job.metrics:
        _require_every_row(evidence, metric)
        for side in (one for one in (*evidence.sides, *rescored) if metric in one.digests):
            for scope in (None, *evidence.roster.slices):
                evidence.summary(side, metric, scope)
        for system in evidence.candidates if baseline else ():
            evidence.comparison(system, metric)
            evidence.slice_changes(system, metric)
        if metric in tabled:
            evidence.beats(metric)
        evidence.forget_rows()
    return evidence.figures


def pool_all(scored: Scored, engine: Engine, progress: Progress) -> Figures:
    metrics, figures = list(scored.scorer_of), Figures()
    # Each task sorts all cases before its first metric, so there are no more than can run at once.
    tasks = min(len(metrics), engine.workers) if scored.parts > 1 else 1
    jobs = [PoolJob(scored, metrics[number::tasks]) for number in range(tasks)]
    for more in Mapper.over(scored.parts, engine, progress).map("Pooling metrics", pool, jobs):
        figures.add(more)
    return figures


def _require_every_row(evidence: Evidence, metric: str) -> None:
    """Each shard has checked its own rows. This is the proof that no shard was lost or counted twice."""
    for side in evidence.sides:
        if (count := len(evidence.rows(side, metric))) != (due := side.repeats * evidence.roster.own_cases):
            raise RunError(f"{metric} has {count:,} rows for {side.system}, and {due:,} are due. Run again.")
