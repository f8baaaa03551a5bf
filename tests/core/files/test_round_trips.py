"""Random records, saved in every form by other programs' writers, come back equal and with one digest."""

import csv
import gzip
import json

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scoregate.core import files
from tests.core.files.saving import cells, delimited, jsonl, parquet, read_cases, records_of, xlsx

pytestmark = pytest.mark.slow

TRICKY = ["007", "7", "NA", "null", "nan", "true", "1,5", "1e3", "=1+1", "id", "text", "query", "'", '"', "#", "x^"]
LETTERS = st.sampled_from(list("ab1 ,;|\t\n\"'#\\{}:é€漢😀\u2028"))
# A cell has no way to tell the text ["a"] from a list, nor a blank from no value.
TEXTS = (st.sampled_from(TRICKY) | st.text(LETTERS, min_size=1, max_size=12)).filter(str.strip)
IDS = (st.sampled_from(TRICKY) | st.text('ab01-_/é漢,;"', min_size=1, max_size=6)).filter(lambda name: name != "#")
AMOUNTS = st.integers(0, 10**9).map(lambda whole: whole / 1000)


@st.composite
def records(draw):
    expected = draw(st.sampled_from([TEXTS, st.lists(TEXTS, min_size=1, max_size=3)]))
    record = st.fixed_dictionaries(
        {"id": IDS, "input": TEXTS, "expected": expected, "text": TEXTS | st.just("")}
        | {"contexts": st.lists(TEXTS, min_size=1, max_size=2), "latency_ms": AMOUNTS}
    )
    return draw(st.lists(record, min_size=1, max_size=5, unique_by=lambda one: one["id"]))


def forms_of(rows):
    table = cells(rows)
    return {
        "lines.jsonl": jsonl(rows),
        "reversed.jsonl.gz": gzip.compress(jsonl(rows[::-1]).encode()),
        "array.json": json.dumps(rows, indent=1, ensure_ascii=False).encode("utf-8-sig"),
        "plain.csv": delimited(table),
        "pandas.csv": delimited(cells(rows, repr), lineterminator="\n"),
        "quoted.csv": "Results\r\n\r\n" + delimited(table, ";", quoting=csv.QUOTE_ALL),
        "unicode.txt": delimited(table, "\t").encode("utf-16"),
        "book.xlsx": xlsx(data=table),
    }


def assert_records(sources, rows):
    digests = set()
    for source in sources:
        cases, [outputs] = read_cases(source, with_outputs=True)
        found = [case | output for case, output in zip(records_of(cases), records_of(outputs), strict=True)]
        assert {one["id"]: one for one in found} == {one["id"]: one for one in rows}, source.name
        digests.add(cases.digest)
    edited = files.Source.of([rows[0] | {"input": rows[0]["input"] + "!"}, *rows[1:]])
    assert len(digests) == 1
    assert read_cases(edited, with_outputs=True)[0].digest not in digests


@given(records())
def test_records_come_back_from_every_form(read, rows):
    sources = [read.source(name, content) for name, content in forms_of(rows).items()]
    assert_records([*sources, files.Source.of(rows), files.Source.of(pl.DataFrame(rows))], rows)


@settings(max_examples=4)
@given(records())
def test_records_come_back_from_parquet(read, rows):
    assert_records([read.source("c.parquet", parquet(rows)), files.Source.of(rows)], rows)


def nested(values):
    # {"id": {…}, "text": {…}} is how pandas writes a table.
    queries = IDS.filter(lambda name: name.strip("-_") not in ("id", "text", "query"))
    return st.dictionaries(queries, st.dictionaries(IDS, values, min_size=1, max_size=4), min_size=1, max_size=4)


def pair_sources(read, pairs, column, field, as_trec):
    rows = [{"query_id": query, "doc_id": item, column: n} for query in pairs for item, n in pairs[query].items()]
    lines = [as_trec(*row.values()) for row in rows]
    forms = forms_of(rows) | {
        "trec.txt": "".join(" ".join(line) + "\n" for line in lines),
        "untidy.txt": "# made by hand\r\n" + "".join(" \t".join(line) + " \r\n\r\n" for line in reversed(lines)),
        "nested.json": pairs,
        "records.jsonl": [{"id": query, field: items} for query, items in pairs.items()],
    }
    return [*(read.source(name, content) for name, content in forms.items()), files.Source.of(pl.DataFrame(rows))]


def flat(pairs):
    return sorted((query, item, value) for query in pairs for item, value in pairs[query].items())


@given(nested(st.integers(-1, 4)))
def test_judgments_come_back_from_every_form(read, grades):
    for source in pair_sources(read, grades, "grade", "relevance", lambda query, item, n: (query, "0", item, str(n))):
        assert sorted(files.read_judgments(source).drop("copies").rows()) == flat(grades), source.name


@given(nested(st.floats(-1e30, 1e30).map(lambda score: float(f"{score:.15g}"))))
def test_runs_come_back_from_every_form(read, scores):
    for source in pair_sources(read, scores, "score", "ranking", lambda q, item, n: (q, "Q0", item, "1", str(n), "s")):
        blocks = files.scan_outputs(source, lambda block: block.ranked["case", "item", "score"].rows(), ranks=False)
        assert sorted(row for block in blocks for row in block) == flat(scores), source.name
