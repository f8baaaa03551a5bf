"""examples/plugin, built as a wheel and installed beside scoregate's."""

import json
import re
import shutil

import pytest

import scoregate
from tests.support.flows import manifest_of, report_of
from tests.support.project import REPOSITORY
from tests.support.stack import Process
from tests.support.wheels import install, python_with_the_wheel

EXAMPLE = REPOSITORY / "examples/plugin"
CASES = [
    {"id": "a", "text": "At nine [1].", "contexts": ["We open at nine."]},
    {"id": "b", "text": "Ten euros [1], or eight for members [2].", "contexts": ["It costs ten euros."]},
    {"id": "c", "text": "Yes.", "contexts": ["Dogs are welcome."]},
    {"id": "d", "error": "down"},
]
SCORERS = {"short": {"type": "style_brief", "max_words": 5}, "cites": {"type": "style_citations"}}


def test_a_plugin_scores_on_dask_workers_and_its_run_replays_where_it_is_not_installed(project, api, caplog):
    python = python_with_the_wheel(project.folder)
    install(shutil.copytree(EXAMPLE, project.folder / "plugin"), python)

    def succeeds(*arguments):
        with Process([python, *arguments], project.folder) as process:
            assert process.exit_code() == 0, process.output

    suite, run = project.suite(CASES, scorers=SCORERS), project.folder / "run"
    succeeds("-c", "from scoregate.cli import main; main()", "run", suite, "--out", run, "--workers", 1)
    metrics = json.loads(report_of(run))["systems"]["default"]["metrics"]
    valid, count = metrics["style_citations/cites/valid"], metrics["style_citations/cites/count"]
    assert (metrics["rubric/short"]["value"], valid["value"], count["value"]) == (2 / 3, (1 + 1 / 2) / 2, 3 / 3)
    assert valid["excluded"] == {"system_error": 1, "unscored:no_citation": 1}
    assert manifest_of(run)["versions"]["house-style"] == "0.1.0"
    succeeds("-m", "pytest", "-p", "no:cacheprovider", shutil.copy(EXAMPLE / "test_house_style.py", project.folder))

    assert scoregate.replay(run).systems["default"].metrics["rubric/short"].value == 2 / 3
    assert "house-style 0.1.0 is not installed" in caplog.text
    with pytest.raises(scoregate.InputError, match=r"needs the plugin house-style 0\.1\.0"):
        scoregate.replay(run, rescore=True)


def test_the_manual_shows_the_example_as_it_is():
    shown = re.findall(r"(?s)```(?:python|toml)\n(.+?)```", (REPOSITORY / "docs/plugins.md").read_text())
    lines = {line for file in EXAMPLE.glob("*.*") for line in file.read_text().splitlines()}
    assert len(shown) >= 3
    assert [line for block in shown for line in block.splitlines() if line not in lines and "import" not in line] == []
