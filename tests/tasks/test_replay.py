import json
import shutil
from hashlib import sha256
from pathlib import Path

import polars as pl
import pytest

import scoregate
from tests.support.scores import METRIC, run_scores

CASES = [
    {"id": f"c{n}", "expected": "a", "text": "ab"[n % 2], "relevance": {"x": 1, "y": 0}, "ranking": {"y": 1, "x": n}}
    for n in range(4)
]
SCORERS = {"e": {"type": "exact", "only": "expected=a"}, "r": {"type": "ranking", "trace": True}}


@pytest.fixture
def folder(project):
    run = project.run(CASES, scorers=SCORERS, gates=[{"metric": "rubric/e", "at_least": 0.9}])
    return Path(run.location)


def edit(path, old, new):
    if path.suffix == ".parquet":
        table = pl.read_parquet(path)
        row = table["record"].str.contains(old, literal=True).arg_true()[0]
        table[row, "record"] = table[row, "record"].replace(old, new)
        table.write_parquet(path)
        return
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def vouch_for(folder, name):
    """As a careful forger would."""
    manifest = json.loads((folder / "run.json").read_text())
    manifest["files"][name] = sha256((folder / name).read_bytes()).hexdigest()
    (folder / "run.json").write_text(json.dumps(manifest))


def differences(folder, **options):
    with pytest.raises(scoregate.NotReproduced) as raised:
        scoregate.replay(folder, **options)
    return str(raised.value)


def test_a_copy_replays_alone_whatever_its_gates_said_and_is_left_untouched(project, folder, tmp_path_factory):
    copy = shutil.copytree(folder, tmp_path_factory.mktemp("far") / "a copy")
    shutil.rmtree(project.folder)
    before = {path: path.stat().st_mtime_ns for path in copy.parent.rglob("*")}
    report = scoregate.replay(copy)
    assert (report.to_json(), report.verdict) == ((copy / "report.json").read_bytes(), "fail")
    assert {path: path.stat().st_mtime_ns for path in copy.parent.rglob("*")} == before


def test_an_edited_output_is_named_by_file_case_and_metric(folder):
    edit(folder / "inputs/parts/0000/outputs-1.parquet", '"text":"b"', '"text":"a"')
    found = differences(folder)
    assert "inputs/parts/0000/outputs-1.parquet: it has changed" in found
    assert "case 'c1': rubric/e was 0.0, and is now 1.0" in found


def test_replay_recomputes_and_so_sees_a_forged_report(folder):
    edit(folder / "report.json", '"value": 0.5', '"value": 0.95')
    vouch_for(folder, "report.json")
    assert "rubric/e value was 0.95, and is now 0.5" in differences(folder)


def test_only_the_digest_of_run_json_shows_a_forgery_that_changes_no_figure(folder):
    expected = sha256((folder / "run.json").read_bytes()).hexdigest()
    assert scoregate.replay(folder, expect=f"sha256:{expected}").cases == 4
    edit(folder / "inputs/parts/0000/outputs-1.parquet", '"text":"b"', '"text":"c"')
    vouch_for(folder, "inputs/parts/0000/outputs-1.parquet")
    assert scoregate.replay(folder).cases == 4
    assert "not the expected one" in differences(folder, expect=expected)


@pytest.mark.parametrize("damage", [None, b"", b"\x00\xff", b"[1]\n", b'{"id":"c0","surprise":1}\n'], ids=repr)
def test_any_damaged_evidence_is_named_without_a_crash(folder, damage):
    for name in json.loads((folder / "run.json").read_text())["files"]:
        if name.startswith(("inputs/", "report.json", "measures")):
            whole = (folder / name).read_bytes()
            (folder / name).unlink() if damage is None else (folder / name).write_bytes(damage)
            assert f"{name}: it " in differences(folder)
            (folder / name).write_bytes(whole)


def test_an_unfinished_run_is_no_result(folder):
    (folder / "run.json").unlink()
    with pytest.raises(scoregate.InputError, match="no finished run"):
        scoregate.replay(folder)


def test_another_version_is_held_to_the_values_and_not_the_bytes(folder, caplog):
    edit(folder / "report.json", '"value": 0.5', '"value": 0.5000000000001')
    vouch_for(folder, "report.json")
    assert "its bytes differ" in differences(folder)
    edit(folder / "run.json", f'"scoregate": "{scoregate.__version__}"', '"scoregate": "0.9"')
    assert scoregate.replay(folder).cases == 4
    assert f"scoregate 0.9 and replayed by {scoregate.__version__}" in caplog.text


def test_replay_runs_a_users_scorer_only_when_told_to(project):
    project.file("moody.py", "import os\ndef score(case, output):\n    return not os.path.exists(os.environ['MOOD'])\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MOOD", str(project.folder / "grumpy"))
        run = run_scores(project, {"s": [1]}, scorers={"given": {"type": "python", "function": "moody:score"}})
        project.file("grumpy", "")
        assert scoregate.replay(run.location).systems["s"].metrics[METRIC].value == 1
        assert f"{METRIC} was 1.0, and is now 0.0" in differences(run.location, rescore=True)


def test_a_stored_suite_opens_even_where_today_would_refuse_its_options(folder):
    plan = json.loads((folder / "inputs/suite.json").read_text())
    plan["scorers"]["e"] = {"type": "number", "expected": ["5K"]}
    (folder / "inputs/suite.json").write_text(json.dumps(plan))
    assert "rubric/e was 1.0, and is now no_reference" in differences(folder)
