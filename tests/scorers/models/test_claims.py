"""The scripted judge takes each word for a claim. A passage supports `x` if it has `x`, and contradicts it by `-x`."""

import json
import os
import re

import pytest

from scoregate.core.store.store import Store
from tests.support.chat_server import ChatServer, arbitrary, says
from tests.support.project import record

ALL = ["faithfulness", "precision", "recall", "context_recall"]


def fenced(label, call):
    return re.findall(rf"{label}[ \d]*:\n```\n(.*)\n```", call.prompt)


def by_words(call):
    if texts := fenced("to split", call):
        return says(json.dumps({"claims": texts[0].replace("hm", "").split()}))
    words = " ".join(fenced("Passage", call)).split()
    levels = [
        "supported" if one in words else "contradicted" if f"-{one}" in words else "unsupported"
        for one in fenced("Claim", call)
    ]
    return says(json.dumps({str(n): {"reasoning": f"as to {n}", "level": level} for n, level in enumerate(levels, 1)}))


def judged(project, cases, respond=by_words, keys=None, **options):
    cases = [{"id": str(n), "input": f"q{n}", **case} for n, case in enumerate(cases)]
    with ChatServer(respond) as server:
        run = project.run(cases, scorers={"c": server.scorer("claims", **options)}, **(keys or {}))
    metrics = list(run.report.systems.values())[-1].metrics
    return {name.rpartition("/")[2]: one for name, one in metrics.items() if "claims" in name}, server.calls, run


def test_each_metric_is_a_mean_over_cases_of_its_own_share(project):
    cases = [
        {"text": "a b c d", "expected": "a b x", "contexts": ["a b", "c -d"]},
        {"text": "a", "expected": "a y", "contexts": ["a y"]},
    ]
    metrics, _, run = judged(project, cases, metrics=ALL)
    shares = {"faithfulness": 3 / 4 + 1, "precision": 2 / 4 + 1, "recall": 2 / 3 + 1 / 2, "context_recall": 2 / 3 + 1}
    sums = shares | {"all_supported": 1, "contradicted": 1, "has_claims": 2}
    assert {name: one.value for name, one in metrics.items()} == pytest.approx(
        {name: one / 2 for name, one in sums.items()}
    )
    assert "contradicted: d (as to 4)" in project.command("show", run.location, "0").stdout
    assert project.command("replay", run.location).returncode == 0


@pytest.mark.parametrize("metric", ALL)
def test_only_the_requests_that_a_metric_needs_are_made(project, metric):
    metrics, calls, _ = judged(project, [{"text": "a", "expected": "b", "contexts": ["c"]}], metrics=metric)
    assert (len(calls), metrics["has_claims"].value) == (2, 1)


def test_a_reference_that_has_shrunk_until_it_claims_nothing_is_a_changed_case(project):
    *easy, hard = cases = [{"text": "a", "expected": ["a", "hm"]}] * 4
    record(Store.at(None, project.folder), "v1", judged(project, cases, metrics="recall")[2])
    keys = {"baseline": "v1", "gates": [{"metric": "model/claims/c/recall", "not_worse_than": "baseline", "within": 0}]}
    later = [*easy, hard | {"text": "b", "expected": ["hm"]}]
    assert judged(project, later, keys=keys, metrics="recall")[2].report.verdict == "unknown"


def test_claims_are_checked_fifty_at_a_time_under_a_schema_with_their_numbers(project):
    words = [f"w{n}" for n in range(120)]
    metrics, calls, _ = judged(project, [{"text": " ".join(words), "contexts": [" ".join(words[40:70])]}])
    keys = sorted(
        (list(call.body["response_format"]["json_schema"]["schema"]["properties"]) for call in calls[1:]), key=len
    )
    assert keys == [[str(n) for n in range(1, count + 1)] for count in (20, 50, 50)]
    assert metrics["faithfulness"].value == 30 / 120


def test_the_reference_that_is_met_best_counts_and_an_empty_answer_recalls_nothing(project):
    cases = [{"text": "a b", "expected": ["a x y", "b z"]}, {"text": "", "expected": "a"}, {"text": "a"}]
    metrics, _, _ = judged(project, cases, metrics=["precision", "recall"])
    assert (metrics["recall"].value, metrics["recall"].excluded) == ((1 / 2 + 0) / 2, {"no_reference": 1})
    assert (metrics["precision"].value, metrics["precision"].excluded) == (1, {"no_claims": 1, "no_reference": 1})


YES = {"reasoning": "", "level": "supported"}


@pytest.mark.parametrize(
    ("step", "reply"),
    [
        *(("split", one) for one in ["None.", "{}", '{"claims": {}}', '{"claims": null}', '{"claims": [1]}', "[]"]),
        ("split", '{"claims": [], "claims": ["a"]}'),
        *(
            ("check", json.dumps(one))
            for one in [{"1": YES}, {"1": YES, "2": {}}, {"0": YES, "1": YES, "2": YES}, [YES] * 2]
        ),
        ("check", json.dumps({"1": YES, "2": {"level": "likely"}})),
        ("check", "supported"),
    ],
)
def test_a_reply_that_skips_a_claim_or_is_no_list_leaves_the_case_unscored(project, caplog, step, reply):
    def respond(call):
        return says(reply) if bool(fenced("to split", call)) == (step == "split") else by_words(call)

    metrics, _, _ = judged(project, [{"text": "a b", "contexts": ["a b"]}], respond)
    for name in "faithfulness", "all_supported", "contradicted":
        assert metrics[name].excluded == {"unscored:judge_unresolved": 1}
    assert "no verdict in 1 of the replies" in caplog.text


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [("a", "hm", "pass"), ("hm", "hm", "pass"), ("hm", "a", "pass"), ("hm", "x", "unknown"), ("a", "x", "fail")],
)
def test_saying_nothing_counts_against_no_gate_and_hides_no_false_claim(project, old, new, verdict):
    def outputs(name, text):
        return project.file(
            name, [{"id": str(n), "text": text if n < 5 else "a", "contexts": ["a"]} for n in range(10)]
        )

    gates = [{"metric": "model/claims/c/faithfulness", "not_worse_than": "baseline", "within": 0.01}]
    keys = {
        "systems": {"old": outputs("old.jsonl", old), "new": outputs("new.jsonl", new)},
        "baseline": "old",
        "gates": gates,
    }
    metrics, _, run = judged(project, [{}] * 10, keys=keys)
    assert (run.report.verdict, metrics["has_claims"].value) == (verdict, 0.5 if new == "hm" else 1)


def test_a_case_without_contexts_is_missing_evidence_and_a_suite_without_any_is_refused(project):
    keys = {"gates": [{"metric": "model/claims/c/faithfulness", "at_least": 0.9}]}
    metrics, _, run = judged(project, [{"text": "a", "contexts": ["a"]}, {"text": "a", "contexts": [" "]}], keys=keys)
    assert (metrics["faithfulness"].excluded, run.report.verdict) == ({"no_contexts": 1}, "unknown")
    assert "no output has `contexts`" in project.refusal(
        [{"id": "1", "text": "a"}], scorers={"c": {"type": "claims", "model": "m"}}
    )


def test_a_budget_keeps_room_for_the_checks_of_every_system(project):
    systems = {name: project.file(f"{name}.jsonl", [{"id": str(n), "text": name} for n in range(4)]) for name in "ab"}
    metrics, calls, _ = judged(
        project, [{"expected": "a"}] * 4, keys={"systems": systems}, metrics="recall", budget={"max_calls": 7}
    )
    assert (len(calls), metrics["recall"].cases) == (6, 2)


def test_check_estimates_the_later_round_and_the_rag_starter_runs(project):
    assert project.command("init", "--kind", "rag").returncode == 0
    said = " ".join(project.command("check", "suite.yaml").stdout.split())
    assert "Judge grounded: 15 requests, 0 cached, 15 to send, an estimated 16 more in later rounds" in said
    assert "That is an estimate" in said
    with ChatServer(arbitrary) as server:
        variables = os.environ | {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "none"}
        report = json.loads(project.command("run", "suite.yaml", "--inline", "--json", env=variables).stdout)
    assert all(one["cases"] for name, one in report["systems"]["next"]["metrics"].items() if name.endswith("win_rate"))
    assert "unscored" not in json.dumps(report)
