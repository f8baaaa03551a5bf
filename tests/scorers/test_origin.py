import pytest

SCORER_EXAMPLES = [{"type": "origin"}]

MADE, MENDED, ABSENT = {"origin": "generated"}, {"origin": "repaired"}, {"origin": "absent"}
LATE, BROKE = {"origin": "backstop", "reason": "late"}, {"origin": "backstop", "reason": "no/quota"}


def scored(project, family, rows, **options):
    """Each case is in a shard of its own, so no shard sees every name."""
    cases = [{"id": str(n), "text": "x"} | row for n, row in enumerate(rows)]
    scorers = {"o": {"type": "origin", "families": [family], **options}}
    metrics = project.metrics(cases, scorers=scorers, request={"shard_size": 1})
    return {name.removeprefix(f"origin/{family}/"): one for name, one in metrics.items() if name.startswith("origin/")}


def values(metrics):
    return {name: one.value for name, one in metrics.items()}


def test_backstop_rates_pool_fields_and_the_others_count_cases(project):
    texts = [[MADE, MENDED], [MADE, LATE, LATE, BROKE], [LATE, ABSENT], [ABSENT], [MENDED, ABSENT], []]
    rows = [{"evidence": {"text": dict(zip("abcd", fields, strict=False))}} for fields in texts]
    metrics = scored(project, "text_backstop", [*rows, {"error": "down"}, {"abstained": True, **rows[1]}])
    assert values(metrics) == {
        "backstop_rate": 4 / 11,
        "backstop_rate/late": 3 / 11,
        "backstop_rate/no/quota": 1 / 11,
        "partial_rate": 2 / 5,
        "full_backstop_rate": 1 / 5,
        "reported": 5 / 6,
    }
    for name in ("backstop_rate", "backstop_rate/no/quota", "partial_rate"):
        assert metrics[name].excluded == {"no_evidence": 1, "system_error": 1, "abstained": 1}


def test_accuracy_is_over_the_present_values_that_have_gold(project):
    pairs = [(4, 4.0), (4, 5), (None, 4), (4, None), (None, None), (4, "4"), (1, True)]
    rows = [{"fields": {"n": gold}, "extracted": {"n": value}} for gold, value in pairs]
    rows[1]["evidence"] = {"extraction": {"n": "fallback"}}
    metrics = scored(project, "extraction", [*rows, {"extracted": {"n": 4}}, {"fields": {"n": 4, "never": 1}}])
    accuracy, absence = metrics["n/accuracy"], metrics["n/absence_rate"]
    assert (accuracy.value, accuracy.counts) == (1 / 3, {"origin:extracted": 2, "origin:fallback": 1})
    assert accuracy.excluded == {"absent": 2, "type_mismatch": 2, "no_evidence": 2}
    assert (absence.value, absence.excluded) == (2 / 8, {"no_evidence": 1})
    assert (metrics["never/accuracy"].value, metrics["never/accuracy"].excluded) == (None, {"no_evidence": 9})


def test_screening_leaves_empty_verdicts_out(project):
    screenings = [
        [("pii", "pass"), ("pii", "blocked"), ("pii", "blocked"), ("pii", "empty")],
        [("pii", "unavailable"), ("tone", "pass")],
        [("pii", "empty")],
    ]
    rows = [{"evidence": {"screening": [{"screener": s, "verdict": v} for s, v in one]}} for one in screenings]
    metrics = scored(project, "screening", rows)
    assert (metrics["pii/block_rate"].value, metrics["pii/unavailable_rate"].value) == (2 / 4, 1 / 4)
    assert [metrics[f"{name}/block_rate"].excluded["no_evidence"] for name in ("pii", "tone")] == [1, 2]


def test_disagreement_leaves_uncorroborated_hints_out(project):
    hints = [["contradicted", "corroborated", "uncorroborated"], ["corroborated"], ["uncorroborated"]]
    rate = scored(project, "corroboration", [{"evidence": {"corroboration": one}} for one in hints])
    assert (rate["hint_disagreement_rate"].value, rate["hint_disagreement_rate"].cases) == (1 / 3, 2)


def test_tiers_are_shares_of_the_cases_that_ran_the_step(project):
    steps = [
        {"search": {"tier": 0}, "fetch": None},
        {"search": {"tier": 2.0, "exhausted": False}, "fetch": {"tier": 0}},
        {"search": {"tier": None, "exhausted": True}},
        {},
    ]
    metrics = scored(project, "acquisition_tier", [{"evidence": {"acquisition": one}} for one in steps])
    assert values(metrics) == {
        "search/tier/0": 1 / 3,
        "search/tier/2": 1 / 3,
        "search/exhausted": 1 / 3,
        "fetch/tier/0": 1,
        "fetch/exhausted": 0,
        "reported": 3 / 4,
    }
    assert metrics["fetch/tier/0"].excluded == {"no_evidence": 3}


def test_cases_out_of_scope_are_counted_under_names_from_the_data_too(project):
    rows = [{"tag": tag, "evidence": {"text": {"a": field}}} for tag, field in (("in", LATE), ("out", BROKE))]
    metrics = scored(project, "text_backstop", rows, only="tag=in")
    assert (metrics["backstop_rate/late"].cases, metrics["backstop_rate/late"].excluded) == (1, {"out_of_scope": 1})
    assert "backstop_rate/no/quota" not in metrics


@pytest.mark.parametrize(
    ("evidence", "place"),
    [
        ({"text": {"a": {"origin": "backstopp"}}}, "evidence.text.a.origin"),
        ({"text": {"a": "backstop"}}, "evidence.text.a"),
        ({"extraction": {"a": "guess"}}, "evidence.extraction.a"),
        ({"screening": [{"verdict": "pass"}]}, "evidence.screening.0.screener"),
        ({"corroboration": "contradicted"}, "evidence.corroboration"),
        ({"acquisition": {"s": {"tier": True}}}, "evidence.acquisition.s.tier"),
        ({"acquisition": {"s": {"tier": 1, "exhausted": "no"}}}, "evidence.acquisition.s.exhausted"),
        ({"acquisition": {"s": {"tier": 1, "exausted": True}}}, "evidence.acquisition.s.exausted"),
    ],
)
def test_malformed_evidence_in_a_file_is_refused(project, evidence, place):
    message = project.refusal([{"id": "q7", "text": "x", "evidence": evidence}], scorers={"o": SCORER_EXAMPLES[0]})
    assert f"cases.jsonl, case 'q7': '{place}'" in message


def test_malformed_evidence_from_a_live_system_costs_its_case(project):
    source = "def answer(case):\n    return {'evidence': {'text': {'a': {'origin': case['input'], 'reason': 'r'}}}}\n"
    project.file("origin_app.py", source)
    cases = [{"id": "1", "input": "backstop"}, {"id": "2", "input": "elsewhere"}]
    metrics = project.metrics(
        cases, systems={"live": {"python": "origin_app:answer"}}, scorers={"o": SCORER_EXAMPLES[0]}
    )
    rate = metrics["origin/text_backstop/backstop_rate/r"]
    assert (rate.value, rate.excluded) == (1, {"invalid_evidence": 1})


def test_two_scorers_cannot_report_one_family(project):
    scorers = {"a": SCORER_EXAMPLES[0], "b": {"type": "origin", "families": ["screening"]}}
    assert "origin/screening" in project.refusal([{"id": "1", "text": "x"}], scorers=scorers)


def test_names_without_end_are_refused(project, monkeypatch):
    monkeypatch.setattr("scoregate.tasks.score.checking._MOST_METRICS", 20)
    cases = [{"id": "1", "extracted": {f"field{n}": n for n in range(21)}}]
    assert "more than 20 metrics" in project.refusal(cases, scorers={"o": SCORER_EXAMPLES[0]})
