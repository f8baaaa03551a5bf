import json
import shutil
from datetime import timedelta
from pathlib import Path

import pytest

import scoregate
from scoregate.core.errors import InputError
from scoregate.core.store.store import Store
from scoregate.tasks.prune import Rule, prune, prune_after
from tests.support.chat_server import ChatServer
from tests.support.flows import EXACT, graded
from tests.support.project import record


@pytest.fixture
def store(project):
    return Store.at(project.folder / ".scoregate")


def files_in(store, *folders):
    root = Path(store.folder.location)
    return {
        path: path.read_bytes() for folder in folders or "." for path in (root / folder).rglob("*") if path.is_file()
    }


def interrupted(project, monkeypatch, **keys):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("scoregate.tasks.pipeline.pool_all", lambda *_: 1 / 0)
        project.run(graded(2), **({"scorers": EXACT} | keys))


def test_the_latest_runs_of_each_suite_stay_with_all_that_is_no_run(project, store, monkeypatch):
    held_out = [case | {"split": "final_test"} for case in graded(2)]
    runs = [project.run(held_out, name=name, scorers=EXACT) for name in "aaab"]
    own = project.run(held_out, {"out": project.folder / ".scoregate/runs/a/mine"}, name="a", scorers=EXACT)
    record(store, "v1", runs[0])
    store.folder.write("labels/mine.jsonl", b"{}")
    interrupted(project, monkeypatch, name="a")
    before, untouched = files_in(store), files_in(store, "baselines", "history", "ledger", "labels")

    planned = prune(store, Rule(keep=1), dry_run=True)
    assert files_in(store) == before
    assert prune(store, Rule(keep=1)) == planned
    assert sorted(map(str, project.folder.glob(".scoregate/runs/*/*"))) == [
        one.location for one in (runs[2], own, runs[3])
    ]
    assert (store.work.names(), files_in(store, "baselines", "history", "ledger", "labels")) == ([], untouched)
    gone = [content for path, content in before.items() if not path.exists() and path.name != "run-id"]
    assert sum((planned.runs | planned.work).values()) == sum(map(len, gone))


def test_a_run_goes_only_if_both_its_age_and_its_place_allow(project, store):
    manifests = [Path(project.run(graded(1), scorers=EXACT).location, "run.json") for _ in range(4)]
    for day, file in enumerate(manifests[:3], 1):
        file.write_text(json.dumps(json.loads(file.read_text()) | {"finished": f"2020-01-0{day}T00:00:00+00:00"}))
    assert len(prune(store, Rule(older_than=timedelta(days=30)), dry_run=True).runs) == 3
    prune(store, Rule(keep=2, older_than=timedelta(days=30)))
    assert [file.exists() for file in manifests] == [False, False, True, True]


def test_a_pruned_run_is_called_so_by_its_id_its_folder_and_as_previous(project, store):
    first, _ = (project.run(graded(1), scorers=EXACT).location for _ in range(2))
    prune(store, Rule(keep=1))
    for reference in Path(first).name, first, "previous":
        with pytest.raises(InputError, match=f"the run {Path(first).name} was pruned at 20"):
            store.open(reference)
    with pytest.raises(InputError, match="was pruned at 20"):
        Store.at(project.folder / "another").open(first)


def test_a_run_that_cannot_be_opened_is_refused_for_its_own_reason(project, store, monkeypatch):
    interrupted(project, monkeypatch)
    for reference, reason in (
        (store.work.names()[0], "has not finished"),
        ("some/where", "some/where: there is no run's folder here"),
        ("lattest", "Run a suite, or name its store"),
    ):
        with pytest.raises(InputError, match=reason):
            store.open(reference)


@pytest.mark.parametrize("narrowing", [{"cases": ["c0"]}, {"limit": 1}, {"sample": 1}], ids=str)
def test_runs_of_a_few_cases_push_out_no_whole_one(project, store, narrowing):
    runs = [project.run(graded(2), request, scorers=EXACT) for request in (None, None, narrowing, narrowing)]
    assert sorted(prune(store, Rule(keep=1)).runs) == [runs[0].location, runs[2].location]


def test_pruning_after_a_run_spares_what_can_be_resumed_and_other_suites(project, store, monkeypatch):
    for name in "aabb":
        project.run(graded(1), name=name, scorers=EXACT)
    interrupted(project, monkeypatch, name="a")
    prune_after(store, "a", 1)
    assert [len(list(project.folder.glob(f".scoregate/runs/{name}/*/run.json"))) for name in "ab"] == [1, 2]
    assert len(store.work.names()) == 1
    project.run(graded(1), name="a", scorers=EXACT)
    prune_after(store, "a", 1)
    assert store.work.names() == []


@pytest.mark.parametrize(("count", "query"), [(3, ""), (30, ""), (30, "?route=b")])
def test_only_the_replies_that_a_kept_run_used_stay_in_the_cache(project, store, count, query):
    with ChatServer() as server:
        scorers = {"j": server.judge(base_url=server.url + query)}
        old = [case | {"text": f"[partial] {case['id']}"} for case in graded(count)]
        project.run(old[:1], {"out": project.folder / "elsewhere"}, scorers={"j": server.judge(rubric="Other?")})
        project.run([*old, graded(count + 1)[-1]], scorers=scorers)
        project.run(graded(count + 1), scorers=scorers)
        assert prune(store, Rule(keep=1), cache=True).replies == count
        server.calls.clear()
        project.run(graded(count + 1), scorers=scorers)
        project.run(old[:1], scorers={"j": server.judge(rubric="Other?")})
        assert not server.calls
        project.run(old, scorers=scorers)
        assert len(server.calls) == count


def test_the_cache_stays_while_an_unfinished_run_does(project, store, monkeypatch, caplog):
    with ChatServer() as server:
        interrupted(project, monkeypatch, scorers={"j": server.judge()})
        assert prune(store, Rule(older_than=timedelta(days=1)), cache=True).replies == 0
        scoregate.run(project.folder / "suite.yaml", inline=True, resume=True)
    assert (len(server.calls), "cache is left as it is" in caplog.text) == (2, True)


def test_the_commands_say_what_is_there_and_what_went(project, store):
    assert project.command("prune", "--keep", 1).returncode == 4
    record(store, "v1", project.run(graded(2), scorers=EXACT))
    assert project.command("prune").returncode == project.command("prune", "--older-than", 30).returncode == 2
    assert "Removed 1 run and 0 unfinished runs" in project.command("prune", "test", "--keep", 0).stdout
    (listed,) = json.loads(project.command("baseline", "list", "--json").stdout)
    assert (listed["name"], listed["suite"], listed["cases"]) == ("v1", "test", 2)


def test_what_no_run_has_put_there_stays_and_so_do_a_runs_labels(project, store, monkeypatch):
    with ChatServer() as server:
        scorers = {
            "r": {"type": "ranking", "convention": "trec"},
            "j": server.scorer("relevance_judge", ranking="r", levels=["bad", "good"]),
        }
        cases, documents = (
            [{"id": "1", "input": "q", "ranking": ["d"], "relevance": {"e": 1}}],
            [{"id": "d", "text": "t"}],
        )
        run = Path(project.run(cases, scorers=scorers, documents=project.file("documents.jsonl", documents)).location)
    interrupted(project, monkeypatch)
    (newer,) = project.folder.rglob("start.json")
    newer.write_text('{"schema": "scoregate.start/9"}')
    mine = [
        project.folder / project.file(name, "mine")
        for name in (".scoregate/work/thesis/one.txt", ".scoregate/work/.DS_Store", run / "notes.txt")
    ]
    assert len(prune(store, Rule(keep=0)).runs) == 1
    assert all(file.exists() for file in (*mine, newer))
    assert [path.name for path in run.iterdir()] == ["notes.txt"]
    assert store.folder.read(f"pruned/{run.name}/labels/j.model-labelled.qrels") == b"1 0 d 1\n"


def test_a_copy_of_a_store_is_pruned_and_resumed_without_touching_the_original(project, store, monkeypatch):
    interrupted(project, monkeypatch)
    before = files_in(store)
    for copy in "ab":
        shutil.copytree(store.folder.location, project.folder / copy)
    assert len(prune(Store.at(project.folder / "a"), Rule(keep=1)).work) == 1
    scoregate.run(project.folder / "suite.yaml", inline=True, resume=True, store=project.folder / "b")
    assert (files_in(store), len(list(project.folder.glob("b/runs/test/*")))) == (before, 1)
