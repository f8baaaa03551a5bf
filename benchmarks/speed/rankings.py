"""`scoregate rank` on a run the size of MS MARCO's development set."""

import json
import shutil
import sys
from collections.abc import Iterator

import numpy as np
import polars as pl

from benchmarks.speed.harness import SCOREGATE, Bench, Figure, growth, require_agreement, time_ratio

QUERIES, DEPTH, CORPUS = 6980, 1000, 8_841_823
TREC_NAMES = {
    "ndcg@10": "ndcg_cut.10",
    "precision@10": "P.10",
    "recall@1000": "recall.1000",
    "mrr": "recip_rank",
    "map": "map",
}

PYTREC_EVAL = f"""\
import json, pytrec_eval
names = {list(TREC_NAMES.values())}
judge = pytrec_eval.RelevanceEvaluator(pytrec_eval.parse_qrel(open("big.qrels")), set(names))
queries = judge.evaluate(pytrec_eval.parse_run(open("big.run"))).values()
print(json.dumps([sum(one[name.replace(".", "_")] for one in queries) / len(queries) for name in names]))
"""


def beside_trec_eval(bench: Bench) -> Iterator[Figure]:
    """trec_eval sorts each list by id, which takes it much less time where the ids rise already."""
    yield from _beside_peers(bench, "`rank`, 7 million rows, ids shuffled", shuffled=True)
    yield from _beside_peers(bench, "`rank`, 7 million rows, ids rising", shuffled=False)


def _beside_peers(bench: Bench, work: str, shuffled: bool) -> Iterator[Figure]:
    commands = [_rank(bench, "big", QUERIES, shuffled=shuffled), bench.script("peer.py", PYTREC_EVAL)]
    if shutil.which("trec_eval"):
        commands.append(["trec_eval", *(f"-m{name}" for name in TREC_NAMES.values()), "big.qrels", "big.run"])
    else:
        print("trec_eval is not on the PATH, so its rows are left out. conda-forge has it.", file=sys.stderr)
    ours, pytrec_eval, *others = bench.in_turn(*commands)
    values = [ours.values[f"ranking/main/{name}"] for name in TREC_NAMES]
    for trec_eval in others:
        printed = {name: float(value) for name, _, value in map(str.split, trec_eval.printed.splitlines())}
        require_agreement(values, (printed[name.replace(".", "_")] for name in TREC_NAMES.values()), 5.1e-5)
        yield time_ratio(f"{work}: time, over trec_eval's", ours, trec_eval, 0.35)
        sizes = f"{ours.megabytes:.0f} MB / {trec_eval.megabytes:.0f} MB"
        yield Figure(f"{work}: memory, over trec_eval's", sizes, ours.megabytes / trec_eval.megabytes, 1)
    require_agreement(values, json.loads(pytrec_eval.printed))
    yield time_ratio(f"{work}: time, over pytrec_eval's", ours, pytrec_eval)


def start_up(bench: Bench) -> Iterator[Figure]:
    """The size of TREC DL 2019."""
    ours = _rank(bench, "small", 43, judged=215)
    ours.remove("--json")
    timings = bench.in_turn(ours, [sys.executable, "-c", "import polars"], rounds=15)
    yield time_ratio("`rank`, 43 queries: time, over `import polars`", *timings, 3.5)


def at_ten_times(bench: Bench) -> list[Figure]:
    commands = _rank(bench, "big", QUERIES), _rank(bench, "huge", 10 * QUERIES)
    return growth("`rank`, 70 million rows", *bench.in_turn(*commands))


def _rank(bench: Bench, name: str, queries: int, judged: int = 25, shuffled: bool = True) -> list[str]:
    """Writes the files, and returns the command. Scores have four decimals, so some tie."""
    rng = np.random.default_rng(0)
    with (bench.folder / f"{name}.run").open("wb") as run, (bench.folder / f"{name}.qrels").open("wb") as qrels:
        for ids in np.array_split(rng.permutation(10 * queries)[:queries], -(-queries // 200)):
            # One more document than is returned, so that a relevant one can be missed.
            steps = rng.integers(1, CORPUS // (DEPTH + 1), (len(ids), DEPTH + 1))
            documents = rng.permuted(steps.cumsum(axis=1), axis=1) if shuffled else 10**6 + steps.cumsum(axis=1)
            scores = -np.sort(-rng.lognormal(2, 0.4, (len(ids), DEPTH)))
            ranks = np.tile(np.arange(DEPTH) + 1, len(ids))
            rows = [ids.repeat(DEPTH), "Q0", documents[:, :-1].ravel(), ranks, scores.ravel(), "mine"]
            _write(run, rows)
            places = np.argsort(rng.exponential(size=documents.shape) * np.r_[1 : DEPTH + 1, 1])[:, :judged]
            chosen = np.take_along_axis(documents, places, axis=1).ravel()
            _write(qrels, [ids.repeat(judged), 0, chosen, rng.binomial(3, 0.25, len(chosen))])
    return [SCOREGATE, "rank", f"{name}.qrels", f"{name}.run", "--json", *(f"-m{metric}" for metric in TREC_NAMES)]


def _write(file, columns: list) -> None:
    frame = pl.DataFrame({str(number): column for number, column in enumerate(columns)})
    frame.write_csv(file, separator=" ", include_header=False, float_precision=4)
