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


def test_a_comparison_needs_95_percent_of_the_cases_unless_told_otherwise(verdicts):
    assert verdicts([1] * 20, [None] + [1] * 19, within(0)) == ["pass"]
    gates = within(0), within(0, min_coverage=0.9)
    assert verdicts([1] * 19 + [None], [None] + [1] * 19, *gates) == ["unknown", "pass"]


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
