"""Scorers that share one pass take the records by the handful, and no answer may slip to another case on the way."""

import random

import pytest

from scoregate.core.records.tables import HANDFUL

COUNT = 2 * HANDFUL + 5


@pytest.mark.parametrize("seed", range(3))
def test_each_case_is_graded_on_its_own_answer_whatever_the_order_and_the_gaps(project, seed):
    rng = random.Random(seed)
    cases = [{"id": f"c{n}", "expected": str(n), "kind": "odd" if n % 2 else "even"} for n in range(COUNT)]
    answered = rng.sample(range(COUNT), COUNT - 20)
    wrong = set(rng.sample(answered, 30))
    outputs = project.file("o.jsonl", [{"id": f"c{n}", "text": str(n + (n in wrong))} for n in answered])
    scorers = {"e": {"type": "exact"}, "n": {"type": "number"}, "odd": {"type": "exact", "only": "kind=odd"}}
    measures = project.run(cases, systems={"s": outputs}, scorers=scorers).measures

    def values(metric):
        return dict(measures.filter(metric=metric).drop_nulls("numerator").select("case", "numerator").iter_rows())

    assert values("rubric/e") == values("rubric/n") == {f"c{n}": n not in wrong for n in answered}
    assert values("rubric/odd") == {f"c{n}": n not in wrong for n in answered if n % 2}
    assert values("coverage") == {f"c{n}": n in answered for n in range(COUNT)}


def test_a_cost_on_the_last_answer_alone_is_missing_from_all_others(project):
    rows = [{"id": n, "text": "x"} for n in range(COUNT)] + [{"id": "last", "text": "x", "cost": 0.002}]
    cost = project.metrics(rows)["cost_per_1000"]
    assert (cost.value, cost.excluded) == (2, {"no_cost": COUNT})


def test_a_cost_that_only_stands_in_another_column_is_no_cost(project):
    assert "cost_per_1000" not in project.metrics([{"id": 1, "text": "x", "order": {"cost": 5}}])
