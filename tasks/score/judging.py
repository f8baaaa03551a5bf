"""The judges on a shard: it is finished if every question has its answer, and else says what to ask."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from hashlib import sha256
from typing import Any, NamedTuple, Protocol

import polars as pl
from msgspec import Struct, field

from scoregate.calls.cache import ReplyCache, request_key
from scoregate.calls.replies import Reply
from scoregate.calls.rounds import Answer, Hearing, Inquiry, Question, hear
from scoregate.core.progress import merged, warnings_kept
from scoregate.core.records.measures import stacked
from scoregate.core.store.folder import Folder
from scoregate.core.store.frames import Pack, pack
from scoregate.tasks.engine.shards import Shard
from scoregate.tasks.score.bundles import bundle_table
from scoregate.tasks.score.finishing import finish
from scoregate.tasks.score.measuring import UNJUDGED
from scoregate.tasks.score.scoring import Material, Scoring
from scoregate.tasks.score.vectors import vector_table

OUTCOMES = pl.Schema(
    {"key": pl.String, "has_reply": pl.Boolean, "failure": pl.String, "message": pl.String}
    | {"model": pl.String, "input": pl.Int64, "output": pl.Int64, "was_cut": pl.Boolean}
)
"""What came of requests. One that has neither a reply nor a failure is still open."""

_NEEDS = pl.Schema({"scorer": pl.String, "characters": pl.Int64, "turn": pl.UInt64, "follow_ups": pl.Int64})
REQUESTS = pl.Schema(OUTCOMES | _NEEDS)
"""A shard's requests, without their text. `turn` is the place of its case in the order that a budget follows."""

IS_OPEN = ~pl.col("has_reply") & pl.col("failure").is_null()


def outcome_row(key: str, characters: int, answer: Answer | None) -> tuple[Any, ...]:
    reply, failure, message = answer or Answer(None)
    if reply is None:
        return key, False, failure, message, None, None, None, False
    return key, True, None, None, reply.model, *(reply.tokens or (None, None)), reply.saw_less_than(characters)


class Heard(NamedTuple):
    """`problems` are what a replay finds wrong with its bundles."""

    requests: pl.DataFrame
    problems: Sequence[str] = ()


class Replies(Protocol):
    """Where the answers come from: the cache in a run, and the bundles in a replay."""

    def hear(self, scoring: Scoring, material: Material) -> tuple[dict[str, Hearing], Heard]: ...


class Cached(Struct, frozen=True):
    """`failed` has a message for each key whose call failed. `otherwise` answers any other that the cache lacks."""

    cache: ReplyCache
    failed: Mapping[str, str] = field(default_factory=dict)
    otherwise: Answer | None = None

    def hear(self, scoring: Scoring, material: Material) -> tuple[dict[str, Hearing], Heard]:
        rows: list[tuple[Any, ...]] = []
        unanswered: dict[str, str] = {}

        def answers(name: str, questions: Sequence[Question]) -> Iterator[Answer | None]:
            endpoint = scoring.judges[name].identity
            keys = [request_key(endpoint, request.body, request.sample) for _, request in questions]
            replies = self.cache.found(set(keys))
            for key, (topic, request) in zip(keys, questions, strict=True):
                if (answer := self._answer(key, replies.get(key))) is None:
                    unanswered[key] = request.body
                need = len(request.body), _turn(topic.case), 0 if answer else request.follow_ups
                rows.append((*outcome_row(key, len(request.body), answer), name, *need))
                yield answer

        hearings = {name: hear(inquiries(name, scoring, material), partial(answers, name)) for name in scoring.judges}
        if unanswered:
            table = pl.DataFrame({"key": list(unanswered), "request": list(unanswered.values())})
            scoring.work.write(material.shard.file("requests"), pack({"requests": table}))
        return hearings, Heard(pl.DataFrame(rows, REQUESTS, orient="row"))

    def _answer(self, key: str, reply: Reply | None) -> Answer | None:
        if key in self.failed:
            return Answer(None, "judge_failed", self.failed[key])
        return Answer(reply) if reply else self.otherwise


def open_requests(work: Folder, shard: Shard) -> dict[str, str]:
    """The texts of the requests that a round has left open, by their key."""
    return dict(Pack(work, shard.file("requests"))["requests"].iter_rows())


def inquiries(name: str, scoring: Scoring, material: Material) -> Iterator[Inquiry]:
    for batch in material.batches(name, scoring.plan.scorers):
        yield from scoring.judges[name].inquiries(name, batch, scoring.plan.scorers)


class JudgeJob(Struct, frozen=True):
    scoring: Scoring
    shard: Shard
    replies: Replies

    def __str__(self) -> str:
        return f"cases {self.shard}"


def judge(job: JudgeJob) -> Heard:
    """The answers stay here: they are texts, and the shard's bundles have them."""
    scoring, scorers = job.scoring, job.scoring.plan.scorers
    material = scoring.material(job.shard)
    with warnings_kept() as notices:
        hearings, heard = job.replies.hear(scoring, material)
        if not heard.requests.filter(IS_OPEN).is_empty():
            return heard
        measures, tables = [Pack(scoring.work, job.shard.file(UNJUDGED))["measures"]], dict[str, pl.DataFrame]()
        for name, scorer in scoring.judges.items():
            settled = scorer.settle(name, hearings[name].findings, list(material.batches(name, scorers)), scorers)
            measures += settled.measures
            tables |= {f"exhibits/{name}/{kind}": rows for kind, rows in settled.exhibits.items()}
            tables[f"bundles/{name}"] = bundle_table(hearings[name].exchanges, scorer.digest(scorers))
            if scorer.wire == "embeddings":
                tables[f"vectors/{name}"] = vector_table(one.reply for _, one in hearings[name].exchanges if one.reply)
    finish(scoring, material, stacked(measures), tables, merged(notices))
    return heard


def _turn(case: str) -> int:
    return int.from_bytes(sha256(case.encode()).digest()[:8])
