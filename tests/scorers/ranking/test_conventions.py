from math import log2

import polars as pl
import pytest
from pytest import approx

import scoregate

GOLD = {"best": 3, "good": 1, "unseen": 2, "poor": 0, "spam": -1}
LIST = ["poor", "new", "good", "newer", "best", "spam"]


@pytest.fixture
def measure(project):
    def summaries(cases, *metrics, **options):
        rows = [{"id": str(n), **case} for n, case in enumerate(cases)]
        found = project.metrics(rows, scorers={"r": {"type": "ranking", "metrics": metrics, **options}})
        return {name.removeprefix("ranking/r/"): summary for name, summary in found.items()}

    return summaries


def values(summaries, names):
    return {name: summaries[name].value for name in names}


def test_judged_cuts_the_list_first_and_then_closes_the_gaps(measure):
    # The top 4 is poor, new, good, newer. Without the two unjudged ones, `good` stands second.
    expected = {
        "precision@4": 1 / 2,
        "recall@4": 1 / 3,
        "f1@4": 2 * (1 / 2) * (1 / 3) / (1 / 2 + 1 / 3),
        "hit@4": 1,
        "mrr@4": 1 / 2,
        "map@4": (1 / 2) / 3,
        "ndcg@4": (1 / log2(3)) / (3 + 2 / log2(3) + 1 / 2),
        "map": (1 / 2 + 2 / 3) / 3,
        "rprec": 2 / 3,
        "bpref": (1 - 1 / 2 + 1 - 1 / 2) / 3,
    }
    found = measure([{"relevance": GOLD, "ranking": LIST}], *expected)
    assert values(found, expected) == approx(expected)
    assert values(found, ["judged@4", "judged@10", "short@4", "short@10"]) == approx(
        {"judged@4": 2 / 4, "judged@10": 4 / 6, "short@4": 0, "short@10": 1}
    )
    assert found["precision@4"].counts == {"unjudged_items": 2}


def test_trec_counts_an_unjudged_item_as_not_relevant_and_divides_by_k(measure):
    expected = {"precision@4": 1 / 4, "precision@10": 2 / 10, "mrr": 1 / 3, "map": (1 / 3 + 2 / 5) / 3}
    assert values(measure([{"relevance": GOLD, "ranking": LIST}], *expected, convention="trec"), expected) == approx(
        expected
    )


@pytest.mark.parametrize("convention", ["judged", "complete"])
def test_a_short_list_is_not_padded(measure, convention):
    found = measure([{"relevance": {"a": 1, "b": 0}, "ranking": ["a", "b"]}], "precision@10", convention=convention)
    assert found["precision@10"].value == 1 / 2


def test_exponential_gain_takes_fractional_grades_and_a_negative_one_gains_nothing(measure):
    case = {"relevance": {"a": 2.5, "b": 1, "c": -3}, "ranking": ["c", "b", "a"]}
    top = 2**2.5 - 1
    assert measure([case], "ndcg", gain="exponential")["ndcg"].value == approx(
        (1 / log2(3) + top / 2) / (top + 1 / log2(3))
    )


AWKWARD = [
    {"relevance": {"a": 1, "b": 0}, "ranking": ["a"]},
    {"ranking": ["a"]},
    {"relevance": {"b": 0}, "ranking": ["b"]},
    {"relevance": {"b": 0}, "ranking": ["x"]},
    {"relevance": {"a": 1}, "ranking": ["x"]},
    {"relevance": {"a": 1}, "ranking": []},
    {"relevance": {"a": 1}, "text": "no list"},
    {"relevance": {"a": 1}, "ranking": ["a"], "error": "broke"},
    {"relevance": {"a": 1}, "ranking": ["a"], "abstained": True},
]
NO_LIST = {"not_a_ranking": 1, "system_error": 1, "abstained": 1}


def test_judged_excludes_what_it_cannot_measure_and_blames_the_gold_first(measure):
    found = measure(AWKWARD, "recall@1", "precision@1")
    assert found["recall@1"].value == 1
    assert found["recall@1"].excluded == {"no_gold": 1, "no_relevant": 2, "no_judged_items": 2, **NO_LIST}
    assert found["precision@1"].value == 1 / 2
    assert found["precision@1"].excluded == {"no_gold": 1, "no_judged_items": 3, **NO_LIST}


def test_trec_scores_an_absent_list_as_zero_unless_told_to_exclude_and_a_failed_call_never(measure):
    cases = [*AWKWARD, {"relevance": {"a": 1}}]
    zeroed = measure(cases, "recall@1", convention="trec")["recall@1"]
    assert (zeroed.value, zeroed.excluded) == (1 / 6, {"no_gold": 1, **NO_LIST})
    assert zeroed.counts == {"unjudged_items": 2, "missing_output": 1}
    excluded = measure(cases, "recall@1", convention="trec", missing="exclude")["recall@1"]
    assert (excluded.value, excluded.excluded) == (1 / 5, {"no_gold": 1, "missing_output": 1, **NO_LIST})


def test_an_id_ranked_twice_is_excluded_refused_or_dropped(measure, project):
    case = {"relevance": {"a": 1, "b": 1, "c": 0}, "ranking": ["a", "a", "b"]}
    assert measure([case], "recall@2")["recall@2"].excluded == {"invalid_ranking": 1}
    kept = measure([case], "recall@2", duplicates="keep_first")["recall@2"]
    assert (kept.value, kept.counts) == (1, {"duplicate_items": 1})
    message = project.refusal([{"id": "q7", **case}], scorers={"r": {"type": "ranking", "convention": "trec"}})
    assert "query 'q7'" in message and "'a' is ranked twice" in message


@pytest.mark.parametrize(("ties", "position"), [("id_desc", 4), ("id_asc", 2), ("given", 3)])
def test_the_tie_rule_orders_equal_scores_and_they_are_counted(measure, ties, position):
    case = {"relevance": ["a"], "ranking": {"m": 1, "a": 1, "top": 2, "z": 1}}
    found = measure([case], "mrr", convention="trec", ties=ties)["mrr"]
    assert (found.value, found.counts["tied_items"]) == (1 / position, 3)


def test_scores_are_told_apart_in_64_bits(measure):
    case = {"relevance": ["a"], "ranking": {"a": 1 + 1e-12, "b": 1}}
    assert measure([case], "mrr", convention="trec")["mrr"].value == 1


def test_a_json_list_keeps_its_order_whatever_its_scores(measure):
    case = {"relevance": ["b"], "ranking": [{"id": "a", "score": 1}, {"id": "b", "score": 9}]}
    assert measure([case], "mrr", convention="trec")["mrr"].value == 1 / 2


def test_judgments_of_relevant_items_alone_need_the_convention_stated(project, measure):
    case = {"id": "1", "relevance": ["a"], "ranking": ["x", "a"]}
    assert "convention: trec" in project.refusal([case], scorers={"r": {"type": "ranking"}})
    assert measure([case], "mrr", convention="judged")["mrr"].value == 1


def test_backfill_is_the_share_of_lists_whose_entry_there_was_filled_in(measure):
    def listed(*origins):
        return {"ranking": [{"id": f"d{n}", "origin": origin} for n, origin in enumerate(origins)]}

    cases = [listed("model", "backfill"), listed("model", "model"), listed("backfill"), listed("model", None)]
    found = measure(cases, "mrr", backfill_positions=2)
    assert found["backfill@p1"].value == 1 / 4
    assert (found["backfill@p2"].value, found["backfill@p2"].excluded) == (1 / 2, {"no_position": 1, "no_origin": 1})


def test_an_expected_top_makes_every_other_item_not_relevant(measure):
    lists = [["a", "b"], ["b", "a"], ["x", "y", "a"], ["x"]]
    cases = [{"expected_top": "a", "expected_below": "b", "ranking": one} for one in lists]
    found = measure([*cases, {"expected_top": "a", "ranking": ["a"]}], "hit@1", "mrr", "outranks")
    assert (found["hit@1"].value, found["mrr"].value) == (2 / 5, approx((1 + 1 / 2 + 1 / 3 + 0 + 1) / 5))
    assert (found["outranks"].value, found["outranks"].excluded) == (2 / 4, {"no_gold": 1})


@pytest.mark.parametrize("field", ["expected_top", "expected_below"])
def test_an_expected_id_must_be_among_the_documents(project, field):
    case = {"id": "1", "expected_top": "a", "ranking": ["a"], field: "typo"}
    documents = project.file("documents.jsonl", [{"id": "a"}])
    assert f"`{field}` is 'typo'" in project.refusal([case], documents=documents, scorers={"r": {"type": "ranking"}})


def test_other_tools_spellings_are_reported_in_ours(measure):
    found = measure([{"relevance": GOLD, "ranking": LIST}], "ndcg_cut.10", "P.5,10", "AP", "RR@10", "Rprec", "nDCG@10")
    assert list(found)[:6] == ["ndcg@10", "precision@5", "precision@10", "map", "mrr@10", "rprec"]


@pytest.mark.parametrize(
    ("metric", "words"),
    [("ndgc@10", "are precision, recall"), ("recall", "needs a cut-off"), ("bpref@5", "takes no"), ("hit@0", "from 1")],
)
def test_a_misspelt_metric_is_refused_with_its_mend(project, metric, words):
    assert words in project.refusal(
        [{"id": "1", "ranking": []}], scorers={"r": {"type": "ranking", "metrics": [metric]}}
    )


def test_every_copy_is_found_in_lists_of_very_different_lengths(measure):
    long = {"relevance": {"d0": 1, "no": 0}, "ranking": [f"d{n % 3000}" for n in range(7000)]}
    short = {"relevance": {"d0": 1, "no": 0}, "ranking": ["d0", "d1"]}
    assert measure([*[short] * 50, long], "mrr", duplicates="keep_first")["mrr"].counts["duplicate_items"] == 4000


def test_ids_with_one_hash_are_neither_twins_nor_each_others_judgment(monkeypatch):
    monkeypatch.setattr(pl.Series, "hash", lambda ids, seed=0: pl.Series([7] * len(ids), dtype=pl.UInt64))
    judgments = {"q1": {"b": 1, "c": 0, "d": 1}, "q2": {"a": 1}}
    run = {"q2": {"b": 3, "c": 2, "a": 1}, "q1": {"a": 3, "b": 2, "c": 1}}
    metrics = scoregate.rank(judgments, run, metrics=["mrr", "recall@3"]).systems["run"].metrics
    assert metrics["ranking/main/mrr"].value == approx((1 / 2 + 1 / 3) / 2)
    assert metrics["ranking/main/recall@3"].value == approx((1 / 2 + 1) / 2)
