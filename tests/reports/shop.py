"""A small synthetic suite whose every figure can be worked out by hand.

Of ten cases `old` gets all but q8 and q9 right. `new` mends q9, breaks q3 (answer and ranking) and q5 (ranking alone),
and fails on q7.
"""

HOSTILE = "</script><img src=x onerror=alert(1)> [/bold] | ]]> `*_ @octocat <!-- \x1b[31m\x07\u202e{{7*7}}"
HOSTILE_AS_SHOWN = "</script><img src=x onerror=alert(1)> [/bold] | ]]> `*_ @octocat <!-- [31m{{7*7}}"

GATES = [
    {"metric": "coverage", "at_least": 0.5},
    {"metric": "model/rubric/tone", "not_worse_than": "baseline", "within": 0.05},
    {"metric": "rubric/right", "at_least": 0.95},
]


def shop(project, **keys):
    relevance = {"gold": 2, "spare": 1, "junk": 0}
    cases = [
        {
            "id": f"q{n}",
            "input": f"question {n}",
            "expected": "yes",
            "lang": ("de", "en")[n % 2],
            "relevance": relevance,
        }
        for n in range(10)
    ]
    old = [{"id": case["id"], "text": "yes", "ranking": ["gold", "spare", "junk"], "tone": "warm"} for case in cases]
    old[8]["text"] = old[9]["text"] = "no"
    new = [dict(output) for output in old]
    new[3] |= {"text": "zebra", "ranking": ["junk", "stranger", "spare"]}
    new[5] |= {"ranking": ["junk", "gold", "spare"]}
    new[7] = {"id": "q7", "error": "timed out"}
    new[9]["text"] = "yes"
    documents = [{"id": name, "text": f"All about {name}."} for name in ("gold", "spare", "junk", "stranger")]
    suite = {
        "name": "shop",
        "systems": {"old": project.file("old.jsonl", old), "new": project.file("new.jsonl", new)},
        "documents": project.file("documents.jsonl", documents),
        "baseline": "old",
        "slices": ["lang"],
        "scorers": {
            "search": {"type": "ranking", "metrics": ["mrr"]},
            "right": {"type": "exact"},
            "tone": {"type": "column", "from": "tone", "levels": ["cold", "warm"], "kind": "model"},
        },
        "gates": GATES,
    }
    return project.run(cases, **(suite | keys))


def hostile(project):
    """The same text in every place that a user can fill."""
    case = {
        "id": HOSTILE,
        "input": HOSTILE,
        "expected": HOSTILE + "!",
        "kind": HOSTILE,
        "relevance": {HOSTILE: 1, "b": 0},
    }
    outputs = [{"id": HOSTILE, "text": HOSTILE, "contexts": [HOSTILE], "ranking": [HOSTILE], HOSTILE: HOSTILE}]
    return project.run(
        [case],
        systems={"old": project.file("outputs.jsonl", outputs), HOSTILE: "outputs.jsonl"},
        documents=project.file("documents.jsonl", [{"id": HOSTILE, "text": HOSTILE}]),
        baseline="old",
        slices=["kind"],
        scorers={"search": {"type": "ranking", "metrics": ["mrr"]}, "right": {"type": "exact"}},
        gates=[{"metric": "rubric/right", "at_least": 1, "slices": "all"}],
    )
