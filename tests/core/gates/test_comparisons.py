import re

import pytest

from tests.support.scores import METRIC, run_scores

NOISE = {"not_worse_than": "baseline", "within": "noise"}
BETTER = {"better_than": "baseline"}


@pytest.fixture
def rulings(project):
    def gates_of(old, new, *gates, **keys):
        gates = [{"metric": METRIC, **gate} for gate in gates]
        return run_scores(project, {"old": old, "new": new}, gates=gates, **keys).report.systems["new"].gates

    return gates_of


@pytest.fixture
def verdicts(rulings):
    return lambda *arguments, **keys: [ruling.verdict for ruling in rulings(*arguments, **keys)]


def within(tolerance, **more):
    return NOISE | {"within": tolerance, **more}


def test_a_fixed_tolerance_is_not_decided_by_rounding(verdicts):
    assert verdicts([0.8], [0.7], within(0.1), within(0.0999), within(0, direction=None)) == ["pass", "fail", "fail"]


def test_where_lower_is_better_a_fall_is_no_loss(verdicts):
    assert verdicts([0.8], [0.7], within(0, direction="lower")) == ["pass"]


def test_a_band_is_k_times_the_sd_of_the_baselines_repeats_alone(verdicts):
    # The baseline's mean is 0.7 and its sd 0.1. The candidate is 0.2 behind, and its own sd is 0.4.
    bands = within({"k_sd": 2}), within({"k_sd": 1.9})
    assert verdicts(([0.6], [0.7], [0.8]), ([0.1], [0.5], [0.9]), *bands) == ["pass", "fail"]
    assert verdicts([0.7], ([0.7], [0.8]), bands[0]) == ["unknown"]


def test_noise_passes_only_when_a_loss_above_the_limit_is_ruled_out(verdicts):
    assert verdicts([1] * 300, [0] * 2 + [1] * 298, NOISE, NOISE | {"limit": 0.01}) == ["pass", "unknown"]
    assert verdicts([1] * 30, [0] * 8 + [1] * 22, NOISE) == ["fail"]


def test_a_few_equal_cases_prove_nothing_and_the_number_it_names_does(rulings, verdicts):
    (ruling,) = rulings([1] * 5, [1] * 5, NOISE)
    assert ruling.verdict == "unknown" and "fixed `within`" in ruling.reason
    needed = int(re.search(r"about (\d+) cases would decide", ruling.reason)[1])
    assert needed < 100 and verdicts([1] * needed, [1] * needed, NOISE) == ["pass"]


@pytest.mark.parametrize(
    ("wins", "losses", "verdict"), [(6, 0, "pass"), (5, 0, "unknown"), (0, 5, "fail"), (0, 0, "fail"), (6, 3, "fail")]
)
def test_better_than_needs_a_confirmed_gain(verdicts, wins, losses, verdict):
    assert verdicts([0] * wins + [1] * losses + [1], [1] * wins + [0] * losses + [1], BETTER) == [verdict]


def test_case_regressions_count_losses_of_at_least_the_size_whatever_the_gains(verdicts):
    gates = ({"case_regressions": {"by": by, "at_most": 1}} for by in (0.2, 0.21))
    assert verdicts([0.3, 0.9, 0.5, 0], [0.1, 0.4, 0.4, 1], *gates) == ["fail", "pass"]


@pytest.mark.parametrize("side", ["candidate", "baseline"])
def test_a_pass_must_hold_with_the_candidates_gaps_at_their_worst_and_the_baselines_at_their_best(rulings, side):
    # Either way, the two missing cases could hide a loss of 0.5 each: 0.05 in all.
    whole, holed = [0.5] * 20, [None] * 2 + [0.5] * 18
    found = rulings(*((whole, holed) if side == "candidate" else (holed, whole)), within(0.05), within(0.049))
    assert [ruling.verdict for ruling in found] == ["pass", "unknown"]
    assert f"on the {side}'s side (2 system_error)" in found[1].reason and "mend the system" in found[1].reason


def test_a_stated_min_coverage_judges_the_pairs_instead(verdicts):
    gates = within(0, min_coverage=0.9), within(0, min_coverage=0.91)
    assert verdicts([1] * 19 + [None], [None] + [1] * 19, *gates) == ["pass", "unknown"]


def test_with_many_gaps_a_comparison_fails_only_if_it_would_at_best_too(verdicts):
    # The pairs lose 1 each. At best, the loss is 0.5 in all.
    assert verdicts([1] * 10, [0] * 5 + [None] * 5, within(0.49), within(0.5)) == ["fail", "unknown"]


def test_a_gap_in_the_baseline_cannot_widen_its_band(verdicts):
    # As measured, the repeats' means are 0.5 and 1. With the gap a 0 they are equal, and the band is 0.
    assert verdicts(([1, 0], [1, None]), [0.9, 0], within({"k_sd": 3})) == ["unknown"]


def test_gaps_that_could_hide_a_proven_loss_in_a_slice_leave_noise_unknown(verdicts):
    old, new = [1] * 100 + [0] * 100, [None] * 7 + [1] * 193
    assert verdicts(old, new, NOISE, NOISE | {"slices": "all"}, **halves(200)) == ["pass", "unknown"]


def test_a_system_that_answered_no_case_makes_the_run_unknown_without_any_gate(project):
    for systems in ({"new": [None, None]}, {"old": [None, None], "new": [1, 1]}):
        report = run_scores(project, systems).report
        assert (report.verdict, report.exit_code) == ("unknown", 12)
    assert run_scores(project, systems, select={"rank_by": [METRIC]}).report.verdict == "unknown"
    assert run_scores(project, {"new": [None, 1]}).report.verdict == "pass"


def test_outputs_that_hold_nothing_to_score_are_no_answers(project):
    run = project.run([{"id": "1", "expected": "a", "reply": "a"}], scorers={"e": {"type": "exact"}})
    assert run.report.verdict == "unknown" and "`columns`" in run.report.systems["default"].unknown


def ranked(project, old, new, gates, relevance, **scorer):
    """A list for each case, or None where the system gave no output."""
    cases = [{"id": str(n), "relevance": relevance} for n in range(len(old))]
    systems = {
        name: project.file(f"{name}.jsonl", [{"id": str(n), "ranking": one} for n, one in enumerate(lists) if one])
        for name, lists in (("old", old), ("new", new))
    }
    gates = [{"metric": "ranking/r/mrr", **gate} for gate in gates]
    scorers = {"r": {"type": "ranking", "metrics": ["mrr"], **scorer}}
    return project.run(cases, systems=systems, baseline="old", scorers=scorers, gates=gates).report


def test_a_list_that_the_baseline_lacks_is_0_in_its_value_and_missing_in_a_comparison(project):
    gates = BETTER, within(0.2, min_coverage=0.9)
    report = ranked(project, [["a"]] * 2 + [None] * 18, [["b", "a"]] * 20, gates, ["a"], convention="trec")
    versus = report.systems["new"].versus_baseline["ranking/r/mrr"]
    assert report.systems["old"].metrics["ranking/r/mrr"].value == 2 / 20
    assert (versus.pairs, versus.delta, versus.excluded) == (2, -0.5, {"missing_output": 18})
    assert [gate.verdict for gate in report.systems["new"].gates] == ["unknown", "unknown"]


def test_a_comparison_must_also_hold_with_unjudged_items_counted_on_both_sides(project):
    judged = dict.fromkeys("bcdefghij", 0) | {"a": 1}
    clean, with_junk = [sorted(judged)] * 5, [["junk", *sorted(judged)]] * 5
    reports = (ranked(project, *sides, [within(0)], judged) for sides in ((clean, with_junk), (with_junk, with_junk)))
    assert [report.verdict for report in reports] == ["unknown", "pass"]


def test_any_passes_on_one_and_is_unknown_before_it_fails(verdicts):
    passing, failing, unknown = {"at_least": 0.5}, {"at_least": 2}, BETTER
    choices = [failing, unknown, passing], [failing, unknown], [failing, failing]
    assert verdicts([0], [1], *({"any": clauses} for clauses in choices)) == ["pass", "unknown", "fail"]


def halves(count):
    return {"cases": [{"half": "ab"[2 * n // count]} for n in range(count)], "slices": ["half"]}


def test_a_gate_can_hold_in_one_slice_or_in_all(rulings):
    scopes = {}, {"slice": "half=a"}, {"slice": "half=b"}, {"slices": "all"}
    found = rulings([1, 1], [1, 0.4], *({"at_least": 0.5, **scope} for scope in scopes), **halves(2))
    assert [ruling.verdict for ruling in found] == ["pass", "pass", "fail", "fail"]
    assert found[3].reason == "in half=b: 0.4 < 0.5"


def test_a_slice_with_no_case_in_scope_is_passed_over(verdicts):
    assert verdicts([1, 1], [1, 0], {"at_least": 1, "slices": "all"}, scorer={"only": "half=a"}, **halves(2)) == [
        "pass"
    ]


@pytest.mark.parametrize(("losses", "verdict"), [(6, "pass"), (7, "fail")])
def test_noise_over_all_slices_fails_only_on_a_loss_that_survives_holm(verdicts, losses, verdict):
    # Two slices double p: six straight losses give 2 × 2/64, and seven 2 × 2/128.
    old, new = [1] * 50 + [0] * 50, [0] * losses + [1] * (100 - losses)
    assert verdicts(old, new, NOISE | {"slices": "all"}, **halves(100)) == [verdict]


def test_under_any_a_slice_cannot_pass_on_a_noise_clause_that_shows_nothing(project, verdicts):
    gate = {"metric": METRIC, "slices": "all", "any": [{"at_least": 0.5}, NOISE]}
    assert verdicts([1] * 10, [0] * 5 + [1] * 5, gate, **halves(10)) == ["unknown"]
    assert run_scores(project, {"new": [0, 1]}, gates=[gate], **halves(2)).report.verdict == "unknown"


def test_small_slices_leave_noise_alone_but_make_other_clauses_unknown(verdicts):
    keys = halves(200) | {"slices": {"by": ["half"], "min_cases": 101}}
    gates = NOISE | {"slices": "all"}, within(0, slices="all"), NOISE | {"slice": "half=a"}
    assert verdicts([1] * 200, [1] * 200, *gates, **keys) == ["pass", "unknown", "unknown"]


def test_a_failure_outweighs_an_unknown_and_the_baseline_is_not_gated(project):
    gates = [{"metric": METRIC, "at_least": 0.5}, {"metric": METRIC, **BETTER}]
    report = run_scores(project, {"old": [0], "ahead": [1], "low": [0.1]}, gates=gates).report
    assert [system.verdict for system in report.systems.values()] == ["pass", "unknown", "fail"]
    assert (report.systems["old"].gates, report.verdict, report.exit_code) == ([], "fail", 11)
