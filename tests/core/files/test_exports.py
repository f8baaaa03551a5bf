import pytest

ROWS = [{"id": "1", "input": "a", "text": "b"}, {"id": "2", "input": "c", "text": "d"}]
CHAT = [{"role": "user", "content": "Hello"}]
EXPORTS = {
    "beside plain values": ({"format": 3, "state": "finished", "trials": ROWS}, "trials"),
    "beside objects": ({"meta": {"model": "m"}, "trials": ROWS}, "trials"),
    "alone": ({"trials": ROWS}, "trials"),
    "with an id": ({"id": "nightly", "format": 3, "trials": ROWS}, "trials"),
    "with an error": ({"error": None, "source": "ci", "trials": ROWS}, "trials"),
    "called items": ({"total": 2, "items": ROWS}, "items"),
    "with unknown names": ({"format": 3, "tags": ["a"], "trials": [{"q": "a"}, {"q": "b"}]}, "trials"),
    "deeper": ({"evalId": "e", "results": {"prompts": [{"id": "p", "raw": "x"}], "results": ROWS}}, "results.results"),
    "deeper and alone": ({"run": {"format": 3, "trials": ROWS}}, "run.trials"),
    "by id": ({"format": 3, "trials": {"t1": {"text": "a"}, "t2": {"text": "b"}}}, "trials"),
    "beside a summary": ({"results": [{"metric": "f1", "mean": 1}], "trials": ROWS}, "trials"),
    "two lists": ({"train": ROWS[:1], "test": ROWS}, "test"),
    "as rows": ({"format": 3, "table": [["1", "a"], ["2", "b"]]}, "table"),
}


@pytest.mark.parametrize("reader", ["cases", "both", "outputs", "documents", "judgments"])
@pytest.mark.parametrize(("export", "key"), EXPORTS.values(), ids=EXPORTS)
def test_an_unknown_export_is_refused_with_the_key_of_its_records(read, reader, export, key):
    assert f"records seem to be under '{key}'" in read.refusal(reader, "export.json", export)


@pytest.mark.parametrize(
    ("reader", "by_id"),
    [
        ("cases", {"status": "Where is my order?", "version": "Which one do I have?"}),
        ("cases", {"greeting": "Hello", "chat": CHAT}),
        ("cases", {"plain": "a", "full": {"input": "b", "passages": [{"id": "d", "text": "c"}]}}),
        ("cases", {"short": ["a", "b"], "long": ["c"]}),
        ("outputs", {"tea": [{"id": "a", "text": "b", "score": 2, "source": "web"}], "milk": None}),
        ("outputs", {"tea": [{"id": "a"}], "milk": {"error": "timeout"}, "rice": {"d1": 0.5}}),
        ("outputs", {"q1": [{"qid": "q1", "docid": "a"}], "q2": "none"}),
        ("outputs", {"tea": "a", "milk": {"text": "b", "tool_calls": [{"id": "c", "name": "search"}]}}),
        ("documents", {"kettle": {"size": 2, "reviews": [{"text": "a"}]}, "mug": {"size": 1, "reviews": []}}),
        ("documents", {"kettle": {"tags": ["steel"]}, "mug": {"size": {"width": 1}}}),
        ("documents", {"p1": {"variants": [{"id": "red"}]}}),
    ],
)
def test_a_map_of_ids_is_no_export(read, reader, by_id):
    ids = [record["id"] for record in getattr(read, reader)("map.json", by_id)]
    assert ids == list(by_id)


def test_judgments_by_word_are_no_export(read):
    nested = {"tea": {"d1": 2}, "milk": ["d2"], "rice": [{"id": "d3", "label": 3}]}
    assert read.judgments("j.json", nested) == {("tea", "d1"): 2, ("milk", "d2"): 1, ("rice", "d3"): 3}


def test_one_record_may_hold_a_list_of_others(read):
    record = {"id": "1", "input": "a", "shots": ROWS}
    assert read.cases("c.jsonl", [record]) == [{"id": "1", "input": "a", "columns": {"shots": ROWS}}]
