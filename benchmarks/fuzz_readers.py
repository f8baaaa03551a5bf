"""Feeds damaged files to every reader: python benchmarks/fuzz_readers.py [--minutes 10] [--seed 0] [--keep DIR].

A result or an InputError that names the file is fine. Anything else is a fault: its file is kept, and the exit code
is 1. The file being read is always at DIR/current.*, in case the process itself dies.
"""

import argparse
import gzip
import io
import json
import random
import sys
import time
import traceback
import zipfile
from collections import Counter
from pathlib import Path

import polars as pl
import xlsxwriter

from scoregate.core import files
from scoregate.core.errors import InputError
from scoregate.core.files.reading import Reading

SLOW_SECONDS = 10

RECORDS = [
    {
        "id": "1",
        "question": "café?",
        "expected": ["a", "b"],
        "relevance": {"d1": 2, "d2": 0},
        "ranking": [{"id": "d1", "score": 0.5, "origin": "model"}],
        "latency_ms": 12.5,
        "split": "training",
    },
    {
        "id": "2",
        "question": 'say "hi",\nthen stop',
        "expected": ["c"],
        "contexts": ["p"],
        "probabilities": {"c": 0.75},
        "messages": [{"role": "assistant", "content": "x", "tool_calls": [{"function": {"name": "f"}}]}],
        "abstained": True,
        "extra": {"reply": {"text": "y"}},
    },
]
PAIRS = [{"query_id": query, "doc_id": f"d{n}", "score": 3.5 - n} for query in ("q1", "q2") for n in range(3)]
SUITE = """name: demo
cases: {path: '${folder}/c.csv', columns: {text: a.b}}
scorers:
  a: &a {type: exact, expected: 007}
  b:
    <<: *a
    rubric: |
      Is it ${folder}?
gates:
  - {metric: "rubric/a", at_least: 0.5}
"""
SCRAPS = [
    *(bytes([code]) for code in b"\n\r\t \"',;|:#[]{}\\.-&*!%<>\0\x1a\x1f\xa0\xe9\xff"),
    *b"nan NaN inf null true 1e999 -0 007 1,250 99999999999999999999999 \\ud800 \\u0000 ${x} --- id answer".split(),
    *b"text repeat rank score grade ranking relevance line origin ^.*$ \xef\xbb\xbf \xe2\x80\xa8 \xc2\xb2".split(),
    *b"x^ Total $ ms".split(),
]
VALUES = [None, True, 0, -1, 2.5, 1e300, float("nan"), 2**70, "", " ", "x", "[", "['a' 'b']", [], {}, [[]], [None]]
KEYS = ["id", "repeat", "answer", "text", "input", "ranking", "relevance", "tool_calls", "messages", "items", "fields"]
KEYS += ["checks", "expected_tools", "error", "cost", "doc_id", "rank", "score", "function", "content", "", "cases"]
OPTIONS = [{}] * 8 + [
    {"columns": {"text": "extra.reply.text"}},
    {"columns": {"id": None}},
    {"columns": {"document": "doc_id", "score": "score.0"}},
    {"header": False},
    {"header": True},
    {"decimal": ","},
    {"separator": " "},
    {"encoding": "shift_jis"},
    *({"format": form} for form in ("json", "jsonl", "csv", "tsv", "trec", "parquet", "xlsx")),
]
READERS = {
    "cases": lambda source: Reading.cases(*Reading.of(source, "cases").whole()).digest,
    "own outputs": lambda source: own_outputs(source),
    "outputs": lambda source: [list(one) for one in Reading.outputs(*Reading.of(source, "outputs").whole())],
    "scan": lambda source: files.scan_outputs(source, list, ranks=False),
    "judgments": files.read_judgments,
    "documents": lambda source: files.read_documents(source).by_id,
    "suite": lambda source: files.read_settings(Path(source.path), {"folder": "x"}),
}


def own_outputs(source):
    reading, rows = Reading.of(source, "cases", with_outputs=True).whole()
    return reading.cases(rows), [list(one) for one in reading.outputs(rows)]


def as_cells(records):
    names = list(dict.fromkeys(name for record in records for name in record))
    rows = [[record.get(name, "") for name in names] for record in records]
    return [names, *([cell if isinstance(cell, str) else json.dumps(cell) for cell in row] for row in rows)]


def tables(records):
    names, *rows = as_cells(records)
    frame, parquet, workbook = pl.DataFrame(rows, names, orient="row"), io.BytesIO(), io.BytesIO()
    pl.DataFrame(records).write_parquet(parquet, compression="uncompressed")
    with xlsxwriter.Workbook(workbook) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([names, *rows]):
            sheet.write_row(number, 0, row)
    return [
        (".jsonl", "".join(json.dumps(record) + "\n" for record in records).encode()),
        (".json", json.dumps(records, indent=1).encode()),
        (".csv", frame.write_csv().encode()),
        (".csv", b"Title\n\n" + frame.write_csv(separator=";").encode()),
        (".tsv", frame.write_csv(separator="\t").encode()),
        (".parquet", parquet.getvalue()),
        (".xlsx", workbook.getvalue()),
    ]


def samples():
    manifest = {"schema": "rustev.dataset/2", "cases": [{"id": "1", "label": {"value": "a"}, "gold": {"fields": {}}}]}
    return [
        *tables(RECORDS),
        *tables(PAIRS),
        (".txt", b"# run\nq1 Q0 a 1 2.5 s\nq1 Q0 b 2 1.5 s\nq2 Q0 a 1 1 s\n"),
        (".txt", b"q1 0 a 1\nq1 0 b 0\nq2 0 a 2\n"),
        (".tsv", b"q1\ta\t1\nq1\tb\t2\nq2\ta\t1\n"),
        (".tsv", b"1\tfirst text\n2\tsecond text\n"),
        (".json", b'{"q1": {"a": 1, "b": 0.5}, "q2": ["a"]}'),
        (".json", json.dumps(manifest).encode()),
        (".yaml", SUITE.encode()),
    ]


def with_other_bytes(content, rng):
    for _ in range(rng.choice([0, 1, 1, 1, 2, 3, 8])):
        at = rng.randrange(len(content) + 1)
        end, scrap = at + rng.choice([0, 1, 1, 5, 40]), rng.choice(SCRAPS)
        content = rng.choice(
            [
                content[:at] + scrap + content[end:],
                content[:at] + scrap + content[at + len(scrap) :],
                content[:at] + content[end:],
                content[:end] + content[at:],
                content[:at] + rng.randbytes(1) + content[at + 1 :],
                content[:at] if rng.random() < 0.5 else content[at:],
            ]
        )
    return content


def with_other_values(value, rng):
    if rng.random() < 0.06:
        return rng.choice(VALUES)
    if isinstance(value, list):
        return [with_other_values(inner, rng) for inner in value]
    if isinstance(value, dict):
        keys = (rng.choice(KEYS) if rng.random() < 0.1 else key for key in value)
        return {key: with_other_values(inner, rng) for key, inner in zip(keys, value.values(), strict=True)}
    return value


def damaged(suffix, content, rng):
    if suffix == ".json" and rng.random() < 0.7:
        return json.dumps(with_other_values(json.loads(content), rng)).encode()
    if suffix == ".xlsx" and rng.random() < 0.8:
        packed = io.BytesIO()
        with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(packed, "w") as new:
            for name in old.namelist():
                new.writestr(name, with_other_bytes(old.read(name), rng) if "/s" in name else old.read(name))
        return packed.getvalue()
    wrap = rng.choice([gzip.compress, lambda plain: plain.decode("latin-1").encode("utf-16"), *[bytes] * 10])
    return wrap(with_other_bytes(content, rng)) if rng.random() < 0.8 else with_other_bytes(wrap(content), rng)


def outcome(read, source):
    start = time.process_time()
    try:
        read(source)
        result = "read"
    except InputError as error:
        result = "refused" if error.file and error.hint else f"fault: a refusal without file or mend: {error.cause}"
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        ours = [frame for frame in traceback.extract_tb(error.__traceback__) if "core" in Path(frame.filename).parts]
        result = f"fault: {type(error).__name__} at {Path(ours[-1].filename).name}:{ours[-1].lineno}"
    return "fault: slow" if time.process_time() - start > SLOW_SECONDS else result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, default=Path(".scoregate/fuzz"))
    arguments = parser.parse_args()
    arguments.keep.mkdir(parents=True, exist_ok=True)
    rng, seeds, outcomes = random.Random(arguments.seed), samples(), Counter()
    # Each reading of Parquet starts a process, and would crowd out the other forms.
    weights = [0.02 if suffix == ".parquet" else 1 for suffix, _ in seeds]
    end = time.monotonic() + 60 * arguments.minutes
    while time.monotonic() < end:
        [(suffix, content)] = rng.choices(seeds, weights)
        path, options = arguments.keep / f"current{suffix}", rng.choice(OPTIONS)
        path.write_bytes(content := damaged(suffix, content, rng))
        for reader, read in READERS.items():
            result = outcome(read, files.Source(path=str(path), **options))
            if result.startswith("fault") and result not in outcomes:
                kept = arguments.keep / f"fault-{arguments.seed}-{len(outcomes)}{suffix}"
                kept.write_bytes(content)
                print(f"{result}; reading {kept} as {reader} with {options}", flush=True)
            outcomes[result] += 1
    print(dict(outcomes))
    return any(result.startswith("fault") for result in outcomes)


if __name__ == "__main__":
    sys.exit(main())
