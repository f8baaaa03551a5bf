"""The `trec` convention against pytrec_eval, which wraps trec_eval's own C code."""

import random

import pytest
import pytrec_eval

import scoregate

THEIR_NAMES = {
    "precision@5": "P_5",
    "precision@20": "P_20",
    "recall@5": "recall_5",
    "hit@1": "success_1",
    "hit@5": "success_5",
    "mrr": "recip_rank",
    "map": "map",
    "map@5": "map_cut_5",
    "ndcg": "ndcg",
    "ndcg@5": "ndcg_cut_5",
    "rprec": "Rprec",
    "bpref": "bpref",
}
MEASURES = {
    "P.5,20",
    "recall.5",
    "success.1,5",
    "recip_rank",
    "map",
    "map_cut.5",
    "ndcg",
    "ndcg_cut.5",
    "Rprec",
    "bpref",
}


def synthetic_collection(seed):
    """With ties, negative grades, queries with nothing relevant, queries with no list, and short lists."""
    rng = random.Random(seed)
    documents = [*(f"d{n}" for n in range(25)), "D3", "10", "9", "é"]
    judgments, run = {}, {}
    for query in (f"q{n}" for n in range(60)):
        judged = rng.sample(documents, rng.randint(1, 15))
        # trec_eval's C code cannot bear a query whose grades are all negative.
        judgments[query] = {one: rng.choice([-2, -1, 0, 0, 0, 1, 1, 2, 3]) for one in judged} | {judged[0]: 0}
        if rng.random() < 0.9:
            steps = rng.choice([1, 4, 4096])
            run[query] = {one: rng.randrange(-steps, steps) / 4 for one in rng.sample(documents, rng.randint(1, 25))}
    return judgments, run


@pytest.mark.parametrize("seed", range(12))
def test_every_query_gets_trec_evals_value_whatever_the_order_of_the_rows(project, seed):
    judgments, run = synthetic_collection(seed)
    level = 1 + seed % 3
    theirs = pytrec_eval.RelevanceEvaluator(judgments, MEASURES, relevance_level=level).evaluate(run)
    qrels = [f"{query} 0 {one} {grade}\n" for query, grades in judgments.items() for one, grade in grades.items()]
    lines = [f"{query} Q0 {one} 0 {score} tag\n" for query, scores in run.items() for one, score in scores.items()]
    if seed % 2:
        random.Random(seed).shuffle(lines)
    files = (project.folder / project.file(name, "".join(rows)) for name, rows in (("qrels", qrels), ("run", lines)))

    report = scoregate.rank(*files, metrics=list(THEIR_NAMES), relevant_at_least=level)

    ours = {(case, metric): value for case, metric, value in report.measures["case", "metric", "value"].iter_rows()}
    for name, their_name in THEIR_NAMES.items():
        expected = [theirs[query][their_name] if query in run else 0 for query in judgments]
        assert [ours[query, f"ranking/main/{name}"] for query in judgments] == pytest.approx(expected, abs=1e-12), name
        assert report.systems["run"].metrics[f"ranking/main/{name}"].value == pytest.approx(sum(expected) / 60)


def test_a_suite_gives_what_rank_gives_in_shards_of_any_size(project):
    judgments, run = synthetic_collection(99)
    ranked = scoregate.rank(judgments, {"one": run}, metrics=list(THEIR_NAMES))
    suite = {
        "judgments": project.file("qrels.json", judgments),
        "systems": {"one": project.file("run.json", run)},
        "scorers": {"main": {"type": "ranking", "convention": "trec", "metrics": list(THEIR_NAMES)}},
    }
    for size in (7, 100):
        report = project.run(request={"shard_size": size}, **suite).report
        assert (report.systems, report.dataset) == (ranked.systems, ranked.dataset)
