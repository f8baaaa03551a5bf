"""What the judges of a whole run send, and within which limits."""

import json
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from scoregate.commands.check import findings
from scoregate.core.errors import RunError
from scoregate.core.progress import Progress
from scoregate.scorers.models.judge import Judge
from scoregate.tasks.engine import Inline
from scoregate.tasks.load import RunRequest, load
from tests.support.chat_server import HANG, ChatServer, obedient, problem, responds, verdict
from tests.support.judging import SideBySide, Terse
from tests.support.project import COMMAND


@pytest.fixture
def call(judging):
    """The failure of each request of the last scorer, and what that scorer used."""
    return lambda *arguments, **options: judging(*arguments, **options)[:2]


def test_equal_requests_are_sent_once_even_by_two_scorers(call):
    with ChatServer(lambda one: problem(500) if one.prompt == "b" else obedient(one)) as server:
        failures, usage = call(server, "aabab", names=("first", "second"), retries=0)
    assert failures == [None, None, "judge_failed", None, "judge_failed"]
    assert (len(server.calls), usage.calls) == (2, 0)


def test_a_reply_is_paid_for_once_and_a_failure_is_tried_again(call):
    with ChatServer(lambda one: problem(500) if (one.prompt, one.attempt) == ("c", 1) else obedient(one)) as server:
        _, first = call(server, "abc", retries=0, price={"input": 2, "output": 10})
        failures, second = call(server, "abc")
    assert (first.calls, first.failed, first.input_tokens, first.output_tokens) == (3, 1, 2 * 40, 2 * 7)
    assert first.cost == pytest.approx((80 * 2 + 14 * 10) / 1e6)
    assert (second.cached, second.calls, second.cost, failures, len(server.calls)) == (2, 1, None, [None] * 3, 4)


def test_a_cost_is_unknown_where_the_server_counts_no_tokens(call):
    with ChatServer(lambda one: verdict("good", usage=None)) as server:
        assert call(server, "a", price={"input": 1, "output": 1})[1].cost is None


def test_judges_on_one_endpoint_and_model_share_its_strictest_limit(judging):
    with ChatServer(delay=0.15) as server:
        wide, narrow = Judge(**server.judge(concurrency=9)), Terse(**server.judge(concurrency=5))
        failures, *_ = judging(server, range(15), SideBySide(), scorers={"wide": wide, "narrow": narrow})
    assert (failures, len(server.calls)) == ([None] * 15, 30)
    assert 3 < server.peak <= 5


@pytest.mark.parametrize("engine", [Inline(), SideBySide()], ids=["one worker", "three"])
def test_judges_on_different_models_run_at_the_same_time(judging, engine):
    both = threading.Barrier(2)
    with ChatServer(lambda one: (both.wait(20), obedient(one))[1]) as server:
        scorers = {model: Terse(**server.judge(model=model, concurrency=1, retries=0)) for model in ("small", "large")}
        assert judging(server, "abc", engine, scorers=scorers).failures == [None] * 3


def test_an_outage_of_one_endpoint_stops_the_calls_to_another(judging):
    with ChatServer(lambda one: problem(401) if one.body["model"] == "large" else obedient(one), delay=0.05) as server:
        scorers = {model: Terse(**server.judge(model=model, concurrency=1)) for model in ("small", "large")}
        with pytest.raises(RunError, match="Cannot use large"):
            judging(server, range(600), scorers=scorers)
    assert len(server.calls) < 200


def test_a_run_that_an_outage_stopped_is_resumed_without_paying_twice_and_counts_both_attempts(judging):
    is_down = True
    with ChatServer(lambda one: problem(500) if is_down and len(server.calls) > 20 else obedient(one)) as server:
        with pytest.raises(RunError, match="--resume"):
            judging(server, range(100), concurrency=1, retries=0)
        is_down = False
        failures, usage, _ = judging(server, range(100), resume=True)
    assert (failures, len(server.calls)) == ([None] * 100, 100 + 30)
    assert (usage.calls, usage.failed, usage.cached, usage.input_tokens) == (130, 30, 0, 100 * 40)


def test_an_address_at_which_nothing_listens_stops_even_a_small_rerun(call):
    with ChatServer() as server:
        call(server, "a")
    with pytest.raises(RunError, match="is running"):
        call(server, "ab")


def test_a_fault_inside_a_200_is_not_cached(call):
    with ChatServer(
        lambda one: verdict("good", finish_reason="error") if one.attempt == 1 else obedient(one)
    ) as server:
        assert [call(server, "a", retries=0)[0] for _ in range(2)] == [["judge_failed"], [None]]


@pytest.mark.parametrize(("counted", "warned"), [(2048, True), (9000, False)])
def test_a_prompt_that_the_server_has_cut_is_warned_of_also_from_the_cache(call, caplog, counted, warned):
    with ChatServer(lambda one: verdict("good", usage=(counted, 7))) as server:
        call(server, ["word " * 8000, "short"])
        call(server, ["word " * 8000, "short"], offline=True)
    assert caplog.text.count("for 1 of its prompts") == 2 * warned


def test_a_judge_asks_the_responses_api_for_its_reasoning_first_and_replays(project):
    replies = {"whole": responds('{"reasoning": "yes", "level": "good"}')}
    replies["cut"] = responds("good", "incomplete", incomplete_details={"reason": "max_output_tokens"})
    with ChatServer(lambda one: replies["cut" if "cut" in one.prompt else "whole"]) as server:
        options = server.judge(api="responses", params={"text": {"verbosity": "low"}})
        run = project.run([{"id": text, "text": text} for text in replies], scorers={"j": options})
    sent, summary = server.calls[0].body, run.report.systems["default"].metrics["model/rubric/j"]
    assert (sent["store"], sent["text"]["verbosity"], sent["text"]["format"]["strict"]) == (False, "low", True)
    assert list(sent["text"]["format"]["schema"]["properties"]) == ["reasoning", "level"]
    assert (summary.value, summary.excluded) == (2, {"unscored:judge_unresolved": 1})
    assert project.command("replay", run.location).returncode == 0


def test_the_terminal_the_markdown_and_the_page_show_calls_cache_hits_and_cost(project):
    cases = [{"id": text, "text": text} for text in "abc"]
    with ChatServer() as server:
        scorers = {"j": server.judge(price={"input": 100, "output": 1000})}
        project.run(cases[:1], scorers=scorers)
        printed = project.command("run", project.suite(cases, scorers=scorers), "--inline", "--out", "out").stdout
    stored = [(project.folder / "out" / name).read_text() for name in ("report.md", "report.html")]
    for text in printed, project.command("show", "out").stdout, *stored:
        assert "Judge j: 2 calls, 1 from the cache, 94 tokens, cost 0.022." in text


def test_a_key_matters_only_when_a_call_is_needed(call, monkeypatch):
    with ChatServer() as server:
        call(server, "a")
        assert call(server, "a", api_key_env="ABSENT")[0] == [None]
        assert call(server, "ab", offline=True, api_key_env="ABSENT")[0] == [None, "judge_bundle_missing"]
        with pytest.raises(RunError, match="ABSENT is not set"):
            call(server, "ab", api_key_env="ABSENT")
    assert len(server.calls) == 1


def test_a_hopeless_error_stops_the_calls_and_what_was_paid_for_is_kept(call):
    with ChatServer(lambda one: problem(401) if server.calls.index(one) == 5 else obedient(one), delay=0.05) as server:
        with pytest.raises(RunError, match="HTTP 401"):
            call(server, range(600), SideBySide(), concurrency=3)
        assert len(server.calls) < 200
        assert call(server, range(600), offline=True)[1].cached == len(server.calls) - 1


@pytest.mark.parametrize("response", [problem(400, "No."), HANG])
def test_a_small_run_in_which_every_call_fails_alike_stops_too(call, response):
    with ChatServer(lambda one: response) as server, pytest.raises(RunError, match="Cannot use tiny"):
        call(server, "abc", SideBySide(), timeout=0.2, retries=0)


def test_cases_that_were_rejected_before_do_not_make_a_rerun_hopeless(call):
    with ChatServer(lambda one: obedient(one) if one.prompt == "0" else problem(400, "No.")) as server:
        call(server, [0])
        assert call(server, range(41))[0] == [None] + ["judge_failed"] * 40


def test_a_lane_that_runs_twice_pays_once(call):
    class Twice(Inline):
        def map(self, step, jobs, at_once=None, advance=None):
            return [(job, (step(job), step(job))[1]) for job in jobs]

    with ChatServer() as server:
        assert call(server, "abc", Twice())[0] == [None] * 3
    assert len(server.calls) == 3


def test_progress_is_told_while_the_calls_go_on(call):
    told = []

    class Listening(Progress):
        @contextmanager
        def stage(self, label, total):
            yield told.append if label == "Asking j" else lambda done: None

    def second_waits_for_progress(one):
        deadline = time.monotonic() + 10
        while len(server.calls) == 2 and 1 not in told and time.monotonic() < deadline:
            time.sleep(0.01)
        return obedient(one)

    with ChatServer(second_waits_for_progress) as server:
        call(server, "ab", progress=Listening(), concurrency=1)
    assert 1 in told and told[-1] == 2


def test_two_answering_models_are_named_once_even_from_the_cache(call, caplog):
    with ChatServer(lambda one: verdict("good", model=f"tiny-{one.prompt}")) as server:
        call(server, "a")
        assert not caplog.messages
        assert call(server, "ab")[1].answering_models == ["tiny-a", "tiny-b"]
    assert ["more than one model answered (tiny-a, tiny-b)" in message for message in caplog.messages] == [True]


def test_the_estimate_makes_no_call(call, judging):
    with ChatServer() as server:
        call(server, "a")
        priced = judging.suite(server, "aabcd", budget={"max_calls": 2}, price={"input": 1e6, "output": 2e6})
        said = "\n".join(findings(load(RunRequest(priced)), Progress()))
    cost = 2 * (40 + 7 * 2)
    assert f"4 requests, 1 cached, 2 to send, 1 beyond the budget, at a cost of about {cost:.2f}." in said
    assert len(server.calls) == 1


def test_check_foretells_the_calls_and_the_manifest_has_what_they_cost(project):
    cases = [{"id": str(number), "text": text} for number, text in enumerate("abcdd")]
    with ChatServer() as server:
        scorers = {"j": server.judge(samples=2, budget={"max_calls": 5}, price={"input": 2, "output": 10})}
        project.run(cases[:1], scorers=scorers)
        said = "\n".join(findings(load(RunRequest(project.suite(cases, scorers=scorers))), Progress()))
        assert len(server.calls) == 2
        manifest = json.loads(Path(project.run(cases, scorers=scorers).location, "run.json").read_text())
    assert "8 requests, 2 cached, 4 to send, 2 beyond the budget, at a cost of about" in said
    assert (manifest["calls"], manifest["tokens"]) == (len(server.calls) - 2, {"input": 4 * 40, "output": 4 * 7})
    assert manifest["cost"] == pytest.approx(4 * (40 * 2 + 7 * 10) / 1e6)


def test_every_setting_that_can_change_a_reply_is_in_the_cache_key_and_no_other(project, monkeypatch):
    monkeypatch.setenv("MY_KEY", "sk-one-of-ours")
    case = {"id": "1", "input": "q", "text": "a", "expected": "b", "plan": "paid"}
    with ChatServer() as server:

        def to_send(**options):
            suite = project.suite([case], scorers={"j": server.judge(**options)})
            return "1 to send" in "".join(findings(load(RunRequest(suite)), Progress()))

        project.run([case], scorers={"j": server.judge()})
    matter = {"model": "large", "rubric": "Short?", "levels": ["bad", "good"], "prompt": "{{ answer }}", "samples": 2}
    matter |= {"instructions": "", "reads_gold": True, "show": ["plan"], "structured": False, "params": {"seed": 1}}
    matter |= {"api": "responses", "sees": "conversation"}
    matter |= {
        "level_descriptions": {"bad": "Wrong."},
        "reply_schema": {"type": "object"},
        "base_url": server.url + "2",
    }
    idle = {"api_key_env": "MY_KEY", "timeout": 1, "retries": 0, "concurrency": 1, "requests_per_minute": 1}
    idle |= {"budget": {"max_calls": 9}, "price": {"input": 1, "output": 1}, "only": "plan=paid", "corrected_by": None}
    idle |= {"tokens_per_minute": 1, "batch": True}
    assert {name for name, value in (matter | idle).items() if to_send(**{name: value})} == matter.keys()
    assert to_send(api_version="2024-10-21", api_key_env="MY_KEY")
    assert Judge.model_fields.keys() == {*matter, *idle, "api_version", "type"}
    assert to_send(base_url=f"{server.url}?language_code=de")
    assert not to_send(base_url=server.url.replace("//", "//me:password@") + "/?api_key=renewed")


def test_a_cached_run_never_imports_openai(project):
    with ChatServer() as server:
        project.run([{"id": "1", "text": "a"}], scorers={"j": server.judge()})
        script = "import scoregate, sys; scoregate.run('suite.yaml', inline=True); sys.exit('openai' in sys.modules)"
        assert subprocess.run([sys.executable, "-c", script], cwd=project.folder).returncode == 0


def test_ctrl_c_does_not_wait_for_a_reply(project):
    with ChatServer(lambda one: HANG) as server:
        suite = project.suite([{"id": "1", "text": "a"}], scorers={"j": server.judge(timeout=600)})
        # A test runner in the background has SIGINT ignored, which its children would inherit.
        with subprocess.Popen(
            [COMMAND, "run", suite, "--inline"],
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            try:
                while not server.calls and process.poll() is None:
                    time.sleep(0.02)
                process.send_signal(signal.SIGINT)
                said = process.communicate(timeout=9)[1]
            finally:
                process.kill()
    assert server.calls and process.returncode != 0 and b"Traceback" not in said
