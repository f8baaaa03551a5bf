"""Whenever a gate with default settings passes with values missing, it passes however they had turned out."""

from random import Random

import pytest

pytestmark = pytest.mark.slow

ITEMS = list("abcdef")
LEVELS = ["bad", "fair", "good"]
CASES = 48
SCORERS = {
    "graded": {"type": "column", "from": "graded", "pass_at": [2], "threshold": 0.5},
    "errors": {"type": "column", "from": "flaws", "direction": "lower"},
    "person": {"type": "column", "from": "person", "levels": LEVELS},
    "judge": {"type": "column", "from": "judge", "levels": LEVELS, "kind": "model"},
    "both": {"type": "agreement", "a": "person", "b": "judge"},
    **{name: {"type": "ranking", "metrics": ["ndcg@4"], "convention": name} for name in ("trec", "judged")},
    "complete": {
        "type": "ranking",
        "metrics": ["ndcg@4"],
        "convention": "complete",
        "missing": "exclude",
        "only": "all=yes",
    },
}
RANKINGS = [f"ranking/{name}/ndcg@4" for name in ("trec", "judged", "complete")]
RUBRICS = ["rubric/graded", "rubric/graded/pass^2", "rubric/graded/pass@2", "rubric/errors", "model/rubric/judge"]
COMPARISONS = [
    *({"not_worse_than": "baseline", "within": within} for within in (0, 0.05, {"k_sd": 1}, "noise")),
    {"not_worse_than": "baseline", "within": "noise", "slices": "all"},
    {"not_worse_than": "baseline", "within": 0.05, "slice": "half=0"},
    {"better_than": "baseline"},
    {"case_regressions": {"by": 0.2, "at_most": 5}},
    {"any": [{"better_than": "baseline"}, {"at_least": 0.7}], "slices": "all"},
]
FLOORS = [{"at_least": bar} for bar in (0.5, 0.6, 0.7, 0.8)]
GATES = [
    *({"metric": metric, **clause} for metric in RANKINGS + RUBRICS for clause in COMPARISONS + FLOORS),
    *({"metric": metric, "at_most": bar} for metric in RUBRICS for bar in (0.3, 0.4, 0.8)),
    *({"metric": "model/agreement/both/kappa", **clause} for clause in COMPARISONS[:2] + FLOORS),
]


def answer(rng, case, skill):
    """What a system gives for a case. A case that is not judged in full can be given an unjudged item."""
    good = rng.random() < skill
    ranking = rng.sample(ITEMS[1:] + ["unjudged"] * (case % 3 > 0), 4)
    ranking.insert(0 if good else rng.randint(1, 4), "a")
    person = rng.choice(LEVELS)
    score = rng.choice([0.75, 1] if good else [0, 0.25])
    judge = person if good else rng.choice(LEVELS)
    return {"ranking": ranking, "graded": score, "flaws": 1 - score, "person": person, "judge": judge}


def with_a_gap(rng, whole):
    """No output, a failed call, an abstention, or an answer that lacks its list or has scores that cannot be read."""
    unreadable = dict.fromkeys(("graded", "flaws", "judge"), "?")
    return rng.choice([None, {"error": "down"}, {"abstained": True}, whole | {"ranking": None}, whole | unreadable])


def verdicts(project, systems):
    relevance = dict.fromkeys(ITEMS, 0) | {"a": 2, "b": 1}
    cases = [
        {"id": str(n), "half": n % 2, "all": "no" if n % 3 else "yes", "relevance": relevance} for n in range(CASES)
    ]
    files = {
        name: project.file(f"{name}.jsonl", [{"id": str(n), "repeat": r, **one} for (n, r), one in rows.items() if one])
        for name, rows in systems.items()
    }
    keys = {"baseline": "old", "slices": ["half"], "statistics": {"resamples": 200}}
    report = project.run(cases, systems=files, scorers=SCORERS, gates=GATES, **keys).report
    return {(name, gate.gate): gate.verdict for name, system in report.systems.items() for gate in system.gates}


@pytest.mark.parametrize("seed", [0, 2])
def test_a_pass_with_gaps_holds_for_any_filling_of_them(project, seed):
    rng, rows = Random(seed), [(case, repeat) for case in range(CASES) for repeat in (1, 2)]
    skills = {"old": 0.6, "level": 0.68, "ahead": 0.9}
    whole = {name: {row: answer(rng, row[0], skill) for row in rows} for name, skill in skills.items()}
    gaps = {name: {row: with_a_gap(rng, whole[name][row]) for row in rng.sample(rows, 2 + 2 * seed)} for name in skills}
    passed = [
        key for key, verdict in verdicts(project, {n: whole[n] | gaps[n] for n in skills}).items() if verdict == "pass"
    ]
    assert len(passed) > 30, "too few passes to put to the test"

    for luck in ({"old": 1, "level": 0, "ahead": 0}, dict.fromkeys(skills, 0.5)):
        fillings = {name: dict(rows) for name, rows in whole.items()}
        for name, holes in gaps.items():
            for row, gap in holes.items():
                known = {key: value for key, value in (gap or {}).items() if value == whole[name][row].get(key)}
                fillings[name][row] = answer(rng, row[0], luck[name]) | known
        found = verdicts(project, fillings)
        assert [key for key in passed if found[key] != "pass"] == []
