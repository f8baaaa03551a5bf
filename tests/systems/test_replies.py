"""A search engine as it answers: GET, paths through lists, and partial results."""

import re
from urllib.parse import parse_qsl, urlsplit

import pytest

from scoregate.core.errors import InputError
from scoregate.core.records.case import dig
from scoregate.scorers.ranking.order import top_items
from tests.support.chat_server import ChatServer, Response
from tests.support.live import outputs_of, repeats_of

HITS = {"hits": [{"_source": {"sku": "b", "tags": ["x", "y"]}}, {"_source": {"sku": "a", "tags": ["z"]}}]}
PARTIAL = "timed_out or _shards.failed > 0"


def replying(*replies):
    return ChatServer(lambda call: Response(replies[call.body["input"]]))


def test_a_get_has_the_case_in_its_query_and_no_text_can_add_a_parameter(tmp_path):
    query = {"q": "{{ input }}", "tag": ["x", "{{ id }}"], "exact": True, "filter": "{{ requested }}"}
    with ChatServer(lambda call: Response(["a"])) as server:
        outputs_of(tmp_path, {"http": f"{server.url}?v=2", "method": "get", "query": query}, ["a&size=0#ø"])
    ((method, body, path),) = ((call.method, call.body, call.path) for call in server.calls)
    assert (method, body) == ("GET", b"")
    expected = [("v", "2"), ("q", "a&size=0#ø"), ("tag", "x"), ("tag", "c0"), ("exact", "true")]
    assert parse_qsl(urlsplit(path).query) == expected


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "GET"}, "query"),
        ({"query": {"q": "{{ expected }}"}}, "may not see"),
        ({"error_if": "a >"}, "`error_if`"),
        ({"stream": {"txt": "delta"}}, "`stream` names 'txt'"),
    ],
)
def test_what_cannot_work_is_refused_before_any_call(tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        outputs_of(tmp_path, {"http": "http://127.0.0.1:9", **options}, ["q"])


@pytest.mark.parametrize(
    ("path", "found"),
    [
        ("hits[*]._source.sku", ["b", "a"]),
        ("hits[-1]._source.sku", "a"),
        ("hits[0]._source.tags[1]", "y"),
        ("hits[*]._source.tags[*]", ["x", "y", "z"]),
        ("hits[*]._source.tags[1]", ["y", None]),
        ("hits[*].sku", None),
        ("hits[0][*]", None),
    ],
)
def test_a_path_leads_through_lists(path, found):
    assert dig({"all": HITS}, f"all.{path}") == found


def test_a_ranking_is_taken_from_every_hit_and_a_hit_without_its_id_is_an_error(tmp_path):
    with replying(HITS, {"hits": []}, {"hits": [{}, *HITS["hits"]]}, {"took": 3}) as server:
        (outputs,) = repeats_of(tmp_path, {"http": server.url, "columns": {"ranking": "hits[*]._source.sku"}}, range(4))
    assert top_items(outputs.ranked) == {"c0": ["b", "a"]}
    assert [(one.ranked, one.error is None) for one in outputs] == [(True, True)] * 2 + [(False, False)] * 2


def test_a_path_may_start_in_a_list_and_stand_in_a_files_columns(project):
    with replying(HITS["hits"]) as server:
        systems = {"live": {"http": server.url, "columns": {"ranking": "[*]._source.sku"}}}
        saved = project.file("o.jsonl", [{"id": "1", **HITS}])
        systems["saved"] = {"path": saved, "columns": {"ranking": "hits[*]._source.sku"}}
        scorers = {"r": {"type": "ranking", "metrics": ["mrr"], "convention": "trec"}}
        run = project.run([{"id": "1", "input": 0, "relevance": ["a"]}], systems=systems, scorers=scorers)
    assert [one.metrics["ranking/r/mrr"].value for one in run.report.systems.values()] == [1 / 2] * 2


def test_a_key_that_one_reply_lacks_is_empty_and_one_that_all_lack_is_warned_of(project, caplog):
    with replying({"text": "a", "took": 7, "meta": {"cut": False}}, {"text": "a"}) as server:
        app = {
            "http": server.url,
            "columns": {"latency_ms": "took", "contexts": "docs"},
            "error_if": "meta.cut or meta.cutt",
        }
        metrics = project.metrics([{"id": str(n), "input": n} for n in range(2)], systems={"app": app})
    latency = metrics["latency_ms/p0.5"]
    assert (metrics["coverage"].value, latency.value, latency.excluded) == (1, 7, {"no_latency": 1})
    assert re.findall(r"'(\S+)', which no reply has", caplog.text) == ["docs", "meta.cutt"]


def test_a_partial_result_is_an_error_and_so_is_one_of_which_that_cannot_be_told(tmp_path):
    replies = [{"_shards": {"failed": 0}}, {"_shards": {"failed": 1}}, {"timed_out": True}, {"timed_out": False}]
    with replying(*({"ranking": ["a"], **one} for one in replies)) as server:
        outputs = outputs_of(tmp_path, {"http": server.url, "error_if": PARTIAL}, range(4))
    assert [one.error and one.error.split()[1] for one in outputs] == [None, "holds:", "holds:", "cannot"]


def test_error_if_cannot_reach_into_python(tmp_path):
    with replying({"text": "a"}) as server:
        (output,) = outputs_of(tmp_path, {"http": server.url, "error_if": "text.__class__.__mro__[1]()"}, [0])
    assert "unsafe" in output.error
