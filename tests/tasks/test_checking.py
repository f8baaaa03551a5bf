"""A scorer that breaks its word stops the run."""

from typing import Any

import pytest
from pydantic import Field

import scoregate
from scoregate.core.records.measures import Measure, Metric
from scoregate.scorers.base import Scorer


class Faulty(Scorer):
    type: str = "faulty"
    rows: Any = Field(exclude=True)
    metric: str = "given"

    def metrics(self, name, scorers):
        return [Metric("given")]

    def measure(self, name, batch):
        return [batch.measured(self.metric, [Measure(*one[1:]) for one in self.rows], [one[0] for one in self.rows])]


def run(tmp_path, rows, **options):
    cases, gates = [{"id": case, "text": "x"} for case in "abc"], [{"metric": "given", "at_least": 0.5}]
    suite = {"cases": cases, "scorers": {"f": Faulty(rows=rows, **options)}, "gates": gates}
    return scoregate.run(suite, inline=True, store=tmp_path)


@pytest.mark.parametrize(
    ("rows", "fault"),
    [
        ([("a", 1), ("a", 1), ("c", 1)], "more than one row for case 'a'"),
        ([("a", 1), ("c", 1)], "no row for case 'b'"),
        ([("a", 1), ("b", 1), ("z", 1)], "a row for the unknown case 'z'"),
        ([("a", 0), ("b", 7), ("c", 0)], "the value 7.0 for case 'b'"),
        ([("a", 1), ("b", -0.01), ("c", 1)], "the value -0.01 for case 'b'"),
        ([("a", 1), ("b", float("nan")), ("c", 1)], "the value nan for case 'b'"),
        ([("a", 1), ("b", None), ("c", 1)], "the value None for case 'b'"),
        ([("a", 0), ("b", 3, 0), ("c", 0)], "the value inf for case 'b'"),
        ([("a", 1), ("b", -1, -1), ("c", 1)], "for case 'b'"),
    ],
)
def test_wrong_rows_are_named_and_no_report_is_made(tmp_path, rows, fault):
    with pytest.raises(scoregate.RunError, match=f"The scorer f is at fault: given has .*{fault}"):
        run(tmp_path, rows)
    assert not list(tmp_path.rglob("report.json"))


def test_rows_under_another_name_do_not_stand_in(tmp_path):
    with pytest.raises(scoregate.RunError, match="no row for case 'a'"):
        run(tmp_path, [("a", 1), ("b", 1), ("c", 1)], metric="other")


def test_sound_rows_in_any_order_pass(tmp_path):
    report = run(tmp_path, [("c", 1), ("a", 0), ("b", 3, 4)])
    assert report.systems["default"].metrics["given"].value == pytest.approx(4 / 6)


def test_a_star_in_a_level_is_only_a_star(project):
    cases = [{"id": "1", "text": "x", "stars": "**", "tier": "pro"}, {"id": "2", "text": "x", "stars": "*"}]
    scorer = {"type": "column", "from": "stars", "levels": ["none", "*", "**"], "only": "tier=pro"}
    summary = project.metrics(cases, request={"shard_size": 1}, scorers={"s": scorer})["rubric/s/at_least/*"]
    assert (summary.value, summary.excluded) == (1, {"out_of_scope": 1})
