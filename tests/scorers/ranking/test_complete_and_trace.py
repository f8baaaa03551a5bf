import json

import pytest

import scoregate

JUDGED = ["x 0 a 2", "x 0 b 0", "x 0 c 1", "y 0 a 0", "y 0 b 0", "y 0 c 1"]
RANKED = ["x Q0 b 1 3 t", "x Q0 a 2 2 t", "y Q0 c 1 1 t"]


@pytest.fixture(params=["rank", "run"])
def score(request, project):
    """Either command gives the folder of its trace."""

    def traced(judged, ranked, convention="complete", documents="abc"):
        qrels, run = project.file("qrels", "\n".join(judged) + "\n"), project.file("sys", "\n".join(ranked) + "\n")
        queries = project.file("queries.jsonl", [{"id": "y"}, {"id": "x"}])
        manifest = project.file("documents.jsonl", [{"id": one} for one in documents])
        if request.param == "run":
            scorers = {"r": {"type": "ranking", "convention": convention, "trace": True}}
            keys = {"judgments": qrels, "documents": manifest, "systems": {"sys": run}, "scorers": scorers}
            project.run(queries, {"out": project.folder / "out"}, **keys)
        else:
            qrels, run, queries, manifest = (project.folder / name for name in (qrels, run, queries, manifest))
            trace = project.folder / "out/trace"
            scoregate.rank(qrels, run, convention=convention, queries=queries, documents=manifest, trace=trace)
        return project.folder / "out/trace"

    return traced


@pytest.mark.parametrize(
    ("judged", "ranked", "words"),
    [
        (JUDGED[:-1], RANKED, "query 'y': under `complete`, the document 'c' has no judgment"),
        ([*JUDGED[:-1], "y 0 b 0"], RANKED, "'b' is judged more than once"),
        ([*JUDGED[:-1], "y 0 d 1"], RANKED, "'d' is judged but is an unknown document"),
        ([*JUDGED[:-1], "z 0 c 1"], RANKED, "query 'z'"),
        (JUDGED, RANKED[:2], "query 'y': every query needs a list"),
        (JUDGED, [*RANKED, "z Q0 a 1 1 t"], "unknown query"),
        (JUDGED, [*RANKED, "y Q0 d 2 0 t"], "'d' is an unknown document"),
        (JUDGED, [*RANKED, "y Q0 c 2 0 t"], "'c' is ranked twice"),
        (JUDGED, [*RANKED, "y Q0 a 3 0 t"], "must run 1, 2, 3"),
    ],
)
def test_complete_names_a_wrong_identity_even_when_the_row_count_is_right(score, judged, ranked, words):
    with pytest.raises(scoregate.InputError) as refusal:
        score(judged, ranked)
    assert words in str(refusal.value)


def test_the_trace_has_every_returned_and_every_missed_document(score):
    trace = score(JUDGED, [*RANKED, "x Q0 =new 3 -1.5 t"], "trec")
    assert (trace / "rank_relevance.csv").read_text().splitlines() == [
        "query_order,query_id,system,rank,document_id,score,grade,judgment,cumulative_hits,total_relevant",
        "1,y,sys,1,c,1.0,1,1,1,1",
        "2,x,sys,1,b,3.0,0,0,0,2",
        "2,x,sys,2,a,2.0,2,1,1,2",
        "2,x,sys,3,'=new,-1.5,,,1,2",
    ]
    missed = [json.loads(line) for line in (trace / "missing_relevant_documents.jsonl").read_text().splitlines()]
    assert missed == [{"query_id": "x", "system": "sys", "document_id": "c", "grade": 1}]


def test_a_query_with_no_list_misses_all_its_relevant_documents(score):
    missed = (score(JUDGED, RANKED[2:], "trec") / "missing_relevant_documents.jsonl").read_text().splitlines()
    assert [json.loads(line)["document_id"] for line in missed] == ["a", "c"]
