"""A verdict that 1.0 gave on partial evidence replays, with the correction that withdraws it.

`release-1.0-gates/` has three runs that scoregate 1.0 stored and passed, less the renderings. They share 20 synthetic
cases. `new` lists an item whose city is unknown in each, and errs in the one case on which `old` abstains.
"""

import shutil
from pathlib import Path

import pytest

import scoregate


@pytest.mark.parametrize(
    ("suite", "change"),
    [
        ("constraint", "systems new gates 1 verdict was pass, and is now unknown"),
        ("abstention", "systems new gates 1 verdict was pass, and is now unknown"),
        ("selection", "selection ranked was ['new', 'old'], and is now ['old']"),
    ],
)
def test_replay_puts_a_withdrawn_pass_down_to_missing_evidence(tmp_path, caplog, suite, change):
    (stored,) = (Path(__file__).with_name("release-1.0-gates") / "runs" / suite).iterdir()
    scoregate.replay(shutil.copytree(stored, tmp_path / "run"))
    (message,) = (message for message in caplog.messages if change in message)
    assert "however the missing evidence had turned out" in message
