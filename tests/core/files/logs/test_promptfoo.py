import pytest

from tests.core.files.logs.real import init, loaded, made, repeats, run

PLAIN = {"provider": "plain", "prompt_label": "Say {{word}}"}


def test_each_prompt_and_provider_is_a_system_with_promptfoos_own_counts(project):
    assert init(project, made("promptfoo-grid.json"))["baseline"] == "plain-prompt1"
    systems = run(project)
    assert list(systems) == ["plain-prompt1", "plain-prompt2", "flaky-prompt1", "flaky-prompt2"]
    for metrics, prompt in zip(systems.values(), loaded("promptfoo-grid.json")["results"]["prompts"], strict=True):
        counts = prompt["metrics"]
        graded = counts["testPassCount"] + counts["testFailCount"]
        assert metrics["rubric/pass"].value == pytest.approx(counts["testPassCount"] / graded)
        assert metrics["rubric/score"].value == pytest.approx(counts["score"] / graded)
        assert metrics["rubric/pass"].excluded.get("system_error", 0) == counts["testErrorCount"]
    assert systems["plain-prompt1"]["rubric/polite"].excluded == {"out_of_scope": 2}


def test_a_broken_grader_and_a_test_without_assertions_give_no_score(project):
    init(project, made("promptfoo-judged.json"))
    metrics = run(project)["echo"]
    assert metrics["model/rubric/pass"].excluded == {"unscored:scores_missing": 2}
    assert (metrics["model/rubric/kind"].value, metrics["rubric/polite"].value) == (0.75, 1)


def test_a_test_keeps_its_id_wherever_it_stands_and_in_every_form(project):
    results = loaded("promptfoo-grid.json")["results"]["results"]
    turned = project.file("turned.jsonl", [one | {"testIdx": 5 - one["testIdx"]} for one in results])
    logs = repeats(made("promptfoo-grid.json"), where=PLAIN), repeats(project.folder / turned, where=PLAIN)
    passes = [[{one["id"]: one["columns"]["pass"] for one in repeat} for repeat in log] for log in logs]
    assert passes[0] == passes[1] and list(map(len, passes[0])) == [3, 3]


def test_a_test_that_stands_twice_is_no_repeat(read):
    export = loaded("promptfoo-grid.json") | {"runtimeOptions": {"repeat": 1}}
    assert len(read.outputs("p.json", export, where=PLAIN)) == 6


def test_without_a_reason_only_an_ungraded_test_is_an_error(project):
    export = loaded("promptfoo-grid.json")
    for result in export["results"]["results"]:
        del result["failureReason"]
    outputs, _ = repeats(project.folder / project.file("p.json", export), where={"prompt_index": 3})
    assert ["error" in one for one in outputs] == [False, True, True]


def test_providers_of_one_name_are_still_told_apart(project):
    export = loaded("promptfoo-grid.json")
    for result in export["results"]["results"]:
        result["provider"] = {"id": "echo"}
    systems = init(project, project.file("p.json", export))["systems"]
    assert [one["where"] for one in systems.values()] == [{"prompt_index": index} for index in "0123"]


def test_several_systems_are_never_read_as_one(read):
    assert "pick one with `where`" in read.refusal("outputs", "p.json", loaded("promptfoo-grid.json"))


def test_results_that_are_partial_or_of_an_unknown_kind_are_refused(read):
    export = loaded("promptfoo-grid.json")
    export["results"]["results"].pop()
    assert "23 of the 24 results" in read.refusal("outputs", "p.json", export)
    export["results"]["results"][0]["failureReason"] = 3
    assert "result 1: `failureReason` is not as promptfoo" in read.refusal("outputs", "p.json", export)


def without_tests(*numbers):
    """Each of the three tests has two numbers, one for each repeat."""
    export = loaded("promptfoo-grid.json")
    export["results"] |= {
        "stats": {},
        "results": [r for r in export["results"]["results"] if r["testIdx"] not in numbers],
    }
    return export


@pytest.mark.parametrize("lost", [(2, 3), (4, 5)])
def test_a_test_that_the_log_lacks_is_missing_evidence_even_where_the_log_gives_the_cases(project, lost):
    cases = {"path": project.file("p.json", without_tests(*lost)), "where": PLAIN}
    keys = {
        "scorers": {"pass": {"type": "column", "from": "pass"}},
        "gates": [{"metric": "rubric/pass", "at_least": 0.9}],
    }
    system = project.run(cases, **keys).report.systems["default"]
    assert (system.metrics["coverage"].value, system.metrics["rubric/pass"].excluded) == (2 / 3, {"system_error": 2})
    assert system.verdict != "pass"


def test_a_whole_run_tells_which_tests_another_has_lost(project):
    init(project, made("promptfoo-grid.json"), project.file("cut.json", without_tests(4, 5)))
    systems = run(project)
    assert [systems[f"{log}-plain-prompt1"]["coverage"].value for log in ("promptfoo-grid", "cut")] == [1, 2 / 3]
