"""Judge calls against a server on loopback, and what a rerun and a replay cost once they are paid for."""

from collections.abc import Iterator

from benchmarks.speed.answers import synthetic_answers
from benchmarks.speed.harness import SCOREGATE, Bench, Figure, require_agreement, time_ratio
from tests.support.chat_server import ChatServer


def at_the_limit(bench: Bench) -> Iterator[Figure]:
    calls, concurrency, delay = 4000, 64, 0.2
    with ChatServer(delay=delay) as server:
        suite = bench.suite("calls", synthetic_answers(calls), scorers={"j": server.judge(concurrency=concurrency)})
        bench.once([SCOREGATE, "run", suite, "--workers", "2"])
    require_agreement((len(server.calls), max(server.peak, concurrency)), (calls, concurrency))
    taken, limit = server.calls[-1].at - server.calls[0].at + delay, calls * delay / concurrency
    work = "4,000 judge calls of 200 ms, 64 at once, on Dask: time, over the least possible"
    yield Figure(work, f"{taken:.1f} s / {limit:.1f} s", taken / limit, 1.2)


def from_the_cache(bench: Bench) -> Iterator[Figure]:
    def run(suite: str, out: str, *flags: str) -> list[str]:
        return [SCOREGATE, "run", suite, "--inline", "--json", "--out", out, "--overwrite", *flags]

    with ChatServer() as server:
        judged = bench.suite("judged", synthetic_answers(50_000), scorers={"j": server.judge(concurrency=64)})
        paid = bench.once(run(judged, "paid"))
    taken = server.calls[-1].at - server.calls[0].at
    work = "50,000 calls to one endpoint that answers at once: calls a second"
    yield Figure(work, f"{len(server.calls):,} / {taken:.0f} s", len(server.calls) / taken)
    graded = bench.suite("graded", "judged.jsonl", scorers={"e": {"type": "exact"}})
    rerun, replay, plain = bench.in_turn(run(judged, "rerun"), [SCOREGATE, "replay", "paid"], run(graded, "plain"))
    require_agreement(rerun.values.values(), paid.values.values())
    yield time_ratio("A rerun of 50,000 judged cases: time, over one `exact` grader's", rerun, plain, 5)
    yield time_ratio("A replay of them: the same", replay, plain, 5)
