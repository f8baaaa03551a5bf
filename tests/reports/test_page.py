"""report.html in a browser."""

from pathlib import Path

import polars as pl
import pytest
from msgspec.structs import replace

from scoregate.core.records.dataset import Dataset
from scoregate.core.records.tables import Cases, Outputs
from scoregate.reports.html import render_html, render_notebook, slices
from tests.reports.browser import listed, opened_case
from tests.support.chat_server import ChatServer, verdict

EXACT = {"e": {"type": "exact"}}


def test_the_verdict_and_figures_come_first_and_need_no_script(visit, shop_run):
    page = visit(shop_run, java_script_enabled=False)
    assert page.locator("main > :first-child h1").inner_text() == "Failed"
    assert page.locator(".gates .badge").all_inner_texts() == ["fail", "unknown", "pass"]
    assert page.locator(".gates .reason").first.inner_text() == shop_run.report.systems["new"].gates[2].reason
    old, new = page.locator("#metrics tbody", has_text="rubric/right").locator(".value").all()
    assert f"{7 / 9:.4f}" in new.inner_text() and "excluded: 1 system_error" in new.inner_text()
    low, high = (100 * bound for bound in shop_run.report.systems["old"].metrics["rubric/right"].interval)
    drawn = [float(old.locator(".span").get_attribute(end)[:-1]) for end in ("x1", "x2")]
    assert drawn == pytest.approx([low, high], abs=0.01) and old.locator("circle").get_attribute("cx") == "80.0%"
    assert "model/" not in page.locator("#metrics").text_content()
    assert "model/rubric/tone" in page.locator("#model-metrics").inner_text()
    assert page.locator("#slices [open] tbody .figure b").all_inner_texts() == ["0.8000", "0.8000", "0.8000", "0.7500"]
    assert page.locator("#cases .unscripted").is_visible()


def test_the_page_follows_the_colour_scheme_until_told_otherwise(visit, shop_run):
    page = visit(shop_run, color_scheme="dark")

    def is_dark():
        return int(page.evaluate("getComputedStyle(document.body).backgroundColor")[4:].split(",")[0]) < 128

    assert is_dark()
    page.click("#theme")
    assert not is_dark()


def test_a_judges_reasoning_and_confusion_matrix_are_shown(visit, project):
    cases = [
        {"id": str(n), "text": f"answer {n}", "rating": rating} for n, rating in enumerate(["bad", "good", "good"])
    ]
    levels = {"levels": ["bad", "good"]}
    with ChatServer(lambda call: verdict("good", "It is kind.")) as server:
        judge = server.judge(**levels)
        people = {"type": "column", "from": "rating", **levels}
        run = project.run(cases, scorers={"j": judge, "p": people, "both": {"type": "agreement", "a": "j", "b": "p"}})
    page = visit(run)
    assert page.locator(".confusion tbody td").all_inner_texts() == ["0", "0", "1", "2"]
    assert opened_case(page).locator(".by-model .text").all_inner_texts() == ["It is kind."]


def test_reliability_and_the_trend_are_drawn_where_their_figures_lie(visit, project):
    for right in (1, 3):
        answer = {"text": "a", "probabilities": {"a": 0.9, "b": 0.1}}
        cases = [{"id": str(n), "expected": "ab"[n >= right], **answer} for n in range(4)]
        run = project.run(cases, scorers={"c": {"type": "classification"}})
    page = visit(run)
    point = page.locator("#reliability circle")
    assert (point.get_attribute("cx"), point.get_attribute("cy")) == ("90.0%", "25.0%")
    before, now = page.locator("#trend figure", has_text="error_among_accepted").locator("circle").all()
    assert ": 0.7500" in before.text_content() and "this run: 0.2500" in now.text_content()
    assert before.bounding_box()["y"] < now.bounding_box()["y"]
    assert "dataset changed" in page.locator("#trend .caveat").inner_text()


def test_of_100_000_cases_the_page_keeps_the_telling_ones_and_says_so(visit, shop_run):
    """The shop's q0 is copied 99,990 times, with a long answer, and put before the shop's own cases."""
    ids = pl.select(id=pl.format("copy{}", pl.int_range(99_990)))

    def with_copies(table, record):
        return pl.concat(
            [ids.with_columns(record=pl.lit('{"id":"') + pl.col("id") + f'",{record}}}'), table], how="diagonal"
        )

    cases = Cases(with_copies(shop_run.dataset.cases.table, '"input":"again"'), shop_run.dataset.cases.judgments)
    systems = {
        name: [Outputs(with_copies(outputs.table, f'"text":"{"<" * 600}"'), outputs.ranked)]
        for name, (outputs,) in shop_run.dataset.systems.items()
    }
    copies = shop_run.measures.filter(case="q0").join(ids, how="cross").with_columns(case="id").drop("id")
    report = shop_run.report.model_copy(update={"cases": 100_000})
    run = replace(
        shop_run, report=report, measures=pl.concat([copies, shop_run.measures]), dataset=Dataset(cases, systems)
    )
    html = render_html(run, [])
    page = visit(html)
    assert len(html.encode()) < 10_000_000 and listed(page)[:3] == ["q3", "q7", "q5"]
    assert "of the 100,000 cases" in page.locator("#cases .notice").first.inner_text()
    page.click("#more")
    assert len(listed(page)) == 50


def test_a_huge_answer_is_cut_and_its_case_kept(visit, project):
    run = project.run(
        [{"id": "a", "expected": "x", "text": "y" * 1_000_000, "contexts": ["z"] * 20_000}], scorers=EXACT
    )
    assert Path(run.location, "report.html").stat().st_size < 200_000
    assert opened_case(visit(run)).locator(".text").first.inner_text().endswith("y…")


def test_of_too_many_slices_the_worst_are_kept(visit, project, monkeypatch):
    monkeypatch.setattr(slices, "_MOST_FIGURES", 10)
    cases = [{"id": str(n), "expected": "x", "text": "xy"[n == 11], "group": f"{n:02}"} for n in range(12)]
    page = visit(project.run(cases, scorers=EXACT, slices=["group"]))
    assert "the 10 worst of 12 slices" in page.locator("#slices summary").inner_text()
    assert page.locator("#slices tbody th").first.inner_text() == "group=11"


def test_a_run_that_scores_no_case_still_has_a_page(visit, project):
    assert "hello" in opened_case(visit(project.run([{"id": "a", "text": "hello", "latency_ms": 5}]))).inner_text()


def test_in_a_notebook_the_report_has_no_script_and_styles_only_itself(visit, hostile_run):
    page = visit(f'<meta charset="utf-8"><h1 id="theirs">Notes</h1>{render_notebook(hostile_run.report)}')
    assert page.locator(".scoregate h1").inner_text() == "Failed" and page.locator("script, img").count() == 0
    assert page.evaluate("[...document.styleSheets[0].cssRules].map(rule => rule.selectorText)") == [".scoregate"]


def test_three_systems_get_a_leaderboard_and_a_plot_of_quality_against_latency(visit, project):
    cases = [{"id": str(n), "reference": "yes"} for n in range(20)]
    systems = {
        name: project.file(
            f"{name}.jsonl",
            [{"id": str(n), "output": "yes" if n < right else "no", "latency_ms": latency} for n in range(20)],
        )
        for name, right, latency in (("small", 5, 100), ("large", 18, 900), ("tuned", 17, 200))
    }
    page = visit(project.run(cases, systems=systems, scorers=EXACT))
    board = page.locator("#metrics .leaderboard")
    column = board.locator("thead th").all_inner_texts().index("rubric/e")
    cells = [row.locator("td").nth(column) for row in board.locator("tbody tr").all()]
    assert [cell.inner_text() for cell in cells] == ["0.2500", "0.9000a", "0.8500a"]
    assert [cell.locator("b").count() for cell in cells] == [0, 1, 0]
    small, large, tuned = (
        one.bounding_box() for one in page.locator("#trade-offs figure").first.locator("circle").all()
    )
    assert small["x"] < tuned["x"] < large["x"] and small["y"] > tuned["y"] > large["y"]
