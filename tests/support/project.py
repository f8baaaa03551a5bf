"""A scratch folder with a suite in it, run through the same steps as the command, but in this process."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from scoregate.core.errors import InputError

COMMAND = str(Path(sys.executable).with_name("scoregate"))
REPOSITORY = Path(__file__).parents[2]


def in_memory(stored):
    """A stored run with all its evidence at hand."""
    return stored.in_memory(stored.part(0, 1))


def stored(run):
    from scoregate.core.store.folder import Folder
    from scoregate.core.store.runs import StoredRun

    return StoredRun.at(Folder(run.location))


def record(store, name, run, system=None):
    """Records a run as a baseline, and returns the version that it replaced."""
    from scoregate.commands.baselines import report_as_baseline

    return store.record_baseline(name, stored(run), report_as_baseline(stored(run), system))


class Project:
    def __init__(self, folder):
        self.folder = Path(folder)

    def file(self, name, content):
        """Saves records as JSON Lines, a mapping as JSON, and text or bytes unchanged. Returns the name."""
        if isinstance(content, list):
            content = "".join(f"{json.dumps(record)}\n" for record in content)
        elif isinstance(content, dict):
            content = json.dumps(content)
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    def suite(self, cases=None, **keys):
        """Saves suite.yaml and returns its path. Records given as `cases` go to cases.jsonl."""
        if cases is not None:
            keys["cases"] = self.file("cases.jsonl", cases) if isinstance(cases, list) else cases
        return self.folder / self.file("suite.yaml", {"name": "test", **keys})

    def run(self, cases=None, request=None, **keys):
        """The finished `Run`. `request` holds the options of `run`, such as `shard_size` or `offline`."""
        from scoregate.core.progress import Progress
        from scoregate.tasks.engine import Inline
        from scoregate.tasks.load import RunRequest, load
        from scoregate.tasks.pipeline import execute

        return in_memory(execute(load(RunRequest(self.suite(cases, **keys), **(request or {}))), Inline(), Progress()))

    def metrics(self, cases=None, **keys):
        """The summaries of the suite's last system, by metric."""
        return list(self.run(cases, **keys).report.systems.values())[-1].metrics

    def refusal(self, cases=None, **keys):
        """The message with which the suite is refused."""
        with pytest.raises(InputError) as refused:
            self.run(cases, **keys)
        return str(refused.value)

    def command(self, *arguments, **options):
        """The installed command, as a process of its own."""
        command = [COMMAND, *map(str, arguments)]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=240, **options)
