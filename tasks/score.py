"""The score step: a shard of cases in, their measures and their questions for the judges out."""

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass
from functools import partial
from math import ceil
from typing import NamedTuple

import polars as pl

from scoregate.core.errors import RunError, quoted
from scoregate.core.progress import Progress
from scoregate.core.records.dataset import Batch, Dataset
from scoregate.core.records.measures import exclusion, stacked
from scoregate.core.records.parts import Parts
from scoregate.core.store.folder import Folder
from scoregate.core.store.frames import pack, unpack
from scoregate.scorers.asking import AskingScorer, Question
from scoregate.scorers.base import Scorer, Scorers
from scoregate.scorers.rubric import RubricScorer
from scoregate.tasks.engine import Engine
from scoregate.tasks.rescoring import Rescoring
from scoregate.tasks.shards import Shard, fan_out

_ANSWERS_A_SHARD = 20_000
_RANKED_ROWS_A_SHARD = 2_000_000
_SHARDS_A_WORKER_FOR_USER_CODE = 8
_FEWEST_CASES_FOR_USER_CODE = 10
_QUESTIONS = pl.Schema(dict.fromkeys(Question._fields, pl.String) | {"repeat": pl.UInt16, "sample": pl.UInt16})


class Scored(NamedTuple):
    measures: pl.DataFrame
    questions: dict[str, list[Question]]


@dataclass(frozen=True)
class ScoreJob:
    shard: Shard
    dataset: Callable[[], Dataset]
    work: Folder
    scorers: Scorers
    skipped: frozenset[str] = frozenset()
    crashes_worker: bool = False
    """The shard is one case that has killed its workers, so users' code is not run on it again."""

    def __str__(self) -> str:
        return f"cases {self.shard}"


def score(job: ScoreJob) -> None:
    dataset = job.dataset()
    measures = [
        frame
        for batch in dataset.batches()
        for name, scorer in job.scorers.items()
        if name not in job.skipped
        for frame in _measure(name, scorer, scorer.scoped(batch), job.crashes_worker)
    ]
    tables = {
        f"questions/{name}": pl.DataFrame(questions, _QUESTIONS, orient="row")
        for name, questions in questions_of(dataset, job.scorers, job.skipped).items()
    }
    job.work.write(f"{job.shard}.out", pack({"measures": stacked(measures), **tables}))


def questions_of(dataset: Dataset, scorers: Scorers, skipped: Set[str] = frozenset()) -> dict[str, list[Question]]:
    return {
        name: [
            question
            for batch in (() if name in skipped else dataset.batches())
            for question in scorer.ask(name, scorer.scoped(batch), scorers)
        ]
        for name, scorer in asking(scorers).items()
    }


def asking(scorers: Scorers) -> dict[str, AskingScorer]:
    return {name: scorer for name, scorer in scorers.items() if isinstance(scorer, AskingScorer)}


def score_with_baseline(
    dataset: Dataset,
    rescoring: Rescoring | None,
    scorers: Scorers,
    work: Folder,
    engine: Engine,
    progress: Progress,
    shard_size: int,
    skipped: frozenset[str] = frozenset(),
) -> Scored:
    """The run's own systems, and then what is due of a recorded baseline."""
    parts = [score_all(dataset, scorers, work, engine, progress, shard_size, skipped)]
    for number, (cases, due) in enumerate(rescoring.jobs() if rescoring else ()):
        others = skipped.union(scorers.keys() - due)
        parts.append(score_all(cases, scorers, work / f"baseline-{number}", engine, progress, shard_size, others))
    questions = {name: [question for part in parts for question in part.questions[name]] for name in asking(scorers)}
    return Scored(stacked(part.measures for part in parts), questions)


def score_all(
    dataset: Dataset,
    scorers: Scorers,
    work: Folder,
    engine: Engine,
    progress: Progress,
    shard_size: int,
    skipped: frozenset[str] = frozenset(),
) -> Scored:
    """Shards whose result is in `work` already are not scored again."""
    done, parts = set(work.names()), Parts(dataset)

    def prepare(shard: Shard, crashes_worker: bool = False) -> ScoreJob | None:
        if f"{shard}.out" in done:
            return None
        part = partial(parts.between, shard.start, shard.stop)
        if not engine.is_this_process:
            work.write(f"{shard}.in", pack(part().tables()))
            part = partial(_stored_dataset, work, f"{shard}.in", dataset.repeats)
        return ScoreJob(shard, part, work, scorers, skipped, crashes_worker)

    with progress.stage("Scoring cases", len(dataset.cases)) as report_done:
        finished, crashes_worker = fan_out(
            engine, score, Shard(0, len(dataset.cases)).cut(shard_size), prepare, report_done
        )
    spared, hopeless = fan_out(engine, score, crashes_worker, partial(prepare, crashes_worker=True), lambda done: None)
    if hopeless:
        case = quoted(dataset.cases.ids[hopeless[0].start])
        raise RunError(
            f"Workers keep dying on the case {case}, even with your own scorers left out. Check their memory."
        )

    results = [unpack(_stored(work, f"{shard}.out")) for shard in sorted(finished + spared)]
    questions = {
        name: [Question(*row) for result in results for row in result[f"questions/{name}"].iter_rows()]
        for name in asking(scorers)
    }
    return Scored(stacked(result["measures"] for result in results), questions)


def fitting_shard_size(dataset: Dataset, scorers: Scorers, workers: int) -> int:
    """As few shards as keep every worker busy and each shard small, because a task costs as much as thousands of cases.

    Users' code takes an unknown time, so it gets more shards to even the load.
    """
    batches = list(dataset.batches())
    for_user_code = min(workers * _SHARDS_A_WORKER_FOR_USER_CODE, len(dataset.cases) // _FEWEST_CASES_FOR_USER_CODE)
    shards = max(
        workers,
        for_user_code if any(one.runs_user_code for one in scorers.values()) else 0,
        len(dataset.cases) * len(batches) / _ANSWERS_A_SHARD,
        sum(batch.outputs.ranked.height for batch in batches) / _RANKED_ROWS_A_SHARD,
    )
    return ceil(len(dataset.cases) / ceil(shards))


def _measure(name: str, scorer: Scorer, batch: Batch, crashes_worker: bool) -> list[pl.DataFrame]:
    if not len(batch.cases):
        return []
    if crashes_worker and scorer.runs_user_code and isinstance(scorer, RubricScorer):
        failure = exclusion("unscored:scorer_failed", "scoring this case killed every worker that tried")
        return [batch.measured(scorer.score_metric(name), [failure])]
    return scorer.measure(name, batch)


def _stored_dataset(work: Folder, name: str, repeats: Mapping[str, int]) -> Dataset:
    return Dataset.from_tables(unpack(_stored(work, name)), repeats)


def _stored(work: Folder, name: str) -> bytes:
    if (content := work.read(name)) is None:
        raise RunError(f"{work / name} has gone from the store in mid-run. Run again.")
    return content
