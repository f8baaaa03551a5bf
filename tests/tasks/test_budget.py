from hashlib import sha256

import polars as pl
import pytest

from scoregate.calls.rounds import Request
from scoregate.core.errors import RunError
from scoregate.core.records.measures import Measure, exclusion
from scoregate.tasks.engine import Inline
from tests.support.chat_server import ChatServer, obedient, problem, says, verdict
from tests.support.judging import SideBySide, Terse, request_for

A_TOKEN_EACH = {"input": 1e6, "output": 1e6}


def first_by_hash(count, of):
    return sorted(sorted(range(of), key=lambda number: sha256(f"{number:04}".encode()).digest())[:count])


def scored(judged):
    rows = judged.run.measures_where().filter(pl.col("excluded").is_null(), metric="model/rubric/j")
    return sorted(map(int, rows["case"]))


class InTwoSteps(Terse):
    """Asks again about each word of the first reply."""

    def judge(self, text):
        (split,) = yield [Request(request_for(f"split {text}"), step="split", follow_ups=2)]
        if not split.reply:
            return exclusion(f"unscored:{split.failure}")
        checks = yield [Request(request_for(word), step=f"check {word}") for word in split.reply.text.split()]
        failure = next((one.failure for one in checks if one.failure), None)
        return exclusion(f"unscored:{failure}") if failure else Measure(1)


def words(count):
    return ChatServer(lambda call: says(" ".join(f"{call.prompt.split()[-1]}-{n}" for n in range(count))))


@pytest.mark.parametrize("engine", [Inline(), SideBySide()], ids=["one shard", "three"])
def test_cases_are_admitted_in_the_order_of_their_ids_hashes_and_the_next_run_goes_on(judging, engine):
    with ChatServer() as server:
        first, second = (judging(server, range(12), engine, budget={"max_calls": 5}) for _ in range(2))
    assert (scored(first), scored(second), len(server.calls)) == (first_by_hash(5, 12), first_by_hash(10, 12), 10)


def test_a_case_is_admitted_with_all_its_systems_repeats_and_samples_or_not_at_all(project):
    def outputs(system):
        rows = [{"id": n, "repeat": repeat, "text": f"{system} {n} {repeat}"} for n in range(9) for repeat in (1, 2)]
        return project.file(f"{system}.jsonl", rows)

    with ChatServer() as server:
        judge = server.judge(samples=3, budget={"max_calls": 4 * 12 + 11})
        systems = {name: outputs(name) for name in ("old", "new")}
        run = project.run([{"id": n} for n in range(9)], systems=systems, baseline="old", scorers={"j": judge})
    assert (len(server.calls), run.report.systems["new"].versus_baseline["model/rubric/j"].pairs) == (4 * 12, 4)


def test_a_relevance_judge_spends_nothing_on_a_list_that_it_cannot_finish(project):
    cases = [{"id": n, "input": f"q{n}", "relevance": ["x"], "ranking": ["a", "b", "c"]} for n in range(6)]
    documents = project.file("documents.jsonl", [{"id": one, "text": one} for one in "abcx"])
    with ChatServer() as server:
        fill = server.judge(type="relevance_judge", ranking="r", budget={"max_calls": 8})
        scorers = {"r": {"type": "ranking", "convention": "trec", "metrics": ["mrr"]}, "fill": fill}
        summary = project.metrics(cases, documents=documents, scorers=scorers)["model/ranking/r/mrr"]
    assert (len(server.calls), summary.cases) == (6, 2)


@pytest.mark.parametrize(("checks", "cases"), [(2, 4), (1, 6)])
def test_room_is_kept_for_later_steps_and_what_they_leave_buys_more_cases(judging, checks, cases):
    with words(checks) as server:
        judged = judging(server, range(10), kind=InTwoSteps, budget={"max_calls": 13})
    assert (scored(judged), len(server.calls)) == (first_by_hash(cases, 10), cases * (1 + checks))


def test_steps_that_are_more_than_foretold_still_stay_within_the_budget(judging):
    with words(5) as server:
        judged = judging(server, range(10), kind=InTwoSteps, budget={"max_calls": 13})
    assert (scored(judged), len(server.calls)) == (first_by_hash(1, 10), 4 + 5)


def test_a_judge_of_several_steps_is_cached_and_its_bundles_name_the_steps(judging):
    with words(2) as server:
        judging(server, "ab", kind=InTwoSteps)
        again = judging(server, "ab", kind=InTwoSteps, offline=True)
    assert (scored(again), again.usage.cached, len(server.calls)) == ([0, 1], 6, 6)
    assert again.run.folder.read("bundles/j.jsonl").count(b'"step":"split"') == 2


@pytest.mark.parametrize("usage", [(40, 7), (40, 5000)], ids=["cheaper than guessed", "with long thinking"])
def test_a_cost_is_spent_as_far_as_it_reaches_and_no_further(judging, usage):
    with ChatServer(lambda call: verdict("good", usage=usage)) as server:
        budget = {"max_cost": 20.5 * sum(usage)}
        judged = judging(server, range(100, 160), SideBySide(), price=A_TOKEN_EACH, budget=budget)
    assert (scored(judged), judged.usage.cost) == (first_by_hash(20, 60), 20 * sum(usage))


def test_one_cheap_reply_does_not_let_many_dear_ones_through(judging):
    with ChatServer(lambda call: verdict("good", usage=(40, 7 if len(server.calls) == 1 else 1000))) as server:
        assert (
            9000 < judging(server, range(100, 300), price=A_TOKEN_EACH, budget={"max_cost": 10_000}).usage.cost < 11_000
        )


def test_an_outage_is_seen_though_a_cost_is_spent_one_case_at_a_time(judging):
    with ChatServer(lambda call: problem(500)) as server, pytest.raises(RunError, match="30 calls in a row"):
        judging(server, range(100), retries=0, price=A_TOKEN_EACH, budget={"max_cost": 1e9})
    assert len(server.calls) == 30


def test_a_server_that_counts_no_tokens_is_charged_the_estimate(judging):
    each = len(request_for("a")) / 4 + 100
    with ChatServer(lambda call: verdict("good", usage=None)) as server:
        judging(server, "abcdefgh", price=A_TOKEN_EACH, budget={"max_cost": 3 * each})
    assert len(server.calls) == 3


@pytest.mark.parametrize("budget", [{"max_calls": 10}, {"max_cost": 10 * 47}])
def test_resuming_does_not_renew_a_budget(judging, budget):
    with ChatServer(lambda call: problem(401) if len(server.calls) == 7 else obedient(call)) as server:
        options = {"concurrency": 1, "price": A_TOKEN_EACH, "budget": budget}
        with pytest.raises(RunError):
            judging(server, range(10, 40), **options)
        judged = judging(server, range(10, 40), resume=True, **options)
    assert (scored(judged), judged.usage.calls, judged.usage.cost) == (first_by_hash(10, 30), 11, 10 * 47)


@pytest.mark.parametrize(("budget", "words"), [({}, "max_calls"), ({"max_cost": 5}, "needs a `price`")])
def test_a_budget_that_can_limit_nothing_is_refused(project, budget, words):
    with ChatServer() as server:
        assert words in project.refusal([{"id": "1", "text": "a"}], scorers={"j": server.judge(budget=budget)})
