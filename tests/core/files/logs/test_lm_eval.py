import pytest

from scoregate.core.files import Source
from scoregate.core.files.stretches import Stretches
from tests.core.files.logs.real import init, loaded, made, repeats, run


def with_metric(project, values, **results):
    """The choice task with one more metric, and with its results file if that is to say anything."""
    rows = zip(loaded("samples_choice*"), values, strict=False)
    if results:
        totals = loaded("results_*")
        totals["results"]["choice"]["loss,none"] = results["reported"]
        totals["higher_is_better"]["choice"]["loss"] = False
        project.file(made("results_*").name, totals)
    return project.file(made("samples_choice*").name, [row | {"metrics": ["loss"], "loss": one} for row, one in rows])


@pytest.mark.parametrize(
    ("task", "scorers", "left_out"),
    [
        ("choice", {"acc": "acc,none"}, "brier_score"),
        ("written", {"exact_match.raw": "exact_match,raw", "exact_match.digits": "exact_match,digits"}, "bleu"),
    ],
)
def test_each_mean_is_the_one_that_lm_eval_reported(project, caplog, task, scorers, left_out):
    assert list(init(project, made(f"samples_{task}*"))["scorers"]) == list(scorers)
    [metrics], reported = run(project).values(), loaded("results_*")["results"][task]
    assert [metrics[f"rubric/{name}"].value for name in scorers] == [reported[key] for key in scorers.values()]
    assert f"{left_out} is left out" in caplog.text


def test_where_picks_a_filters_text_and_score():
    [raw], [digits] = (repeats(made("samples_written*"), where={"filter": name}) for name in ("raw", "digits"))
    assert [(one[0]["text"], one[0]["columns"]["exact_match"]) for one in (raw, digits)] == [
        ("lol", 1),
        ("[invalid]", 0),
    ]


def test_the_results_file_gives_a_metrics_direction(project):
    scorer = init(project, with_metric(project, [1, 2, 3, 10], reported=4))["scorers"]["loss"]
    assert (scorer["direction"], scorer["range"]) == ("lower", [0, 10])


def test_a_number_that_lm_eval_did_not_average_is_left_out(project):
    assert "scorers" not in init(project, with_metric(project, [1, 2, 3, 10], reported=2.5))
    assert [metrics["coverage"].value for metrics in run(project).values()] == [1]


def test_without_the_results_file_an_unknown_metric_is_doubted(project, caplog):
    init(project, with_metric(project, [0, 1, 0, 1]))
    assert "says that loss is a mean" in caplog.text


def test_samples_that_are_fewer_than_the_run_scored_are_refused(project):
    assert "holds 3 of the 4 documents" in project.refusal(with_metric(project, [1, 2, 3], reported=2))


def test_the_totals_are_refused_with_the_way_to_the_samples(read):
    assert "--log_samples" in read.refusal("outputs", "results.json", loaded("results_*"))


def test_a_log_is_never_cut_into_spans():
    assert len(Stretches.of(Source(path=made("samples_written*")), "outputs").cut(100).all) == 1


def test_a_named_format_reads_the_rows_as_they_are(read):
    outputs = read.outputs("s.jsonl", loaded("samples_choice*"), format="jsonl", columns={"id": "doc_id"})
    assert "resps" in outputs[0]["columns"]
