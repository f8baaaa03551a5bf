"""What Prefect and Dask cost, and what a second worker gains."""

from collections.abc import Iterator

from benchmarks.speed.answers import SCORERS, synthetic_answers
from benchmarks.speed.harness import SCOREGATE, Bench, Figure, require_agreement, time_ratio

DEFAULT_FLOW = """\
import prefect, prefect_dask

@prefect.task
def double(number):
    return 2 * number

local = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}

@prefect.flow(task_runner=prefect_dask.DaskTaskRunner(cluster_kwargs=local))
def two_tasks():
    return [future.result() for future in (double.submit(1), double.submit(2))]

if __name__ == "__main__":
    two_tasks()
"""

HEAVY_SCORER = """\
from time import thread_time

def score(case, output):
    until = thread_time() + 0.1
    while thread_time() < until:
        sum(range(1000))
    return len(output.text) % 2
"""


def fixed_cost(bench: Bench) -> Iterator[Figure]:
    ours = [SCOREGATE, "run", bench.suite("few", synthetic_answers(100), scorers=SCORERS), "--workers", "2"]
    timings = bench.in_turn(ours, bench.script("peer.py", DEFAULT_FLOW))
    yield time_ratio("`run`, 100 cases: time, over a two-task Prefect flow's on Dask", *timings, 0.5)


def two_workers(bench: Bench) -> Iterator[Figure]:
    bench.script("heavy.py", HEAVY_SCORER)
    suite = bench.suite("heavy", synthetic_answers(600), scorers={"h": {"type": "python", "function": "heavy:score"}})
    one, two = (bench.once([SCOREGATE, "run", suite, "--json", "--workers", n, "--out", n]) for n in "12")
    require_agreement(two.values.values(), one.values.values())
    alone, shared = (bench.step_seconds(out)["score"] for out in "12")
    work = "60 s of Python scoring: one worker's time, over two workers', start-up aside"
    yield Figure(work, f"{alone:.1f} s / {shared:.1f} s", alone / shared, at_least=1.7)
