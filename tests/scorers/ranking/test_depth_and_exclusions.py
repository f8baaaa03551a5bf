import pytest

import scoregate
from scoregate.core.store.store import Store
from tests.support.project import record

MRR = "ranking/r/mrr"
USERS = [f"u{n}" for n in range(12)]


@pytest.fixture
def suite(project):
    """Each user is shown `seen`, `other` and `liked`. The first half have seen `seen`."""

    def keys(seen=USERS[:6], **options):
        exclude = project.file("seen.csv", "user_id,item_id\n" + "".join(f"{user},seen\n" for user in seen))
        return {
            "judgments": project.file("liked.csv", "user_id,item_id\n" + "".join(f"{u},liked\n" for u in USERS)),
            "systems": {
                "s": project.file("s.jsonl", [{"id": u, "ranking": ["seen", "other", "liked"]} for u in USERS])
            },
            "scorers": {
                "r": {"type": "ranking", "convention": "trec", "metrics": ["mrr"], "exclude": exclude} | options
            },
        }

    return keys


def test_a_pair_leaves_only_its_own_list_and_is_counted(project, suite):
    summary = project.metrics(**suite())[MRR]
    assert summary.value == pytest.approx((1 / 2 + 1 / 3) / 2) and summary.counts["excluded_items"] == 6


def test_the_depth_counts_what_the_exclusions_leave(project, suite):
    assert project.metrics(**suite(depth=2))[MRR].value == pytest.approx((1 / 2 + 0) / 2)


def test_a_run_in_parts_replays_without_the_file_of_exclusions(project, suite):
    whole, parted = project.run(**suite()), project.run(request={"shard_size": 3}, **suite())
    (project.folder / "seen.csv").unlink()
    assert scoregate.replay(parted.location, rescore=True).systems == whole.report.systems


def test_a_recorded_baseline_is_scored_again_under_new_exclusions(project, suite):
    first = project.run(**suite())
    project.command("baseline", "record", first.location, "main").check_returncode()
    second = project.run(baseline="main", **suite(seen=USERS)).report
    assert second.baseline.rescored == ["r"]
    assert second.systems["s"].versus_baseline[MRR].delta == 0


def test_exclusions_that_match_no_query_are_refused(project, suite):
    assert "none of its queries is among the cases" in project.refusal(**suite(seen=["someone"]))


def test_an_excluded_item_that_is_relevant_still_counts_as_missed(caplog):
    report = scoregate.rank({"q": {"a": 1, "b": 1}}, {"q": {"a": 2, "b": 1}}, metrics="R@5", exclude={"q": {"a": 1}})
    assert report.systems["run"].metrics["ranking/main/recall@5"].value == 1 / 2
    assert "excludes items that are judged relevant" in caplog.text


def test_unjudged_junk_cannot_pass_a_gate_on_a_judged_only_metric(project):
    metric = "ndcg(judged_only=true)@10"
    cases = [{"id": u, "relevance": {"a": 1, "b": 0}, "ranking": [*map(str, range(10)), "a"]} for u in USERS]
    scorers = {"r": {"type": "ranking", "convention": "trec", "metrics": [metric]}}
    report = project.run(cases, scorers=scorers, gates=[{"metric": f"ranking/r/{metric}", "at_least": 0.9}]).report
    assert next(iter(report.systems.values())).metrics[f"ranking/r/{metric}"].value == 1
    assert report.verdict == "unknown"


def test_err_refuses_a_grade_that_gdeval_does_not_know():
    with pytest.raises(scoregate.InputError, match="a grade is above 4"):
        scoregate.rank({"q": {"a": 5}}, {"q": {"a": 1}}, metrics="err@20")


def test_a_threshold_that_no_grade_reaches_is_pointed_out(caplog):
    scoregate.rank({"q": {"a": 1}}, {"q": {"a": 1}}, metrics="map(rel=2)")
    assert "reaches 2" in caplog.text


def night(project, name, ranking, **options):
    """Each night has users of its own, who have all seen `seen`."""
    users = [f"{name}{n}" for n in range(12)]
    exclude = project.file("seen.csv", "user_id,item_id\n" + "".join(f"{user},seen\n" for user in users))
    scorer = {"type": "ranking", "convention": "trec", "metrics": ["mrr"], "exclude": exclude} | options
    cases = [{"id": user, "ranking": ranking, "relevance": ["liked"]} for user in users]
    return project.run(cases, scorers={"r": scorer}, statistics={"paired": False}, baseline="main")


def test_a_baseline_that_is_not_paired_keeps_its_own_exclusions(project):
    record(Store.at(None, project.folder), "main", night(project, "mon", ["seen", "liked"]))
    tuesday = night(project, "tue", ["seen", "other", "liked"])
    assert tuesday.report.systems["default"].versus_baseline[MRR].delta == 1 / 2 - 1
    assert scoregate.replay(tuesday.location).to_json() == tuesday.report.to_json()


def test_one_that_was_recorded_without_any_cannot_be_compared(project):
    record(Store.at(None, project.folder), "main", night(project, "mon", ["seen", "liked"], exclude=None))
    assert night(project, "tue", ["seen", "liked"]).report.systems["default"].versus_baseline[MRR].verdict == "unknown"


def test_items_that_stand_in_no_list_or_judgment_are_doubted(project, suite, caplog):
    keys = suite()
    project.file("seen.csv", "user_id,item_id\nu0,item_seen\n")
    project.run(**keys)
    assert "none of its items, such as 'item_seen'" in caplog.text


def test_ratings_without_a_header_are_not_taken_for_judgments(project, suite):
    keys = suite()
    project.file("seen.csv", "u0\t21\t4\t881250949\nu1\t22\t3\t881250950\n")
    assert "Add a header" in project.refusal(**keys)
