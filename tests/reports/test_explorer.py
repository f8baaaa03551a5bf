"""The case explorer, in report.html and in the viewer alike."""

import json

from playwright.sync_api import expect

from scoregate.core.store.store import Store
from tests.reports.browser import listed, opened_case
from tests.reports.shop import HOSTILE_AS_SHOWN
from tests.support.chat_server import ChatServer, says, verdict
from tests.support.project import record

EXACT = {"e": {"type": "exact"}}
SCALE = {"type": "column", "levels": ["bad", "partial", "good"]}


def behind(page, gate=""):
    page.locator(".gates li", has_text=gate).get_by_role("link").first.click()
    return listed(page)


def two_systems(project, old, new):
    systems = {name: project.file(f"{name}.jsonl", rows) for name, rows in {"old": old, "new": new}.items()}
    return {"systems": systems, "baseline": "old"}


def test_cases_come_worst_first_and_can_be_searched_and_filtered(explore, shop_run):
    page = explore(shop_run)
    assert listed(page)[:4] == ["q3", "q7", "q5", "q8"] and len(listed(page)) == 10
    for show, cases in {"worse": "q3 q7 q5", "better": "q9", "missing": "q7", "failed": "q3 q8"}.items():
        page.select_option("#show", show)
        assert listed(page) == cases.split()
    page.select_option("#slice", "lang=de")
    assert listed(page) == ["q8"]
    page.locator(".gates .fail a").click()
    page.select_option("#show", "worse")
    assert listed(page) == ["q3"]
    page.select_option("#show", "")
    page.fill("#search", "TIMED out")
    assert listed(page) == ["q7"] and page.locator("#found").inner_text() == "1 of 10 cases"


def test_an_opened_case_shows_gold_both_outputs_and_both_rankings_side_by_side(explore, shop_run):
    case = opened_case(explore(shop_run))
    old, new = case.locator(".side-of-case").all()
    assert case.locator("> .facts dd").all_inner_texts() == ["question 3", "yes", "en"]
    assert new.locator(".text").all_inner_texts() == ["zebra", "expected 'yes', got 'zebra'"]
    assert old.locator(".ranking .badge").all_inner_texts() == ["relevant · 2", "relevant · 1", "not relevant · 0"]
    assert new.locator(".ranking .badge").all_inner_texts() == [
        "not relevant · 0",
        "unjudged",
        "relevant · 1",
        "missed · 2",
    ]
    assert "All about gold." in new.locator(".missed").inner_text()
    left, right = (side.locator("ol").bounding_box() for side in (old, new))
    assert left["y"] == right["y"] and left["x"] + left["width"] < right["x"]


def test_the_explorer_works_by_keyboard(explore, shop_run):
    page = explore(shop_run)
    page.keyboard.press("/")
    page.keyboard.type("question")
    listed(page)
    for key in (*["Tab"] * 6, "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".case[open] .absence")).to_have_text("error: timed out")


def test_hostile_text_stays_text_and_fits_a_narrow_screen(explore, hostile_run):
    page = explore(hostile_run, viewport={"width": 360, "height": 700})
    case = opened_case(page)
    assert listed(page) == [HOSTILE_AS_SHOWN] and case.locator("dd").first.text_content() == HOSTILE_AS_SHOWN
    assert page.locator("#slices tbody th").first.text_content() == f"kind={HOSTILE_AS_SHOWN}"
    assert page.locator("img").count() == 0 and page.locator("script:not([type])").count() == 1
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_gate_that_fails_in_a_slice_leads_to_that_slices_cases(explore, project, monkeypatch):
    """The other cases that fail are worse, and would fill the page."""
    monkeypatch.setattr("scoregate.reports.html.explorer._MOST_CASES", 20)
    common = [{"id": f"en{n}", "lang": "en", "text": "t", "worth": int(n >= 100)} for n in range(600)]
    rare = [{"id": f"sw{n}", "lang": "sw", "text": "t", "worth": 0.4} for n in range(6)]
    gates = [{"metric": "rubric/w", "at_least": 0.5, "slices": "all"}]
    scorers = {"w": {"type": "column", "from": "worth"}}
    page = explore(project.run(common + rare, scorers=scorers, slices=["lang"], gates=gates))
    assert sorted(behind(page)) == [case["id"] for case in rare]
    assert opened_case(page).locator(".score b").inner_text() == "0.4000"
    assert page.locator("#slices [open] tbody th").all_inner_texts() == ["lang=sw fail", "lang=en"]
    page.locator("#slices [open]").get_by_text("lang=en").click()
    assert {case[:2] for case in listed(page)} == {"en"}


def test_what_the_baseline_lacks_is_not_measured_and_no_gain(explore, project):
    cases = [{"id": f"c{n}", "expected": "x"} for n in range(6)]
    outputs = [{"id": case["id"], "text": "x"} for case in cases]
    page = explore(project.run(cases, scorers=EXACT, **two_systems(project, outputs[3:], outputs)))
    page.select_option("#show", "missing")
    assert listed(page) == ["c0", "c1", "c2"] and page.locator("#list .better").count() == 0


def test_changed_added_and_removed_cases_are_listed(explore, project):
    def cases(*ids):
        return [{"id": id, "input": id, "expected": "x", "text": "x"} for id in ids]

    record(Store.at(None, project.folder), "v1", project.run(cases("same", "edited", "gone"), scorers=EXACT))
    later = [*cases("same", "new"), cases("edited")[0] | {"input": "reworded"}]
    page = explore(project.run(later, scorers=EXACT, baseline="v1"))
    page.select_option("#show", "changed")
    states = zip(listed(page), page.locator(".moves > :first-child").all_inner_texts(), strict=True)
    assert dict(states) == {"edited": "changed", "gone": "removed", "new": "added"}


def test_reload_and_back_bring_the_same_view(explore, shop_run):
    page = explore(shop_run)
    page.select_option("#show", "worse")
    opened_case(page, 2)
    page.reload()
    expect(page.locator(".case[open] > summary code")).to_have_text("q5")
    page.select_option("#show", "better")
    assert listed(page) == ["q9"]
    page.go_back()
    expect(page.locator(".case[open] > summary code")).to_have_text("q5")
    assert listed(page) == ["q3", "q7", "q5"] and page.input_value("#show") == "worse"


def test_a_search_sees_past_accents_and_quotes_and_admits_what_it_cannot_see(explore, project, request):
    texts = {"accent": "Crème brûlée", "quote": "It’s “fine”", "long": "word " * 20_000 + "needle"}
    page = explore(
        project.run([{"id": id, "expected": "x", "text": text} for id, text in texts.items()], scorers=EXACT)
    )
    for search, found in {"BRULEE creme": ["accent"], 'it\'s "fine"': ["quote"], "columns": []}.items():
        page.fill("#search", search)
        assert listed(page) == found
    page.fill("#search", "needle")
    is_the_viewer = request.node.callspec.id == "viewer"
    assert (listed(page), page.is_visible("#limits")) == ((["long"], False) if is_the_viewer else ([], True))


def test_a_long_transcript_is_shown_turn_by_turn(explore, project):
    call = {"id": "1", "type": "function", "function": {"name": "weather", "arguments": '{"in": "Oslo"}'}}
    messages = [
        {"role": "system", "content": "Be brief. " * 10_000},
        {"role": "user", "content": "Is it cold?"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "minus five"},
        {"role": "assistant", "content": "Yes."},
    ]
    turns = opened_case(explore(project.run([{"id": "a", "expected": "x", "messages": messages}], scorers=EXACT)))
    said = turns.locator(".turns").last.locator("li")
    assert said.locator("b").all_inner_texts() == ["system", "user", "tool call", "tool result", "assistant"]
    assert "weather" in said.nth(2).inner_text() and "minus five" in said.nth(3).inner_text()


def test_the_words_that_differ_between_systems_are_marked(explore, project):
    old, new = ([{"id": "a", "text": f"It opens at {hour} on Mondays."}] for hour in ("nine", "half past ten"))
    run = project.run([{"id": "a", "expected": "x"}], scorers=EXACT, **two_systems(project, old, new))
    assert opened_case(explore(run)).locator("mark").all_inner_texts() == ["nine", "half past ten"]


def test_a_lists_marks_are_those_of_the_metric_that_the_gate_reads(explore, project):
    case = {"id": "q", "ranking": [f"d{n}" for n in range(1, 61)], "relevance": {"d1": 1, "d50": 2, "absent": 2}}
    ranking = {"type": "ranking", "convention": "trec"}
    scorers = {
        "loose": ranking | {"metrics": ["recall@10"]},
        "strict": ranking | {"metrics": ["recall@100"], "relevant_at_least": 2},
    }
    gates = [{"metric": metric, "at_least": 1} for metric in ("ranking/loose/recall@10", "ranking/strict/recall@100")]
    page = explore(project.run([case], scorers=scorers, gates=gates))
    for gate, found, missed in ("loose", ["d1"], ["d50", "absent"]), ("strict", ["d50"], ["absent"]):
        behind(page, gate)
        case = opened_case(page)
        assert [case.locator(f"li.{mark} code").all_inner_texts() for mark in ("relevant", "missed")] == [found, missed]


def test_gates_on_latency_kappa_and_any_lead_to_their_worst_cases(explore, project):
    cases = [{"id": id, "expected": "x", "text": "x", "latency_ms": 1, "a": "bad", "b": "bad"} for id in "abcd"]
    cases[0] |= {"a": "good", "b": "good"}
    cases[1]["latency_ms"], cases[2]["b"], cases[3]["text"] = 900, "good", "y"
    scorers = {side: SCALE | {"from": side} for side in "ab"} | {"both": {"type": "agreement", "a": "a", "b": "b"}}
    gates = [
        {"metric": "latency_ms/p0.95", "at_most": 100},
        {"metric": "agreement/both/kappa", "at_least": 0.9},
        {"any": [{"metric": "rubric/e", "at_least": 1}, {"metric": "rubric/a", "at_least": 2}]},
    ]
    page = explore(project.run(cases, scorers=EXACT | scorers, gates=gates))
    assert [behind(page, gate)[0] for gate in ("latency", "kappa", "rubric/e")] == ["b", "c", "d"]
    page.locator(".confusion tbody tr").first.get_by_role("link").last.click()
    assert listed(page) == ["c"] and page.inner_text("#cell").startswith("Only bad against good")


def test_a_gate_on_a_models_grades_leads_to_them_and_to_its_words(explore, project):
    documents = project.file("documents.jsonl", [{"id": "א", "text": "שלום עולם, world!"}])
    with ChatServer(lambda call: verdict("bad", "It is off the topic.")) as server:
        scorers = {
            "r": {"type": "ranking", "convention": "trec", "metrics": ["mrr"]},
            "fill": server.judge(type="relevance_judge", ranking="r"),
        }
        gates = [{"metric": "model/ranking/r/mrr", "at_least": 1}]
        run = project.run(
            [{"id": "q", "input": "hi", "ranking": ["א"]}], documents=documents, scorers=scorers, gates=gates
        )
    behind(page := explore(run))
    item = opened_case(page).locator("ol.ranking li")
    assert item.locator(".badge").inner_text() == "not relevant · 0" and "It is off the topic." in item.inner_text()
    expect(item.locator(".about")).to_have_css("direction", "rtl")


def test_repeats_with_different_levels_show_both(explore, project):
    repeats = [project.file(f"{level}.jsonl", [{"id": "a", "text": "t", "said": level}]) for level in ("good", "bad")]
    run = project.run([{"id": "a"}], systems={"s": repeats}, scorers={"j": SCALE | {"from": "said"}})
    assert opened_case(explore(run)).locator(".score b").inner_text() == "good, bad"


def test_claims_have_their_verdicts_and_a_pair_has_both_orders(explore, project):
    def respond(call):
        if "to split" in call.prompt:
            return says(json.dumps({"claims": ["It is red."]}))
        if "Claim" in call.prompt:
            return says(json.dumps({"1": {"reasoning": "It is blue.", "level": "contradicted"}}))
        return verdict("first", "It came first.")

    old, new = ([{"id": "a", "text": text, "contexts": ["It is blue."]}] for text in ("Red.", "It is red."))
    with ChatServer(respond) as server:
        scorers = {"c": server.scorer("claims"), "p": server.scorer("pairwise")}
        run = project.run([{"id": "a", "input": "Colour?"}], scorers=scorers, **two_systems(project, old, new))
    verdicts = opened_case(explore(run)).locator(".side-of-case").last.locator(".score .text .badge")
    assert verdicts.all_inner_texts() == ["contradicted", "Shown first, it wins", "Shown second, it loses"]


def test_the_trend_marks_the_very_run_whose_answering_model_changed(explore, project):
    for number, model in enumerate(("spring", "spring", "autumn")):
        with ChatServer(lambda call, model=model: verdict("good", model=model)) as server:
            run = project.run([{"id": "a", "text": "t"}], scorers={"j": server.judge()}, cache=f"cache{number}")
    page = explore(run)
    assert "before this run: answering model of j changed from spring to autumn" in page.inner_text("#trend .caveat")
    page.locator("#trend summary").first.press("Enter")
    assert page.locator("#trend .values tbody tr").first.inner_text().split()[:3] == ["this", "run", "2.0000"]
    assert page.inner_text("#run code") == json.loads((project.folder / run.location / "run.json").read_text())["id"]
