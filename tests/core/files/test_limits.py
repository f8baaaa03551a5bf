"""Files past a limit are refused in a process whose memory and processor time are capped."""

import gzip
import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import polars as pl
import pytest

from tests.core.files.saving import parquet, xlsx
from tests.support.project import Project

pytestmark = pytest.mark.slow

MB = 2**20
CAPPED = """
import json, os, resource, sys
from pathlib import Path
os.environ["POLARS_MAX_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
resource.setrlimit(resource.RLIMIT_DATA, (600 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from scoregate.core import files
from scoregate.core.errors import InputError
from scoregate.core.files.reading import Reading
def read_outputs(source):
    return Reading.outputs(*Reading.of(source, "outputs").whole())
for name in sys.argv[1:]:
    try:
        files.read_settings(Path(name), {}) if name.endswith("yaml") else read_outputs(files.Source(path=name))
    except InputError as error:
        print(json.dumps([name, str(error)]), flush=True)
"""


def nested(depth):
    return "[" * depth + "]" * depth


def alias_bomb(leaf, levels):
    return f"a0: &a0 {leaf}\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(levels))


def zip_bomb():
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(70 * MB))
    return content.getvalue()


def far_cell(sheet):
    sheet.write("A1", "id")
    sheet.write("XFD1048576", "x")


def one_long_text_in_each_row():
    return parquet(pl.select(text=pl.repeat("a" * 100_000, 4000)), statistics=False)


TOO_DEEP = "line 1: values are nested more than 100 levels deep"
TOO_MANY = "with its aliases spelt out, the suite has over 100000 values or 16 MB"
HOSTILE = {
    "line.jsonl": (lambda: '{"id": 1}\n{"id": "' + "a" * 34 * MB + '"}\n', "line 2: the line is longer than 32 MB"),
    "line.txt": (lambda: "q Q0 a 1 1 s\n" + "a " * 21 * MB, "line 2: the line is longer than 32 MB"),
    "quote.csv": (lambda: 'id,text\n1,"' + ("a" * 1023 + "\n") * 33 * 1024, "line 2: a quoted cell is cut off"),
    "wide.csv": (lambda: "id,text," + ",".join(f"c{n}" for n in range(20_000)), "more than 20000 columns"),
    "digits.csv": (lambda: "id,cost\n1," + "1" * MB + "x", "line 2: in `cost`, '111"),
    "deep.jsonl": (lambda: f'{{"id": 1, "x": {nested(100_000)}}}\n{{"id": 2}}', TOO_DEEP),
    "deep.json": (lambda: "[" * 5 * MB, TOO_DEEP),
    "deep.csv": (lambda: f"id,contexts\n1,{nested(100_000)}", "line 2: in `contexts`, values are nested more"),
    "deep.yaml": (lambda: f"a: {nested(100_000)}", TOO_DEEP),
    "bomb.txt.gz": (
        lambda: gzip.compress(b"q Q0 a 1 1 s\n" * 100_000) * 4000,
        "unpacks to over 64 MB and over 200 times",
    ),
    "bomb.xlsx": (zip_bomb, "unpacks to over 64 MB"),
    "far.xlsx": (lambda: xlsx(data=far_cell), "a sheet spans 1048576 rows and 16384 columns"),
    "bomb.parquet": (one_long_text_in_each_row, "unpacks to over 1000 times its size"),
    # Found by the fuzzer: Polars asks for 2**61 bytes, and aborts its process.
    "damaged.parquet": (Path(__file__).with_name("damaged.parquet").read_bytes, "the Parquet file is damaged"),
    "cut.parquet": (lambda: parquet([{"id": "1"}])[:-20], "is not Parquet, or is cut off"),
    "begun.parquet": (lambda: b"PAR1", "the Parquet file is damaged"),
    "aliases.yaml": (lambda: alias_bomb("x", 12), TOO_MANY),
    "texts.yaml": (lambda: alias_bomb("x" * 50_000, 4), TOO_MANY),
    "large.yaml": (lambda: "a: " + "x" * MB, "the file is larger than 1 MB"),
    "faults.jsonl": (lambda: '{"id": 1}\n' + "{\n" * 5 * MB, "At least 10000 rows are bad"),
}


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("hostile"))
    names = [project.file(name, make()) for name, (make, _) in HOSTILE.items()]
    done = subprocess.run([sys.executable, "-c", CAPPED, *names], cwd=project.folder, capture_output=True, text=True)
    for name in names:
        (project.folder / name).unlink()
    assert (done.returncode, done.stderr) == (0, "")
    return dict(map(json.loads, done.stdout.splitlines()))


@pytest.mark.parametrize("name", HOSTILE)
def test_a_file_past_a_limit_is_refused_within_the_caps(refusals, name):
    assert refusals[name].startswith(name)
    assert HOSTILE[name][1] in refusals[name]


@pytest.mark.parametrize("more", ["", ', "y": NaN'], ids=["fast parser", "careful parser"])
def test_nesting_is_read_up_to_the_limit(read, more):
    def record(depth):
        return f'{{"id": 1, "x": {nested(depth - 1)}{more}}}\n{{"id": 2}}'

    assert read.cases("c.jsonl", record(100))[0]["columns"]["x"] == json.loads(nested(99))
    assert read.refusal("cases", "c.jsonl", record(101)).startswith(TOO_DEEP)


def test_a_cell_may_be_far_longer_than_the_csv_module_allows(read):
    assert read.outputs("o.csv", "id,text\n1," + "a" * MB)[0]["text"] == "a" * MB
