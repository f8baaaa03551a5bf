import json

import polars as pl
import pytest

from scoregate.core.files import Source
from tests.core.files.saving import jsonl, parquet, read_cases, records_of

RECORDS = [{"id": "1", "input": "a"}, {"id": "2", "input": "b"}]
FIRST, SECOND = map(json.dumps, RECORDS)
SHAPES = {
    "lines": f"{FIRST}\n\n  {SECOND}",
    "array": json.dumps(RECORDS),
    "indented": json.dumps(RECORDS, indent=2),
    "an entry a line": f"[ {FIRST},\n{SECOND} ]",
    "wrapped": f'{{"test_cases": [\n{FIRST},\n{SECOND}\n], "version": 3}}',
    "columns": json.dumps({"id": [1, 2], "input": ["a", "b"]}),
    "pandas": json.dumps({"id": {"0": 1, "1": 2}, "input": {"0": "a", "1": "b"}}),
    "texts by id": json.dumps({"1": "a", "2": "b"}),
    "records by id": json.dumps({"1": {"query": "a"}, "2": {"query": "b"}}, indent=1),
}


@pytest.mark.parametrize("name", ["c.json", "c.jsonl", "c.txt"])
@pytest.mark.parametrize("content", SHAPES.values(), ids=SHAPES)
def test_the_shape_of_json_is_told_from_the_content(read, name, content):
    if name == "c.jsonl" and content is SHAPES["wrapped"]:
        assert read.cases(name, content, format="json") == RECORDS
    else:
        assert read.cases(name, content) == RECORDS


def test_one_record_is_a_file_of_one_case(read):
    assert read.cases("c.jsonl", FIRST) == RECORDS[:1]


def test_a_first_record_may_be_longer_than_the_sample_that_tells_the_form(read):
    records = [{"id": "1", "input": "a" * 300_000}, RECORDS[1]]
    assert read.cases("cases", jsonl(records)) == records


def test_numbers_as_ids_keep_their_digits(read):
    content = '{"id": 7}\n{"id": 8.0}\n{"id": "007"}\n{"id": 123456789012345678901234567890}\n'
    assert [case["id"] for case in read.cases("c.jsonl", content)] == ["7", "8", "007", "1234567890" * 3]


def test_the_nan_that_pandas_writes_is_no_value(read):
    content = '{"id": 1, "expected": NaN, "text": "a", "latency_ms": NaN, "error": NaN}\n'
    assert read.both("c.jsonl", content) == ([{"id": "1"}], [{"id": "1", "text": "a"}])


@pytest.mark.parametrize("gap", ["NaN", "Infinity"])
@pytest.mark.parametrize(
    "row", ['{"input": {"a": %s}, "text": "a"}', '{"id": 1, "repeat": 1, "expected": {"a": %s}, "text": "a"}']
)
def test_a_nan_within_a_case_is_null_also_where_the_case_is_known_by_its_content(read, row, gap):
    assert read.both("c.jsonl", row % gap) == read.both("c.jsonl", row % "null")


def test_half_a_character_is_marked_and_does_not_stop_the_run(read):
    assert read.outputs("o.jsonl", r'{"id": 1, "text": "\ud83d\ude00 \ud83d"}')[0]["text"] == "😀 \ufffd"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("c.jsonl", f'{FIRST}\n{{"id": "2", "in', "line 2: the JSON is cut off or malformed at column 13"),
        ("c.jsonl", f'{{"id": "2",\n{FIRST}\n', "line 1: the JSON is cut off"),
        ("c.jsonl", f'{FIRST}\n{{"id": "2", "id": "3"}}', "line 2: the key 'id' stands twice"),
        ("c.jsonl", f'{FIRST}\n{{"id": 2, "x": {{"a": 1, "\\u0061": "\\u003a"}}}}', "line 2: the key 'a' stands twice"),
        ("c.jsonl", f"{FIRST}\n[1]\n", "line 2: '[1]' stands where a record belongs"),
        ("c.jsonl", f'{FIRST}\n{{"id": true}}', "line 2: in `id`, 'true' is not an id"),
        ("c.json", f"[\n{FIRST},\n{SECOND},\n]", "line 4: the JSON is cut off or malformed"),
        ("c.json", f'[\n{FIRST},\n\n{{"id": []}}]', "line 4 (record 2): in `id`"),
        ("c.json", "[]", "line 1: it is empty"),
    ],
)
def test_bad_json_is_refused_at_its_line(read, name, content, message):
    assert read.refusal("cases", name, content).startswith(message)


def test_of_many_bad_rows_the_first_few_and_the_count_are_shown(read):
    records = [{"id": n, "cost": "free" if n % 10 == 0 else 1} for n in range(1, 101)]
    assert read.refusal("outputs", "o.jsonl", records).startswith(
        "line 10: in `cost`, 'free' is not a number. 10 rows are bad; next come line 20; line 30; line 40. Write"
    )


def test_a_manifest_gives_its_cases_with_their_gold(read):
    gold = {"relevance": {"a": 2}, "requested": {"seats": 4}, "fields": {"seats": 4, "colour": "absent"}}
    case = {"id": "1", "source": "s", "split": "final_test", "label": {"value": "van"}, "subgroups": {"area": "x"}}
    manifest = {"schema": "rustev.dataset/2", "cases": [case | {"gold": gold}]}
    assert read.cases("m.json", manifest) == [
        {
            "id": "1",
            "source": "s",
            "split": "final_test",
            "expected": "van",
            "requested": {"seats": 4},
            "fields": {"seats": 4, "colour": None},
            "columns": {"subgroups": {"area": "x"}},
        }
    ]
    assert read.judgments("m.json", manifest) == {("1", "a"): 2}
    assert "unknown version" in read.refusal("cases", "m.json", manifest | {"schema": "rustev.dataset/9"})


@pytest.mark.parametrize("shape", [list, tuple, iter, pl.DataFrame, pl.LazyFrame])
def test_data_in_memory_reads_as_a_file_does(shape):
    assert records_of(read_cases(Source.of(shape(RECORDS)), with_outputs=False)[0]) == RECORDS


def test_the_nulls_with_which_parquet_pads_objects_are_no_grades(read):
    content = parquet([{"id": 1, "relevance": {"a": 1, "b": None}}, {"id": 2, "relevance": {"a": None, "b": 2}}])
    assert read.judgments("j.parquet", content) == {("1", "a"): 1, ("2", "b"): 2}
