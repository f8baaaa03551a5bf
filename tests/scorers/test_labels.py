"""The `labels` scorer. A rule gives every label here."""

from shutil import rmtree

import pytest

from scoregate.core.errors import InputError
from scoregate.core.progress import Progress
from scoregate.core.records import parts
from scoregate.core.store.store import Store
from scoregate.tasks.engine import Inline
from scoregate.tasks.replay import open_for_replay, replay
from tests.support import synthetic
from tests.support.labels import label
from tests.support.project import record

SCORER_EXAMPLES = [{"type": "labels", "levels": synthetic.LEVELS}]

PEOPLE = {"people": {"type": "labels", "levels": ["bad", "fair", "good"]}}
JUDGE = {"type": "column", "from": "said", "levels": ["bad", "fair", "good"], "kind": "model"}
CORRECTED_BY_PEOPLE = PEOPLE | {"judge": JUDGE | {"corrected_by": "people"}}
SCORE, CORRECTED = "rubric/people", "model/rubric/judge/corrected"


def answered(*texts, **more):
    return [{"id": f"c{n}", "input": f"question {n}", "text": text, **more} for n, text in enumerate(texts)]


def as_it_says(shown):
    return shown["answer"]


def scores(project, cases, **keys):
    rows = project.run(cases, scorers=PEOPLE, **keys).measures.filter(metric=SCORE).sort("case")
    return [excluded or value for value, excluded in rows.select("numerator", "excluded").iter_rows()]


def test_a_label_follows_its_input_and_answer_and_no_other(project):
    cases = answered("good", "bad", "fair", "good")
    label(project, project.run(cases, scorers=PEOPLE), as_it_says)
    cases[0]["id"] = "c0, renamed"
    cases[1]["text"] = "bad "
    cases[2]["input"] = "another question"
    cases[3]["latency_ms"] = 5
    assert scores(project, cases) == [2, "out_of_scope", "out_of_scope", 2]


def test_the_same_words_after_other_tool_calls_are_another_answer(project):
    def calling(tool):
        return answered("good", tool_calls=[{"name": tool, "arguments": {}}])

    label(project, project.run(calling("look_up"), scorers=PEOPLE), as_it_says)
    assert [scores(project, calling(tool)) for tool in ("look_up", "delete")] == [[2], ["out_of_scope"]]


def test_a_label_follows_a_live_systems_answer(project):
    project.file("parrot.py", "def answer(case):\n    return 'good'\n")
    label(project, project.run(answered("good"), scorers=PEOPLE), as_it_says)
    live = {"live": {"python": "parrot:answer"}}
    assert scores(project, [{"id": "c0", "input": "question 0"}], systems=live) == [2]


def test_raters_give_their_lower_median_and_their_agreement_is_reported(project):
    run = project.run(answered("a", "b"), scorers=PEOPLE)
    label(project, run, lambda shown: "good")
    label(project, run, lambda shown: {"a": "bad", "b": "good"}[shown["answer"]], rater="second")
    metrics = project.metrics(answered("a", "b"), scorers=PEOPLE)
    found = [metrics[name].value for name in (SCORE, "agreement/people/exact", "agreement/people/mean_abs_diff")]
    assert found == [(0 + 2) / 2, 1 / 2, (2 + 0) / 2]


def test_a_later_entry_corrects_or_takes_back_and_no_file_changes(project):
    run = project.run(answered("a", "b"), scorers=PEOPLE)
    label(project, run, lambda shown: "bad")
    (first,) = (project.folder / ".scoregate/labels/people/given").iterdir()
    as_written = first.read_bytes()
    label(project, run, lambda shown: {"a": "good", "b": None}[shown["answer"]], rater=" First")
    assert scores(project, answered("a", "b")) == [2, "out_of_scope"] and first.read_bytes() == as_written


def test_a_level_that_the_scale_has_lost_is_no_score(project):
    label(project, project.run(answered("a"), scorers=PEOPLE), lambda shown: "superb")
    assert scores(project, answered("a")) == ["unscored:invalid_score"]


def test_a_run_replays_from_its_own_copy_of_the_labels(project):
    label(project, project.run(answered("good", "bad"), scorers=PEOPLE), as_it_says)
    run = project.run(answered("good", "bad"), scorers=PEOPLE)
    rmtree(project.folder / ".scoregate/labels")
    replayed = replay(open_for_replay(run.location), Inline(), Progress())
    assert replayed.differences == [] and replayed.report.systems["default"].metrics[SCORE].value == 1


def test_a_recorded_baseline_gets_labels_that_were_given_after_it(project):
    record(Store.at(None, project.folder), "v1", project.run(answered("bad", "bad"), scorers=PEOPLE))
    queue = label(project, project.run(answered("good", "bad"), scorers=PEOPLE, baseline="v1"), as_it_says)
    report = project.run(answered("good", "bad"), scorers=PEOPLE, baseline="v1").report
    assert len(queue) == 3 and report.systems["default"].versus_baseline[SCORE].delta == 1


@pytest.mark.parametrize("metric", [SCORE, f"{SCORE}/at_least/good"])
@pytest.mark.parametrize("edit", [None, {"tier": "free"}, {"input": "easier"}])
@pytest.mark.parametrize(("is_labelled", "verdict"), [(True, "unknown"), (False, "pass")])
def test_a_case_is_owed_to_the_baseline_once_it_has_a_label(project, metric, edit, is_labelled, verdict):
    keys = {"scorers": {"people": PEOPLE["people"] | {"only": "tier=pro"}}}
    *easy, hard = cases = answered(*["good"] * 4, tier="pro")
    record(Store.at(None, project.folder), "v1", project.run(cases, **keys))
    label(project, project.run(cases if is_labelled else easy, **keys), as_it_says, chosen=True)
    gates = [{"metric": metric, "not_worse_than": "baseline", "within": 0}]
    run = project.run([*easy, hard | edit | {"text": "bad"}] if edit else easy, baseline="v1", gates=gates, **keys)
    assert run.report.verdict == verdict
    assert replay(open_for_replay(run.location), Inline(), Progress()).differences == []


def test_a_corrected_judge_is_said_to_have_changed_only_once_it_has(project, caplog):
    cases = answered("good", "bad", said="good")
    record(Store.at(None, project.folder), "v1", project.run(cases, scorers=CORRECTED_BY_PEOPLE))
    project.run(cases, scorers=CORRECTED_BY_PEOPLE, baseline="v1")
    assert "have changed" not in caplog.text
    edited = CORRECTED_BY_PEOPLE | {"judge": CORRECTED_BY_PEOPLE["judge"] | {"version": "2"}}
    project.run(cases, scorers=edited, baseline="v1")
    assert "scored again by: judge." in caplog.text


def test_chosen_labels_score_their_answers_but_correct_no_judge(project):
    cases = answered(*["fair"] * 10, said="good")
    run = project.run(cases, scorers=CORRECTED_BY_PEOPLE)
    label(project, run, lambda shown: "bad", chosen=True)
    metrics = project.metrics(cases, scorers=CORRECTED_BY_PEOPLE)
    assert (metrics[SCORE].value, metrics[CORRECTED].value) == (0, None)
    label(project, run, as_it_says, sample=4)
    one = project.metrics(cases, scorers=CORRECTED_BY_PEOPLE)[CORRECTED]
    assert (one.value, one.ratings.cases) == (1, 4)


@pytest.mark.parametrize("metric", [SCORE, CORRECTED])
def test_the_labels_of_unchanged_answers_do_not_vouch_for_the_changed_ones(project, metric):
    """Half the answers get worse, and the judge does not notice. Only the good ones still have labels."""
    keys = {"scorers": CORRECTED_BY_PEOPLE, "gates": [{"metric": metric, "at_least": 1.5}]}
    before, after = (answered(*["good"] * 50, *[rest] * 50, said="good") for rest in ("good", "bad"))
    unlabelled = project.run(before, **keys)
    assert unlabelled.report.verdict == "unknown"
    label(project, unlabelled, as_it_says, sample=60)
    assert project.run(before, **keys).report.verdict == "pass"
    changed = project.run(after, **keys)
    assert changed.report.verdict == "unknown"
    label(project, changed, as_it_says, sample=60)
    assert project.run(after, **keys).report.verdict == "fail"


def test_raters_see_the_gold_only_when_the_scorer_says_so(project):
    cases = answered("good", expected="the gold", topic="maps")
    for options, more in ({}, set()), ({"reads_gold": True, "show": ["topic"]}, {"expected", "topic"}):
        (item,) = label(project, project.run(cases, scorers={"people": PEOPLE["people"] | options}), as_it_says)
        assert item.shown.keys() == {"input", "answer"} | more


@pytest.mark.parametrize(("metric", "chosen"), [(SCORE, True), ("model/agreement/trust/exact", False)])
def test_nor_do_they_if_they_were_chosen_or_are_held_against_a_judge(project, metric, chosen):
    scorers = PEOPLE | {"judge": JUDGE, "trust": {"type": "agreement", "a": "judge", "b": "people"}}
    keys = {"scorers": scorers, "gates": [{"metric": metric, "at_least": 1.5 if chosen else 1}]}
    label(project, project.run(answered("good", "good", said="good"), **keys), as_it_says, chosen=chosen)
    assert project.run(answered("good", "good", said="good"), **keys).report.verdict == "pass"
    assert project.run(answered("good", "bad", "bad", said="good"), **keys).report.verdict == "unknown"


def test_a_run_with_chosen_labels_replays_though_the_stores_sample_is_of_other_cases(project):
    label(project, project.run(answered("good", input="elsewhere"), scorers=PEOPLE), as_it_says)
    label(project, project.run(answered("good"), scorers=PEOPLE), as_it_says, chosen=True)
    run = project.run(answered("bad"), scorers=PEOPLE)
    assert replay(open_for_replay(run.location), Inline(), Progress()).differences == []


def half_unasked(why):
    """The cases when people label them, how that run is made, and all cases later. The second half is bad."""
    later = answered(*["good"] * 100, *["bad"] * 100, said="good")
    later = [case | {"split": "training" if n < 100 else None} for n, case in enumerate(later)]
    failed = [{"id": case["id"], "input": case["input"], "error": "down"} for case in later[100:]]
    return {
        "added": (later[:100], None, later),
        "split": (later, {"split": "training"}, later),
        "limit": (later, {"limit": 100}, later),
        "outage": (later[:100] + failed, None, later),
    }[why]


@pytest.mark.parametrize("metric", [SCORE, CORRECTED])
@pytest.mark.parametrize("why", ["added", "split", "limit", "outage"])
def test_labels_do_not_vouch_for_cases_that_the_queue_never_held(project, monkeypatch, why, metric):
    monkeypatch.setattr(parts, "PART_BYTES", 12_000)
    keys = {"scorers": CORRECTED_BY_PEOPLE, "gates": [{"metric": metric, "at_least": 1.5}]}
    then, request, later = half_unasked(why)
    label(project, project.run(then, request, **keys), as_it_says, sample=40)
    run = project.run(later, **keys)
    assert (run.report.verdict, run.report.systems["default"].metrics[metric].value) == ("unknown", 2)
    assert replay(open_for_replay(run.location), Inline(), Progress()).differences == []
    label(project, run, as_it_says, sample=120)
    assert project.run(later, **keys).report.verdict == "fail"


@pytest.mark.parametrize(("sample_of", "verdict"), [({"limit": 100}, "unknown"), (None, "fail")])
def test_nor_do_an_unpaired_baselines(project, sample_of, verdict):
    """The baseline's mean is 1.5, and that of its first half 1. The candidate's is 1."""
    keys = {"scorers": PEOPLE, "statistics": {"paired": False}}
    before, now = answered(*["fair"] * 100, *["good"] * 100), answered(*["fair"] * 100, input="another")
    record(Store.at(None, project.folder), "v1", project.run(before, **keys))
    label(project, project.run(before, sample_of, **keys), as_it_says, sample=60)
    label(project, project.run(now, **keys), as_it_says, sample=40)
    run = project.run(
        now, baseline="v1", gates=[{"metric": SCORE, "not_worse_than": "baseline", "within": 0.1}], **keys
    )
    assert run.report.verdict == verdict
    assert replay(open_for_replay(run.location), Inline(), Progress()).differences == []


def test_a_sample_of_other_cases_under_the_same_name_leaves_no_hole(project):
    keys = {"scorers": PEOPLE, "gates": [{"metric": SCORE, "at_least": 2}]}
    label(project, project.run(answered(*["good"] * 100, input="elsewhere"), **keys), as_it_says)
    label(project, project.run(answered(*["good"] * 100), **keys), as_it_says, sample=10)
    assert project.run(answered(*["good"] * 100), **keys).report.verdict == "pass"


def test_a_case_outside_the_scorers_scope_is_no_hole(project):
    cases = [case | {"kind": "ab"[n % 2]} for n, case in enumerate(answered(*["good"] * 40))]
    keys = {"scorers": {"people": PEOPLE["people"] | {"only": "kind=a"}}, "gates": [{"metric": SCORE, "at_least": 2}]}
    label(project, project.run(cases, **keys), as_it_says, sample=10)
    assert project.run(cases, **keys).report.verdict == "pass"


def test_labels_of_some_cases_cannot_correct_a_judge_of_all(project):
    cases = [case | {"kind": "ab"[n % 2]} for n, case in enumerate(answered(*["good"] * 4, said="good"))]
    scoped = {name: scorer | {"only": "kind=a"} for name, scorer in CORRECTED_BY_PEOPLE.items()}
    with pytest.raises(InputError, match="Give both the same `only`"):
        project.run(cases, scorers=CORRECTED_BY_PEOPLE | {"people": scoped["people"]})
    assert CORRECTED in project.run(cases, scorers=scoped).report.definitions


@pytest.mark.parametrize("metric", [SCORE, CORRECTED])
def test_a_system_whose_new_answers_await_labels_is_not_selected(project, metric):
    old = answered(*["good", "fair"] * 50, said="good")
    new = [case | {"text": "bad now"} if n % 2 else case for n, case in enumerate(old)]
    label(project, project.run(old, scorers=CORRECTED_BY_PEOPLE), as_it_says, sample=40)
    systems = {"a": project.file("a.jsonl", old), "b": project.file("b.jsonl", new)}
    report = project.run(old, systems=systems, scorers=CORRECTED_BY_PEOPLE, select={"rank_by": [metric]}).report
    assert report.systems["b"].metrics[metric].value == 2 > report.systems["a"].metrics[metric].value
    assert (report.selection.ranked, report.selection.unranked) == (["a"], ["b"])


@pytest.mark.parametrize(("gone", "verdict"), [(2, "pass"), (3, "unknown")])
def test_cases_that_were_labelled_after_the_baseline_was_recorded_cannot_be_dropped_either(project, gone, verdict):
    cases = answered(*["good"] * 400, said="good")
    record(Store.at(None, project.folder), "v1", before := project.run(cases, scorers=CORRECTED_BY_PEOPLE))
    dropped = {item.subject.case for item in label(project, before, as_it_says, sample=40)[:gone]}
    gates = [{"metric": CORRECTED, "not_worse_than": "baseline", "within": 0.5}]
    later = [case for case in cases if case["id"] not in dropped]
    run = project.run(later, scorers=CORRECTED_BY_PEOPLE, baseline="v1", gates=gates)
    assert run.report.verdict == verdict
    assert replay(open_for_replay(run.location), Inline(), Progress()).differences == []
