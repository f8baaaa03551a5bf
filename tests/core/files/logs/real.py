"""The logs in `made`, and the suites that `init --from` writes for them."""

import json
from pathlib import Path

from scoregate.commands.starter.from_logs import write_suite_for
from scoregate.core.files import Source, read_settings
from scoregate.core.progress import Progress
from scoregate.tasks.engine import Inline
from scoregate.tasks.load import RunRequest, load
from scoregate.tasks.pipeline import execute
from tests.core.files.saving import read_outputs, records_of
from tests.support.project import in_memory

MADE = Path(__file__).with_name("made")


def made(pattern):
    [path] = MADE.glob(pattern)
    return path


def loaded(pattern):
    text = (path := made(pattern)).read_text()
    return list(map(json.loads, text.splitlines())) if path.suffix == ".jsonl" else json.loads(text)


def repeats(path, **options):
    return [records_of(outputs) for outputs in read_outputs(Source(path=path, **options))]


def init(project, *logs):
    """The suite as it is read back."""
    write_suite_for([str(project.folder / log) for log in logs], project.folder / "mine")
    return read_settings(project.folder / "mine/suite.yaml", {}).data


def run(project):
    """Each system's metrics."""
    report = in_memory(execute(load(RunRequest(project.folder / "mine/suite.yaml")), Inline(), Progress())).report
    return {name: system.metrics for name, system in report.systems.items()}
