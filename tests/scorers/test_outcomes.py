import pytest

OUTCOMES = ("coverage", "acceptance_coverage")


def outcomes(project, outputs, cases=None):
    """The first cases have these outputs, and the rest none."""
    file = project.file("outputs.jsonl", [{"id": f"c{n}", "text": "x"} | one for n, one in enumerate(outputs)])
    all_cases = [{"id": f"c{n}", "input": "q"} for n in range(cases or len(outputs))]
    return project.metrics(all_cases, systems={"s": file}, request={"shard_size": 7})


def test_coverage_is_over_all_cases_and_acceptance_over_the_covered(project):
    metrics = outcomes(project, [{}, {"text": ""}, {"abstained": True}, {"error": "down", "abstained": True}], cases=5)
    coverage, acceptance = (metrics[name] for name in OUTCOMES)
    assert (coverage.value, coverage.cases) == (3 / 5, 5)
    assert (acceptance.value, acceptance.excluded) == (2 / 3, {"system_error": 1, "missing_output": 1})


def test_with_nothing_covered_acceptance_is_unknown_and_not_zero(project):
    metrics = outcomes(project, [{"error": "down"}])
    assert [metrics[name].value for name in OUTCOMES] == [0, None]


def test_latency_and_cost_are_reported_only_where_outputs_carry_them(project):
    assert tuple(outcomes(project, [{}])) == OUTCOMES


@pytest.mark.parametrize(("count", "median", "tail"), [(1, 1, 1), (4, 2, 4), (20, 10, 19), (21, 11, 20)])
def test_a_latency_quantile_is_the_value_at_rank_q_times_n_rounded_up(project, count, median, tail):
    metrics = outcomes(project, [{"latency_ms": 10 * rank} for rank in range(count, 0, -1)])
    assert (metrics["latency_ms/p0.5"].value, metrics["latency_ms/p0.95"].value) == (10 * median, 10 * tail)


def test_an_abstention_took_time_and_money_too(project):
    outputs = [{"latency_ms": 10, "cost": 0.001}, {"abstained": True, "latency_ms": 90, "cost": 0.003}]
    metrics = outcomes(project, outputs)
    assert metrics["latency_ms/p0.95"].value == 90
    assert metrics["cost_per_1000"].value == pytest.approx(1000 * (0.001 + 0.003) / 2)


def test_an_unknown_cost_or_latency_is_left_out_but_one_of_zero_counts(project):
    metrics = outcomes(project, [{"cost": 0.5, "latency_ms": 8}, {"cost": 0}, {}, {"error": "down"}])
    cost, latency = metrics["cost_per_1000"], metrics["latency_ms/p0.5"]
    assert (cost.value, cost.excluded) == (1000 * (0.5 + 0) / 2, {"no_cost": 1, "system_error": 1})
    assert (latency.value, latency.excluded) == (8, {"no_latency": 2, "system_error": 1})


def test_a_system_that_states_no_cost_is_not_free(project):
    systems = {
        "priced": project.file("priced.jsonl", [{"id": "a", "text": "x", "cost": 0.002}]),
        "silent": project.file("silent.jsonl", [{"id": "a", "text": "x"}]),
    }
    cost = project.metrics([{"id": "a", "input": "q"}], systems=systems)["cost_per_1000"]
    assert (cost.value, cost.excluded) == (None, {"no_cost": 1})
