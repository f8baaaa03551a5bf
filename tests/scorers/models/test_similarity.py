from pathlib import Path

import polars as pl
import pytest

import scoregate
from scoregate.core.errors import NotReproduced
from scoregate.core.store.store import Store
from scoregate.tasks.prune import Rule, prune
from tests.support.chat_server import ChatServer, embeds

VECTORS = {"up": [0, 2], "right": [1, 0], "slant": [0.75, 1], "down": [0, -5]}
BROKEN = {"zero": [0, 0], "long": [1, 2, 3], "words": ["a", "b"], "huge": [1e300, 1], "nested": [[1, 2]], "text": "!"}
METRIC = "model/similarity/s"


def scored(project, *pairs):
    cases = [{"id": str(n), "text": text, "expected": expected} for n, (text, expected) in enumerate(pairs)]
    with ChatServer(embeds((VECTORS | BROKEN).get)) as server:
        run = project.run(cases, scorers={"s": server.scorer("similarity", price={"input": 1})})
    return (
        run,
        run.report.systems["default"].metrics[METRIC],
        [text for call in server.calls for text in call.body["input"]],
    )


def test_the_best_cosine_counts_and_each_text_is_embedded_once(project):
    _, found, texts = scored(
        project, ("slant", ["right", "up"]), ("down", "up"), ("up", "up"), (" ", "up"), ("up", None)
    )
    assert (found.value, found.excluded) == (pytest.approx((0.8 - 1 + 1) / 3), {"empty_answer": 1, "no_reference": 1})
    assert sorted(texts) == sorted(VECTORS)


@pytest.mark.parametrize("broken", BROKEN)
def test_an_embedding_that_is_none_gives_no_number_and_replays(project, broken):
    run, found, _ = scored(project, ("up", ["up", broken]))
    assert found.excluded == {"unscored:judge_unresolved": 1}
    scoregate.replay(run.location)


def test_vectors_lie_beside_the_bundles_and_replay_notices_an_edited_one(project):
    run, found, _ = scored(project, ("slant", "up"), ("slant", "right"))
    bundles = Path(run.location, "bundles")
    assert "0.75" not in (bundles / "s.jsonl").read_text()
    assert scoregate.replay(run.location).systems["default"].metrics[METRIC] == found
    assert prune(Store.at(project.folder / ".scoregate"), Rule(keep=1), cache=True).replies == 0
    table = pl.read_parquet(file := bundles / "s/vectors-0000.parquet")
    assert table.height == 3
    table.with_columns(table["vector"].gather([1, 2, 0])).write_parquet(file)
    with pytest.raises(NotReproduced, match="judge_not_reproduced"):
        scoregate.replay(run.location)
