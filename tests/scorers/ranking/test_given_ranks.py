import random

import polars as pl
import pytest

import scoregate


@pytest.mark.parametrize("command", ["rank", "run"])
@pytest.mark.parametrize("ties", ["id_desc", "id_asc", "given"])
def test_under_complete_the_given_ranks_order_equal_scores(project, command, ties):
    draw = random.Random(5)
    items = draw.sample("abcdefghijkl", 12)
    rows = [f"q Q0 {item} {rank} {-(rank // 5)} s\n" for rank, item in enumerate(items, 1)]
    run = project.file("run", "".join(draw.sample(rows, 12)))
    qrels = project.file("qrels", "".join(f"q 0 {item} {int(item == items[6])}\n" for item in sorted(items)))
    options, out = {"convention": "complete", "ties": ties, "metrics": ["mrr"]}, project.folder / "out"
    if command == "rank":
        report = scoregate.rank(project.folder / qrels, project.folder / run, trace=out / "trace", **options)
    else:
        scorers = {"main": {"type": "ranking", "trace": True, **options}}
        report = project.run(None, {"out": out}, judgments=qrels, systems={"run": run}, scorers=scorers).report
    assert report.systems["run"].metrics["ranking/main/mrr"].value == 1 / 7
    assert pl.read_csv(out / "trace/rank_relevance.csv")["document_id"].to_list() == items


@pytest.mark.parametrize(("convention", "run"), [("complete", {"q": {"a": 1, "b": 1}}), ("trec", None)])
def test_without_checked_ranks_the_ids_order_equal_scores(convention, run):
    table = [{"qid": "q", "doc_id": item, "rank": rank, "score": 1} for rank, item in enumerate("ab", 1)]
    report = scoregate.rank({"q": {"a": 1, "b": 0}}, run or pl.DataFrame(table), metrics=["mrr"], convention=convention)
    assert report.systems["run"].metrics["ranking/main/mrr"].value == 1 / 2
