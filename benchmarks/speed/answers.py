"""A whole inline run of three graders, beside a loop that grades the same answers and keeps nothing."""

import json
import random
from collections.abc import Iterator

from benchmarks.speed.harness import SCOREGATE, Bench, Figure, growth, require_agreement, time_ratio

ANSWERS = 100_000
WORDS = ["she", "buys", "twelve", "boxes", "and", "sells", "half", "so", "that", "leaves", "sum", "of", "all", "result"]
SCORERS = {
    "right": {"type": "number", "which": "last"},
    "reasoned": {"type": "contains", "all": ["sum", "result"]},
    "ended": {"type": "regex", "pattern": r"Total: \d+$"},
}

GRADECORE = r"""
import json, gradecore
fixed, sums, count = [gradecore.contains("sum", "result"), gradecore.regex(r"Total: \d+$")], [0, 0, 0], 0
for line in open("big.jsonl"):
    case, count = json.loads(line), count + 1
    answer = gradecore.GradeInput(text=case["text"])
    for place, grade in enumerate([gradecore.number(float(case["expected"]), which="last"), *fixed]):
        sums[place] += grade(answer).passed
print(json.dumps([passes / count for passes in sums]))
"""


def beside_gradecore(bench: Bench) -> Iterator[Figure]:
    ours, peer = bench.in_turn(_run(bench, "big", ANSWERS), bench.script("peer.py", GRADECORE))
    require_agreement((ours.values[f"rubric/{name}"] for name in SCORERS), json.loads(peer.printed))
    yield time_ratio("`run --inline`, 100,000 answers: time, over a bare gradecore loop's", ours, peer, 1.25)
    steps = bench.step_seconds("big")
    serial = ", ".join(f"{step} {steps[step]:.2f} s" for step in ("load", "aggregate", "publish", "score"))
    yield Figure("The same: the share of the time outside scoring", serial, 1 - steps["score"] / sum(steps.values()))


def at_ten_times(bench: Bench) -> list[Figure]:
    commands = _run(bench, "big", ANSWERS), _run(bench, "huge", 10 * ANSWERS)
    return growth("`run --inline`, a million answers", *bench.in_turn(*commands, rounds=2))


def synthetic_answers(count: int) -> Iterator[dict[str, str]]:
    rng = random.Random(0)
    for number in range(count):
        total = rng.randrange(10_000)
        question, working = (" ".join(rng.choices(WORDS, k=length)) for length in (30, 60))
        text = f"{working}\nTotal: {total if rng.random() < 0.7 else total * 2}"
        yield {"id": f"case-{number}", "input": question, "expected": str(total), "text": text}


def _run(bench: Bench, name: str, answers: int) -> list[str]:
    suite = bench.suite(name, synthetic_answers(answers), scorers=SCORERS)
    return [SCOREGATE, "run", suite, "--inline", "--json", "--out", name, "--overwrite"]
