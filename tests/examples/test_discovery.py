import csv
import json
import runpy
from collections import Counter
from pathlib import Path

import pytest

from scoregate.core.progress import Progress
from scoregate.scorers.ranking.order import top_items
from scoregate.tasks.engine import Inline
from scoregate.tasks.load import RunRequest, load
from scoregate.tasks.pipeline import execute
from tests.support.project import REPOSITORY, in_memory

EXAMPLE = REPOSITORY / "examples/discovery"
CASES = {case["id"]: case for case in map(json.loads, (EXAMPLE / "cases.jsonl").read_text().splitlines())}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return in_memory(
        execute(load(RunRequest(EXAMPLE / "suite.yaml", store=tmp_path_factory.mktemp("store"))), Inline(), Progress())
    )


@pytest.fixture
def ranker():
    module = runpy.run_path(str(EXAMPLE / "ranker.py"))
    module["seed_history"]()
    return module


def scores(ranker, case, phase):
    return ranker["rank"]({"input": CASES[case]["need"], "phase": phase})["ranking"]


def test_there_are_twenty_services_of_five_kinds_and_ten_cases_in_each_half():
    kinds = Counter(service["kind"] for service in csv.DictReader((EXAMPLE / "fleet.csv").read_text().splitlines()))
    assert kinds == dict.fromkeys(["declarative", "connector", "registry", "external", "agent-to-agent"], 4)
    assert Counter(case["phase"] for case in CASES.values()) == {"cold_start": 10, "post_feedback": 10}


def test_the_gates_pass_with_the_two_misses_that_the_readme_names(run):
    lists = top_items(run.dataset.systems["ranker"][0].ranked, ties="id_asc")
    misses = [name for name, case in CASES.items() if lists[name][0] != case["expected_top"]]
    assert len(misses) == 2
    assert all(f"`{name}`" in (EXAMPLE / "README.md").read_text() for name in misses)

    system = run.report.systems["ranker"]
    values = {
        (half, metric): system.slices[f"phase={half}"].metrics[f"ranking/discovery/{metric}"].value
        for half in ("cold_start", "post_feedback")
        for metric in ("hit@1", "mrr")
    }
    # One miss does not list its service at all, and the other lists it second.
    assert values == pytest.approx(
        {
            ("cold_start", "hit@1"): 9 / 10,
            ("cold_start", "mrr"): (9 + 0) / 10,
            ("post_feedback", "hit@1"): 9 / 10,
            ("post_feedback", "mrr"): (9 + 1 / 2) / 10,
        }
    )
    outranks = system.metrics["ranking/discovery/outranks"]
    assert (outranks.value, outranks.cases) == (1, 2)
    assert [gate.verdict for gate in system.gates] == ["pass"] * 5


def test_the_report_shows_the_settings_that_the_ranker_uses(run, ranker):
    report = json.loads(Path(run.location, "report.json").read_text())
    assert report["systems"]["ranker"]["about"] == ranker["SETTINGS"]


def test_it_is_the_failing_history_that_demotes_a_connector(ranker):
    cold, warm = (scores(ranker, "warm-01", phase) for phase in ("cold_start", "post_feedback"))
    assert cold["connector-mail-east"] > cold["connector-mail-west"]
    assert warm["connector-mail-east"] < warm["connector-mail-west"]


def test_twins_tie_exactly(ranker):
    ranking = scores(ranker, "cold-10", "cold_start")
    assert ranking["registry-schemas-a"] == ranking["registry-schemas-b"] == max(ranking.values())


def test_the_weight_is_two_standard_deviations_above_the_mean_of_the_posterior(ranker):
    # Beta(7, 45) has the mean 7 / 52 and the variance 7 × 45 / (52² × 53).
    assert ranker["upper_bound"](6, 44) == pytest.approx(7 / 52 + 2 * (315 / (2704 * 53)) ** 0.5)
    assert ranker["upper_bound"](0, 0) == 1


def test_seeding_forgets_what_an_earlier_run_learnt(ranker):
    before = scores(ranker, "warm-01", "post_feedback")
    ranker["history"]["connector-mail-east"] = (1000, 0)
    assert scores(ranker, "warm-01", "post_feedback") != before
    ranker["seed_history"]()
    assert scores(ranker, "warm-01", "post_feedback") == before
