import pytest

EXACT = {"e": {"type": "exact"}}
CASES = [{"id": "007", "expected": "bond"}, {"id": "7", "expected": "seven"}, {"id": "8", "expected": "eight"}]


def test_outputs_are_joined_by_id_and_strays_are_counted_in_a_warning(project, caplog):
    outputs = [{"id": 7, "text": "seven"}, {"id": "9", "text": "nine"}, {"id": "007", "text": "bond"}]
    found = project.metrics(CASES, systems={"s": project.file("s.jsonl", outputs)}, scorers=EXACT)
    assert (found["rubric/e"].value, found["rubric/e"].excluded) == (1, {"missing_output": 1})
    assert found["coverage"].value == 2 / 3
    assert "no case matches 1 of 3 ids, such as '9'" in caplog.text


def test_outputs_that_match_no_case_are_refused_with_an_id_from_each_side(project):
    message = project.refusal(CASES, systems={"s": project.file("s.jsonl", [{"id": "case-7", "text": ""}])})
    assert "s.jsonl" in message and "'case-7'" in message and "'007'" in message


def test_a_number_as_input_reaches_a_system_as_a_number_and_is_the_same_case_as_in_a_table(project):
    project.file("double.py", "def answer(case):\n    return str(case['input'] * 2)\n")
    keys = {"systems": {"s": {"python": "double:answer"}}, "scorers": EXACT}
    report = project.run([{"input": 21, "expected": 42}], **keys).report
    assert report.systems["s"].metrics["rubric/e"].value == 1
    assert report.dataset == project.run(project.file("cases.csv", "input,expected\n21,42\n"), **keys).report.dataset


def test_split_and_limit_choose_the_cases(project):
    cases = [{"id": str(n), "text": "", "split": ["training", "calibration"][n % 2]} for n in range(7)]
    run = project.run(cases, {"split": "calibration", "limit": 2})
    assert (run.report.cases, run.dataset.cases.ids.to_list()) == (2, ["1", "3"])
    assert (run.report.split, run.report.limit) == ("calibration", 2)
    assert "Did you mean 'training'" in project.refusal(cases, request={"split": "trainng"})


def test_one_source_in_two_splits_is_refused_even_when_only_one_is_run(project):
    cases = [{"id": split, "text": "", "split": split, "source": "ticket"} for split in ("training", "final_test")]
    assert "'ticket' is in both training and final_test" in project.refusal(cases, request={"split": "training"})


def test_a_pair_may_not_have_one_grade_in_the_cases_and_another_in_the_judgments(project):
    cases = [{"id": "q", "relevance": {"a": 1}, "ranking": ["a"]}]
    assert "'a' has another grade" in project.refusal(cases, judgments=project.file("qrels.txt", "q 0 a 2\n"))


def test_a_column_with_a_value_for_every_case_is_too_fine_to_slice_by(project):
    cases = [{"id": str(n), "text": "", "user": n} for n in range(501)]
    assert "more than 500 values" in project.refusal(cases, slices=["user"])


def test_only_excludes_the_other_cases_before_any_other_reason(project):
    cases = [{"id": "1", "expected": "a", "text": "a", "language": "de"}, {"id": "2", "expected": "a", "error": "x"}]
    found = project.metrics(cases, scorers={"e": {"type": "exact", "only": "language=de", "pass_at": [1]}})
    assert found["rubric/e"].excluded == found["rubric/e/pass@1"].excluded == {"out_of_scope": 1}


@pytest.mark.parametrize("name", ["limit", "shard_size"])
def test_a_size_below_one_is_refused(project, name):
    assert f"`{name}` is 0" in project.refusal(CASES, request={name: 0})
