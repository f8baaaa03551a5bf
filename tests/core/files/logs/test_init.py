import json

import pytest

from scoregate.core.errors import InputError
from scoregate.core.files.settings import as_yaml_text
from tests.core.files.logs.real import init, loaded, made, run


def shuffled():
    log = loaded("inspect-errors.json")
    log["samples"][0]["id"], log["samples"][1]["id"] = 2, 1
    return log


def test_two_commands_compare_two_logs_from_any_folder(project):
    logs = [
        project.file(f"logs/{name}", made(name).read_bytes()) for name in ("inspect-agent.eval", "inspect-errors.json")
    ]
    assert project.command("init", "a/my suite", "--from", logs[0], "--from", logs[1]).returncode == 0
    report = json.loads(project.command("run", "a/my suite/suite.yaml", "--inline", "--json").stdout)
    versus = report["systems"]["two"]["versus_baseline"]["rubric/match"]
    assert (versus["pairs"], versus["losses"]) == (3, 2)


def test_the_cases_are_those_of_all_logs(project):
    few = loaded("inspect-errors.json") | {"results": None}
    few["samples"], few["eval"]["dataset"]["sample_ids"] = few["samples"][:1], [1]
    init(project, project.file("few.json", few), made("inspect-errors.json"))
    assert run(project)["few"]["rubric/match"].excluded == {"missing_output": 3}


@pytest.mark.parametrize("order", [1, -1])
def test_a_sample_that_one_log_only_names_is_taken_from_the_log_that_has_it(project, order):
    stopped = loaded("inspect-errors.json") | {"results": None}
    stopped["samples"] = stopped["samples"][:1]
    init(project, *[project.file("stopped.json", stopped), made("inspect-errors.json")][::order])
    cases = map(json.loads, (project.folder / "mine/cases.jsonl").read_text().splitlines())
    assert [case["expected"] for case in cases] == [one["target"] for one in loaded("inspect-errors.json")["samples"]]
    assert run(project)["stopped"]["coverage"].value == 1 / 4


def test_an_id_that_stands_for_another_sample_is_refused(project):
    with pytest.raises(InputError, match="the id '1' stands for another sample"):
        init(project, made("inspect-errors.json"), project.file("b.json", shuffled()))
    assert not (project.folder / "mine").exists()


def test_so_it_is_when_a_log_is_replaced_later(project):
    init(project, project.file("b.json", loaded("inspect-errors.json")))
    project.file("b.json", shuffled())
    with pytest.raises(InputError, match="stands for another sample"):
        run(project)


def test_logs_with_no_case_in_common_and_plain_tables_are_refused(project):
    with pytest.raises(InputError, match="no case in common"):
        init(project, made("inspect-errors.json"), made("promptfoo-grid.json"))
    with pytest.raises(InputError, match="no log of Inspect"):
        init(project, project.file("a.csv", "id,text\n1,a\n"))


@pytest.mark.parametrize("name", ["suite.yaml", "cases.jsonl"])
def test_nothing_is_overwritten(project, name):
    project.file(f"mine/{name}", "mine")
    with pytest.raises(InputError, match="there already"):
        init(project, made("inspect-errors.json"))
    assert [file.read_text() for file in (project.folder / "mine").iterdir()] == ["mine"]


@pytest.mark.parametrize(
    "text", ["${A}", "$${A}", "${é}\n", "null", "true", "1.10", "a: b # c", "*a", "\u2028\x85😀", " "]
)
def test_text_in_the_suite_stays_text(read, text):
    assert read.suite("s.yaml", f"{as_yaml_text(text)}: {{a: {as_yaml_text(text)}}}") == {text: {"a": text}}


def test_odd_names_of_files_and_scores_still_give_a_suite_that_runs(project):
    log = loaded("inspect-errors.json")
    log["samples"][0]["scores"] = {"a/b: ${X}\nname": {"value": 3}}
    init(project, project.file("${Y} [1].json", log))
    assert run(project)["two"]["rubric/a-b- -X-name"].value == 3


TEST_RUN = {"testCases": [{"input": "a", "success": True}], "conversationalTestCases": [], "metricsScores": []}
OBSERVATION = {"id": "1", "traceId": "t", "parentObservationId": None, "input": "a", "output": "b"}


@pytest.mark.parametrize(
    ("name", "content", "tool"),
    [
        ("run.json", TEST_RUN, "DeepEval"),
        ("run.json", {"testRunData": TEST_RUN}, "DeepEval"),
        ("page.json", {"data": [OBSERVATION], "meta": {}}, "Langfuse"),
        ("rows.jsonl", [OBSERVATION] * 2, "Langfuse"),
        ("traces.csv", "id,bookmarked,sessionId,userId,input,output\n1,false,,,a,b\n", "Langfuse"),
    ],
)
def test_other_tools_exports_are_refused_by_name_with_the_way_to_a_table(read, name, content, tool):
    message = read.refusal("both", name, content)
    assert tool in message and "table" in message


def test_a_langfuse_export_is_read_once_its_columns_are_named(read):
    assert read.outputs("rows.jsonl", [OBSERVATION], columns={"id": "traceId"})[0]["id"] == "t"
