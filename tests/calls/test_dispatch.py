"""The retry loop, with the real openai client against servers that limit, queue and go down."""

import threading
import time
from functools import partial
from types import SimpleNamespace

import pytest

from scoregate.calls.client import ModelClient
from scoregate.calls.dispatch import Call, Dispatch, Service
from scoregate.calls.endpoint import Endpoint
from scoregate.calls.failures import Outage
from scoregate.calls.limits import Limits, Policy
from tests.support.chat_server import DROP, HANG, ChatServer, Response, problem, says

pytestmark = pytest.mark.usefixtures("impatient")

FINE = says("fine")


def send_all(server, count, concurrency=16, limits=(), said=None, timeout=20, retries=4, waits_out_limits=True):
    """Gives the failure of each call that has one, by its number, which is also its prompt."""
    ended, policy = [], Policy(timeout, retries, waits_out_limits)
    with ModelClient(Endpoint(model="tiny", base_url=server.url)) as client:
        bodies = ({"model": "tiny", "messages": [{"role": "user", "content": str(n)}]} for n in range(count))
        calls = (Call(n, partial(client.send, body), lambda reply: reply, policy) for n, body in enumerate(bodies))
        service = Service(client.name, Limits(concurrency, *limits))
        dispatch = Dispatch(service, calls, ended.extend, ([] if said is None else said).append)
        dispatch.run()
    assert not any(failure.__context__ for failure in dispatch.streak.failures.values())
    assert sorted(one.subject for one in ended + dispatch.held) == list(range(count))
    return {one.subject: one.failure.message for one in ended + dispatch.held if one.failure}


def one_in(seconds, header=True):
    """Lets a call in only so long after the last."""
    state = SimpleNamespace(lock=threading.Lock(), free_at=0.0)

    def respond(call):
        with state.lock:
            if (wait := state.free_at - time.monotonic()) > 0:
                return problem(429, headers={"retry-after-ms": int(wait * 1000) + 1} if header else {})
            state.free_at = time.monotonic() + seconds
        return FINE

    return respond


@pytest.mark.parametrize("fault", [problem(503), says("", "error"), DROP, HANG])
def test_a_passing_fault_is_retried(fault):
    with ChatServer(lambda call: fault if call.attempt == 1 else FINE) as server:
        assert send_all(server, 1, timeout=1) == {}
    assert len(server.calls) == 2


def test_retries_back_off_and_end_in_a_failure():
    with ChatServer(lambda call: problem(500, "on fire")) as server:
        assert send_all(server, 1) == {0: "HTTP 500: on fire"}
    assert len(server.calls) == 5
    assert server.calls[4].at - server.calls[3].at >= 0.01 * 2**3


@pytest.mark.parametrize("response", [problem(400, "No."), problem(413)])
def test_a_rejection_is_not_retried(response):
    with ChatServer(lambda call: response) as server:
        assert list(send_all(server, 1)) == [0]
    assert len(server.calls) == 1


@pytest.mark.parametrize("options", [{}, {"retries": 0, "waits_out_limits": False}], ids=["default", "no retries"])
def test_a_rate_limit_costs_no_call_and_is_not_hammered(options):
    with ChatServer(one_in(0.03)) as server:
        assert send_all(server, 40, **options) == {}
    assert len(server.calls) < 3 * 40


def test_a_limit_that_names_no_wait_and_outlasts_the_retries_costs_no_call_either():
    with ChatServer(one_in(0.4, header=False)) as server:
        assert send_all(server, 3, retries=0) == {}


def test_a_suite_that_sets_its_retries_gives_up_on_a_call_that_is_always_refused():
    with ChatServer(lambda call: problem(429) if call.prompt == "0" else FINE) as server:
        assert list(send_all(server, 5, retries=1, waits_out_limits=False)) == [0]


def test_a_call_that_is_always_refused_does_not_keep_the_others_waiting():
    def respond(call):
        return problem(429) if call.prompt == "0" and not any(one.prompt == "4" for one in server.calls) else FINE

    with ChatServer(respond) as server:
        assert send_all(server, 5, concurrency=1) == {}


@pytest.mark.parametrize("status", [429, 503])
def test_the_wait_that_one_call_is_asked_for_holds_for_all_and_is_named_once(monkeypatch, status):
    monkeypatch.setattr("scoregate.calls.dispatch._PAUSE_WORTH_A_LINE", 0.5)
    said, busy = [], problem(status, "come back", {"Retry-After": 0.8})
    with ChatServer(lambda call: busy if call in server.calls[:2] else FINE) as server:
        assert send_all(server, 10, concurrency=2, said=said) == {}
    assert server.calls[2].at - server.calls[0].at >= 0.8
    assert ["Pausing" in line and "come back" in line for line in said] == [True]


def test_the_pace_recovers_after_a_limit():
    def respond(call):
        if len(server.calls) == 40:
            server.peak = 0
        return problem(429) if call in server.calls[:8] else FINE

    with ChatServer(respond, delay=0.05) as server:
        send_all(server, 70, concurrency=4)
    assert server.peak == 4


@pytest.mark.parametrize("wait", [3600, "inf"])
def test_a_wait_beyond_the_runs_patience_stops_it(wait):
    with (
        ChatServer(lambda call: problem(429, headers={"Retry-After": wait})) as server,
        pytest.raises(Outage, match=r"10 minutes at most.*--resume"),
    ):
        send_all(server, 100, concurrency=4)
    assert len(server.calls) <= 4


@pytest.mark.parametrize("response", [problem(429), HANG])
def test_a_run_stops_when_nothing_has_got_through_for_long(monkeypatch, response):
    monkeypatch.setattr("scoregate.calls.dispatch.PATIENCE", 1)
    with ChatServer(lambda call: response) as server, pytest.raises(Outage, match="through"):
        send_all(server, 1000, concurrency=2, timeout=0.3, retries=100)


@pytest.mark.parametrize("before", [0, 20])
@pytest.mark.parametrize("response", [problem(500), problem(400, "No."), says("", "error"), DROP, HANG])
def test_thirty_failures_in_a_row_are_an_outage(response, before):
    with (
        ChatServer(lambda call: FINE if int(call.prompt) < before else response) as server,
        pytest.raises(Outage, match=r"Cannot use tiny at .*: 30 calls in a row.*--resume"),
    ):
        send_all(server, 1000, timeout=0.5, retries=1)
    assert len(server.calls) < 200


def test_twenty_nine_are_not():
    with ChatServer(lambda call: problem(500) if int(call.prompt) % 30 else FINE) as server:
        assert len(send_all(server, 90, concurrency=1, retries=0)) == 3 * 29


@pytest.mark.parametrize("retries", [0, 2])
def test_nor_are_scattered_failures_that_end_together_before_or_after_the_replies(retries):
    def respond(call):
        return problem(500) if int(call.prompt) % 2 else time.sleep(0 if retries else 0.5) or FINE

    with ChatServer(respond) as server:
        assert len(send_all(server, 100, concurrency=100, retries=retries)) == 50


def test_nor_are_texts_that_are_too_long():
    with ChatServer(lambda call: problem(400, "Too much", code="context_length_exceeded")) as server:
        assert len(send_all(server, 40)) == 40


def test_a_hopeless_fault_lets_no_further_call_start():
    with ChatServer(lambda call: problem(401)) as server, pytest.raises(Outage, match=r"401.*api_key_env"):
        send_all(server, 100, concurrency=3)
    assert len(server.calls) <= 3


@pytest.mark.parametrize("status", [200, 500])
def test_a_reply_that_trickles_in_is_held_to_the_timeout(status):
    with ChatServer(lambda call: Response("x" * 100_000, status, trickle=0.05)) as server:
        assert send_all(server, 2, concurrency=1, timeout=0.3, retries=0) == dict.fromkeys(
            (0, 1), "no answer within 0.3 s"
        )


def test_a_call_that_times_out_as_it_waits_for_its_clients_lock_leaves_that_lock_free():
    """A condition takes its lock in Python code, as the pool of httpx's connections does."""
    lock, has_ended, threads = threading.Condition(), threading.Event(), []

    def send(seconds):
        threads.append(threading.current_thread())
        with lock:
            has_ended.set()

    call = Call(0, send, lambda reply: reply, Policy(0.05, 0, True))
    with lock:
        Dispatch(Service("tiny", Limits(1)), [call], lambda ended: None, print).run()
    threads[0].join(20)
    assert has_ended.is_set() and not threads[0].is_alive()


def test_a_call_that_timed_out_holds_its_place_while_the_server_works_on_it(monkeypatch):
    monkeypatch.setattr("scoregate.calls.stragglers.LISTEN_ON", (20, 20))
    with ChatServer(delay=0.5) as server:
        assert len(send_all(server, 6, concurrency=2, timeout=0.1, retries=0)) == 6
    assert server.peak <= 2


@pytest.mark.parametrize("listens_on", [20, 0.1], ids=["listened to", "hung up on"])
def test_a_server_that_takes_one_call_at_a_time_loses_none_in_its_queue(monkeypatch, listens_on):
    monkeypatch.setattr("scoregate.calls.stragglers.LISTEN_ON", (listens_on, listens_on))
    turn, said = threading.Lock(), []

    def respond(call):
        with turn:
            time.sleep(0.15)
        return FINE

    with ChatServer(respond) as server:
        assert send_all(server, 20, said=said, timeout=1, retries=0) == {}
    assert ["queue" in line for line in said] == [True]


def test_one_call_that_hangs_among_quick_ones_is_no_queue():
    with ChatServer(lambda call: HANG if call.prompt == "0" else FINE) as server:
        assert list(send_all(server, 10, timeout=2, retries=0)) == [0]
    assert len(server.calls) == 10


def test_nor_is_one_among_slow_ones_that_are_answered_side_by_side():
    with ChatServer(lambda call: HANG if (call.prompt, call.attempt) == ("0", 1) else FINE, delay=1.1) as server:
        assert list(send_all(server, 8, concurrency=8, timeout=2, retries=0)) == [0]


def test_the_rate_counts_retries():
    with ChatServer(lambda call: problem(500) if call.attempt == 1 else FINE) as server:
        started = time.monotonic()
        send_all(server, 5, limits=[600])
    assert len(server.calls) == 10
    assert all(one.at - started >= 0.1 * earlier for earlier, one in enumerate(server.calls))


def test_calls_are_spaced_by_the_tokens_that_the_server_counts():
    with ChatServer(lambda call: says("a", usage=(900, 100))) as server:
        started = time.monotonic()
        send_all(server, 6, concurrency=1, limits=[1e9, 600_000])
    assert all(one.at - started >= 0.1 * earlier for earlier, one in enumerate(server.calls))
