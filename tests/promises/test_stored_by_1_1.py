"""What release 1.1 stored opens whole in every later one.

`release-1.1/` is a synthetic suite with its store, less the renderings. Its runs have two parts, and the latest has its
bundles in compressed parts. Two earlier runs were pruned: one became the baseline, and the other gave the sheet. The
labels are made up. The models were the tests' chat server:

- the judge gave the level that an answer names in brackets, and called each comparison a tie;
- each word was a claim, which the passage supported if it had the word;
- all texts had the same vector but for "closed", which stood at a right angle.
"""

import shutil
from pathlib import Path

import pytest

import scoregate
from scoregate.core.store.store import Store
from tests.support.project import Project

VALUES = {
    "ranking/search/mrr": (1 + 1 + 1 / 2 + 1 / 2) / 4,
    "rubric/fact": 3 / 4,
    "rubric/people": (2 + 1 + 0 + 1) / 4,
    "model/rubric/helpful": (2 + 2 + 0 + 1) / 4,
    "model/agreement/agree/exact": 3 / 4,
    "model/claims/grounded/faithfulness": (1 / 2 + 1 / 2 + 0 + 1 / 2) / 4,
    "model/similarity/near": 3 / 4,
    "model/pairwise/better/win_rate": 1 / 2,
}


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(Path(__file__).with_name("release-1.1"), tmp_path / "kept")


def values(report):
    return {name: report.systems["default"].metrics[name].value for name in VALUES}


@pytest.mark.parametrize("run", ["previous", "latest"])
def test_its_runs_are_found_and_replay(folder, run):
    assert values(scoregate.replay(run, store=folder / "store")) == pytest.approx(VALUES)


def test_its_packed_replies_labels_baseline_ledger_and_history_serve_a_new_run(folder):
    report = scoregate.run(folder / "suite.yaml", inline=True, offline=True)
    system = report.systems["default"]
    assert values(report) == pytest.approx(VALUES)
    assert system.versus_baseline["model/rubric/helpful"].pairs == 4 and "look 5 of 9" in system.gates[0].reason
    *_, before, now = Store.at(folder / "store").history()
    assert now.changes_since(before) == []


def test_a_sheet_that_it_handed_out_can_still_be_imported(folder):
    sheet = folder / "sheet.csv"
    header, *rows = sheet.read_text(encoding="utf-8").splitlines()
    sheet.write_text("\n".join([header, *(row.removesuffix(",") + "bad," for row in rows)]), encoding="utf-8")
    done = Project(folder).command("label", "--import", "sheet.csv", "--rater", "second", "--store", "store")
    assert done.returncode == 0, done.stderr
    # Of two raters, the lower label counts.
    assert values(scoregate.run(folder / "suite.yaml", inline=True, offline=True))["rubric/people"] == 0


def test_its_pruned_run_is_known_as_such(folder):
    first = Store.at(folder / "store").history()[0]
    with pytest.raises(scoregate.InputError, match="pruned"):
        scoregate.replay(first.id, store=folder / "store")
