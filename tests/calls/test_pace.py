import math

from hypothesis import given
from hypothesis import strategies as st

from scoregate.calls.limits import Limits
from scoregate.calls.pace import Pace


def test_the_refusals_of_one_burst_halve_the_window_once_and_the_longest_wait_holds():
    pace = Pace(Limits(16))
    for asked in 2, 5, 3:
        pace.refuse(asked, started=0, now=1)
    assert (pace.window, pace.opens_at) == (8, 1 + 5)


def test_a_server_that_names_no_wait_gets_ever_longer_ones_until_a_call_is_through():
    pace, pauses = Pace(Limits(16)), []
    for now in range(0, 900, 100):
        if now == 800:
            pace.recover(widen=True)
        pace.refuse(0, now, now)
        pauses.append(pace.opens_at - now)
    assert pauses == [0.5, 1, 2, 4, 8, 16, 30, 30, 0.5]


@given(st.integers(1, 1024), st.lists(st.booleans(), max_size=50))
def test_the_window_stays_within_the_limit_and_comes_back_to_it(concurrency, refused):
    pace = Pace(Limits(concurrency))
    for now, is_refused in enumerate([*refused, *[False] * (10 * concurrency)]):
        pace.refuse(0, now, now) if is_refused else pace.recover(widen=True)
        assert 1 <= pace.window <= concurrency
    assert pace.window == concurrency


@given(st.lists(st.tuples(st.integers(0, 40_000), st.integers(0, 5000)), min_size=1, max_size=30))
def test_no_call_starts_before_the_tokens_of_the_earlier_ones_are_earned(calls):
    pace, now, total = Pace(Limits(1, math.inf, 6000)), 0.0, 0
    for characters, used in calls:
        pace.count(characters, pace.start(characters, now), used)
        now, total = max(now, pace.opens_at), total + used
        assert math.isclose(now, total / 100, abs_tol=1e-6)


def test_shared_limits_are_the_strictest_of_each_kind():
    assert Limits.strictest([Limits(4, 600), Limits(16, 60, 1000)]) == Limits(4, 60, 1000)
