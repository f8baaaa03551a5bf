"""Sheets for people with a spreadsheet. A rule fills them in."""

import csv

import pytest

import scoregate
from scoregate.commands.label import send_out, take_in
from scoregate.core.errors import InputError
from scoregate.core.store.store import Store
from tests.core.files.saving import cells, delimited, xlsx
from tests.support.project import stored

PEOPLE = {"people": {"type": "labels", "levels": ["bad", "good"], "rubric": "Does it help?"}}
CASES = [{"id": f"c{n}", "input": f"question {n}", "text": f'=answer; "{n}"\nné'} for n in range(8)]
WAYS_TO_SAVE = {
    "plain.csv": lambda rows: delimited(rows),
    "semicolons.csv": lambda rows: delimited(rows, ";").encode("utf-8-sig"),
    "windows.csv": lambda rows: delimited(rows).encode("cp1252"),
    "unicode.txt": lambda rows: delimited(rows, "\t").encode("utf-16"),
    "sorted.csv": lambda rows: delimited([[name.title() for name in rows[0]], *rows[:0:-1]]),
    "pruned.csv": lambda rows: delimited([[row[-2], row[0]] for row in rows]),
    "book.xlsx": lambda rows: xlsx(labels=rows),
}


def sheet(project, run, sample=50, scorer=None, rater=None):
    send_out(Store.at(None, project.folder), stored(run), scorer, sample, project.folder / "sheet.csv", rater)
    with (project.folder / "sheet.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def imported(project, rows, labels, way="plain.csv"):
    filled = [row | {"label": label} for row, label in zip(rows, labels, strict=True)]
    file = project.folder / project.file(way, WAYS_TO_SAVE[way](cells(filled)))
    return take_in(Store.at(None, project.folder), str(file), "first")


def people(project, scorers=PEOPLE):
    summary = project.metrics(CASES, scorers=scorers)["rubric/people"]
    return summary.cases, summary.value


def test_the_command_writes_a_sheet_and_reads_it_back(project):
    project.run(CASES, scorers=PEOPLE)
    written = project.command("label", "latest", "--sample", 3, "--out", "sheet.csv")
    assert "Does it help?" in written.stdout and "scoregate label --import sheet.csv --rater NAME" in written.stdout
    project.file("sheet.csv", (project.folder / "sheet.csv").read_bytes().replace(b",,\r\n", b",good,\r\n"))
    assert "3 new labels" in project.command("label", "--import", "sheet.csv", "--rater", "first").stdout
    assert people(project) == (3, 1)


@pytest.mark.parametrize("way", WAYS_TO_SAVE)
def test_a_sheet_comes_back_however_it_was_saved(project, way):
    rows = sheet(project, project.run(CASES, scorers=PEOPLE), 4)
    assert list(rows[0]) == ["key", "input", "answer", "label", "note"] and rows[0]["answer"].startswith("'=")
    imported(project, rows, ["Good", " good", "", "BAD"], way)
    assert people(project) == (3, 2 / 3)


@pytest.mark.parametrize(("levels", "saved"), [([0, 1], "1.0"), ([0, 0.5], "0,5"), (["false", "true"], "TRUE")])
def test_a_level_that_a_spreadsheet_has_respelt_is_still_that_level(project, levels, saved):
    scorers = {"people": {"type": "labels", "levels": list(map(str, levels))}}
    imported(project, sheet(project, project.run(CASES, scorers=scorers), 1), [saved])
    assert people(project, scorers) == (1, 1)


@pytest.mark.parametrize(
    ("spoilt", "message"),
    [
        (lambda rows: (rows, ["good", "superb"]), "line 4.*'superb' is not on the scale.*bad, good"),
        (lambda rows: ([rows[0], rows[1] | {"key": "k1"}], ["good"] * 2), "line 4.*no sheet .* has the key 'k1'"),
        (lambda rows: ([rows[0]] * 2, ["good", "bad"]), "line 4.*has the label 'good' at line 2"),
    ],
)
def test_one_bad_row_refuses_the_whole_sheet(project, spoilt, message):
    rows = sheet(project, project.run(CASES, scorers=PEOPLE), 2)
    with pytest.raises(InputError, match=message):
        imported(project, *spoilt(rows))
    assert people(project) == (0, None)


def test_to_import_again_adds_only_what_was_corrected(project):
    rows = sheet(project, project.run(CASES, scorers=PEOPLE), 2)
    imported(project, rows, ["good", "good"])
    assert imported(project, rows, ["good", "bad"])[0] == "people: 0 new labels by first, 1 corrected, 1 already there."
    assert people(project) == (2, 0.5)


def test_the_queue_is_whole_cases_that_a_larger_sample_only_adds_to(project):
    systems = {
        name: project.file(f"{name}.jsonl", [{"id": case["id"], "text": text} for case in CASES])
        for name, text in {"ancient": "a", "modern": "b", "twin": "b"}.items()
    }
    cases = [{"id": case["id"], "input": case["input"]} for case in CASES]
    run = project.run(cases, systems=systems, scorers=PEOPLE)
    few, rows = sheet(project, run, 3), sheet(project, run)
    assert rows[:6] == few and "modern" not in str(rows)
    assert {one["answer"] + other["answer"] for one, other in zip(rows[::2], rows[1::2], strict=True)} == {"ab", "ba"}
    assert [row["input"] for row in rows[::2]] != [case["input"] for case in CASES]
    imported(project, few, ["good"] * 6)
    assert sheet(project, run, rater="first") == rows[6:]


def test_a_sheet_with_labels_that_were_never_imported_is_not_overwritten(project):
    run = project.run(CASES, scorers=PEOPLE)
    project.file("sheet.csv", delimited(cells([row | {"label": "good"} for row in sheet(project, run)])))
    with pytest.raises(InputError, match="work that would be lost"):
        sheet(project, run)


def test_a_run_of_picked_cases_gives_no_queue(project):
    with pytest.raises(InputError, match="no random sample"):
        sheet(project, project.run(CASES, {"cases": ["c1"]}, scorers=PEOPLE))


def test_unjudged_pairs_go_out_highest_first_and_come_back_as_judgments(project):
    cases = [
        {"id": "007", "input": "agents", "ranking": ["known", "=second", "third", "beyond"]},
        {"id": "q", "input": "hours", "ranking": ["1e5", "known"]},
    ]
    documents = [{"id": item, "text": f"page {item}"} for item in ("known", "=second", "third", "beyond", "1e5")]
    keys = {
        "documents": project.file("documents.jsonl", documents),
        "scorers": {"r": {"type": "ranking", "convention": "trec", "metrics": ["mrr@3"]}},
    }
    rows = sheet(project, project.run(cases, judgments=project.file("qrels", "007 0 known 0\nq 0 known 1\n"), **keys))
    assert list(rows[0]) == ["query_id", "doc_id", "query", "text", "grade"]
    assert [row["text"] for row in rows] == ["page 1e5", "page =second", "page third"]
    graded = [row | {"grade": grade} for row, grade in zip(rows, ["1", "1", ""], strict=True)]
    project.file("sheet.csv", delimited(cells(graded), ";"))
    metrics = project.metrics(cases, judgments=["qrels", "sheet.csv"], **keys)
    assert metrics["ranking/r/mrr@3"].value == (1 / 2 + 1) / 2
    assert metrics["ranking/r/judged@3"].value == pytest.approx((2 / 3 + 1) / 2)


def test_two_files_of_judgments_that_disagree_are_refused_with_both_named(project):
    files = [project.file("one.qrels", "q 0 a 1\nq 0 b 0\n"), project.file("other.qrels", "q 0 a 0\n")]
    refusal = project.refusal([{"id": "q", "ranking": ["a"]}], judgments=files, scorers={"r": {"type": "ranking"}})
    assert "one.qrels" in refusal and "other.qrels" in refusal


@pytest.mark.parametrize(
    ("labels", "verdict"), [("good good good . . . . .", "pass"), ("good . good . good . . .", "unknown")]
)
def test_a_rater_may_stop_anywhere_but_answers_that_are_passed_over_are_missing_evidence(project, labels, verdict):
    gated = {"scorers": PEOPLE, "gates": [{"metric": "rubric/people", "at_least": 0.9}]}
    rows = sheet(project, project.run(CASES, **gated))
    imported(project, rows, [label.strip(".") for label in labels.split()], "sorted.csv")
    run = project.run(CASES, **gated)
    assert (run.report.verdict, run.report.systems["default"].metrics["rubric/people"].cases) == (verdict, 3)
    assert scoregate.replay(run.location).verdict == verdict
    imported(project, rows[:5], ["good"] * 5)
    assert project.run(CASES, **gated).report.verdict == "pass"


def test_a_sheet_without_labels_says_so(project):
    rows = sheet(project, project.run(CASES, scorers=PEOPLE), 2)
    assert "holds no label" in imported(project, rows, ["", ""])[0]


def test_a_whole_sheet_passes_over_nothing_of_a_longer_one_that_went_out_later(project):
    short = sheet(project, project.run(CASES[::2], scorers=PEOPLE))
    sheet(project, project.run(CASES, scorers=PEOPLE))
    assert "passed over" not in " ".join(imported(project, short, ["good"] * 4))
