"""Ranks a fleet's services for a need: lexical similarity, weighted by how reliable each service may be."""

import csv
import math
import re
from collections import Counter
from pathlib import Path

SETTINGS = {"similarity": "tf-idf cosine", "stem_letters": 5, "upper_bound_sds": 2}

with Path(__file__).with_name("fleet.csv").open(encoding="utf-8", newline="") as file:
    FLEET = {service["id"]: service for service in csv.DictReader(file)}

history = {}


def seed_history():
    """Starts from the fleet's recorded counts, whatever an earlier run or repeat did."""
    history.clear()
    history.update({name: (int(one["successes"]), int(one["failures"])) for name, one in FLEET.items()})


def rank(case):
    """Service id to score. A cold start has no history. Equal scores are left for the suite's `ties` to order."""
    known = history if case["phase"] == "post_feedback" else {}
    need = vector(case["input"])
    scores = {
        name: sum(weight * capability.get(stem, 0) for stem, weight in need.items())
        * upper_bound(*known.get(name, (0, 0)))
        for name, capability in CAPABILITIES.items()
    }
    return {"ranking": {name: score for name, score in scores.items() if score > 0}}


def upper_bound(successes, failures):
    """The mean of Beta(successes + 1, failures + 1) plus some standard deviations, and at most 1."""
    a, b = successes + 1, failures + 1
    sd = math.sqrt(a * b / ((a + b) ** 2 * (a + b + 1)))
    return min(1.0, a / (a + b) + SETTINGS["upper_bound_sds"] * sd)


def stems(text):
    return [word[: SETTINGS["stem_letters"]] for word in re.findall(r"[a-z]+", text.lower())]


def vector(text):
    """The tf-idf weights of the stems that the fleet knows, scaled to length 1."""
    counts = Counter(stem for stem in stems(text) if stem in SERVICES_WITH)
    weights = {stem: count * math.log(len(FLEET) / SERVICES_WITH[stem]) for stem, count in counts.items()}
    length = math.hypot(*weights.values()) or 1
    return {stem: weight / length for stem, weight in weights.items()}


SERVICES_WITH = Counter(stem for service in FLEET.values() for stem in set(stems(service["text"])))
CAPABILITIES = {name: vector(service["text"]) for name, service in FLEET.items()}
