"""What a release stored opens whole in every later one.

`release-1.0/` is a synthetic suite with the store that scoregate 1.0 left, less the renderings. Its judge was the
tests' chat server, which gives the level that an answer names in brackets.
"""

import shutil
from pathlib import Path

import pytest

import scoregate
from scoregate.core.store.store import Store


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(Path(__file__).with_name("release-1.0"), tmp_path / "kept")


def test_its_runs_are_found_and_replay(folder):
    for run in ("previous", "latest"):
        metrics = scoregate.replay(run, store=folder / "store").systems["default"].metrics
        assert (metrics["rubric/fact"].value, metrics["model/rubric/helpful"].value) == (2 / 3, (2 + 2 + 0) / 3)


def test_its_cache_baseline_ledger_and_history_serve_a_new_run(folder):
    system = scoregate.run(folder / "suite.yaml", inline=True, offline=True).systems["default"]
    assert {(one.verdict, one.pairs) for one in system.versus_baseline.values()} == {("identical", 3)}
    assert "model/rubric/helpful" in system.versus_baseline and "look 3 of 9" in system.gates[0].reason
    first, *later = Store.at(folder / "store").history()
    assert [run.changes_since(first) for run in later] == [[], []]
