"""Runs that are large in bytes, in slices or in repeats."""

import json
import os
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchmarks.speed.harness import SCOREGATE, Bench, Figure

SCORERS = {"fact": {"type": "contains"}, "search": {"type": "ranking", "convention": "trec"}}
_JUDGE = {
    "type": "judge",
    "model": "m",
    "base_url": "http://127.0.0.1:9/v1",
    "rubric": "Right?",
    "levels": ["no", "yes"],
}


class Usage(NamedTuple):
    megabytes: float
    """The peak of the largest process."""
    own_seconds: float
    all_seconds: float
    """Processor time: the command's, and that of all processes."""
    wall_seconds: float


def watched(bench: Bench, suite: str, *options: str) -> Usage:
    """No run pays for removing the files of the one before it, or for writing them to the disk."""
    shutil.rmtree(bench.folder / "out", ignore_errors=True)
    os.sync()
    command = [SCOREGATE, "run", suite, "--out", "out", *options]
    environment = os.environ | {"PREFECT_HOME": str(bench.folder / "prefect")}
    process = psutil.Popen(
        command, cwd=bench.folder, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    peak, seconds, started = 0, {}, time.monotonic()
    while process.poll() is None:
        with suppress(psutil.Error):
            for one in (process, *process.children(recursive=True)):
                peak, seconds[one.pid] = max(peak, one.memory_info().rss), sum(one.cpu_times()[:2])
        time.sleep(0.1)
    if process.returncode:
        sys.exit(f"{' '.join(command)} exited with {process.returncode}.")
    return Usage(peak / 2**20, seconds[process.pid], sum(seconds.values()), time.monotonic() - started)


def rag_suite(bench: Bench, cases: int, systems: str) -> dict[str, Any]:
    """Each answer has five passages of 1 kB, and each system's file is in an order of its own."""
    rng = random.Random(cases)
    words = ["".join(rng.choices("abcdefghiklmnoprstu", k=rng.randint(2, 8))) for _ in range(8000)]
    prose = " ".join(rng.choices(words, [1 / (rank + 1) for rank in range(len(words))], k=8_000_000))
    for system in systems:
        with (bench.folder / f"{system}.jsonl").open("w") as file:
            for number in rng.sample(range(cases), cases):
                passages = [prose[at : at + 1000] for at in (rng.randrange(len(prose) - 1000) for _ in range(5))]
                listed = [f"doc{item}" for item in rng.sample(range(25), 5)]
                answer = {"id": f"q{number}", "text": passages[2][:250], "contexts": passages, "ranking": listed}
                file.write(json.dumps(answer) + "\n")
    gold = (
        {"id": f"q{n}", "input": f"Ask {n}", "expected": words[n % 30], "relevance": [f"doc{n % 25}"]}
        for n in range(cases)
    )
    bench.suite("gold", gold)
    return {"cases": "gold.jsonl", "systems": {system: f"{system}.jsonl" for system in systems}, "baseline": None}


def memory(bench: Bench) -> Iterator[Figure]:
    work, usage = "100,000 RAG cases of three systems (1.6 GB)", []
    for cases in (10_000, 100_000):
        keys = rag_suite(bench, cases, "abc") | {"baseline": "a"}
        usage.append(watched(bench, bench.suite("rag", **keys, scorers=SCORERS), "--workers", "2"))
    small, large = usage
    stored, given = (_bytes(files) for files in ((bench.folder / "out").rglob("*"), bench.folder.glob("*.jsonl")))
    judged = watched(bench, bench.suite("rag", **keys, scorers={"right": _JUDGE}), "--workers", "2", "--offline")
    yield Figure(f"{work}: the largest process in MB", "", large.megabytes, 700)
    yield Figure("The same with a judge, offline", "", judged.megabytes, 700)
    sizes = f"{large.megabytes:.0f} MB / {small.megabytes:.0f} MB"
    yield Figure("That memory, over the same at a tenth of the size", sizes, large.megabytes / small.megabytes, 1.5)
    seconds = f"{large.own_seconds:.1f} s / {large.all_seconds:.1f} s"
    yield Figure("The command's own share of the processor time", seconds, large.own_seconds / large.all_seconds, 0.2)
    yield Figure(
        "The run folder, over its inputs", f"{stored / 1e6:,.0f} MB / {given / 1e6:,.0f} MB", stored / given, 0.5
    )


def a_million_answers(bench: Bench) -> Iterator[Figure]:
    suite, seconds, usage = bench.suite("rag", **rag_suite(bench, 1_000_000, "a"), scorers=SCORERS), [], []
    for workers in ("1", "2"):
        usage.append(watched(bench, suite, "--workers", workers))
        seconds.append(sum(bench.step_seconds("out").values()))
    work, measured = "A million RAG answers (5 GB)", f"{seconds[0]:.0f} s / {seconds[1]:.0f} s"
    yield Figure(
        f"{work}: one worker's time, over two workers', start-up aside", measured, seconds[0] / seconds[1], at_least=1.7
    )
    yield Figure("The same: the largest process in MB", "", max(one.megabytes for one in usage), 1000)
    busy = f"{usage[0].all_seconds:.0f} s / {usage[0].wall_seconds:.0f} s"
    yield Figure("The same: cores kept busy with one worker", busy, usage[0].all_seconds / usage[0].wall_seconds)


def slices_and_repeats(bench: Bench) -> Iterator[Figure]:
    rng, scorers = random.Random(0), {"right": {"type": "exact"}}

    def outputs(name: str, cases: int, repeats: int = 1) -> str:
        rows = ({"id": str(n), "repeat": r, "text": rng.choice("aab")} for r in range(repeats) for n in range(cases))
        bench.suite(name, rows)
        return f"{name}.jsonl"

    cases = [
        {"id": str(n), "expected": "a", **{column: str(rng.randrange(500)) for column in "wxyz"}} for n in range(5000)
    ]
    systems = {name: outputs(name, 5000) for name in ("one", "two", "three")}
    sliced = bench.suite("sliced", cases, systems=systems, baseline="one", slices=list("wxyz"), scorers=scorers)
    repeated = bench.suite("repeated", cases[:100], systems={"app": outputs("app", 100, 1000)}, scorers=scorers)
    for work, suite, most in (
        ("2,000 slices of 5,000 cases and three systems", sliced, 10),
        ("1,000 repeats of 100 cases", repeated, 6),
    ):
        yield Figure(f"{work}: processor seconds", "", watched(bench, suite, "--inline").all_seconds, most)


def _bytes(paths: Iterator[Path]) -> int:
    return sum(path.stat().st_size for path in paths if path.is_file())
