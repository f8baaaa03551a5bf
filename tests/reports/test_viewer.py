"""What the viewer has beyond report.html. A script gives every label here."""

import csv
import io
import json
import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from tests.reports.browser import listed, opened_case
from tests.reports.shop import shop
from tests.support.project import COMMAND

SCALE = {"levels": ["bad", "good"]}
SCORERS = {
    "judge": {"type": "column", "from": "said", "kind": "model", "corrected_by": "people", **SCALE},
    "people": {"type": "labels", "rubric": "Is it polite?", **SCALE},
}
CASES = [{"id": f"c{n}", "input": f"question {n}", "text": f"answer {n}", "said": "good"} for n in range(10)]
CORRECTED = "model/rubric/judge/corrected"


def test_the_command_prints_its_address_first_runs_no_code_of_the_suite_and_stops_quietly(project):
    project.file("rule.py", "open('imported', 'w').close()\ndef score(case, output):\n    return 1\n")
    project.suite(CASES, scorers={"r": {"type": "python", "function": "rule:score", "version": "1"}})
    project.command("run", "suite.yaml", "--inline")
    (project.folder / "imported").unlink()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([COMMAND, "view", "latest", "--port", "0", "--no-open"], cwd=project.folder, **pipes) as one:
        try:
            address = one.stdout.readline().strip()
            replies = [httpx.get(address + path) for path in ("", "/cases", "/case?id=c1", "/cases.csv")]
        finally:
            one.send_signal(signal.SIGINT)
        assert "Traceback" not in one.communicate(timeout=30)[1]
    assert address.startswith("http://127.0.0.1:") and {reply.status_code for reply in replies} == {200}
    assert not (project.folder / "imported").exists()


def test_labelling_by_keyboard_gives_a_corrected_figure(view, project):
    page = view(project.run(CASES, scorers=SCORERS))
    page.get_by_text("Label for people").click()
    page.fill("#rater", "first")
    page.fill("#sample", "4")
    page.keyboard.press("Enter")
    expect(page.locator("#done")).to_have_text("0 of 4 answers labelled")
    assert page.locator("#shown dt").all_inner_texts() == ["input", "answer"] and "Is it polite?" in page.content()
    page.keyboard.type("nrude\n")
    for key, done in zip("11u222", (1, 2, 1, 2, 3, 4), strict=True):
        page.keyboard.press(key)
        expect(page.locator("#done")).to_have_text(f"{done} of 4 answers labelled")
    assert page.is_visible("#finished")

    page = view(project.run(CASES, scorers=SCORERS))
    figure = page.locator("#model-metrics tbody", has_text="corrected").inner_text()
    assert "0.7500" in figure and "4 rated cases" in figure
    page.fill("#search", "rude")
    assert "first: bad (rude)" in opened_case(page).inner_text()


def test_a_label_from_the_explorer_is_chosen_and_corrects_nothing(view, project):
    case = opened_case(view(project.run(CASES, scorers=SCORERS)))
    case.get_by_role("button", name="bad").click()
    expect(case.get_by_role("status")).to_contain_text("Saved as chosen")
    metrics = project.metrics(CASES, scorers=SCORERS)
    assert (metrics["rubric/people"].counts, metrics[CORRECTED].value) == ({"chosen": 1}, None)


def test_the_first_page_lists_runs_and_compares_any_two(view, project):
    for texts in "xx", "xy":
        cases = [{"id": str(n), "expected": "x", "text": text} for n, text in enumerate(texts)]
        run = project.run(cases, scorers={"e": {"type": "exact"}}, gates=[{"metric": "rubric/e", "at_least": 1}])
    page = view(run, "/")
    assert page.locator(".runs .badge").all_inner_texts() == ["fail", "pass"] and page.locator("figure").count()
    page.get_by_role("button", name="Compare").click()
    cells = page.locator(".differences tr", has_text="rubric/e").locator("td").all_inner_texts()
    assert cells[:2] == ["1.0000", "0.5000"] and page.locator(".case mark").all_inner_texts() == ["x", "y"]
    page.get_by_text("All of it").last.click()
    expect(page.locator(".case[open] > summary code")).to_have_text("1")


def test_a_living_run_shows_its_progress_and_then_its_verdict(view, project, monkeypatch):
    monkeypatch.setattr("scoregate.core.store.progress.SECONDS_BETWEEN_POSTS", 0.05)
    wait = f"while not Path({str(project.folder / 'go')!r}).exists(): time.sleep(0.02)"
    project.file("slow.py", f"import time\nfrom pathlib import Path\ndef answer(case):\n    {wait}\n    return 'x'\n")
    first = project.run([{"id": "a", "text": "x"}])
    with ThreadPoolExecutor() as threads:
        try:
            threads.submit(project.run, [{"id": "a", "input": "q"}], systems={"s": {"python": "slow:answer"}})
            page = view(first, "/")
            expect(page.locator("#unfinished .alive")).to_contain_text("0 of 1", timeout=30_000)
        finally:
            project.file("go", "")
    expect(page.get_by_text("What changed")).to_be_visible(timeout=30_000)


def test_the_filtered_cases_can_be_saved(view, shop_run):
    page = view(shop_run)
    page.select_option("#show", "failed")
    assert listed(page) == ["q3", "q8"]
    links = (link.evaluate("link => link.href") for link in page.locator("#saving a").all())
    table, lines = (httpx.get(address).content.decode("utf-8-sig") for address in links)
    rows = [(row["id"], row["new: answer"], row["old: rubric/right"]) for row in csv.DictReader(io.StringIO(table))]
    assert rows == [("q3", "zebra", "1.0"), ("q8", "no", "0.0")]
    first = json.loads(lines.splitlines()[0])
    assert (first["lang"], first["systems"]["new"]["outputs"][0]["ranking"]) == ("en", ["junk", "stranger", "spare"])


def test_a_saved_cell_is_never_a_formula(serve, project):
    origin, path = serve(project.run([{"id": "=1", "input": "@x", "text": "+2"}]))
    assert httpx.get(f"{origin}{path}/cases.csv").text.splitlines()[1].startswith("'=1,'@x,")


def test_a_run_of_many_parts_lists_the_same_cases(serve, shop_run, project, monkeypatch):
    monkeypatch.setattr("scoregate.tasks.load.count_parts", lambda weight: 3)
    one, several = ("".join(serve(run)) for run in (shop_run, shop(project)))
    for path in "/cases", "/cases?search=zebra", "/cases?slice=lang%3Dde&sort=id", "/case?id=q5":
        assert httpx.get(one + path).json() == httpx.get(several + path).json()


def test_only_its_own_name_is_answered_and_only_its_own_pages_may_write(serve, project):
    origin, path = serve(project.run(CASES, scorers=SCORERS))
    token = re.search(r'"token":"([^"]+)"', httpx.get(origin + path).text)[1]
    (item,) = httpx.get(f"{origin}{path}/queue?scorer=people").json()
    label = {"scorer": "people", "rater": "first", "key": item["key"], "level": "good"}
    own = {"origin": origin, "x-scoregate-token": token}

    def posted(headers):
        return httpx.post(f"{origin}{path}/labels", json=label, headers=headers).status_code

    others = {"origin": "http://elsewhere.example"}, {"x-scoregate-token": "guess"}, {"host": "elsewhere.example"}
    assert {posted(own | other) for other in others} == {403} and not (project.folder / ".scoregate/labels").exists()
    for headers in {"host": "127.0.0.1.elsewhere.example"}, {"sec-fetch-site": "cross-site"}:
        assert httpx.get(f"{origin}{path}/cases", headers=headers).status_code == 403
    assert posted(own) == 200


@pytest.mark.parametrize("name", ["{outside}", "../../../{relative}", ".."])
def test_a_path_is_no_name_of_a_run(serve, project, shop_run, name):
    origin, path = serve(project.run(CASES))
    outside = Path(shop_run.location)
    name = name.format(outside=outside, relative=outside.relative_to(project.folder.parent))
    reply = httpx.get(f"{origin}/compare", params={"before": name, "after": path.rpartition("/")[2]})
    assert reply.status_code == 400 and "zebra" not in reply.text
