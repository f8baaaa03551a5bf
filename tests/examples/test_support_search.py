import json
from pathlib import Path

import scoregate
from tests.support.project import REPOSITORY

EXAMPLE = REPOSITORY / "examples/support_search"


def test_the_demo_passes_offline_and_uses_exactly_the_committed_replies(tmp_path):
    report = scoregate.run(EXAMPLE / "suite.yaml", inline=True, offline=True, store=tmp_path, out=tmp_path / "run")
    usage = json.loads(Path(tmp_path, "run/run.json").read_text())["judges"]["helpful"]
    assert report.verdict == "pass"
    assert usage["requests"] == usage["cached"] == len(list(EXAMPLE.glob("replies/*/*.json")))
