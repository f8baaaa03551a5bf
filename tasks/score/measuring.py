"""Shares the cases out in shards, and has the scorers measure each."""

from collections import defaultdict
from math import ceil

import polars as pl
from msgspec import Struct

from scoregate.core.errors import OUT_OF_MEMORY, RunError, quoted
from scoregate.core.progress import Progress
from scoregate.core.records.dataset import Batch
from scoregate.core.records.measures import Measure, exclusion, stacked
from scoregate.core.store.frames import Pack, pack
from scoregate.core.store.inputs import Index
from scoregate.scorers.asking import AskingScorer
from scoregate.scorers.base import Scorers
from scoregate.scorers.by_answer import AnswerScorer, measured_together
from scoregate.tasks.engine import Engine, Lost
from scoregate.tasks.engine.grouping import MOST_JOBS_A_TASK, grouping
from scoregate.tasks.engine.shards import Shard, fan_out
from scoregate.tasks.score.finishing import FINISHED, finish
from scoregate.tasks.score.scoring import Scoring

UNJUDGED = "unjudged"
"""The file of a shard whose judges are yet to be heard."""

_ANSWERS_A_SHARD = 50_000
_REQUESTS_A_SHARD = 10_000
"""A shard holds all its requests and replies as objects, some 15 kB for each."""
_FEWEST_CASES_A_SHARD, _FEWEST_CASES_FOR_JUDGES = 1000, 100
_RANKED_ROWS_A_SHARD = 2_000_000
_SHARDS_A_WORKER_FOR_USER_CODE = 8
_FEWEST_CASES_FOR_USER_CODE = 10


class ScoreJob(Struct, frozen=True):
    scoring: Scoring
    shard: Shard
    lost: Lost | None = None
    """The shard is one case that has killed its workers. The first of users' scorers with no score did that."""

    def __str__(self) -> str:
        return f"cases {self.shard}"


def score(job: ScoreJob) -> None:
    scoring, scorers, kept = job.scoring, job.scoring.scorers, job.scoring.kept
    material = scoring.material(job.shard)
    frames, lost = list[pl.DataFrame](), job.lost
    in_one_pass: dict[Batch, dict[str, AnswerScorer]] = defaultdict(dict)
    for name, scorer in scorers.items():
        if kept and name in kept.scorers:
            continue
        batches = list(material.batches(name, scorers))
        if isinstance(scorer, AnswerScorer):
            for batch in batches:
                in_one_pass[batch][name] = scorer
            continue
        measured = (frame for batch in batches for frame in scoring.measure(name, batch))
        if not scorer.runs_user_code:
            frames += measured
            continue
        folder, file = scoring.user_scores.get(name, scoring.work / name), job.shard.file("scores")
        if not folder.has(file):
            if lost:
                failure, lost = _failure(lost), None
                metrics = scorer.measured_metrics(name, scorers)
                measured = (batch.measured(metric, [failure]) for batch in batches for metric in metrics)
            folder.write(file, pack({"measures": stacked(measured)}))
        frames.append(Pack(folder, file)["measures"])
    frames += (frame for batch, sharing in in_one_pass.items() for frame in measured_together(sharing, batch))
    measures = stacked([*frames, kept.rows(scoring.inputs, material)] if kept else frames)
    if scoring.judges:
        scoring.work.write(job.shard.file(UNJUDGED), pack({"measures": measures}))
    else:
        finish(scoring, material, measures)


def score_all(scoring: Scoring, shard_size: int, engine: Engine, progress: Progress) -> list[Shard]:
    """Returns the shards, in order. Those whose result is in the store already are not scored again."""
    done, parts = set(scoring.work.names()), scoring.inputs.index.parts
    lost: dict[Shard, Lost] = {}

    def prepare(shard: Shard) -> ScoreJob | None:
        is_done = shard.file(UNJUDGED if scoring.judges else FINISHED) in done
        return None if is_done else ScoreJob(scoring, shard, lost.get(shard))

    # A shard ends with its part, so a size of several parts puts several shards in a task.
    in_groups = grouping(engine, shard_size // max(*parts, 1))
    with progress.stage("Scoring cases", sum(parts)) as report_done:
        finished, lost = fan_out(in_groups, score, shards_of(scoring, shard_size), prepare, report_done)
    for _ in range(max(1, sum(scorer.runs_user_code for scorer in scoring.scorers.values()))):
        spared, lost = fan_out(engine, score, sorted(lost), prepare, lambda done: None)
        finished += spared
    for shard in lost:
        cases = ", ".join(map(quoted, scoring.inputs.cases(shard.part).ids[shard.start : shard.stop]))
        raise RunError(f"Workers keep dying on the case {cases}, even with your own scorers left out. {OUT_OF_MEMORY}")
    return sorted(finished)


def shards_of(scoring: Scoring, size: int) -> list[Shard]:
    """A part without cases has one too, for a baseline's cases that are gone."""
    wholes = (Shard(number, 0, cases) for number, cases in enumerate(scoring.inputs.index.parts))
    return [shard for whole in wholes for shard in whole.cut(size) or [whole]]


def fitting_shard_size(index: Index, ranked_rows: int, scorers: Scorers, workers: int) -> int:
    """As few shards as keep every worker busy and each shard small, because a task costs as much as thousands of cases.

    Users' code takes an unknown time, so it gets more shards to even the load.
    """
    cases, answers = sum(index.parts), sum(index.parts) * sum(index.repeats.values())
    for_user_code = min(workers * _SHARDS_A_WORKER_FOR_USER_CODE, cases // _FEWEST_CASES_FOR_USER_CODE)
    has_user_code = any(one.runs_user_code for one in scorers.values())
    requests = answers * sum(one.requests_an_answer for one in scorers.values() if isinstance(one, AskingScorer))
    shards = max(
        workers,
        for_user_code if has_user_code else 0,
        # Each repeat costs a shard the same however few cases it has.
        min(answers / _ANSWERS_A_SHARD, cases / _FEWEST_CASES_A_SHARD),
        min(requests / _REQUESTS_A_SHARD, cases / _FEWEST_CASES_FOR_JUDGES),
        ranked_rows / _RANKED_ROWS_A_SHARD,
    )
    if shards < len(index.parts) and not has_user_code:
        return max(*index.parts, 1) * MOST_JOBS_A_TASK
    return max(1, ceil(max(index.parts) / ceil(shards / len(index.parts))))


def _failure(lost: Lost) -> Measure:
    if lost.was_overdue:
        return exclusion("unscored:scorer_deadline", "it held the interpreter past its `timeout`, and was killed")
    return exclusion("unscored:scorer_failed", "scoring this case killed every worker that tried")
