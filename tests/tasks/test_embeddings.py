"""Embeddings are asked for and cached one text at a time, and travel together."""

import json
from base64 import b64encode

import numpy as np
import pytest

from scoregate.calls.rounds import Request
from scoregate.core.records.measures import Measure, exclusion
from tests.support.chat_server import ChatServer, Response, problem
from tests.support.judging import Terse


class Embedding(Terse):
    """Scores the first number of the answer's vector."""

    @property
    def wire(self):
        return "embeddings"

    def judge(self, text):
        (answer,) = yield [Request(json.dumps({"input": text, "model": self.model}))]
        return Measure(float(answer.reply.vector[0])) if answer.reply else exclusion(f"unscored:{answer.failure}")


def embedder(encoded=list, lose=0):
    """A text is a number, and its vector begins with a thousandth of that. They come back in reverse."""

    def respond(call):
        if "long" in (texts := call.body["input"]):
            return problem(400, "Too much", code="context_length_exceeded")
        data = [{"index": n, "embedding": encoded([int(text) / 1000, 1])} for n, text in enumerate(texts)]
        return Response({"model": "tiny", "data": data[::-1][lose:], "usage": {"prompt_tokens": 3 * len(texts) + 1}})

    return ChatServer(respond)


def scores(judged):
    return judged.run.measures_where().filter(metric="model/rubric/j").sort("case")["numerator"].to_list()


@pytest.mark.parametrize("encoded", [list, lambda vector: b64encode(np.array(vector, "<f4").tobytes()).decode()])
def test_texts_share_a_call_and_each_is_embedded_once(judging, encoded):
    with embedder(encoded) as server:
        first = judging(server, [*range(200), 7], kind=Embedding)
        second = judging(server, range(195, 203), kind=Embedding)
    assert sorted(len(call.body["input"]) for call in server.calls) == [3, 72, 128]
    assert {call.path for call in server.calls} == {"/v1/embeddings"}
    assert scores(second) == pytest.approx([number / 1000 for number in range(195, 203)])
    assert first.usage.input_tokens == 3 * 200 + 2


def test_a_text_that_is_rejected_costs_no_other(judging):
    with embedder() as server:
        assert judging(server, [*range(20), "long"], kind=Embedding).failures == [None] * 20 + ["judge_failed"]


def test_a_reply_that_lacks_a_vector_gives_none_to_a_wrong_text(judging):
    with embedder(lose=1) as server:
        assert judging(server, range(3), kind=Embedding, retries=0).failures == ["judge_failed"] * 3
