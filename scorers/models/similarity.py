"""The `similarity` scorer: how near an answer's embedding lies to a reference's."""

from collections.abc import Iterator, Mapping
from math import fsum, sqrt
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import field_validator

from scoregate.calls.replies import Reply
from scoregate.calls.rounds import Inquiry, Request, Rounds, Topic
from scoregate.calls.views import subject
from scoregate.calls.wire import Wire, settings
from scoregate.core.digests import canonical
from scoregate.core.errors import quoted
from scoregate.core.progress import Count, warn
from scoregate.core.records.case import Case, Output, why_unanswered
from scoregate.core.records.dataset import Batch
from scoregate.core.records.measures import Measure, Metric, exclusion
from scoregate.scorers.asking import AskingScorer, Measures
from scoregate.scorers.base import Scorers
from scoregate.scorers.models.verdicts import UNRESOLVED


class Similarity(AskingScorer):
    """The best cosine between the embeddings of the answer and of a reference, as `model/similarity/<name>`.

    `model` is an embedding model. A blank answer has no embedding, and is excluded as `empty_answer`.
    See [more judges](more-judges.md#similarity).
    """

    type: Literal["similarity"] = "similarity"

    @field_validator("price", mode="before")
    @classmethod
    def _no_output_is_paid_for(cls, price: Any) -> Any:
        return {"output": 0, **price} if isinstance(price, Mapping) else price

    @property
    def wire(self) -> Wire:
        return "embeddings"

    @property
    def requests_an_answer(self) -> int:
        return 2

    def metrics(self, name: str, scorers: Scorers) -> list[Metric]:
        return [Metric(f"model/similarity/{name}", bounds=(-1.0, 1.0))]

    @property
    def reads_reference(self) -> bool:
        return True

    def inquiries(self, name: str, batch: Batch, scorers: Scorers) -> Iterator[Inquiry]:
        def judge(case: Case, output: Output | None) -> Rounds[Measures]:
            return {f"model/similarity/{name}": (yield from self._measure(name, case, output))}

        for case, output in batch.pairs:
            yield (
                Topic(batch.system, batch.repeat, case.id, None, subject(output) if output else ""),
                judge(case, output),
            )

    def _measure(self, name: str, case: Case, output: Output | None) -> Rounds[Measure]:
        if not (references := [reference for reference in case.references if reference.strip()]):
            return exclusion("no_reference")
        if (reason := why_unanswered(output)) or output is None or output.text is None:
            return exclusion(reason or "missing_output")
        if not output.text.strip():
            return exclusion("empty_answer")
        texts = {"answer": output.text} | {f"reference-{n}": text for n, text in enumerate(references, 1)}
        fixed = settings(self.wire, self.model, self.params)
        answers = yield [
            Request(canonical(fixed | {"input": text}).decode(), step=step) for step, text in texts.items()
        ]
        for reply, failure, message in answers:
            if reply is None:
                return exclusion(f"unscored:{failure}", message)
        replies = [answer.reply for answer in answers if answer.reply]
        if fault := _fault(replies):
            warn(f"Scorer %s: %s cases are unscored:{UNRESOLVED}, since %s.", name, Count(1), fault)
            return exclusion(f"unscored:{UNRESOLVED}", fault)
        own, *theirs = (np.asarray(reply.vector, np.float64) for reply in replies)
        best, nearest = max(zip((_cosine(own, other) for other in theirs), references, strict=True))
        return Measure(best, detail=f"nearest to {quoted(nearest)}" if len(references) > 1 else None)


def _fault(replies: list[Reply]) -> str | None:
    vectors = [reply.vector for reply in replies]
    if not all(vector.any() for vector in vectors):
        return "an embedding is no list of finite numbers, or is all zeros"
    if len({(len(vector), reply.model) for vector, reply in zip(vectors, replies, strict=True)}) > 1:
        return "the embeddings come from different models. Name a dated one, or clear the cache"
    return None


def _cosine(a: NDArray[np.float64], b: NDArray[np.float64]) -> float:
    """The products of 32-bit numbers are exact here, and so are their sums. So every machine gives the same bits."""
    ab, aa, bb = (fsum(products.tolist()) for products in (a * b, a * a, b * b))
    return max(-1.0, min(1.0, ab / sqrt(aa * bb)))
