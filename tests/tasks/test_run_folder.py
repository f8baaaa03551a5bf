import json
from hashlib import sha256
from pathlib import Path

import pytest

from scoregate.core.errors import InputError, RunError
from scoregate.core.progress import Progress
from scoregate.core.store.store import Store
from scoregate.tasks.engine import Inline, Lost
from scoregate.tasks.load import RunRequest, load
from scoregate.tasks.pipeline import execute
from tests.support.project import record

EXACT = {"e": {"type": "exact"}}
CASES = [{"id": f"c{n}", "expected": "a", "text": "ab"[n % 2], "latency_ms": n} for n in range(10)]


def files_in(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()
    }


class Watched(Inline):
    """Notes the shards that it is given, and lets a test upset them."""

    def __init__(self, upset=lambda job: None):
        self.shards, self.upset = [], upset

    def map(self, step, jobs, at_once=None, advance=None):
        for job in jobs:
            self.shards.append(str(job.shard))
            yield job, self.upset(job) or step(job)


def interrupt_the_third(job):
    if job.shard.start == 4:
        raise KeyboardInterrupt


def run_on(engine, suite, **options):
    return execute(load(RunRequest(suite, **options)), engine, Progress())


def test_run_json_vouches_for_every_other_file(project):
    files = files_in(project.run(CASES, scorers=EXACT).location)
    manifest = json.loads(files.pop("run.json"))
    assert manifest["files"] == {name: sha256(content).hexdigest() for name, content in files.items()}
    assert {"report.json", "measures.parquet", "report.html", "report.md", "junit.xml"} <= set(files)
    assert (manifest["schema"], manifest["engine"], manifest["calls"]) == ("scoregate.run/1", "inline", 0)
    assert files_in(project.folder / ".scoregate/work") == {}


def test_shard_size_row_order_and_place_change_no_byte_of_the_report(project):
    runs = [
        project.run(CASES, scorers=EXACT),
        project.run(CASES, {"shard_size": 1}, scorers=EXACT),
        project.run(CASES[::-1], {"shard_size": 3, "store": project.folder / "else where"}, scorers=EXACT),
    ]
    assert len({files_in(run.location)["report.json"] for run in runs}) == 1


def test_a_finished_run_is_replaced_only_when_asked_and_other_files_stay(project):
    out = project.folder / "out"
    project.run(CASES, {"out": out}, scorers={"r": {"type": "ranking", "trace": True}})
    project.file("out/notes.txt", "mine")
    before = files_in(out)
    assert "--overwrite" in project.refusal(CASES, request={"out": out}) and files_in(out) == before
    project.run(CASES[:1], {"out": out, "overwrite": True})
    after = files_in(out)
    assert (json.loads(after["report.json"])["cases"], after["notes.txt"]) == (1, b"mine")
    assert not any(name.startswith("trace/") for name in after)


@pytest.mark.parametrize("theirs", ["out", "out/inputs/cases.csv", "out/report.md", "out/run.json"])
def test_a_users_own_files_are_never_taken_for_a_run(project, theirs):
    project.file(theirs, "precious")
    assert "another --out" in project.refusal(CASES, request={"out": project.folder / "out", "overwrite": True})
    assert (project.folder / theirs).read_text() == "precious"


def test_a_run_that_is_being_replaced_stays_whole_until_the_new_one_is(project):
    out = project.folder / "out"
    project.run(CASES, {"out": out})
    before = files_in(out)
    with pytest.raises(KeyboardInterrupt):
        run_on(Watched(interrupt_the_third), project.suite(CASES, scorers=EXACT), out=out, overwrite=True, shard_size=2)
    assert before.items() <= files_in(out).items()


@pytest.mark.parametrize("out", [None, "out"])
def test_a_resumed_run_scores_only_the_shards_that_were_left(project, out):
    suite, out = project.suite(CASES, scorers=EXACT), out and project.folder / out
    with pytest.raises(KeyboardInterrupt):
        run_on(Watched(interrupt_the_third), suite, out=out, shard_size=2)
    assert not list(project.folder.rglob("run.json"))
    resumed = run_on(engine := Watched(), suite, out=out, resume=True)
    assert engine.shards == ["5-6", "7-8", "9-10"]
    assert resumed.report == project.run(CASES, scorers=EXACT).report


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.99])
def test_a_shard_that_was_cut_off_is_named_and_is_scored_again_once_removed(project, share):
    suite = project.suite(CASES, scorers=EXACT)
    with pytest.raises(KeyboardInterrupt):
        run_on(Watched(interrupt_the_third), suite, shard_size=2)
    (shard,) = project.folder.rglob("1-2.out")
    shard.write_bytes(shard.read_bytes()[: int(share * shard.stat().st_size)])
    with pytest.raises(RunError, match=r"1-2\.out is cut off or damaged\. Remove it"):
        run_on(Inline(), suite, resume=True)
    shard.unlink()
    assert run_on(Inline(), suite, resume=True).report.systems["default"].metrics["rubric/e"].value == 0.5


@pytest.mark.parametrize("file", ["measures.parquet", "report.json", "inputs/parts/0000/outputs-1.parquet"])
def test_a_run_whose_evidence_has_changed_is_not_recorded_as_a_baseline(project, file):
    run, other = (project.run(cases, scorers=EXACT) for cases in (CASES, CASES[:4]))
    Path(run.location, file).write_bytes(Path(other.location, file).read_bytes())
    with pytest.raises(InputError, match=f"{file}: it has changed since the run"):
        record(store := Store.at(None, project.folder), "v1", run)
    assert store.baselines() == []


def test_recording_one_system_reads_no_outputs_of_another(project):
    outputs = project.file("outputs.jsonl", CASES)
    run = project.run(CASES, systems={"old": outputs, "new": outputs}, scorers=EXACT)
    Path(run.location, "inputs/parts/0000/outputs-1.parquet").unlink()
    record(store := Store.at(None, project.folder), "v1", run, "new")
    assert store.baselines() == ["v1"]


def test_a_case_that_kills_every_worker_costs_only_its_own_python_score(project, caplog):
    project.file("deadly.py", "def score(case, output):\n    return True\n")
    suite = project.suite(CASES, scorers=EXACT | {"p": {"type": "python", "function": "deadly:score"}})
    engine = Watched(lambda job: Lost() if job.shard.start <= 3 < job.shard.stop and not job.lost else None)
    found = run_on(engine, suite, shard_size=5).report.systems["default"].metrics
    assert (found["rubric/p"].cases, found["rubric/p"].excluded) == (9, {"unscored:scorer_failed": 1})
    assert (found["rubric/e"].cases, found["rubric/e"].value) == (10, 0.5)
    assert caplog.text.count("The work on the cases 1-5 has killed its worker") == 1


def test_a_shard_that_an_engine_drops_is_noticed_before_anything_is_published(project):
    class Forgetful(Inline):
        def map(self, step, jobs, at_once=None, advance=None):
            return super().map(step, jobs[1:])

    with pytest.raises(RunError, match="8 cases were scored, and 10 are due"):
        run_on(Forgetful(), project.suite(CASES, scorers=EXACT), shard_size=2)
    assert not list(project.folder.rglob("report.json"))
