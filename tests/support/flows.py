"""Running a suite as a flow in this process, and the same suite inline to hold it against."""

import json
import threading
from pathlib import Path

from scoregate.commands.run import run_suite
from scoregate.core.progress import Progress
from scoregate.tasks.load import RunRequest
from tests.support.chat_server import ChatServer, Response, obedient
from tests.support.stack import PATIENCE, until

EXACT = {"right": {"type": "exact"}}


def graded(count):
    """Every fourth answer is wrong, and tells the judge to call it bad."""
    texts = ["[bad]" if number % 4 == 3 else "[good]" for number in range(count)]
    return [{"id": f"c{n}", "input": f"question {n}", "expected": "[good]", "text": t} for n, t in enumerate(texts)]


def unanswered(count):
    """For a system that answers in capitals."""
    return [{"id": f"c{n}", "input": f"word {n}", "expected": f"WORD {n}"} for n in range(count)]


def as_flow(suite, cluster=None, **options):
    """On the cluster, or else on two local workers."""
    engine = {"workers": None, "dask": cluster.address} if cluster else {"workers": 2, "dask": None}
    return run_suite(RunRequest(suite, **options), inline=False, progress=Progress(), **engine)


def undisturbed(suite, **options):
    """The bytes of the report that an inline run gives. It has a store of its own, and so asks the judge again."""
    request = RunRequest(suite, store=Path(suite).with_name("undisturbed"), **options)
    return report_of(run_suite(request, inline=True, workers=None, dask=None, progress=Progress()).location)


def report_of(folder):
    return (Path(folder) / "report.json").read_bytes()


def manifest_of(folder):
    return json.loads((Path(folder) / "run.json").read_bytes())


def summary(run, metric):
    return list(run.report.systems.values())[-1].metrics[metric]


class StallingJudge(ChatServer):
    """Answers `first` calls, and holds all later ones until `go_on` is set. So a test can strike in mid-run."""

    def __init__(self, first):
        super().__init__(self._respond)
        self.first, self.go_on = first, threading.Event()

    def _respond(self, call):
        if not any(call is early for early in self.calls[: self.first]):
            self.go_on.wait(PATIENCE)
        return obedient(call)

    def holds(self, count):
        return len(self.calls) >= self.first + count

    def __exit__(self, *error):
        self.go_on.set()
        super().__exit__(*error)


class Slack(ChatServer):
    def __init__(self):
        super().__init__(lambda call: Response("ok"))

    def texts(self):
        return [call.body["text"] for call in self.calls]

    def told(self, *words):
        """Waits for a message with all these words."""
        return until(lambda: next((text for text in self.texts() if all(w in text for w in words)), None), self.texts)
