"""`make bench [ONLY="rank flow"]`: scoregate beside its peers, as whole processes, on synthetic data.

It prints the table in docs/performance.md, and exits 1 if a target is missed.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed import answers, flows, judges, rankings, scale, viewer
from benchmarks.speed.harness import Bench

BENCHMARKS = {
    "rank": rankings.beside_trec_eval,
    "start-up": rankings.start_up,
    "graders": answers.beside_gradecore,
    "flow": flows.fixed_cost,
    "workers": flows.two_workers,
    "judge": judges.at_the_limit,
    "cache": judges.from_the_cache,
    "rank-10x": rankings.at_ten_times,
    "graders-10x": answers.at_ten_times,
    "scale": scale.memory,
    "million": scale.a_million_answers,
    "slices": scale.slices_and_repeats,
    "viewer": viewer.on_a_large_run,
}


def main(names: list[str]) -> int:
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"There is no benchmark {', '.join(unknown)}. Choose from: {' '.join(BENCHMARKS)}")
    missed = False
    print("| Work | Measured | Figure | Target |\n|---|---|--:|---|")
    for name in names or BENCHMARKS:
        with TemporaryDirectory(prefix="scoregate-bench-") as folder:
            for figure in BENCHMARKS[name](Bench(Path(folder))):
                print(figure, flush=True)
                missed |= figure.missed
    return int(missed)


sys.exit(main(sys.argv[1:]))
