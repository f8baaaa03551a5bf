"""How often the intervals cover the truth, and how often the gates err, on synthetic data whose truth is known.

`make statistics` prints the table in docs/statistics.md, and exits 1 if a row misses its bound.
"""

import argparse
import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import NamedTuple
from zlib import crc32

import numpy as np
import polars as pl

from scoregate.core.gates.gate import Gate
from scoregate.core.gates.referee import Referee, Rules
from scoregate.core.records.measures import Metric, measure_frame
from scoregate.core.records.report import Statistics
from scoregate.core.records.tables import MEMBERS
from scoregate.core.stats.evidence import Evidence, Side
from scoregate.core.stats.intervals import interval_of
from scoregate.core.stats.rated_pairing import pairing_of
from scoregate.core.stats.reducers import reducer_of
from scoregate.core.stats.roster import Entries, Roster
from scoregate.core.stats.sample import MetricRows, Real, Sample

Random = np.random.Generator
SCORE, CORRECTED = Metric("score"), Metric("corrected", reducer="corrected")
TRIALS_OF_AN_INTERVAL, TRIALS_OF_A_GATE = 4000, 1000
LIMIT = 0.05
CLUSTERS = "Clusters: "
BETTER = Gate(metric="score", better_than="baseline")
NOISE = Gate(metric="score", not_worse_than="baseline", within="noise")


class Population(NamedTuple):
    truth: float
    draw: Callable[[Random, int], Sample]
    metric: Metric = SCORE


class Drawn(NamedTuple):
    """Each system's value for each of its cases."""

    values: list[Real]
    clusters: Real | None = None
    paired: bool = True


class Row(NamedTuple):
    """A row of the table is the worst of its scenarios."""

    claim: str
    cases: int
    bound: float
    is_floor: bool
    scenarios: dict[str, Callable[[Random, int], bool]]


def sample_of(values: Real, ratings: Real | None = None) -> Sample:
    """`values` has a row for each case, and may have a column for each repeat."""
    case = np.arange(len(values)).repeat(values.size // len(values))
    paired = np.full(values.size, np.nan) if ratings is None else ratings
    return Sample(case, values.ravel().astype(float), np.ones(values.size), paired)


def rate(chance: float, rng: Random, cases: int) -> Sample:
    return sample_of(rng.random(cases) < chance)


def beta(a: float, b: float, rng: Random, cases: int) -> Sample:
    return sample_of(rng.beta(a, b, cases))


def levels(chances: list[float], rng: Random, cases: int) -> Sample:
    return sample_of(rng.choice([0, 0.5, 1], cases, p=chances))


def repeated(a: float, b: float, graded: bool, rng: Random, cases: int) -> Sample:
    """Three repeats of cases that each have a difficulty of their own."""
    ease = rng.beta(a, b, (cases, 1)).repeat(3, axis=1)
    return sample_of(rng.binomial(4, ease) / 4 if graded else rng.binomial(1, ease))


def leniently_judged(truth: float, leniency: float, share: float, rng: Random, cases: int) -> Sample:
    """A judge that passes some wrong answers and fails 3% of right ones, with ratings for a random share of them."""
    right = rng.random(cases) < truth
    judged = rng.random(cases) < np.where(right, 0.97, leniency)
    return rated(judged, right, share)


def weakly_judged(truth: float, share: float, rng: Random, cases: int) -> Sample:
    """A judge that looks at a third of the answers, and passes 70% of the others at random."""
    right = rng.random(cases) < truth
    return rated(np.where(rng.random(cases) < 1 / 3, right, rng.random(cases) < 0.7), right, share)


def timidly_judged(share: float, rng: Random, cases: int) -> Sample:
    """People use all five levels, and the judge only the three in the middle."""
    ratings = rng.choice(5, cases, p=[0.1, 0.1, 0.15, 0.25, 0.4])
    return rated(np.clip(np.round(1 + ratings / 2 + rng.normal(0, 0.3, cases)), 1, 3) / 4, ratings / 4, share)


def rated(scores: Real, ratings: Real, share: float) -> Sample:
    return sample_of(scores, np.where(np.arange(len(scores)) < max(10, share * len(scores)), ratings, np.nan))


JUDGES = {
    "a lenient judge": (0.6, partial(leniently_judged, 0.6, 0.4)),
    "a good judge": (0.9, partial(leniently_judged, 0.9, 0.3)),
    "a weak judge": (0.6, partial(weakly_judged, 0.6)),
    "a weak judge of a good system": (0.95, partial(weakly_judged, 0.95)),
    "a judge that avoids the ends": (0.6875, timidly_judged),
}
SHARES_RATED = {"a tenth": 0.1, "a third": 1 / 3, "half": 0.5, "all": 1}
POPULATIONS = {
    "rates": {f"{p:.0%} pass": Population(p, partial(rate, p)) for p in (0.5, 0.8, 0.95)},
    "graded means": {
        "Beta(2, 2)": Population(1 / 2, partial(beta, 2, 2)),
        "Beta(8, 1)": Population(8 / 9, partial(beta, 8, 1)),
        "Beta(3, 0.2)": Population(3 / 3.2, partial(beta, 3, 0.2)),
        "levels 20/30/50%": Population(0.65, partial(levels, [0.2, 0.3, 0.5])),
        "levels 2/4/94%": Population(0.96, partial(levels, [0.02, 0.04, 0.94])),
        "levels 1/2/97%": Population(0.98, partial(levels, [0.01, 0.02, 0.97])),
        "levels 3/9/88%": Population(0.925, partial(levels, [0.03, 0.09, 0.88])),
    },
    "repeats": {
        "pass or fail": Population(2 / 3, partial(repeated, 1, 0.5, False)),
        "graded": Population(2 / 3, partial(repeated, 2, 1, True)),
        "graded, near the top": Population(3 / 3.2, partial(repeated, 3, 0.2, True)),
    },
    "`corrected`": {
        f"{judge}, {how_many} rated": Population(truth, partial(draw, share), CORRECTED)
        for judge, (truth, draw) in JUDGES.items()
        for how_many, share in SHARES_RATED.items()
    },
}


def covers(population: Population, rng: Random, cases: int) -> bool:
    (low, high), _ = interval_of(reducer_of(population.metric, population.draw(rng, cases)), Statistics())
    return low <= population.truth <= high


def covers_the_corrected_change(draw: Callable, rng: Random, cases: int) -> bool:
    """The candidate gives a new answer, no better or worse on average, in a third of the cases."""
    old, new, is_new = draw(rng, cases), draw(rng, cases), rng.random(cases) < 1 / 3
    sides = []
    for takes_the_new in is_new, False:
        scores, ratings = np.where(takes_the_new, (new.numerator, new.paired), (old.numerator, old.paired))
        rows = pl.DataFrame(
            {"index": old.case, "repeat": 1, "numerator": scores, "denominator": 1.0, "paired": ratings}
        )
        sides.append(MetricRows.of(rows.with_columns(excluded=None, counts=None), CORRECTED, 1))
    low, high = pairing_of(*sides, np.zeros(cases, bool), Statistics()).interval
    return low <= 0 <= high


def noisy_passes(rng: Random, cases: int, drops: list[float]) -> list[Real]:
    ease = rng.beta(2, 1, cases)
    return [rng.random(cases) < ease * (1 - drop / (2 / 3)) for drop in drops]


def steady_passes(rng: Random, cases: int, drops: list[float]) -> list[Real]:
    """Systems that differ from each other in few cases, unless one really dropped."""
    solved = rng.random(cases) < 0.9
    return [solved & (rng.random(cases) < 0.98 - drop / 0.9) for drop in drops]


def graded_scores(rng: Random, cases: int, drops: list[float]) -> list[Real]:
    """A drop zeroes a few cases, which a sample misses more easily than a small loss in all."""
    ease = rng.beta(4, 2, cases)
    return [rng.beta(20 * ease, 20 * (1 - ease)) * (rng.random(cases) >= drop / (2 / 3)) for drop in drops]


SYSTEMS = {"noisy pass or fail": noisy_passes, "steady pass or fail": steady_passes, "graded": graded_scores}


def in_documents(sizes_vary: bool, likeness: float, rng: Random, cases: int, drops: list[float]) -> Drawn:
    """`cases` documents, whose questions are easy or hard together. Each system also suits some better than others."""
    sizes = np.ceil(rng.lognormal(1.5, 1, cases)).astype(int) if sizes_vary else np.full(cases, 8)
    document, strength = np.arange(cases).repeat(sizes), 1 / likeness - 1
    ease = rng.beta(8, 4, cases)
    own = (rng.beta(strength * ease, strength * (1 - ease)) * (1 - drop / (2 / 3)) for drop in drops)
    return Drawn([rng.random(len(document)) < chances[document] for chances in own], document)


def of_the_same_cases(systems: Callable, rng: Random, cases: int, drops: list[float]) -> Drawn:
    return Drawn(systems(rng, cases, drops))


def of_other_cases(systems: Callable, factor: int, rng: Random, cases: int, drops: list[float]) -> Drawn:
    """The baseline has `factor` times as many."""
    values = [systems(rng, cases * (1 if place else factor), [drop])[0] for place, drop in enumerate(drops)]
    return Drawn(values, paired=False)


DESIGNS = {
    "": {name: partial(of_the_same_cases, systems) for name, systems in SYSTEMS.items()},
    "Unpaired: ": {
        "noisy pass or fail": partial(of_other_cases, noisy_passes, 1),
        "steady pass or fail, a larger baseline": partial(of_other_cases, steady_passes, 5),
        "graded": partial(of_other_cases, graded_scores, 1),
    },
    CLUSTERS: {
        "alike, of one size": partial(in_documents, False, 0.6),
        "alike, of many sizes": partial(in_documents, True, 0.6),
        "hardly alike, of many sizes": partial(in_documents, True, 0.05),
    },
}


def evidence_of(drawn: Drawn, has_slices: bool = False) -> Evidence:
    """The first system is the baseline."""
    sides, frames, entries = [], [], []
    for number, values in enumerate(drawn.values):
        ids = pl.int_range(len(values), eager=True).cast(pl.String)
        columns = {"numerator": pl.Series(values.astype(float)), "denominator": pl.Series(np.ones(len(values)))}
        frames.append(measure_frame(str(number), 1, ids, "score", columns))
        sides.append(Side(str(number), 1, {"score": ""}))
        members = [(case, 0, f"part={place % 8}") for place, case in enumerate(ids)] if has_slices else []
        cases = Entries.of(ids).cases
        cases = cases if drawn.clusters is None else cases.with_columns(cluster=drawn.clusters)
        entries.append(Entries(cases, pl.DataFrame(members, MEMBERS, orient="row")))
    roster = Roster([entries[-1]._replace(baseline=None if drawn.paired else entries[0])])
    settings = Statistics(paired=drawn.paired)
    return Evidence({"score": SCORE}, sides, sides[0], lambda metric: pl.concat(frames), roster, settings)


def rules(design: Callable, gate: Gate, verdict: str, drops: list[float], rng: Random, cases: int) -> bool:
    """Whether the gate gives this verdict to any candidate. The baseline has no drop."""
    evidence = evidence_of(design(rng, cases, [0, *drops]), bool(gate.slices))
    return any(Referee(evidence, side, Rules([gate])).results()[0].verdict == verdict for side in evidence.sides[1:])


def covers_the_change(design: Callable, rng: Random, cases: int) -> bool:
    low, high = evidence_of(design(rng, cases, [0, 2 * LIMIT])).comparison("1", "score").interval or (-1, 1)
    return low <= -2 * LIMIT <= high


def covers_by_cluster(design: Callable, rng: Random, cases: int) -> bool:
    evidence = evidence_of(design(rng, cases, [0]))
    low, high = evidence.summary(evidence.sides[0], "score").interval
    return low <= 2 / 3 <= high


def confidently(population: Population, verdict: str, rng: Random, cases: int) -> bool:
    """With the bar at the truth. A system just below it passes as often, and one just above it fails as often."""
    drawn = Drawn([population.draw(rng, cases).numerator] * 2)
    gate = Gate(metric="score", at_least=population.truth, confident=True)
    return rules(lambda *_: drawn, gate, verdict, [0.0], rng, cases)


def rows() -> Iterator[Row]:
    for kind, populations in POPULATIONS.items():
        yield from coverage_rows(f"95% intervals cover the truth: {kind}", covers, populations, (20, 100, 1000))
    judged = {name: population.draw for name, population in POPULATIONS["`corrected`"].items()}
    claim = "95% intervals cover the change: `corrected`"
    yield from coverage_rows(claim, covers_the_corrected_change, judged, (100, 1000))
    sliced = NOISE.model_copy(update={"slices": "all"})
    for design, scenarios in DESIGNS.items():
        sizes = (50, 200) if design == CLUSTERS else (50, 200, 1000)
        if design == CLUSTERS:
            yield from coverage_rows(f"{design}95% intervals cover the truth", covers_by_cluster, scenarios, (20, 100))
        if design:
            yield from coverage_rows(f"{design}95% intervals cover the change", covers_the_change, scenarios, (20, 100))
        for claim, bound, gate, verdict, drops in (
            ("`better_than` passes an unchanged system", 0.05, BETTER, "pass", [0.0]),
            ("`better_than` passes any of five unchanged systems", 0.05, BETTER, "pass", [0.0] * 5),
            ("`within: noise` passes a drop of twice its limit", 0.05, NOISE, "pass", [2 * LIMIT]),
            ("`within: noise` fails an unchanged system", 0.06, NOISE, "fail", [0.0]),
            ("`within: noise` fails an unchanged system, over 8 slices", 0.06, sliced, "fail", [0.0]),
        ):
            ruled = {name: partial(rules, one, gate, verdict, drops) for name, one in scenarios.items()}
            yield from (Row(design + claim, cases, bound, False, ruled) for cases in sizes)
    single = POPULATIONS["rates"] | {
        name: POPULATIONS["graded means"][name] for name in ("Beta(3, 0.2)", "levels 3/9/88%")
    }
    for claim, bound, verdict in (
        ("passes a system just below", 0.05, "pass"),
        ("fails a system just above", 0.06, "fail"),
    ):
        ruled = {name: partial(confidently, population, verdict) for name, population in single.items()}
        yield from (Row(f"`confident` {claim} the bar", cases, bound, False, ruled) for cases in (50, 200, 1000))


def coverage_rows(claim: str, trial: Callable, scenarios: dict, sizes: tuple[int, ...]) -> Iterator[Row]:
    trials = {name: partial(trial, scenario) for name, scenario in scenarios.items()}
    yield from (Row(claim, cases, 0.9 if cases < 100 else 0.93, True, trials) for cases in sizes)


def worst_share(row: Row) -> tuple[float, str]:
    shares, trials = [], TRIALS_OF_AN_INTERVAL if row.is_floor else TRIALS_OF_A_GATE
    for name, happens in row.scenarios.items():
        rng = np.random.default_rng(crc32(f"{row.claim} {row.cases} {name}".encode()))
        shares.append((sum(bool(happens(rng, row.cases)) for _ in range(trials)) / trials, name))
    return min(shares) if row.is_floor else max(shares)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""], help="Only the rows whose claim has any of these.")
    options = parser.parse_args()
    chosen, missed = [row for row in rows() if any(words in row.claim for words in options.words)], False
    os.environ["POLARS_MAX_THREADS"] = "1"  # Each core has a process.
    print("| Claim | Cases | Worst share | In the scenario | Bound |\n|---|--:|--:|---|---|")
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        results = pool.map(worst_share, chosen)
        for row, (share, scenario) in zip(chosen, results, strict=True):
            holds = share >= row.bound if row.is_floor else share <= row.bound
            bound = f"{'at least' if row.is_floor else 'at most'} {row.bound:.0%}{'' if holds else ': MISSED'}"
            print(f"| {row.claim} | {row.cases:,} | {share:.1%} | {scenario} | {bound} |", flush=True)
            missed |= not holds
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
