"""Suites whose scores are given outright, for the tests of statistics, gates and past runs."""

import numpy as np

from scoregate.core.stats.sample import Sample

METRIC = "rubric/given"
SCORER = {"type": "column", "from": "score_given"}


def scored_suite(systems, cases=None, scorer=None, **keys):
    """A system is its scores, or a tuple of such lists for repeats. None is a case that the system failed on."""
    repeats = {name: scores if isinstance(scores, tuple) else (scores,) for name, scores in systems.items()}
    count = max(len(scores) for each in repeats.values() for scores in each)
    return {
        "name": "given",
        "cases": [{"id": f"c{n}", "input": "q", **(cases[n] if cases else {})} for n in range(count)],
        "systems": {
            name: [
                {"id": f"c{n}", "repeat": repeat, **({"error": "down"} if score is None else _answer(score))}
                for repeat, scores in enumerate(each, 1)
                for n, score in enumerate(scores)
            ]
            for name, each in repeats.items()
        },
        "scorers": {"given": SCORER | (scorer or {})},
        **({"baseline": "old"} if "old" in systems else {}),
        **keys,
    }


def run_scores(project, systems, request=None, **keys):
    suite = scored_suite(systems, **keys)
    suite["systems"] = {name: project.file(f"{name}.jsonl", rows) for name, rows in suite["systems"].items()}
    return project.run(request=request, **suite)


def sample_of(values, paired=None):
    """A list for a case holds its repeats."""
    rows = [(case, one) for case, value in enumerate(values) for one in np.atleast_1d(value)]
    cases, numerators = (np.array(column) for column in zip(*rows, strict=True))
    seconds = np.full(len(rows), np.nan) if paired is None else np.array(paired, float)
    return Sample(cases, numerators.astype(float), np.ones(len(rows)), seconds)


def _answer(score):
    return {"text": f"worth {score}", "score_given": score}
