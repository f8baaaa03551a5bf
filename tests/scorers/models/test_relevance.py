from math import log2
from pathlib import Path

import pytest

from tests.support.chat_server import ChatServer

TEXTS = {"hit": "[good]", "near": "[fair]", "miss": "[bad]", "odd": "[unheard]", "known": "[good]", "a b": "[good]"}
MRR = "model/ranking/search/mrr"


@pytest.fixture
def server():
    with ChatServer() as server:
        yield server


@pytest.fixture
def suite(project, server):
    def suite(search=None, **options):
        return {
            "documents": project.file("documents.jsonl", [{"id": id, "text": text} for id, text in TEXTS.items()]),
            "scorers": {
                "search": {"type": "ranking", "convention": "trec", "metrics": ["mrr", "ndcg@3"], **(search or {})},
                "fill": server.judge(**{"type": "relevance_judge", "ranking": "search", "depth": 2, **options}),
            },
        }

    return suite


def case(id, ranking, **more):
    return {"id": id, "input": f"query {id}", "ranking": ranking, **more}


def test_the_pool_is_judged_once_and_given_judgments_win(project, server, suite):
    lists = {"old": ["known", "near", "hit"], "new": ["hit", "near", "miss"]}
    systems = {
        name: project.file(f"{name}.jsonl", [{"id": "1", "ranking": ranking}]) for name, ranking in lists.items()
    }
    run = project.run([{"id": "1", "input": "query", "relevance": {"known": 0}}], systems=systems, **suite())
    old = run.report.systems["old"].metrics
    assert len(server.calls) == 2
    assert (old["ranking/search/mrr"].value, old[MRR].value) == (0, 1 / 2)
    assert old["model/ranking/search/ndcg@3"].value == pytest.approx((1 / log2(3) + 2 / 2) / (2 + 1 / log2(3)))
    labels = Path(run.location, "labels/fill.model-labelled.qrels").read_text().splitlines()
    assert labels == ["1 0 hit 2", "1 0 near 1"]


def test_a_pair_without_a_verdict_never_counts_as_not_relevant(project, suite):
    rankings = {"1": ["odd", "known"], "2": ["no text", "known"], "3": ["miss", "known"]}
    metrics = project.metrics([case(*one, relevance=["known"]) for one in rankings.items()], **suite())
    assert metrics[MRR].excluded == {"unscored:judge_unresolved": 1, "unscored:nothing_to_judge": 1}
    assert (metrics[MRR].value, metrics["ranking/search/mrr"].cases) == (1 / 2, 3)


def test_labels_make_a_case_without_judgments_measurable(project, suite):
    run = project.run([case("1", ["miss", "a b"]), case("2", ["known"], relevance=["known"])], **suite())
    metrics = run.report.systems["default"].metrics
    assert (metrics["ranking/search/mrr"].excluded, metrics[MRR].value) == ({"no_gold": 1}, (1 / 2 + 1) / 2)
    assert "1 0 a%20b 2" in Path(run.location, "labels/fill.model-labelled.qrels").read_text()


def test_nothing_is_asked_outside_either_scope_or_of_a_failed_output(project, server, suite):
    cases = [case(f"{a}{b}", ["hit"], a=a, b=b, relevance=["known"]) for a in "yn" for b in "yn"]
    cases.append({**cases[0], "id": "failed", "error": "down"})
    mrr = project.metrics(cases, **suite({"only": "a=y"}, only="b=y"))[MRR]
    assert (mrr.value, mrr.excluded, len(server.calls)) == (1, {"out_of_scope": 3, "system_error": 1}, 1)


def test_the_digest_follows_the_rankings_rules_and_the_guard_follows_the_labels(project, suite):
    cases = [case("1", ["hit"], relevance={"known": 1, "miss": 0})]
    reports = [project.run(cases, **suite({"convention": one})).report for one in ("trec", "judged")]
    assert reports[0].scorers["fill"].digest != reports[1].scorers["fill"].digest
    assert reports[1].definitions[MRR].judged_share == "model/ranking/search/judged@10"


def test_what_could_not_be_judged_is_refused(project, suite):
    cases, twice = [case("1", ["hit"], relevance=["known"])], suite()
    twice["scorers"]["again"] = twice["scorers"]["fill"]
    assert "Did you mean 'search'" in project.refusal(cases, **suite(ranking="serch"))
    assert "`documents`" in project.refusal(cases, scorers=suite()["scorers"])
    assert "queries' text" in project.refusal([{"id": "1", "ranking": ["hit"]}], **suite())
    assert "relevant_at_least" in project.refusal(cases, **suite({"relevant_at_least": 3}))
    assert "the same ranking" in project.refusal(cases, **twice)
