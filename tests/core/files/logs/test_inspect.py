import io
import json
import zipfile

import pytest

from tests.core.files.logs.real import init, loaded, made, repeats, run


def archive(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(content := io.BytesIO(), "w", method) as packed:
        for name, value in members:
            packed.writestr(name, json.dumps(value))
    return content.getvalue()


@pytest.fixture
def log():
    return loaded("inspect-errors.json")


def test_each_score_is_the_one_that_inspect_reported(project):
    suite = init(project, made("inspect-agent.eval"))
    metrics = run(project)["adder"]
    reported = {"rubric/match": 1, "rubric/words": 5, "rubric/tidy": 0.75, "rubric/letters": 0.5}
    assert {name: metrics[name].value for name in reported} == reported
    assert metrics["rubric/letters"].excluded == {"unscored:scores_missing": 2}
    assert metrics["model/rubric/model_graded_qa"].value == 1
    assert suite["scorers"]["words"]["range"] == [0, 8]


def test_epochs_are_repeats_and_the_conversation_is_handed_on():
    first, second = repeats(made("inspect-agent.eval"))
    assert [one["text"] for one in first] == [one["text"] for one in second] == ["2", "3", "4", "5"]
    assert (len(first[0]["messages"]), len(first[0]["tool_calls"]), first[0].get("unread")) == (4, 1, None)


def test_a_log_gives_its_own_cases(read):
    cases = read.cases("a.eval", made("inspect-agent.eval").read_bytes())
    assert [(case["input"], case["expected"]) for case in cases[2:]] == [
        ("3 + 1", "4"),
        ([{"content": "4 + 1", "role": "user"}], "5"),
    ]


def test_a_failed_sample_is_an_error(project):
    match = project.metrics(str(made("inspect-errors.json")), scorers={"m": {"type": "column", "from": "match"}})
    assert (match["rubric/m"].value, match["rubric/m"].excluded) == (pytest.approx(1 / 3), {"system_error": 1})


def test_a_run_that_stopped_says_so(caplog):
    [outputs] = repeats(made("inspect-stopped.eval"))
    assert ["error" in one for one in outputs] == [False, False, True, True]
    assert "its status is 'error'" in caplog.text


def test_samples_and_epochs_that_the_log_lacks_are_errors(project, log):
    log["samples"], log["eval"]["config"]["epochs"] = log["samples"][:1], 2
    metrics = project.metrics(project.file("log.json", log), scorers={"m": {"type": "column", "from": "match"}})
    assert metrics["rubric/m"].excluded == {"system_error": 4 * 2 - 1}


def test_a_run_that_has_not_ended_is_read_from_its_start(read, log, caplog):
    start = {key: log[key] for key in ("version", "eval", "plan")}
    outputs = read.outputs("a.eval", archive([("_journal/start.json", start), ("samples/1.json", log["samples"][0])]))
    assert [one.get("error") for one in outputs] == [None, *["the log lacks this sample"] * 3]
    assert "its status is 'started'" in caplog.text


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_a_sample_that_was_run_again_counts_as_it_ended(read, log):
    again = log["samples"][0] | {"output": {"completion": "again"}}
    members = [("header.json", log), ("samples/1.json", log["samples"][0]), ("samples/1.json", again)]
    assert read.outputs("a.eval", archive(members))[0]["text"] == "again"


@pytest.mark.parametrize(("status", "words"), [("success", "holds 1 of 4"), ("cancelled", "which samples it lacks")])
def test_a_partial_log_that_cannot_name_what_it_lacks_is_refused(read, log, status, words):
    del log["eval"]["dataset"]["sample_ids"], log["samples"][1:]
    assert words in read.refusal("outputs", "log.json", log | {"status": status})


def test_a_run_on_a_part_of_its_dataset_says_so(read, log, caplog):
    log["eval"]["dataset"]["samples"] = 100
    read.outputs("log.json", log)
    assert "only 4 of the 100 samples" in caplog.text


@pytest.mark.parametrize(
    ("score", "value"),
    [
        ({"value": "Yes"}, 1),
        ({"value": "0.25"}, 0.25),
        ({"value": False}, 0),
        ({"value": "maybe"}, "maybe"),
        ({"value": [1, 0]}, [1, 0]),
        ({"value": "I", "reason": "grader_failed"}, None),
        ({"value": "I", "explanation": "Grade not found in model output: Hm."}, None),
    ],
)
def test_what_is_no_score_never_becomes_zero(read, log, score, value):
    log["samples"][0]["scores"]["match"] = score
    assert read.outputs("log.json", log)[0]["columns"].get("match") == value


def test_a_score_that_is_called_like_a_field_does_not_fill_it(project, log):
    for sample in log["samples"]:
        sample["scores"] = {"answer": {"value": "C"}, "error": {"value": 1}}
    init(project, project.file("log.json", log))
    metrics = run(project)["two"]
    assert [metrics[f"rubric/{name}"].value for name in ("answer", "error", "match")] == [1, 1, None]


@pytest.mark.parametrize("begin", [{"event": "span_begin", "id": "s"}, {"event": "step", "action": "begin"}])
def test_any_scorer_that_called_a_model_is_a_models(project, log, begin):
    log["samples"][0]["events"] += [begin | {"type": "scorer", "name": "match"}, {"event": "model"}]
    assert init(project, project.file("log.json", log))["scorers"]["match"]["kind"] == "model"


def test_a_figure_of_inspects_that_is_not_the_mean_is_pointed_out(project, log, caplog):
    log["results"]["scores"][0]["metrics"]["accuracy"]["value"] = 1
    init(project, project.file("log.json", log))
    assert "it reports 1 for match, but the scores' mean is 0.333333" in caplog.text


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"samples": None}, "the log holds no samples"),
        ({"version": 3}, "`version` is not as Inspect writes it"),
        ({"samples": [{"id": 1}]}, "sample 1: `epoch` is not as Inspect writes it"),
        ({"samples": [{"id": 1, "epoch": 1, "input": "a", "target": "b"}] * 2}, "stands twice"),
    ],
)
def test_a_log_of_another_shape_is_refused(read, log, change, words):
    assert words in read.refusal("outputs", "log.json", log | change)


def test_a_bad_archive_is_refused(read, log, monkeypatch):
    whole = made("inspect-agent.eval").read_bytes()
    assert "cut off or damaged" in read.refusal("outputs", "a.eval", whole[:9000])
    assert "cut off or damaged" in read.refusal("outputs", "a.eval", whole[:3000] + bytes(500) + whole[3500:])
    assert "no header.json" in read.refusal("outputs", "a.eval", archive([("notes.json", 1)]))
    assert "does not use" in read.refusal("outputs", "a.eval", archive([("header.json", log)], zipfile.ZIP_BZIP2))
    assert "holds no judgments" in read.refusal("judgments", "a.eval", whole)
    monkeypatch.setattr("scoregate.core.files.limits.UNPACKED_BYTES", 1000)
    assert "unpacks to over" in read.refusal("outputs", "a.eval", archive([("header.json", " " * 10**6)]))


def test_samples_that_a_log_only_names_are_not_excused_for_having_no_reference(project, log):
    log["samples"] = log["samples"][:1]
    keys = {"scorers": {"e": {"type": "exact"}}, "gates": [{"metric": "rubric/e", "at_least": 0}]}
    (gate,) = project.run(project.file("log.json", log), **keys).report.systems["default"].gates
    assert gate.verdict == "unknown" and "only the ids of 3" in gate.reason
