"""Runs judges whose requests a server can tell apart, and gives what came of each."""

import json
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from scoregate.calls.rounds import Request, Topic
from scoregate.core.progress import Progress
from scoregate.core.records.measures import Measure, exclusion
from scoregate.scorers.models.judge import Judge
from scoregate.tasks import load
from scoregate.tasks.engine import Inline
from scoregate.tasks.pipeline import execute


class SideBySide(Inline):
    """Each job runs in a thread, as it would on a worker."""

    workers = 3

    def map(self, step, jobs, at_once=None, advance=None):
        with ThreadPoolExecutor(self.workers) as pool:
            return list(zip(jobs, pool.map(step, jobs), strict=True))


def request_for(text, model="tiny"):
    return json.dumps({"messages": [{"content": text, "role": "user"}], "model": model}, separators=(",", ":"))


class Terse(Judge):
    """Sends the answer alone. Any reply scores 1."""

    def inquiries(self, name, batch, scorers):
        def measures(text):
            return {self.score_metric(name): (yield from self.judge(text))}

        return [(Topic(batch.system, batch.repeat, one.id, None, ""), measures(one.text)) for one in batch.answers]

    def judge(self, text):
        (answer,) = yield [Request(request_for(text, self.model))]
        return Measure(1) if answer.reply else exclusion(f"unscored:{answer.failure}")


class Judged(NamedTuple):
    failures: list
    """Of each bundle of the last judge."""
    usage: object
    run: object


class Judging:
    def __init__(self, folder):
        self.folder = folder

    def suite(self, server, texts, cache="cache", names=("j",), kind=Terse, scorers=None, **options):
        cases = [{"id": f"{number:04}", "text": str(text)} for number, text in enumerate(texts)]
        scorers = scorers or dict.fromkeys(names, kind(**server.judge(**options)))
        return {"cases": cases, "scorers": scorers, "cache": self.folder / cache, "store": self.folder / "store"}

    def __call__(self, server, texts, engine=None, offline=False, resume=False, progress=None, **options):
        suite = self.suite(server, texts, **options)
        loaded = load.load(load.RunRequest(suite, offline=offline, resume=resume))
        run, last = execute(loaded, engine or Inline(), progress or Progress()), list(suite["scorers"])[-1]
        bundles = map(json.loads, run.folder.read(f"bundles/{last}.jsonl").splitlines())
        return Judged([bundle["failure"] for bundle in bundles], run.judge_usage()[last], run)
