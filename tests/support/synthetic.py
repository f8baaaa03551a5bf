"""Seeded synthetic cases and outputs that hold every field, each of which is often absent, empty or odd."""

ITEMS = [f"d{n}" for n in range(6)]
DOCUMENTS = [{"id": item, "text": f"about {item} [{'good' if n % 2 else 'bad'}]"} for n, item in enumerate(ITEMS)]
LEVELS = ["bad", "fair", "good"]

_TEXTS = [
    "blue",
    "Red fox 7",
    "7",
    "-1e400",
    "",
    " ",
    "the",
    '{"a": 1}',
    "I don't know.",
    "I can't help.",
    "蓝色 [bad]",
]
_VALUES = [1, 2.0, 3, "2", True, None, [1]]
_TOOLS = ["search", "book", "delete"]


def case(rng, name):
    gold = {
        "expected": rng.choice(["blue", "7", 7, ["red fox", "blue"]]),
        "items": {item: {"price": rng.choice(_VALUES)} for item in _some(rng, ITEMS)},
        "requested": {"price": rng.choice(_VALUES)},
        "fields": {field: rng.choice(_VALUES) for field in _some(rng, ["city", "size"])},
        "expected_tools": _some(rng, _TOOLS),
        "checks": _some(rng, [{"type": "contains"}, {"type": "must_comply"}, {"type": "grounding", "threshold": 0}]),
        "relevance": {item: rng.choice([-1, 0, 0, 1, 1.5, 3]) for item in _some(rng, ITEMS)},
    }
    return {"id": name, "input": f"about {name}", "group": rng.choice("aab"), **_mostly(rng, gold)}


def output(rng, name):
    chance = rng.choice([0, 0.1, 0.5, 0.7, 1])
    origins = [{"origin": "generated"}, {"origin": "absent"}, *({"origin": "backstop", "reason": r} for r in "xyz")]
    verdicts = ["pass", "blocked", "unavailable", "empty"]
    evidence = {
        "text": {field: rng.choice(origins) for field in _some(rng, ["title", "body"])},
        "extraction": {"city": "fallback"},
        "screening": [{"screener": rng.choice("pq"), "verdict": verdict} for verdict in _some(rng, verdicts)],
        "corroboration": _some(rng, ["corroborated", "contradicted", "uncorroborated"]),
        "acquisition": {step: {"tier": rng.randrange(3), "exhausted": chance > 0.5} for step in _some(rng, "st")},
    }
    fields = {
        "text": rng.choice(_TEXTS),
        "contexts": _some(rng, _TEXTS),
        "ranking": [{"id": item, "origin": rng.choice(["model", "backfill"])} for item in _some(rng, ITEMS)]
        if rng.random() < 0.5
        else {item: rng.choice([0.5, 1, 2]) for item in _some(rng, ITEMS)},
        "tool_calls": [{"name": tool} for tool in _some(rng, _TOOLS)],
        "extracted": {field: rng.choice(_VALUES) for field in _some(rng, ["city", "size"])},
        "probabilities": {"blue": chance, "7": 1 - chance},
        "evidence": _mostly(rng, evidence),
        "latency_ms": rng.random() * 100,
        "cost": rng.random() / 100,
        "rating": rng.choice([*LEVELS, "superb"]),
        "reward": rng.choice([0, 0.3, 1, 7, "nan"]),
    }
    mishap = rng.choice([{"error": "down"}, {"abstained": True}, *[{}] * 8])
    return {"id": name, **_mostly(rng, fields), **mishap}


def _some(rng, choices):
    return rng.sample(choices, rng.randint(0, len(choices)))


def _mostly(rng, fields):
    return {name: value for name, value in fields.items() if rng.random() < 0.85}
