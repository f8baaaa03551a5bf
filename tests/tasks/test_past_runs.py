"""Recorded baselines, the ledger of looks, `compare` and `history`."""

import shutil
from itertools import pairwise

import pytest

import scoregate
from scoregate.commands.baselines import report_as_baseline
from scoregate.commands.compare import compare_runs
from scoregate.commands.history import histories, store_and_suite
from scoregate.core.store.folder import Folder
from scoregate.core.store.store import Store
from scoregate.reports.differences import conclusion
from tests.support.project import record, stored
from tests.support.scores import METRIC, run_scores

GATED = {"baseline": "v1", "gates": [{"metric": METRIC, "not_worse_than": "baseline", "within": 0}]}


@pytest.fixture
def store(project):
    return Store.at(None, project.folder)


@pytest.fixture
def v1(project, store):
    record(store, "v1", run_scores(project, {"app": [0.5] * 40}))


def test_a_recorded_baseline_moves_only_when_it_is_recorded_again(project, store, v1):
    better = run_scores(project, {"app": [0.9] * 40}, **GATED)
    assert run_scores(project, {"app": [0.6] * 40}, **GATED).report.verdict == "pass"
    replaced = record(store, "v1", better)
    assert run_scores(project, {"app": [0.6] * 40}, **GATED).report.verdict == "fail"
    record(store, "v1", store.open(replaced))
    assert run_scores(project, {"app": [0.6] * 40}, **GATED).report.verdict == "pass"


@pytest.mark.parametrize("accident", [KeyboardInterrupt, scoregate.RunError])
def test_a_recording_that_breaks_off_leaves_the_baseline_and_nothing_else(project, store, v1, monkeypatch, accident):
    better, before = run_scores(project, {"app": [0.9] * 40}), (store.folder / "baselines").names()

    def break_off(table):
        raise accident

    monkeypatch.setattr("scoregate.core.store.runs.to_parquet", break_off)
    with pytest.raises(accident):
        record(store, "v1", better)
    assert (store.folder / "baselines").names() == before
    assert store.open("v1").report.systems["app"].metrics[METRIC].value == 0.5


def test_a_run_of_one_split_owes_only_that_split_of_the_baseline_but_a_limit_excuses_nothing(project, store, caplog):
    cases = [{"split": split} for split in ("training", "calibration")]
    record(store, "v1", run_scores(project, {"app": [1, 1]}, cases=cases))
    runs = (
        run_scores(project, {"app": [1, 1]}, one, cases=cases, **GATED) for one in ({"split": "training"}, {"limit": 1})
    )
    assert [run.report.verdict for run in runs] == ["pass", "unknown"] and "--limit leaves out" in caplog.text


def test_edited_and_added_cases_are_left_out_of_the_pairs_and_counted(project, v1):
    cases = [{"input": "reworded"}, *[{}] * 40]
    run = run_scores(project, {"app": [0, *[0.5] * 39, 0]}, cases=cases, **GATED)
    found = run.report.systems["app"].versus_baseline[METRIC]
    assert (found.pairs, found.verdict, found.excluded) == (39, "identical", {"case_added": 1, "case_changed": 1})
    assert (found.coverage, run.report.verdict) == (39 / 40, "pass")


def test_dropping_cases_from_the_suite_does_not_pass(project, v1):
    (gate,) = run_scores(project, {"app": [0.5] * 30}, **GATED).report.systems["app"].gates
    assert gate.verdict == "unknown" and "10 case_removed" in gate.reason


def test_dropping_cases_from_a_slice_does_not_pass_either(project, store):
    cases = [{"half": "ab"[n // 4]} for n in range(8)]
    record(store, "v1", run_scores(project, {"app": [1] * 8}, cases=cases))
    gates = [GATED["gates"][0] | {"slice": name} for name in ("half=a", "half=b")]
    run = run_scores(project, {"app": [1] * 5}, cases=cases, baseline="v1", gates=gates)
    assert [gate.verdict for gate in run.report.systems["app"].gates] == ["pass", "unknown"]


def test_an_absent_baseline_is_unknown_and_says_how_to_record_it(project):
    (gate,) = run_scores(project, {"app": [1]}, **GATED).report.systems["app"].gates
    assert gate.verdict == "unknown" and "scoregate baseline record RUN v1" in gate.reason


def test_a_run_keeps_its_baseline_and_so_replays_without_the_store(project, v1):
    run = run_scores(project, {"app": [0.4] * 40}, {"out": project.folder / "out"}, **GATED)
    shutil.rmtree(project.folder / ".scoregate")
    assert scoregate.replay(run.location).verdict == "fail"


def test_a_baseline_is_the_only_candidate_or_must_be_named(project, store):
    assert list(report_as_baseline(run_scores(project, {"old": [0], "new": [1]}), None).systems) == ["new"]
    run = run_scores(project, {"a": [0], "b": [1]})
    with pytest.raises(scoregate.InputError, match="--system"):
        report_as_baseline(run, None)
    for name in ("latest", "../outside", ""):
        with pytest.raises(scoregate.InputError, match="cannot name a baseline"):
            record(store, name, run, "a")


def test_every_run_on_the_held_out_cases_is_a_look_and_a_replay_is_none(project):
    def look(question="q", **request):
        cases = [{"split": "final_test", "input": question}, {"split": "final_test"}, {"split": "training"}]
        return run_scores(project, {"s": [1] * 3}, request, cases=cases, gates=[{"held_out": {"max_evaluations": 2}}])

    first = look(split="final_test")
    assert scoregate.replay(first.location).verdict == "pass"
    runs = look(split="training"), look(limit=1), look(), look(split="training"), look("a new question")
    assert [run.report.verdict for run in runs] == ["pass", "pass", "fail", "pass", "pass"]


def compared(before, after, corrected=False):
    return compare_runs(stored(before), stored(after), ("a", "b"), corrected=corrected, most_cases=2)


def test_compare_shows_the_worst_changed_cases_with_both_outputs(project):
    before, after = (run_scores(project, {"s": scores}) for scores in ([1, 0.5, 1, 0], [0.75, 0.5, 0, 1, 1]))
    difference = compared(before, after)
    (system,) = difference.systems
    assert (difference.cases["added"], system.changed_cases, system.metrics[METRIC].delta) == (["c4"], 3, -1 / 16)
    assert [(one.case, one.before["text"], one.after["text"]) for one in system.changed] == [
        ("c2", "worth 1", "worth 0"),
        ("c0", "worth 1", "worth 0.75"),
    ]


def test_compare_names_the_settings_that_differ(project):
    difference = compared(run_scores(project, {"s": [1]}), run_scores(project, {"s": [1]}, scorer={"threshold": 0.5}))
    assert len(difference.settings) == 1 and "scorer given: threshold" in difference.settings[0]
    assert difference.systems[0].metrics[METRIC].verdict == "unknown" and difference.reproducible is None


def test_compare_names_a_system_that_only_one_run_has(project):
    difference = compared(run_scores(project, {"a": [1], "b": [1]}), run_scores(project, {"a": [1], "c": [1]}))
    assert difference.settings == ["system b was removed", "system c was added"]


@pytest.mark.parametrize(("losses", "reproducible"), [(7, True), (8, False)])
def test_reproducible_corrects_for_the_number_of_metrics(project, losses, reproducible):
    # With its pass rate and two coverages there are four: seven straight losses give 4 × 2/128, and eight 4 × 2/256.
    before, after = (run_scores(project, {"s": [score] * losses}) for score in (1, 0))
    assert compared(before, after, corrected=True).reproducible == reproducible


@pytest.mark.parametrize(("lost", "reproducible"), [([], None), ([None] * 2, None), ([1, None], True)])
def test_runs_agree_only_if_95_percent_of_their_cases_were_compared(project, lost, reproducible):
    before, after = (run_scores(project, {"s": scores}) for scores in ([1] * 20, [1] * 18 + lost))
    difference = compared(before, after, corrected=True)
    assert (difference.reproducible, "Too little" in conclusion(difference)) == (reproducible, not reproducible)


def test_latest_and_previous_are_runs_of_one_suite(project, store):
    first, _, last = (run_scores(project, {"s": [1]}, name=name) for name in ("ours", "theirs", "ours"))
    assert (store.open("previous").location, store.open("latest").location) == (first.location, last.location)
    with pytest.raises(scoregate.InputError, match="Did you mean 'latest'"):
        store.open("lastest")


def test_a_store_that_was_moved_still_finds_its_runs(project):
    run_scores(project, {"s": [1]})
    moved = shutil.move(project.folder / ".scoregate", project.folder / "elsewhere")
    assert Store.at(moved).open("latest").location.startswith(f"{moved}/runs/")


def test_history_marks_where_the_dataset_or_a_scorer_changed(project):
    run_scores(project, {"s": [1]})
    run_scores(project, {"s": [0]})
    run_scores(project, {"s": [1, 0]})
    run_scores(project, {"s": [1, 0]}, scorer={"range": [0, 2]})
    (runs,) = histories(*store_and_suite(str(project.folder / "suite.yaml"), None), 10)
    assert [run.systems["s"][METRIC].value for run in runs] == [1, 0, 0.5, 0.5]
    changes = [later.changes_since(earlier) for earlier, later in pairwise(runs)]
    assert changes == [[], ["dataset changed"], ["scorer given changed"]]
    one, other = (runs[0].model_copy(update={"answering_models": {"j": [model]}}) for model in ("may", "june"))
    assert other.changes_since(one) == ["answering model of j changed from may to june"]


def test_the_id_of_a_run_whose_folder_was_overwritten_opens_nothing(project, store):
    for score in (0, 1):
        run_scores(project, {"s": [score]}, {"out": project.folder / "out", "overwrite": True})
    first, second = store.history()
    assert store.open(second.id).report.systems["s"].metrics[METRIC].value == 1
    with pytest.raises(scoregate.InputError, match=f"{first.id} is no longer there"):
        store.open(first.id)


def test_finding_a_run_reads_a_few_entries_however_long_the_history(project, store, monkeypatch):
    first, last = (store.history()[-1] for _ in range(2) if run_scores(project, {"s": [1]}))
    for day in range(300):
        store.remember(first.model_copy(update={"id": f"2020{day:04}", "finished": "2020", "location": "gone"}))
    read, names = Folder.read, []
    monkeypatch.setattr(Folder, "read", lambda folder, name: names.append(name) or read(folder, name))
    found = [str(store.locate(reference)) for reference in ("latest", "previous", first.id)]
    assert found == [str(store.folder / run.location) for run in (last, first, first)]
    assert len(names) < 25


def test_nights_whose_cases_are_meant_to_differ_get_no_mark(project):
    for night in [1], [1, 0]:
        run_scores(project, {"s": night}, statistics={"paired": False})
    ((earlier, later),) = histories(*store_and_suite(str(project.folder / "suite.yaml"), None), 10)
    assert earlier.dataset != later.dataset and later.changes_since(earlier) == []


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize("order", [list, reversed])
def test_the_first_cases_do_not_show_that_two_runs_agree(project, order, paired):
    rows = [{"id": n, "text": "a", "expected": "a"} for n in range(40)]
    keys = {"scorers": {"e": {"type": "exact"}}, "statistics": {"paired": paired}}
    whole, cut = project.run(rows, **keys), project.run(rows, {"limit": 10}, **keys)
    assert compared(*order([cut, whole]), corrected=True).reproducible is None
    assert compared(whole, whole, corrected=True).reproducible is True


@pytest.mark.parametrize(
    ("scorers", "reproducible"),
    [
        ([{"e": {"type": "exact"}}] * 2, True),
        ([{"e": {"type": "column", "from": "said", "kind": "model"}}] * 2, None),
        ([{"e": {"type": "exact"}}, {"renamed": {"type": "exact"}}], None),
    ],
    ids=["no gold", "no scores", "renamed"],
)
def test_runs_do_not_agree_for_want_of_scores(project, scorers, reproducible):
    before, after = (project.run([{"id": 1, "text": "a", "said": "?"}], scorers=one) for one in scorers)
    assert compared(before, after, corrected=True).reproducible is reproducible


def test_a_family_of_metrics_that_the_suite_does_not_use_leaves_no_doubt(project):
    run = project.run([{"id": 1, "text": "a"}], scorers={"o": {"type": "origin"}})
    assert any(one.excluded == {"no_evidence": 1} for one in run.report.systems["default"].metrics.values())
    assert compared(run, run, corrected=True).reproducible is True


@pytest.mark.parametrize("change", ["cut", "cost", "kind"])
def test_runs_do_not_agree_if_the_later_one_lacks_a_metric(project, change):
    def run(k=10, cost=1, kind="deterministic"):
        rows = [{"id": 1, "relevance": ["d"], "ranking": ["d"], "said": 1, "cost": cost}]
        search = {"type": "ranking", "convention": "trec", "metrics": [f"ndcg@{k}"]}
        return project.run(rows, scorers={"search": search, "said": {"type": "column", "from": "said", "kind": kind}})

    before, after = run(), run(**{"cut": {"k": 5}, "cost": {"cost": None}, "kind": {"kind": "model"}}[change])
    assert [compared(before, one, corrected=True).reproducible for one in (run(), after)] == [True, None]
    assert any(line.endswith("is no longer reported") for line in compared(before, after, corrected=True).settings)


def test_unpaired_runs_do_not_agree_if_one_is_too_small_to_differ(project):
    before, after = (run_scores(project, {"s": scores}, statistics={"paired": False}) for scores in ([1] * 50, [0] * 5))
    assert compared(before, after, corrected=True).reproducible is None


@pytest.mark.parametrize("paired", [True, False])
def test_a_reliability_bin_that_empties_or_is_small_leaves_no_doubt(project, paired):
    def run(*confidences):
        rows = [
            {"id": n, "expected": "a", "text": "a", "probabilities": {"a": p, "b": round(1 - p, 2)}}
            for n, p in enumerate([*confidences, *[0.95] * 200])
        ]
        return project.run(rows, scorers={"c": {"type": "classification"}}, statistics={"paired": paired})

    assert compared(run(0.55, 0.75), run(0.95, 0.75), corrected=True).reproducible is True


def test_a_run_agrees_with_itself_though_a_constraint_left_items_unchecked(project):
    rule = {"type": "constraint", "attribute": "price", "against": {"value": 1}}
    rows = [{"id": 1, "items": {"a": {"price": 1}, "b": {"price": 1}}}]
    whole, half = (project.run([rows[0] | {"ranking": ["a", last]}], scorers={"c": rule}) for last in "bx")
    assert [compared(one, half, corrected=True).reproducible for one in (half, whole)] == [True, None]


def test_a_metric_that_only_another_system_had_is_not_lost(project):
    rows = [{"id": 1, "text": "a"}]
    free, paid = project.file("free.jsonl", rows), project.file("paid.jsonl", [rows[0] | {"cost": 1}])
    both, alone = (project.run(rows, systems=systems) for systems in ({"s": free, "paid": paid}, {"s": free}))
    assert compared(both, alone, corrected=True).reproducible is True


@pytest.mark.parametrize(("later", "reproducible"), [(("a", "b", "c"), True), (("a", "c"), None), (("a",), True)])
def test_runs_do_not_agree_if_one_of_several_systems_has_another_name(project, later, reproducible):
    before, after = (run_scores(project, dict.fromkeys(names, [1] * 9)) for names in (("a", "b"), later))
    assert compared(before, after, corrected=True).reproducible is reproducible
