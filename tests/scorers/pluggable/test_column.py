import pytest

INVALID, MISSING = "unscored:invalid_score", "unscored:scores_missing"
COLUMN = {"type": "column", "from": "rating"}


def rated(ratings):
    return [{"id": f"c{index}", "text": "answer", "rating": rating} for index, rating in enumerate(ratings)]


@pytest.mark.parametrize(
    ("options", "readings"),
    [
        ({}, [(0.25, 0.25), (" 0,5 ", 0.5), ("1e-1", 0.1), (True, 1), ("FALSE", 0), ("", MISSING), (None, MISSING)]),
        ({}, [(one, INVALID) for one in (1.01, -0.1, "nan", "inf", "150%", "0_1", "NA", [1], {"a": 1})]),
        ({"range": [1, 5]}, [("4", 4), ("1,250", 1.25), (True, INVALID), (0, INVALID)]),
        ({"range": [0, 5000]}, [("50%", INVALID), ("1,250", INVALID), ("0,250", 0.25)]),
        ({"levels": ["bad", "Fair", "good"]}, [("GOOD ", 2), ("fair", 1), ("great", INVALID), (1, INVALID)]),
        ({"levels": [1, 2, 3]}, [(1, 0), (2.0, 1), ("3,0", 2), (0, INVALID), (True, INVALID)]),
        ({"levels": ["no", "yes"]}, [("No", 0), ("YES", 1)]),
    ],
)
def test_a_cell_is_read_onto_the_scale_or_excluded(project, options, readings):
    cells, wanted = zip(*readings, strict=True)
    rows = project.run(rated(cells), scorers={"s": COLUMN | options}).measures.filter(metric="rubric/s").sort("case")
    assert tuple(reason or value for value, reason in rows.select("numerator", "excluded").rows()) == wanted


def test_ratings_in_a_spreadsheets_csv_are_numbers(project):
    cases = project.file("rated.csv", "id;output;Rating\na;x;0,5\nb;y;1\nc;z;\n")
    metric = project.metrics(cases, scorers={"s": COLUMN})["rubric/s"]
    assert (metric.value, metric.excluded) == (0.75, {MISSING: 1})


def test_a_nested_level_gives_the_mean_index_and_the_shares(project):
    cases = rated({"helpful": level} for level in ("bad", "fair", "good", "good"))
    scorer = {"type": "column", "from": "rating.helpful", "levels": ["bad", "fair", "good"], "kind": "model"}
    metrics = project.metrics(cases, scorers={"s": scorer})
    values = [metrics[f"model/rubric/s{ending}"].value for ending in ("", "/at_least/fair", "/at_least/good")]
    assert values == [5 / 4, 3 / 4, 2 / 4]


@pytest.mark.parametrize(
    ("options", "passing"),
    [({}, 1), ({"threshold": 0.5}, 3), ({"direction": "lower"}, 2), ({"direction": "lower", "threshold": 0.7}, 4)],
)
def test_the_threshold_is_met_in_the_scorers_own_direction(project, options, passing):
    metrics = project.metrics(rated([0, 0, 0.5, 0.7, 1]), scorers={"s": COLUMN | options})
    assert metrics["rubric/s/pass_rate"].value == passing / 5


def test_the_rating_of_a_failed_output_does_not_count(project):
    cases = [*rated([1]), {"id": "x", "error": "boom", "rating": 0}]
    assert project.metrics(cases, scorers={"s": COLUMN})["rubric/s"].excluded == {"system_error": 1}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"levels": ["a", "b"], "range": [0, 5]}, "not both"),
        ({"range": [5, 5]}, "lower to a higher"),
        ({"range": [1, 5], "pass_at": [1]}, "default range"),
        ({"levels": ["a", "b"], "threshold": 0.5}, "default range"),
    ],
)
def test_a_scale_that_contradicts_itself_is_refused(project, options, words):
    assert words in project.refusal(rated([1]), scorers={"s": COLUMN | options})
