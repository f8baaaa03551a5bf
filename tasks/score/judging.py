"""One round of the judges on a shard: it is finished if every question has its answer, and else says what to ask."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import polars as pl

from scoregate.calls.cache import ReplyCache, request_key
from scoregate.calls.responses import Reply
from scoregate.core.progress import warnings_kept
from scoregate.core.records.measures import stacked
from scoregate.core.store.folder import Folder
from scoregate.core.store.frames import Pack, pack
from scoregate.scorers.asking import Answer, Question
from scoregate.tasks.score.bundles import bundle_table
from scoregate.tasks.score.finishing import finish
from scoregate.tasks.score.measuring import UNJUDGED
from scoregate.tasks.score.scoring import Material, Scoring
from scoregate.tasks.shards import Shard

Gap = tuple[str, str]
"""Why a request has no reply: the reason for excluding its case, and a message."""

REQUESTS = pl.Schema(
    {"scorer": pl.String, "key": pl.String, "characters": pl.Int64, "has_reply": pl.Boolean}
    | {"failure": pl.String, "message": pl.String, "model": pl.String, "input": pl.Int64, "output": pl.Int64}
)
"""A shard's distinct requests, without their text. One that has neither a reply nor a failure is still open."""

IS_OPEN = ~pl.col("has_reply") & pl.col("failure").is_null()


class Heard(NamedTuple):
    """`answers` is None while any request is open. `problems` are what a replay finds wrong with its bundles."""

    answers: Mapping[str, Sequence[Answer]] | None
    requests: pl.DataFrame
    problems: Sequence[str] = ()


class Replies(Protocol):
    """Where the answers come from: the cache in a run, and the bundles in a replay."""

    def hear(self, scoring: Scoring, material: Material, questions: Mapping[str, Sequence[Question]]) -> Heard: ...


@dataclass(frozen=True)
class Cached:
    """`gaps` go by scorer and key. `otherwise` is the gap of any other request without a reply, or it stays open."""

    cache: ReplyCache
    gaps: Mapping[tuple[str, str], Gap] = field(default_factory=dict)
    otherwise: Gap | None = None

    def hear(self, scoring: Scoring, material: Material, questions: Mapping[str, Sequence[Question]]) -> Heard:
        answers, rows, unanswered = {}, [], dict[str, str]()
        for name, asked in questions.items():
            endpoint = scoring.judges[name].identity
            keys = [request_key(endpoint, question.request, question.sample) for question in asked]
            requests = {key: question.request for key, question in zip(keys, asked, strict=True)}
            replies = self.cache.found([key for key in requests if (name, key) not in self.gaps])
            gaps = {key: self.gaps.get((name, key), self.otherwise) for key in requests if key not in replies}
            unanswered |= {key: requests[key] for key, gap in gaps.items() if gap is None}
            for key, request in requests.items():
                reply = Reply(replies[key]) if key in replies else None
                spent = (reply.model, *(reply.tokens or (None, None))) if reply else (None, None, None)
                rows.append((name, key, len(request), key in replies, *(gaps.get(key) or (None, None)), *spent))
            answers[name] = [
                Answer(question, replies.get(key), *(gaps.get(key) or ()))
                for question, key in zip(asked, keys, strict=True)
            ]
        if unanswered:
            table = pl.DataFrame({"key": list(unanswered), "request": list(unanswered.values())})
            scoring.work.write(material.shard.file("requests"), pack({"requests": table}))
        return Heard(None if unanswered else answers, pl.DataFrame(rows, REQUESTS, orient="row"))


def open_requests(work: Folder, shard: Shard) -> dict[str, str]:
    """The texts of the requests that a round has left open, by their key."""
    return dict(Pack(work, shard.file("requests"))["requests"].iter_rows())


@dataclass(frozen=True)
class JudgeJob:
    scoring: Scoring
    shard: Shard
    replies: Replies

    def __str__(self) -> str:
        return f"cases {self.shard}"


def judge(job: JudgeJob) -> Heard:
    """The answers stay here: they are texts, and the shard's bundles have them."""
    scoring, scorers = job.scoring, job.scoring.plan.scorers
    material = scoring.material(job.shard)
    heard = job.replies.hear(scoring, material, questions_in(scoring, material))
    if heard.answers is None:
        return heard
    measures, tables = [Pack(scoring.work, job.shard.file(UNJUDGED))["measures"]], dict[str, pl.DataFrame]()
    with warnings_kept() as notices:
        for name, scorer in scoring.judges.items():
            settled = scorer.settle(name, heard.answers[name], list(material.batches(name, scorers)), scorers)
            measures += settled.measures
            tables |= {f"exhibits/{name}/{kind}": rows for kind, rows in settled.exhibits.items()}
            tables[f"bundles/{name}"] = bundle_table(heard.answers[name], scorer.digest(scorers))
    finish(scoring, material, stacked(measures), tables, notices)
    return heard._replace(answers={})


def questions_in(scoring: Scoring, material: Material) -> dict[str, list[Question]]:
    scorers = scoring.plan.scorers
    return {
        name: [question for batch in material.batches(name, scorers) for question in one.ask(name, batch, scorers)]
        for name, one in scoring.judges.items()
    }
