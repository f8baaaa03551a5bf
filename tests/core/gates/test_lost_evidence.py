"""Evidence that goes missing between a recorded baseline and a later run must not turn a failure into a pass."""

import pytest

import scoregate
from scoregate.core.store.store import Store
from tests.support import project as support
from tests.support.chat_server import ChatServer
from tests.support.scores import METRIC, run_scores

EXACT, RIGHT = {"e": {"type": "exact"}}, "rubric/e"
NO_LOSS = {"not_worse_than": "baseline", "within": 0}
NOISE = NO_LOSS | {"within": "noise"}
FAILED = {"text": None, "error": "down"}


def cases(count, **more):
    return [{"id": f"c{n}", "input": f"q{n}", "expected": "a", "text": "a", **more} for n in range(count)]


@pytest.fixture
def gate(project):
    """The gate's result on `now`, against a baseline recorded from `then`. The run must replay."""

    def result(then, now, clause, request=None, later=None, **keys):
        keys = {"scorers": EXACT} | keys
        support.record(Store.at(None, project.folder), "v1", project.run(then, request, **keys))
        run = project.run(now, baseline="v1", gates=[{"metric": RIGHT} | clause], **keys | (later or {}))
        assert scoregate.replay(run.location).to_json() == run.report.to_json()
        return run.report.systems["default"].gates[0]

    return result


def test_lost_gold_counts_also_under_a_scorer_that_the_baseline_never_had(gate):
    *easy, hard = cases(4)
    renamed = {"scorers": {"new": {"type": "exact"}}}
    now = [*easy, hard | {"expected": None, "text": "b"}]
    assert gate(cases(4), now, NO_LOSS | {"metric": "rubric/new"}, later=renamed).verdict == "unknown"


def test_a_case_that_has_left_a_scorers_scope_has_changed(gate):
    *easy, hard = then = cases(4, kind="a")
    scoped = {"e": {"type": "exact", "only": "kind=a"}}
    result = gate(then, [*easy, hard | {"kind": "A", "text": "b"}], NO_LOSS, scorers=scoped)
    assert result.verdict == "unknown" and "only 75% of the cases count" in result.reason


def test_a_query_that_has_lost_its_relevant_item_has_changed_though_both_sides_score_0(gate):
    *easy, hard = then = cases(4, ranking=["x"], relevance={"x": 1})
    now = [*easy, hard | {"ranking": ["y"], "relevance": {"x": 0}}]
    scorers = {"r": {"type": "ranking", "convention": "trec", "metrics": ["mrr"]}}
    assert gate(then, now, NO_LOSS | {"metric": "ranking/r/mrr"}, scorers=scorers).verdict == "unknown"


def contains(*words):
    return [{"type": "contains", "all": [word]} for word in words]


def paying(amount):
    return {"tool_calls": [{"name": "pay", "arguments": {"sum": amount}}]}


RECALL = {"type": "ranking", "convention": "trec", "metrics": ["recall@2"]}
LISTED = {"ranking": ["a", "b"], "relevance": {"a": 2, "b": 1}}
PAID = paying(5) | {"expected_tools": [{"name": "pay", "arguments": {"sum": 5}}]}
RULED = {"type": "python", "function": "rules:kept", "show": ["banned"], "version": "1"}


@pytest.mark.parametrize(
    ("scorer", "metric", "before", "worse", "loss"),
    [
        ({"type": "exact"}, RIGHT, {"expected": ["a", "c"]}, {"text": "b"}, {"expected": ["c"]}),
        ({"type": "exact"}, RIGHT, {}, {"text": "b"}, {"expected": {}}),
        (
            {"type": "checks"},
            RIGHT,
            {"checks": contains("a", "b"), "text": "ab"},
            {"text": "a"},
            {"checks": contains("a")},
        ),
        ({"type": "checks"}, RIGHT, {"checks": [{"type": "exact"}]}, {"text": "b"}, {"expected": [[]]}),
        ({"type": "trajectory"}, RIGHT, PAID, paying(500), {"expected_tools": ["pay"]}),
        (RULED, RIGHT, {"banned": "b"}, {"text": "b"}, {"banned": None}),
        (RULED, RIGHT, {"banned": "b"}, {"text": "b"}, {"banned": " "}),
        (RECALL, "ranking/e/recall@2", LISTED, {"ranking": ["b"]}, {"relevance": {"b": 1}}),
        (
            RECALL | {"relevant_at_least": 2},
            "ranking/e/recall@2",
            LISTED,
            {"ranking": ["b"]},
            {"relevance": {"a": 0, "b": 1}},
        ),
        (
            RECALL,
            "ranking/e/recall@2",
            {"ranking": ["a"], "expected_top": "a"},
            {"ranking": ["b"]},
            {"expected_top": " "},
        ),
        (
            {"type": "origin"},
            "origin/extraction/city/accuracy",
            {"fields": {"city": "Oslo"}, "extracted": {"city": "Oslo"}},
            {"extracted": {"city": "Bergen"}},
            {"fields": {"city": ""}},
        ),
    ],
)
def test_a_case_whose_gold_has_only_shrunk_has_changed(project, gate, scorer, metric, before, worse, loss):
    project.file("rules.py", "def kept(case, output):\n    return output.text != case.banned\n")
    *easy, hard = then = cases(4, **before)
    result = gate(then, [*easy, hard | worse | loss], NO_LOSS | {"metric": metric}, scorers={"e": scorer})
    assert result.verdict == "unknown" and "only 75% of the cases count" in result.reason


@pytest.mark.parametrize(
    ("scorer", "metric", "edit"),
    [
        ({"type": "exact"}, RIGHT, {"expected": ["c", "a", "d"]}),
        ({"type": "exact"}, RIGHT, {"expected": ["a", "d"]}),
        ({"type": "exact"}, RIGHT, {"relevance": None, "note": None}),
        (RECALL, "ranking/e/recall@2", {"relevance": {"a": 2, "c": 1}}),
        (RECALL, "ranking/e/recall@2", {"expected": None}),
    ],
)
def test_gold_that_is_corrected_or_that_the_scorer_does_not_read_is_no_loss(gate, scorer, metric, edit):
    *others, last = then = cases(4, expected=["a", "c"], note="x", **LISTED)
    assert gate(then, [*others, last | edit], NO_LOSS | {"metric": metric}, scorers={"e": scorer}).verdict == "pass"


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [({"text": "a"}, "pass"), ({"text": "z"}, "fail"), (FAILED, "unknown")],
)
def test_gold_that_shrinks_on_a_few_cases_hides_neither_a_loss_nor_a_failed_call(gate, answer, verdict):
    *others, last = then = cases(40, expected=["a", "b"])
    assert gate(then, [*others, last | {"expected": ["a"]} | answer], NO_LOSS).verdict == verdict


def test_a_failed_repeat_of_the_baseline_hides_no_loss_on_shrunk_gold(gate):
    *others, first, second = [case | {"repeat": n} for case in cases(40, expected=["a", "b"]) for n in (1, 2)]
    now = [*others, *(row | {"expected": ["a"], "text": "z"} for row in (first, second))]
    assert gate([*others, first, second | FAILED], now, NO_LOSS).verdict == "fail"


@pytest.mark.parametrize("mishap", [FAILED, {"text": "z"}], ids=["failed", "wrong"])
@pytest.mark.parametrize(("shrunk", "verdict"), [(5, "pass"), (10, "unknown")])
@pytest.mark.parametrize("clause", [{"within": 0.1}, {"within": 0.1, "min_coverage": 0.95}])
def test_shrunk_gold_counts_against_a_pass_also_where_the_case_stays(gate, mishap, shrunk, verdict, clause):
    then = [case | {"repeat": n} for case in cases(100, expected=["a", "b"]) for n in (1, 2)]
    now = [row | {"expected": ["a"]} for row in then[: 2 * shrunk]] + then[2 * shrunk :]
    now[:10:2] = [row | mishap for row in now[:10:2]]
    assert gate(then, now, NO_LOSS | clause).verdict == verdict


@pytest.mark.parametrize(("shrunk", "verdict"), [(5, "pass"), (10, "unknown")])
def test_shrunk_gold_can_hide_a_slices_loss_though_some_of_its_cases_stay(gate, shrunk, verdict):
    then = [case | {"tier": "ab"[n // 100]} for n, case in enumerate(cases(200, expected=["a", "b"]))]
    now = [case | {"expected": ["a"], "text": "az"[n < 5]} for n, case in enumerate(then[:shrunk])] + then[shrunk:]
    assert gate(then, now, NOISE | {"limit": 0.2, "slices": "all"}, slices=["tier"]).verdict == verdict


def test_losses_on_shrunk_gold_fail_a_gate_however_many_cases_have_shrunk(gate):
    then = cases(10, expected=["a", "b"])
    assert gate(then, [case | {"expected": ["a"], "text": "z"} for case in then], NO_LOSS).verdict == "fail"


@pytest.mark.parametrize("beside", [{}, {"expected": ["a"]}])
@pytest.mark.parametrize(("failed", "text", "verdict"), [(1, "a", "pass"), (1, "z", "unknown"), (6, "a", "unknown")])
def test_shrunk_gold_where_the_baseline_failed_is_a_gap_if_it_could_be_a_loss_and_else_a_changed_case(
    gate, beside, failed, text, verdict
):
    first, *rest = cases(100, expected=["a", "b"])
    then = [first, *(case | FAILED for case in rest[:failed]), *rest[failed:]]
    now = [first | beside, *(case | {"expected": ["a"], "text": text} for case in rest[:failed]), *rest[failed:]]
    assert gate(then, now, NO_LOSS).verdict == verdict


@pytest.mark.parametrize(
    ("options", "answer", "verdict"),
    [
        ({"reads_gold": True}, {"text": ""}, "fail"),
        ({"show": ["cited"]}, {"text": "b", "cited": []}, "fail"),
        ({"reads_gold": True}, {"cited": []}, "pass"),
        ({"show": ["cited"]}, {"cited": ["x"]}, "pass"),
    ],
)
def test_an_answer_that_shrinks_in_the_cases_own_file_is_no_lost_gold(project, gate, options, answer, verdict):
    project.file("rules.py", "def right(case, output):\n    return output.text == 'a'\n")
    *others, last = then = cases(4, cited=["x", "y"])
    scorer = {"type": "python", "function": "rules:right", "version": "1", **options}
    assert gate(then, [*others, last | answer], NO_LOSS, scorers={"e": scorer}).verdict == verdict


def test_gold_that_a_new_scorer_can_no_longer_use_is_lost(gate):
    *easy, hard = then = cases(4, expected="7", text="7")
    now, later = [*easy, hard | {"expected": "unknown", "text": "8"}], {"scorers": {"new": {"type": "number"}}}
    assert gate(then, now, NO_LOSS | {"metric": "rubric/new"}, later=later).verdict == "unknown"


def rater(column, **more):
    return {"type": "column", "from": column, "levels": ["bad", "good"], **more}


PRO = {"only": "tier=pro"}
RATERS = {"a": rater("a", **PRO), "b": rater("a", **PRO), "all": rater("b")}
PANEL = {"panel": {"type": "panel", "of": ["a", "b"]}}
RESTING_ON_RATERS = {
    "agreement/x/exact": {"x": {"type": "agreement", "a": "a", "b": "all"}},
    "model/rubric/panel": PANEL,
    "model/rubric/panel/at_least/good": PANEL,
    "model/agreement/x/exact": PANEL | {"x": {"type": "agreement", "a": "all", "b": "panel"}},
    "model/rubric/x/corrected": {"x": rater("b", kind="model", corrected_by="a")},
}


@pytest.mark.parametrize("metric", RESTING_ON_RATERS)
@pytest.mark.parametrize("is_new", [False, True])
def test_a_case_that_has_left_the_scope_of_a_scorer_that_another_reads_has_changed_for_both(gate, metric, is_new):
    *easy, hard = then = cases(4, tier="pro", a="good", b="good")
    scorers = {"scorers": RATERS | RESTING_ON_RATERS[metric]}
    keys = {"scorers": RATERS, "later": scorers} if is_new else scorers
    result = gate(then, [*easy, hard | {"tier": "free", "a": "bad"}], NO_LOSS | {"metric": metric}, **keys)
    assert result.verdict == "unknown" and "record the baseline again" in result.reason


@pytest.mark.parametrize("is_new", [False, True])
def test_a_case_that_a_scorer_never_read_is_not_lost_with_those_that_it_rests_on(gate, is_new):
    *read, unread = cases(4, tier="pro", a="good", b="good", lang="en")
    scorers = {"scorers": RATERS | {"x": {"type": "agreement", "a": "a", "b": "all", "only": "lang=en"}}}
    keys = {"scorers": RATERS, "later": scorers} if is_new else scorers
    then, now = ([*read, unread | {"lang": "de", "tier": tier}] for tier in ("pro", "free"))
    assert gate(then, now, NO_LOSS | {"metric": "agreement/x/exact"}, **keys).verdict == "pass"


@pytest.mark.parametrize(
    ("before", "edit"),
    [({}, {"tier": "free"}), ({}, {"relevance": {"x": 0, "y": 0}}), ({"relevance": None}, {"tier": "free"})],
)
def test_a_query_that_a_ranking_has_lost_is_lost_to_the_judge_that_fills_its_holes(project, gate, before, edit):
    *easy, hard = cases(4, tier="pro", ranking=["x"], relevance={"x": 1, "y": 0})
    then = [*easy, hard := hard | before]
    documents = project.file("documents.jsonl", [{"id": item, "text": item} for item in "xy"])
    with ChatServer() as server:
        scorers = {
            "r": {"type": "ranking", "convention": "trec", "metrics": ["mrr"], **PRO},
            "fill": server.judge(type="relevance_judge", ranking="r"),
        }
        now, clause = [*easy, hard | {"ranking": ["y"], **edit}], NO_LOSS | {"metric": "model/ranking/r/mrr"}
        result = gate(then, now, clause, scorers=scorers, documents=documents)
    assert result.verdict == "unknown" and "record the baseline again" in result.reason


def languages(english=200, german=8):
    return [case | {"lang": "de" if n < german else "en"} for n, case in enumerate(cases(english + german))]


@pytest.mark.parametrize("clause", [NO_LOSS | {"slice": "lang=de"}, NOISE | {"slices": "all"}])
@pytest.mark.parametrize("label", [None, "fr"])
def test_cases_that_have_left_a_slice_count_against_it(gate, clause, label):
    then = languages(400)
    now = [case | {"lang": label} for case in then[:7]] + then[7:]
    result = gate(then, now, clause, slices=["lang"])
    assert result.verdict == "unknown" and "7 case_changed" in result.reason


@pytest.mark.parametrize("clause", [NO_LOSS, NOISE])
@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize("loss", [None, {"expected": None}])
def test_a_slice_with_nothing_left_to_score_is_unknown(gate, clause, paired, loss):
    then = languages()
    now = [case | loss for case in then[:8] if loss] + then[8:]
    result = gate(then, now, clause | {"slices": "all"}, slices=["lang"], statistics={"paired": paired})
    assert result.verdict == "unknown" and "in lang=de: the baseline has 8 cases and this run none" in result.reason


def test_too_few_lost_cases_to_prove_a_loss_leave_noise_over_the_slices_alone(gate):
    then = languages(german=5)
    assert gate(then, then[5:], NOISE | {"slices": "all"}, slices=["lang"]).verdict == "pass"


@pytest.mark.parametrize(("failed", "verdict"), [(5, "pass"), (6, "unknown")])
def test_min_coverage_holds_in_each_slice_once_its_gaps_could_prove_a_loss(project, failed, verdict):
    keys = {"cases": [{"lang": "de" if n < 10 else "en"} for n in range(200)], "slices": ["lang"]}
    gates = [{"metric": METRIC, "slices": "all", "min_coverage": 0.95, **NOISE}]
    systems = {"old": [1] * 200, "new": [None] * failed + [1] * (200 - failed)}
    assert run_scores(project, systems, gates=gates, **keys).report.verdict == verdict


@pytest.mark.parametrize("how", ["removed", "failed"])
@pytest.mark.parametrize(("worse", "lost", "verdict"), [(3, 2, "pass"), (3, 3, "unknown"), (5, 1, "unknown")])
def test_a_slices_lost_cases_add_to_those_that_got_worse(gate, worse, lost, how, verdict):
    """It takes six to prove a loss."""
    then = languages(400, german=10)
    now = [case | {"text": "b"} for case in then[:worse]] + then[worse + lost :]
    now += [case | {"error": "down"} for case in then[worse : worse + lost] if how == "failed"]
    clause = NOISE | {"slices": "all", "min_coverage": 0.95}
    assert gate(then, now, clause, slices=["lang"]).verdict == verdict


@pytest.mark.parametrize(("failed", "verdict"), [(2, "pass"), (3, "unknown")])
def test_a_slices_failed_calls_add_to_its_removed_cases(gate, failed, verdict):
    then = languages(400, german=20)
    now = [case | {"error": "down"} for case in then[:failed]] + then[failed + 3 :]
    assert gate(then, now, NOISE | {"slices": "all"}, slices=["lang"]).verdict == verdict


@pytest.mark.parametrize(("patchy", "verdict"), [(5, "pass"), (6, "unknown")])
def test_in_a_slice_a_case_with_one_repeat_missing_could_be_a_loss(project, patchy, verdict):
    keys = {"cases": [{"lang": "de" if n < 10 else "en"} for n in range(200)], "slices": ["lang"]}
    gates = [{"metric": METRIC, "slices": "all", "min_coverage": 0.95, **NOISE}]
    systems = {"old": [1] * 200, "new": ([1] * 200, [None] * patchy + [1] * (200 - patchy))}
    assert run_scores(project, systems, gates=gates, **keys).report.verdict == verdict


@pytest.mark.parametrize("narrowing", [{"limit": 2}, {"split": "training"}])
def test_the_cases_that_a_baselines_run_left_out_were_not_added_since(gate, narrowing):
    then = [case | {"split": "training" if n < 2 else None} for n, case in enumerate(cases(10))]
    result = gate(then, then[:2] + [case | {"text": "b"} for case in then[2:]], NO_LOSS, narrowing)
    assert result.verdict == "unknown" and "lacks 8 cases" in result.reason


@pytest.mark.parametrize(
    ("sample", "seed", "verdict"), [(None, 0, "unknown"), (30, 0, "unknown"), (20, 1, "unknown"), (10, 0, "pass")]
)
def test_a_sample_is_a_baseline_only_for_a_sample_that_lies_within_it(project, sample, seed, verdict):
    support.record(Store.at(None, project.folder), "v1", project.run(cases(40), {"sample": 20}, scorers=EXACT))
    keys = {"baseline": "v1", "gates": [{"metric": RIGHT} | NO_LOSS], "statistics": {"seed": seed}}
    (gate,) = project.run(cases(40), {"sample": sample}, scorers=EXACT, **keys).report.systems["default"].gates
    assert (gate.verdict, "was run with --sample 20" in gate.reason) == (verdict, verdict == "unknown")


def test_a_file_of_cases_that_spells_the_column_of_a_slice_otherwise_is_refused(project):
    project.file("gold/a.jsonl", cases(2, lang="de")[:1])
    project.file("gold/b.jsonl", cases(2, language="de")[1:])
    refusal = project.refusal("gold", scorers=EXACT, slices=["lang"])
    assert "b.jsonl: no column holds `lang`" in refusal and "'language'" in refusal


def test_a_hole_among_the_repeats_is_named_unless_they_are_seeds(project, caplog):
    for repeats in (0, 1, 42), (1, 3):
        assert "no repeat" not in caplog.text
        outputs = project.file("out.jsonl", [{"id": "c0", "text": "a", "repeat": one} for one in repeats])
        project.run(cases(1), scorers=EXACT, systems={"s": outputs})
    assert "has the repeat 3, but no repeat 2" in caplog.text


@pytest.mark.parametrize(("count", "verdict"), [(29, "unknown"), (30, "pass")])
@pytest.mark.parametrize("clause", [NOISE | {"limit": 20}, {"at_most": 200, "confident": True}])
def test_without_bounds_a_few_equal_cases_rule_nothing_out(project, clause, count, verdict):
    outputs = project.file("out.jsonl", [{"id": f"c{n}", "text": "a", "cost": 0.1} for n in range(count)])
    keys = {"systems": {"old": outputs, "new": outputs}, "baseline": "old", "scorers": EXACT}
    assert project.run(cases(count), gates=[{"metric": "cost_per_1000"} | clause], **keys).report.verdict == verdict


@pytest.mark.parametrize(("count", "verdict"), [(71, "unknown"), (72, "pass")])
def test_a_quantile_needs_a_case_in_its_tail(gate, count, verdict):
    # 0.95 ** 72 is the first power below 0.025.
    timed = cases(count, latency_ms=100)
    assert gate(timed, timed, NOISE | {"metric": "latency_ms/p0.95", "limit": 20}).verdict == verdict


@pytest.mark.parametrize(("limit", "verdict"), [({}, "fail"), ({"limit": 0.05}, "pass")])
def test_a_default_limit_above_the_baselines_whole_value_passes_no_proven_collapse(project, limit, verdict):
    gates = [{"metric": METRIC, **NOISE, **limit}]
    assert run_scores(project, {"old": [0.02] * 400, "new": [0] * 400}, gates=gates).report.verdict == verdict


def test_corrected_references_that_a_new_scorer_could_never_read_were_not_lost(gate):
    then = [case | {"expected": "1", "text": "1"} if n else case for n, case in enumerate(cases(4))]
    now, later = [then[0] | {"expected": "b"}, *then[1:]], {"scorers": {"n": {"type": "number"}}}
    assert gate(then, now, NO_LOSS | {"metric": "rubric/n"}, later=later).verdict == "pass"


@pytest.mark.parametrize("clause", [NO_LOSS, NOISE])
def test_a_slice_that_the_baselines_limit_cut_off_is_no_new_one(gate, clause):
    then = languages()[::-1]
    now = then[:200] + [case | {"text": "b"} for case in then[200:]]
    result = gate(then, now, clause | {"slices": "all"}, {"limit": 200}, slices=["lang"])
    assert result.verdict == "unknown" and [place.slice for place in result.places] == ["lang=de"]


@pytest.mark.parametrize("narrowing", [{"split": "training"}, {"cases": [f"c{n}" for n in range(20)]}])
def test_a_sample_that_is_drawn_from_fewer_cases_reaches_beyond_the_baselines(project, narrowing):
    rows = [case | {"split": "training" if n < 20 else None} for n, case in enumerate(cases(100))]
    support.record(Store.at(None, project.folder), "v1", project.run(rows, {"sample": 20}, scorers=EXACT))
    keys = {"scorers": EXACT, "baseline": "v1", "gates": [{"metric": RIGHT} | NO_LOSS]}
    (gate,) = project.run(rows, {"sample": 20} | narrowing, **keys).report.systems["default"].gates
    assert gate.verdict == "unknown" and "was run with --sample 20" in gate.reason


@pytest.mark.parametrize(("said", "verdict"), [("b", "unknown"), ("a", "pass"), (None, "pass")])
def test_errors_where_the_baseline_abstained_are_not_left_out_of_a_comparison(gate, said, verdict):
    silent = {"text": None, "abstained": True}
    then = [case | silent for case in cases(100)[:5]] + cases(100)[5:]
    now = [case | ({"text": said} if said else silent) for case in cases(100)[:5]] + cases(100)[5:]
    clause = NO_LOSS | {"metric": "classification/c/error_among_accepted"}
    assert gate(then, now, clause, scorers={"c": {"type": "classification"}}).verdict == verdict


def test_removing_the_cases_on_which_the_baseline_abstained_hides_no_errors(gate):
    then = [case | {"text": None, "abstained": True} for case in cases(100)[:6]] + cases(100)[6:]
    clause = NO_LOSS | {"metric": "classification/c/error_among_accepted"}
    result = gate(then, then[6:], clause, scorers={"c": {"type": "classification"}})
    assert result.verdict == "unknown" and "6 case_removed" in result.reason


def test_errors_in_the_repeats_in_which_the_baseline_abstained_count_in_full(gate):
    """The baseline errs in 1 of 19 answers, and the candidate in 2 of 20."""
    now = [case | {"repeat": n, "text": "ba"[case["id"] != "c0"]} for n in (1, 2) for case in cases(10)]
    then = [now[0] | {"text": None, "abstained": True}, *now[1:]]
    clause = NO_LOSS | {"metric": "classification/c/error_among_accepted"}
    result = gate(then, now, clause, scorers={"c": {"type": "classification"}})
    assert result.verdict == "fail" and f"behind by {2 / 20 - 1 / 19:.4}" in result.reason


def test_a_system_that_abstains_in_some_repeats_is_level_with_itself(gate):
    first = [case | {"repeat": 1, "text": "b"} for case in cases(10)]
    rows = first + [case | {"repeat": 2, "text": None, "abstained": True} for case in first]
    clause = NO_LOSS | {"metric": "classification/c/error_among_accepted"}
    assert gate(rows, rows, clause, scorers={"c": {"type": "classification"}}).verdict == "pass"


@pytest.mark.parametrize(("better", "verdict"), [(0, "unknown"), (1, "pass")])
def test_a_lost_case_cannot_complete_a_loss_that_a_win_outweighs(project, better, verdict):
    """Six losses in a row have p = 2/64. Beside a large win, at least a quarter of all swaps are as bad."""
    keys = {"cases": [{"lang": "de" if n < 10 else "en"} for n in range(200)], "slices": ["lang"]}
    gates = [{"metric": METRIC, "slices": "all", "min_coverage": 0.95, **NOISE}]
    new = [None] + [0.49] * 5 + [0.9] * better + [0.5] * (194 - better)
    assert run_scores(project, {"old": [0.5] * 200, "new": new}, gates=gates, **keys).report.verdict == verdict
