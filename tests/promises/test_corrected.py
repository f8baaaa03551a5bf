"""A run that a later release corrects still replays, and its baseline still serves.

`release-1.0-corrected/` is a synthetic suite with the store that scoregate 1.0 left, less the renderings. In one of its
20 cases, both systems answer `1'200` where 200 is right, which 1.0 passed. The baseline thinks aloud once, and the
candidate has one failed call.
"""

import json
import shutil
from hashlib import sha256
from pathlib import Path

import pytest

import scoregate


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(Path(__file__).with_name("release-1.0-corrected"), tmp_path / "kept")


def test_replay_names_each_correction_with_what_it_changes(folder, caplog):
    report = scoregate.replay("latest", store=folder / "store")
    assert report.systems["app"].metrics["rubric/amount"].value == 18 / 19
    number, ranking, gate = (
        next(message for message in caplog.messages if words in message)
        for words in ("reads a number whole", "a failed call is never", "however the missing evidence")
    )
    assert "case 'c0': rubric/amount was 1.0, and is now 0.0" in number
    assert "ranking/search/mrr value was 0.95, and is now 1.0" in ranking
    assert "gates 4 verdict was pass, and is now unknown" in gate


def test_a_correction_does_not_cover_a_forged_figure(folder):
    (run,) = (folder / "store/runs/second").iterdir()
    report, manifest = (json.loads((run / name).read_text()) for name in ("report.json", "run.json"))
    report["systems"]["app"]["metrics"]["rubric/amount"]["value"] = 0.99
    (run / "report.json").write_text(json.dumps(report))
    manifest["files"]["report.json"] = sha256((run / "report.json").read_bytes()).hexdigest()
    (run / "run.json").write_text(json.dumps(manifest))
    with pytest.raises(scoregate.NotReproduced, match=r"rubric/amount value was 0\.99"):
        scoregate.replay(run)


def test_the_baseline_is_scored_again_by_the_corrected_graders_and_without_its_thinking(folder):
    report = scoregate.run(folder / "suite.yaml", inline=True)
    assert [report.baseline.metrics[name].value for name in ("rubric/amount", "rubric/same")] == [19 / 20] * 2
    assert report.systems["app"].versus_baseline["rubric/same"].verdict == "identical"
    assert scoregate.replay(report.folder) == report
