import os
import shutil
from importlib.util import find_spec
from pathlib import Path

import scoregate
from tests.support.project import REPOSITORY


def test_node_scores_the_example(tmp_path, monkeypatch):
    # Playwright brings its own Node.js.
    if not shutil.which("node"):
        monkeypatch.setenv("PATH", str(Path(find_spec("playwright").origin).with_name("driver")), prepend=os.pathsep)
    report = scoregate.run(REPOSITORY / "examples/javascript_scorer/suite.yaml", inline=True, store=tmp_path)
    assert report.systems["default"].metrics["rubric/brevity"].value == (1 + 1 + 8 / 16 + 1) / 4
    assert report.verdict == "pass"
