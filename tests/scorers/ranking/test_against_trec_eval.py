"""The `trec` convention against pytrec_eval, which wraps trec_eval's own C code."""

import random
from math import prod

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
    "infap": "infAP",
    "iprec@0.0": "iprec_at_recall_0.00",
    "iprec@0.3": "iprec_at_recall_0.30",
    "iprec@1.0": "iprec_at_recall_1.00",
    "set_p": "set_P",
    "set_recall": "set_recall",
    "set_f": "set_F",
    "set_map": "set_map",
    "set_relative_p": "set_relative_P",
}
MEASURES = {"P.5,20", "recall.5", "success.1,5", "recip_rank", "map", "map_cut.5", "ndcg", "ndcg_cut.5", "Rprec"}
MEASURES |= {"bpref", "infAP", "iprec_at_recall", "set_P", "set_recall", "set_F", "set_map", "set_relative_P"}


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


def by_query(report, name):
    return dict(report.measures.filter(metric=f"ranking/main/{name}")["case", "value"].iter_rows())


def with_parameter(name, parameter):
    measure, at, cutoff = name.partition("@")
    return f"{measure}({parameter}){at}{cutoff}"


def assert_as_theirs(report, theirs, names):
    for name, their_name in names.items():
        ours = by_query(report, name)
        expected = {query: theirs[query][their_name] if query in theirs else 0 for query in ours}
        assert len(ours) == 60 and ours == pytest.approx(expected, abs=1e-12), name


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

    assert_as_theirs(report, theirs, THEIR_NAMES)
    for name, their_name in THEIR_NAMES.items():
        mean = sum(values[their_name] for values in theirs.values()) / 60
        assert report.systems["run"].metrics[f"ranking/main/{name}"].value == pytest.approx(mean)


@pytest.mark.parametrize("seed", range(3))
def test_rel_on_one_metric_is_trec_evals_relevance_level_and_leaves_the_others_alone(seed):
    judgments, run = synthetic_collection(seed)
    names = {with_parameter(name, "rel=2"): theirs for name, theirs in THEIR_NAMES.items() if "ndcg" not in name}
    report = scoregate.rank(judgments, run, metrics=[*names, "map"])
    for level, held in (2, names), (1, {"map": "map"}):
        theirs = pytrec_eval.RelevanceEvaluator(judgments, MEASURES, relevance_level=level).evaluate(run)
        assert_as_theirs(report, theirs, held)


@pytest.mark.parametrize("seed", range(3))
def test_judged_only_is_trec_evals_flag_j(seed):
    judgments, run = synthetic_collection(seed)
    # trec_eval divides 0 by 0 for `iprec` on a list that the flag has emptied.
    run = {query: scores for query, scores in run.items() if any(judgments[query].get(one, -1) >= 0 for one in scores)}
    names = {with_parameter(name, "judged_only=true"): theirs for name, theirs in THEIR_NAMES.items()}
    theirs = pytrec_eval.RelevanceEvaluator(judgments, MEASURES, judged_docs_only_flag=True).evaluate(run)
    assert_as_theirs(scoregate.rank(judgments, run, metrics=list(names)), theirs, names)


@pytest.mark.parametrize("seed", range(3))
def test_exclusions_and_then_the_depth_give_the_values_of_a_run_that_was_saved_so(seed):
    judgments, run = synthetic_collection(seed)
    rng = random.Random(seed)
    seen = [(query, one) for query, scores in run.items() for one in list(scores)[1:] if rng.random() < 0.3]
    left = {
        query: sorted(((score, one) for one, score in scores.items() if (query, one) not in seen), reverse=True)
        for query, scores in run.items()
    }
    saved = {query: {one: score for score, one in entries[:7]} for query, entries in left.items()}
    exclude = [{"user": query, "item": one} for query, one in seen]
    report = scoregate.rank(judgments, run, metrics=list(THEIR_NAMES), exclude=exclude, depth=7)
    assert_as_theirs(report, pytrec_eval.RelevanceEvaluator(judgments, MEASURES).evaluate(saved), THEIR_NAMES)


@pytest.mark.parametrize("seed", range(3))
def test_gm_map_pools_as_trec_evals_does(seed):
    judgments, run = synthetic_collection(seed)
    theirs = pytrec_eval.RelevanceEvaluator(judgments, {"gm_map"}).evaluate(run)
    expected = pytrec_eval.compute_aggregated_measure("gm_map", [values["gm_map"] for values in theirs.values()])
    report = scoregate.rank(judgments, run, metrics="gm_map", missing="exclude")
    summary = report.systems["run"].metrics["ranking/main/gm_map"]
    assert summary.value == pytest.approx(expected) and summary.interval[0] < expected < summary.interval[1]


@pytest.mark.parametrize("seed", range(3))
def test_err_and_rbp_follow_their_written_out_sums(seed):
    judgments, run = synthetic_collection(seed)
    report = scoregate.rank(judgments, run, metrics=["err@5", "rbp(p=0.7)"])
    errs, rbps, residuals = (by_query(report, name) for name in ("err@5", "rbp(p=0.7)", "rbp_residual(p=0.7)"))
    for query, scores in run.items():
        grades = [judgments[query].get(one) for one in sorted(scores, key=lambda one: (scores[one], one))[::-1]]
        stops = [(2 ** max(grade or 0, 0) - 1) / 16 for grade in grades[:5]]
        err = sum(stop * prod(1 - above for above in stops[:at]) / (at + 1) for at, stop in enumerate(stops))
        rbp = 0.3 * sum(0.7**at for at, grade in enumerate(grades) if (grade or 0) >= 1)
        residual = 0.3 * sum(0.7**at for at, grade in enumerate(grades) if grade is None) + 0.7 ** len(grades)
        assert (errs[query], rbps[query], residuals[query]) == pytest.approx((err, rbp, residual), abs=1e-12)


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
