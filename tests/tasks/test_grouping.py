"""Several jobs in one task."""

import pytest

from scoregate.core.progress import Progress
from scoregate.core.records import parts
from scoregate.tasks.engine import Inline, Lost
from scoregate.tasks.engine.grouping import grouping
from scoregate.tasks.load import RunRequest, load
from scoregate.tasks.pipeline import execute


class TwoWorkers:
    """Notes its tasks. One that divides by zero kills its worker."""

    name, flow_run_id, workers = "two", None, 2
    require, call = Inline.require, Inline.call

    def __init__(self):
        self.tasks = []

    def map(self, step, jobs, at_once=None, advance=None):
        for job in jobs:
            self.tasks.append(f"{step.__name__} {job}")
            try:
                yield job, step(job)
            except ZeroDivisionError:
                yield job, Lost()


def inverse(number):
    return 1 / number


def test_a_group_takes_half_of_a_workers_share_of_what_is_left_up_to_the_limit():
    engine = TwoWorkers()
    assert dict(grouping(engine, 3).map(inverse, range(1, 18))) == {n: 1 / n for n in range(1, 18)}
    groups = ["1, and 2 more", "4, and 2 more", "7, and 2 more", "10, and 1 more", "12, and 1 more", *range(14, 18)]
    assert engine.tasks == [f"inverse {group}" for group in groups]


def test_groups_shrink_no_further_than_a_sixteenth_of_a_workers_share():
    """Of 128 jobs, five groups of 16 leave 48. Then come 12, 9, 7 and 5, which leave 15."""
    engine = TwoWorkers()
    assert len(dict(grouping(engine).map(inverse, range(1, 129)))) == 128
    assert engine.tasks[9:] == [
        *(f"inverse {first}, and 3 more" for first in (114, 118, 122)),
        "inverse 126, and 2 more",
    ]


def test_only_the_job_that_kills_its_worker_is_lost():
    results = list(grouping(TwoWorkers()).map(inverse, range(-2, 30)))
    assert sorted(results, key=lambda pair: pair[0]) == [(n, 1 / n if n else Lost()) for n in range(-2, 30)]


@pytest.mark.parametrize("shard_size", [None, 15])
def test_parts_share_tasks_within_the_shard_size_and_the_report_is_the_same(project, monkeypatch, shard_size):
    cases = [{"id": f"c{n}", "expected": "a", "text": "ab"[n % 3 == 0]} for n in range(320)]
    suite, engine = project.suite(cases, scorers={"e": {"type": "exact"}}), TwoWorkers()
    whole = execute(load(RunRequest(suite)), Inline(), Progress())
    monkeypatch.setattr(parts, "PART_BYTES", 2000)
    run = execute(load(RunRequest(suite, shard_size=shard_size)), engine, Progress())
    assert len(run.inputs.parts) == 32 and run.report.to_json() == whole.report.to_json()
    shared = {task.partition(" ")[0] for task in engine.tasks if task.endswith(" more")}
    assert shared >= {"ingest", "assemble"} and ("score" in shared) == (shard_size is None)
