import polars as pl
import pytest

from scoregate.core.errors import InputError
from scoregate.suite.model import read_suite
from scoregate.tasks.ingest.sources import InMemory, Sources

ROWS = [{"id": "1", "gold": "a", "said": "b"}]


@pytest.mark.parametrize("cases", [{"data": "c.csv"}, {"path": "c.csv", "data": "rows"}, {"data": ROWS}])
def test_data_is_an_unknown_key_in_a_suite_file(project, cases):
    assert "unknown key 'data'" in project.refusal(cases)


@pytest.mark.parametrize("key", ["date", "zzz"])
def test_data_is_never_offered(project, key):
    assert "data" not in project.refusal({"path": "c.csv", key: "x"}).partition("unknown key")[2]


@pytest.mark.parametrize("shape", [list, pl.DataFrame])
def test_from_python_data_may_come_with_options_but_is_never_text(tmp_path, shape):
    cases, outputs = ({"data": shape(ROWS), "columns": one} for one in ({"expected": "gold"}, {"text": "said"}))
    suite = read_suite({"cases": cases, "systems": {"s": [outputs, outputs]}}, {})[0]
    dataset, _ = InMemory.read(Sources.of(suite, tmp_path)).joined(0)
    assert [case.expected for case in dataset.cases] == ["a"]
    assert [output.text for repeat in dataset.systems["s"] for output in repeat] == ["b", "b"]
    with pytest.raises(InputError, match="unknown key 'data'"):
        read_suite({"cases": {"data": "c.csv"}}, {})
