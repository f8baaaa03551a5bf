from scoregate.reports import outline
from tests.reports.shop import GATES, shop

CASES = [{"id": "a", "expected": "x", "text": "x"}]


def test_the_headline_counts_failed_and_undecided_gates(shop_run):
    assert outline.headline(shop_run.report) == ("fail", "Failed", "1 of 3 gates failed, and 1 could not be decided.")


def test_an_undecided_gate_alone_makes_the_headline_unknown(project):
    assert outline.headline(shop(project, gates=GATES[:2]).report).word == "Unknown"


def test_a_run_without_gates_is_not_said_to_have_passed(project):
    assert outline.headline(project.run(CASES).report).word == "No gates"


def test_a_selection_names_its_choice(project):
    texts = {"good": "xx", "fair": "xy", "poor": "yy"}
    run = project.run(
        [{"id": str(n), "expected": "x"} for n in range(2)],
        systems={
            k: project.file(f"{k}.jsonl", [{"id": str(n), "text": v[n]} for n in range(2)]) for k, v in texts.items()
        },
        scorers={"e": {"type": "exact"}},
        gates=[{"metric": "rubric/e", "at_least": 0.5}],
        select={"rank_by": ["rubric/e"]},
    )
    assert outline.headline(run.report) == (
        "pass",
        "Passed",
        "Of those that passed, good is first by rubric/e, then fair. Its lead over fair is no more than noise.",
    )


def test_full_coverage_needs_no_row_unless_a_gate_reads_it(project):
    run = project.run(CASES, scorers={"e": {"type": "exact"}}, gates=[{"metric": "coverage", "at_least": 1}])
    assert outline.tabled_metrics(run.report) == ["rubric/e", "coverage"]
    assert outline.uneventful_sentence(run.report) == "Always 1: acceptance_coverage."


def test_a_perfect_value_with_exclusions_keeps_its_row(shop_run):
    assert "acceptance_coverage" in outline.tabled_metrics(shop_run.report)
