"""The viewer on a large run, over HTTP as its pages use it."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from time import perf_counter

import httpx

from benchmarks.speed.harness import SCOREGATE, Bench, Figure
from benchmarks.speed.scale import SCORERS, rag_suite


def on_a_large_run(bench: Bench) -> Iterator[Figure]:
    suite = bench.suite("rag", **rag_suite(bench, 100_000, "abc") | {"baseline": "a"}, scorers=SCORERS)
    bench.once([SCOREGATE, "run", suite, "--workers", "2"])
    command = [SCOREGATE, "view", "latest", "--port", "0", "--no-open"]
    with subprocess.Popen(command, cwd=bench.folder, stdout=subprocess.PIPE, text=True) as viewer:
        try:
            yield from _figures(viewer.stdout.readline().strip())
            peak = Path(f"/proc/{viewer.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
            yield Figure("The same: its peak memory in MB", "", int(peak) / 1024, 1000)
        finally:
            viewer.terminate()


def _figures(address: str) -> Iterator[Figure]:
    def slowest(*paths: str) -> float:
        seconds = []
        for path in paths:
            started = perf_counter()
            if (reply := httpx.get(address + path, timeout=120)).is_error:
                sys.exit(f"{path} failed: {reply.text}")
            seconds.append(perf_counter() - started)
        return max(seconds)

    work = "`view`, 100,000 RAG cases of three systems"
    yield Figure(f"{work}: seconds until the first list, which builds the index", "", slowest("", "/cases"))
    views = "show=worse", "sort=id&start=50000", "metric=rubric/fact&system=c&show=failed", "sort=highest"
    yield Figure("The same: seconds for a page of cases", "", slowest(*(f"/cases?{one}" for one in views)), 1)
    yield Figure("The same: seconds to open a case", "", slowest("/case?id=q7", "/case?id=q99999"), 1)
    searches = (f"/cases?search={words}" for words in ("nowhere0", "ask+777", "ab", "abc+tusk+gem"))
    yield Figure("The same: seconds for a search", "", slowest(*searches), 5)
