"""Bundles as replay sees them. The server has stopped before any replay here."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from scoregate.core.errors import InputError
from scoregate.core.progress import Progress
from scoregate.core.store.inputs import Index
from scoregate.scorers.registry import scorer_from
from scoregate.tasks.engine import Inline
from scoregate.tasks.replay import open_for_replay, replay
from scoregate.tasks.score import measuring
from tests.support.chat_server import ChatServer, obedient, problem, says
from tests.support.project import Project

CASES = [{"id": name, "input": "q", "text": f"[{name}]"} for name in ("bad", "good")]


def differences(folder):
    return replay(open_for_replay(str(folder)), Inline(), Progress()).differences


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("runs"))
    with ChatServer() as server:
        variants = {
            "ours": (CASES, server.judge(levels={"good": "Lowest here.", "bad": None})),
            "other judge": (CASES, server.judge(levels=["good", "bad"])),
        }
        for name, change in (("other output", {"text": "[bad] again"}), ("other input", {"input": "another"})):
            variants[name] = [CASES[0] | change, CASES[1]], variants["ours"][1]
        variants["more cases"] = [*CASES, {"id": "extra", "text": ""}], variants["ours"][1]
        return {
            name: Path(project.run(cases, scorers={"j": judge}).location) for name, (cases, judge) in variants.items()
        }


@pytest.fixture
def replayed_with(runs, tmp_path):
    def replayed_with(lines):
        folder = shutil.copytree(runs["ours"], tmp_path / "copy")
        (folder / "bundles/j.jsonl").write_text("".join(f"{line}\n" for line in lines))
        return [line for line in differences(folder) if line.startswith("bundles/j.jsonl,")]

    return replayed_with


def lines_of(folder):
    return (folder / "bundles/j.jsonl").read_text().splitlines()


def test_a_bundle_holds_the_evidence_for_its_score(runs):
    bundle = json.loads(lines_of(runs["ours"])[0])
    scorer = json.loads((runs["ours"] / "report.json").read_text())["scorers"]["j"]["digest"]
    expected = {"schema": "scoregate.bundle/1", "system": "default", "repeat": 1, "case": "bad", "scorer": scorer}
    expected |= {"model": "tiny-2026-01", "usage": {"prompt_tokens": 40, "completion_tokens": 7}}
    assert {key: bundle[key] for key in expected} == expected
    assert "[bad]" in bundle["request"]["messages"][1]["content"] and "because" in str(bundle["reply"])
    assert differences(runs["ours"]) == []


def test_failures_gaps_samples_and_labels_replay_and_sharding_changes_no_bundle(project):
    def respond(call):
        return problem(500) if "q0" in call.prompt else says("Hm.") if "q1" in call.prompt else obedient(call)

    cases = [
        {"id": str(n), "input": f"q{n}", "text": "a\u2028b", "ranking": ["d"], "relevance": ["e"]} for n in range(6)
    ]
    with ChatServer(respond) as server:
        scorers = {
            "j": server.judge(retries=0, samples=2, budget={"max_calls": 11}),
            "search": {"type": "ranking", "convention": "trec"},
            "fill": server.judge(type="relevance_judge", ranking="search", retries=0),
        }
        suite = {"scorers": scorers, "documents": project.file("documents.jsonl", [{"id": "d", "text": "words"}])}
        requests = [{"offline": True}, {}, {"store": project.folder / "fresh", "shard_size": 1}]
        offline, whole, sharded = (Path(project.run(cases, request, **suite).location) for request in requests)
    assert [differences(folder) for folder in (offline, whole)] == [[], []]
    assert (whole / "bundles/j.jsonl").read_bytes() == (sharded / "bundles/j.jsonl").read_bytes()


def test_a_replay_opens_no_connection_and_changes_no_file(runs, tmp_path):
    def files():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    folder, before = shutil.copytree(runs["ours"], tmp_path / "copy"), files()
    script = (
        "import os, sys\n"
        "network = ('socket.connect', 'socket.getaddrinfo', 'socket.sendto', 'socket.bind')\n"
        "sys.addaudithook(lambda event, _: event in network and os._exit(99))\n"
        "from scoregate.cli import main; main()"
    )
    done = subprocess.run([sys.executable, "-c", script, "replay", folder], capture_output=True, text=True)
    assert (done.returncode, files()) == (0, before) and "Reproduced" in done.stdout


def test_a_missing_file_of_bundles_names_every_case_and_the_metric(runs, tmp_path):
    folder = shutil.copytree(runs["ours"], tmp_path / "copy")
    (folder / "bundles/j.jsonl").unlink()
    said = "\n".join(differences(folder))
    assert all(f"case '{case['id']}': judge_bundle_missing" in said for case in CASES) and "model/rubric/j" in said


def test_bundles_with_swapped_cases_are_named(runs, replayed_with):
    first, second = map(json.loads, lines_of(runs["ours"]))
    lines = replayed_with(map(json.dumps, (first | {"case": "good"}, second | {"case": "bad"})))
    assert "case 'bad': judge_not_reproduced" in lines[0] and "case 'good': judge_not_reproduced" in lines[1]


def test_the_order_and_the_spacing_of_bundles_do_not_matter(runs, replayed_with):
    assert replayed_with(json.dumps(json.loads(line), sort_keys=True) for line in lines_of(runs["ours"])[::-1]) == []


def test_a_missing_bundle_is_named(runs, replayed_with):
    expected = "bundles/j.jsonl, system 'default', case 'bad': judge_bundle_missing"
    assert replayed_with(lines_of(runs["ours"])[1:]) == [expected]


@pytest.mark.parametrize(
    "field", ["schema", "subject", "scorer", "request", "reply", "failure", "model", "usage", "digest"]
)
def test_an_edit_of_any_field_is_named(runs, replayed_with, field):
    first, second = lines_of(runs["ours"])
    (line,) = replayed_with([json.dumps(json.loads(first) | {field: "edited"}), second])
    assert "line 1, system 'default', case 'bad': judge_not_reproduced" in line


def test_swapped_replies_are_named(runs, replayed_with):
    first, second = map(json.loads, lines_of(runs["ours"]))
    first["reply"], second["reply"] = second["reply"], first["reply"]
    assert ["judge_not_reproduced" in line for line in replayed_with(map(json.dumps, (first, second)))] == [True, True]


@pytest.mark.parametrize("stray", [lambda line: line, lambda line: line[:50], lambda line: "[]"])
def test_a_stray_line_is_named(runs, replayed_with, stray):
    lines = lines_of(runs["ours"])
    (line,) = replayed_with([*lines, stray(lines[0])])
    assert "line 3" in line and "judge_not_reproduced" in line


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("other output", "case 'bad': subject_mismatch"),
        ("other input", "case 'bad': judge_not_reproduced: the bundle holds another request"),
        ("more cases", "case 'extra': judge_not_reproduced: no score asks for it"),
    ],
)
def test_an_intact_bundle_of_another_run_is_named(runs, replayed_with, source, words):
    (line,) = replayed_with(lines_of(runs[source]))
    assert words in line


def test_a_bundle_of_another_judge_is_refused(runs, replayed_with):
    with pytest.raises(InputError, match=r"bundles/j.jsonl, line 1: judge-mismatch: .* case 'bad'"):
        replayed_with(lines_of(runs["other judge"]))


@pytest.mark.parametrize(
    ("edit", "problems"),
    [
        (lambda line: [json.dumps(json.loads(line))], 0),
        (lambda line: [line[:200]], 2),
        (lambda line: [line[:20]], 2),
        (lambda line: [line, line], 1),
        (lambda line: [line, line.replace('"case":"good"', '"case":"other"')], 1),
    ],
    ids=["spaced", "cut late", "cut early", "doubled", "stray"],
)
def test_each_problem_is_named_once_though_every_shard_reads_the_file(runs, replayed_with, monkeypatch, edit, problems):
    """A line that is cut off is no bundle, and leaves one missing."""
    monkeypatch.setattr(measuring, "_FEWEST_CASES_FOR_JUDGES", 1)
    monkeypatch.setattr(measuring, "_REQUESTS_A_SHARD", 1)
    first, second = lines_of(runs["ours"])
    assert len(replayed_with([first, *edit(second)])) == problems


@pytest.mark.parametrize(("options", "cases"), [({}, 10_000), ({"samples": 5}, 2_000), ({"samples": 99}, 102)])
def test_a_shard_is_sized_for_about_ten_thousand_requests(options, cases):
    judge = {"type": "judge", "model": "m", "base_url": "http://127.0.0.1:9", "rubric": "?", "levels": ["no", "yes"]}
    index = Index(repeats={"app": 1}, parts=[1_000_000], has_documents=False)
    assert measuring.fitting_shard_size(index, 0, {"j": scorer_from(judge | options, None)}, workers=1) == cases
