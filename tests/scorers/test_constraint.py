import pytest

PRICE = {"type": "constraint", "k": 3, "attribute": "price", "test": "at_most", "against": {"requested": "price"}}
SCORER_EXAMPLES = [PRICE, PRICE | {"aggregate": "all_at_k", "against": {"value": 2}}]

ITEMS = {"cheap": {"price": 4}, "edge": {"price": 5.0}, "dear": {"price": 9}, "bare": {}, "text": {"price": "4"}}


def both(project, cases, rule=PRICE, **keys):
    metrics = project.metrics(cases, scorers={"share": rule, "all": rule | {"aggregate": "all_at_k"}}, **keys)
    return metrics["constraint/share"], metrics["constraint/all"]


def listing(*rankings):
    return [{"id": str(n), "items": ITEMS, "requested": {"price": 5}, "ranking": one} for n, one in enumerate(rankings)]


def test_shares_are_averaged_over_cases_and_stop_at_k(project):
    share, every = both(project, listing(["cheap", "edge", "cheap", "dear"], ["dear", "cheap"], ["dear"]))
    assert (share.value, every.value) == ((1 + 1 / 2 + 0) / 3, 1 / 3)


def test_an_unknown_item_is_neither_a_pass_nor_a_failure(project):
    cases = listing(["cheap", "bare"], ["dear", "text"], ["stranger", "text"], ["cheap"])
    share, every = both(project, cases)
    assert (share.value, share.excluded) == ((1 + 0 + 1) / 3, {"no_checked_items": 1})
    assert (every.value, every.excluded) == (1 / 2, {"unknown_attribute": 1, "type_mismatch": 1})
    assert share.counts == every.counts == {"unknown_attribute": 2, "type_mismatch": 2}


def test_a_reason_in_the_gold_comes_before_one_in_the_output(project):
    gold = {"items": ITEMS, "requested": {"price": 5}}
    cases = [
        {"id": "1", "requested": {"price": 5}, "error": "down"},
        {"id": "2", "items": ITEMS, "error": "down"},
        {"id": "3", "items": ITEMS, "ranking": ["cheap", "dear"]},
        {"id": "4", **gold, "ranking": ["cheap"], "abstained": True},
        {"id": "5", **gold, "ranking": []},
        {"id": "6", **gold, "text": "cheap"},
    ]
    for summary in both(project, cases):
        assert (summary.value, summary.counts) == (None, {"no_reference": 2})
        assert summary.excluded == {
            "no_gold": 1,
            "no_reference": 2,
            "abstained": 1,
            "empty_ranking": 1,
            "not_a_ranking": 1,
        }


@pytest.mark.parametrize(
    ("test", "rows"),
    [
        ("equals", [(4, 4.0, 1), (0, 0, 1), ("a", "A", 0), (4, "4", None), (True, 1, None), ([1], [True], None)]),
        ("member_of", [("a", ["b", "a"], 1), (1, [True, 2], 0), ("a", [], 0), (4, ["4"], None), ("a", "abc", None)]),
        ("at_least", [(5, 5.0, 1), (4, 5, 0), ("10", "9", None), (True, 0, None)]),
        (
            {"path_prefix": 2},
            [
                (["a", "b", "c"], ["a", "b", "d"], 1),
                (["a", "x"], ["a", "b"], 0),
                (["a"], ["a"], 0),
                (["a", 1], ["a", "1"], None),
                ("ab", ["a", "b"], None),
            ],
        ),
    ],
)
def test_kinds_never_convert(project, test, rows):
    cases = [
        {"id": str(n), "items": {"i": {"price": value}}, "requested": {"price": reference}, "ranking": ["i"]}
        for n, (value, reference, _) in enumerate(rows)
    ]
    run = project.run(cases, scorers={"c": PRICE | {"test": test, "aggregate": "all_at_k"}})
    measured = run.measures.filter(metric="constraint/c").sort("case").select("numerator", "excluded").rows()
    assert measured == [(outcome, "type_mismatch" if outcome is None else None) for *_, outcome in rows]


def test_the_case_overrides_the_catalogue_where_a_column_of_numbers_is_numbers(project):
    documents = project.file("catalogue.csv", "id,price\na,4\nb,9\n")
    cases = [{"id": "1", "ranking": ["a", "b"]}, {"id": "2", "ranking": ["a", "b"], "items": {"b": {"price": 1}}}]
    share, _ = both(project, cases, PRICE | {"against": {"value": 5}}, documents=documents)
    assert share.value == (1 / 2 + 1) / 2


def test_the_reference_may_come_from_the_output(project):
    items = {"i": {"place": {"city": "Oslo"}}}
    cases = [
        {"id": str(n), "items": items, "ranking": ["i"], "extracted": {"city": city}}
        for n, city in enumerate(["Oslo", "Bodø", None])
    ]
    rule = {"type": "constraint", "attribute": "place.city", "against": {"output": "extracted.city"}}
    for summary in both(project, cases, rule):
        assert (summary.value, summary.excluded) == (1 / 2, {"no_output_reference": 1})


@pytest.mark.parametrize(("ties", "value"), [("id_desc", 0), ("id_asc", 1)])
def test_ties_decide_what_is_in_the_top(project, ties, value):
    share, _ = both(project, listing({"cheap": 1.0, "dear": 1.0}), PRICE | {"k": 1, "ties": ties})
    assert share.value == value


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"against": {}}, "exactly one"),
        ({"against": {"value": 5, "requested": "price"}}, "exactly one"),
        ({"against": {"value": "5"}}, "needs a number"),
        ({"against": {"value": "a"}, "test": "member_of"}, "needs a list"),
        ({"against": {"value": ["a"]}, "test": {"path_prefix": 2}}, "at least 2 parts"),
    ],
)
def test_a_rule_that_no_item_could_meet_is_refused(project, options, cause):
    assert cause in project.refusal(listing(["cheap"]), scorers={"c": PRICE | options})


@pytest.mark.parametrize(
    ("clause", "verdict"),
    [
        ({"at_least": 1 / 3}, "pass"),
        ({"at_least": 0.34}, "unknown"),
        ({"at_least": 0.67}, "fail"),
        ({"at_most": 2 / 3}, "pass"),
        ({"at_most": 0.66}, "unknown"),
        ({"at_least": 0.5, "min_coverage": 0.66}, "pass"),
        ({"at_least": 0.5, "min_coverage": 0.67}, "unknown"),
    ],
)
@pytest.mark.parametrize("unknown", ["stranger", "bare", "text"])
def test_a_bar_must_be_met_however_the_unknown_items_had_turned_out(project, unknown, clause, verdict):
    """Of three items one is fine and one is not. So the share is 1/2 as measured, and 1/3 or 2/3 in truth."""
    gates = [{"metric": "constraint/c"} | clause]
    assert project.run(listing(["cheap", "dear", unknown]), scorers={"c": PRICE}, gates=gates).report.verdict == verdict


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize(("within", "verdict"), [(0.33, "unknown"), (0.34, "pass")])
@pytest.mark.parametrize(
    ("old", "new"), [(["cheap", "edge", "more"], ["cheap", "edge", "bare"]), (["dear", "bare", "pricey"], ["dear"])]
)
def test_unknown_items_on_either_side_could_hide_a_loss(project, old, new, within, verdict, paired):
    """Both sides look level, and one item in three is unknown."""
    cases = [case | {"items": ITEMS | {"more": {"price": 1}, "pricey": {"price": 8}}} for case in listing(None)]
    systems = {name: project.file(f"{name}.jsonl", listing(one)) for name, one in {"old": old, "new": new}.items()}
    gates = [{"metric": "constraint/c", "not_worse_than": "baseline", "within": within}]
    keys = {"baseline": "old", "scorers": {"c": PRICE}, "gates": gates, "statistics": {"paired": paired}}
    assert project.run(cases, systems=systems, **keys).report.verdict == verdict


def test_a_system_is_not_selected_for_the_few_items_that_could_be_checked(project):
    lists = {"junk": ["cheap", "stranger", "bare"], "fair": ["cheap", "edge", "dear"]}
    systems = {name: project.file(f"{name}.jsonl", listing(one)) for name, one in lists.items()}
    keys = {"systems": systems, "scorers": {"c": PRICE}, "select": {"rank_by": ["constraint/c"]}}
    report = project.run(listing(None), **keys).report
    assert report.selection.ranked == ["fair"]
    assert report.systems["junk"].metrics["constraint/c"].unchecked == pytest.approx(2 / 3)
