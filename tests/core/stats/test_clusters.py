import numpy as np
import pytest
from scipy import stats

from scoregate.core.errors import InputError
from tests.support.scores import METRIC, run_scores

CLUSTERED = {"statistics": {"cluster_by": "document"}}


def system(project, systems, documents, **keys):
    cases = [{"document": document} for document in documents]
    return run_scores(project, systems, cases=cases, **(CLUSTERED | keys)).report.systems["new"]


def wilson(right, of):
    return pytest.approx(tuple(stats.binomtest(right, of).proportion_ci(method="wilson")))


def test_copies_of_a_case_in_one_cluster_say_no_more_than_the_case(project):
    old, new = np.random.default_rng(2).beta(3, 2, (2, 40)).round(2)
    names = sorted(f"c{n}" for n in range(40))
    alone = run_scores(project, {"old": old.tolist(), "new": new.tolist()}).report.systems["new"]
    documents = [names.index(f"c{n}") + 100 for n in range(40)] * 5
    copied = system(project, {"old": old.tolist() * 5, "new": new.tolist() * 5}, documents)

    def widened(centre, interval):
        return [centre + (end - centre) * (42 / 38) ** 0.5 for end in interval]

    assert copied.metrics[METRIC].interval == pytest.approx(widened(new.mean(), alone.metrics[METRIC].interval))
    once, often = alone.versus_baseline[METRIC], copied.versus_baseline[METRIC]
    assert (*often.interval, often.p) == pytest.approx((*widened(once.delta, once.interval), once.p), abs=0.002)
    assert (often.pairs, often.wins) == (200, 5 * once.wins)


def test_clusters_that_have_nothing_in_common_cost_little(project):
    scores = (np.random.default_rng(3).random(1000) < 0.5).astype(int).tolist()
    low, high = system(project, {"new": scores}, [n % 50 for n in range(1000)]).metrics[METRIC].interval
    assert high - low == pytest.approx(2 * 1.96 * 0.5 / 1000**0.5, rel=0.25)


def test_few_clusters_are_as_few_cases(project):
    gates = [{"metric": METRIC, "better_than": "baseline"}]
    found = system(project, {"old": [0] * 200, "new": [1] * 200}, [n % 5 for n in range(200)], gates=gates)
    assert found.metrics[METRIC].interval == wilson(5, 5)
    assert (found.verdict, found.versus_baseline[METRIC].p) == ("unknown", 2 / 2**5)
    assert "only 5 clusters differ" in found.gates[0].reason


def test_many_equal_cases_in_few_clusters_do_not_rule_out_a_loss(project):
    gates = [{"metric": METRIC, "not_worse_than": "baseline", "within": "noise"}]
    scores = {"old": [1] * 400, "new": [1] * 400}
    assert [system(project, scores, [n % count for n in range(400)], gates=gates).verdict for count in (10, 100)] == [
        "unknown",
        "pass",
    ]
    assert system(project, scores, [0] * 300 + list(range(1, 101)), gates=gates).verdict == "unknown"


def test_cases_without_a_cluster_make_one_and_one_large_cluster_makes_few(project, caplog):
    found = system(project, {"new": [1] * 200}, [None] * 160 + list(range(40)))
    assert found.metrics[METRIC].interval == wilson(*[round(200**2 / (160**2 + 40))] * 2)
    assert "empty for 160 cases" in caplog.text


def test_a_slice_has_its_own_clusters(project):
    cases = [{"document": n % 10 if n < 100 else n, "part": n // 100} for n in range(200)]
    slices = (
        run_scores(project, {"new": [1] * 200}, cases=cases, slices=["part"], **CLUSTERED).report.systems["new"].slices
    )
    assert [one.metrics[METRIC].interval for one in slices.values()] == [wilson(10, 10), wilson(100, 100)]


@pytest.mark.parametrize(("documents", "cause"), [([None], "no case has anything"), ([["a", "b"]], "only one cluster")])
def test_a_column_that_gives_no_clusters_is_refused(project, documents, cause):
    with pytest.raises(InputError, match=cause):
        system(project, {"new": [1]}, documents)


def test_clusters_of_one_case_change_nothing(project):
    scores = dict(zip(("old", "new"), np.random.default_rng(4).random((2, 40)).tolist(), strict=True))
    plain, clustered = run_scores(project, scores).report.systems["new"], system(project, scores, range(40))
    assert plain.metrics == clustered.metrics
    assert plain.versus_baseline[METRIC].interval == clustered.versus_baseline[METRIC].interval
