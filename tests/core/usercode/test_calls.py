import asyncio
import subprocess
import sys
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scoregate.core.usercode.calls import call_each, describe
from scoregate.core.usercode.pool import Overdue


def results(function, values, timeout=30, **options):
    outcomes = call_each(function, [(value,) for value in values], timeout, **options)
    return [type(one.error) if one.error else one.value for one in outcomes]


def act(what):
    if isinstance(what, type):
        raise what
    return what


async def act_later(what):
    await asyncio.sleep(0)
    return act(what)


@given(
    st.sampled_from([act, act_later]),
    st.lists(st.integers() | st.sampled_from([ValueError, SystemExit, KeyboardInterrupt])),
    st.integers(1, 5),
)
def test_each_call_has_its_own_outcome_in_order(function, script, concurrency):
    assert results(function, script, concurrency=concurrency) == script


def spin(hangs):
    while hangs:
        pass
    return "done"


def block(hangs):
    return threading.Event().wait(60) if hangs else "done"


async def await_for_ever(hangs):
    return await asyncio.sleep(60 * hangs, "done")


async def block_the_loop(hangs):
    return block(hangs)


@pytest.mark.parametrize("function", [spin, block, await_for_ever, block_the_loop])
def test_a_hang_costs_one_call(function):
    assert results(function, [False, True, False], timeout=0.4) == ["done", Overdue, "done"]


def test_a_thread_that_spins_is_ended():
    threads = []
    results(lambda hangs: threads.append(threading.current_thread()) or spin(hangs), [True], timeout=0.1)
    threads[0].join(20)
    assert not threads[0].is_alive()


def test_hung_calls_do_not_keep_the_process_alive():
    script = """if True:
        import asyncio, time
        from scoregate.core.usercode.calls import call_each
        call_each(time.sleep, [(600,)], 0.05)
        call_each(asyncio.to_thread, [(time.sleep, 600)], 0.3)
    """
    assert subprocess.run([sys.executable, "-c", script], timeout=60).returncode == 0


def test_calls_overlap_up_to_the_concurrency():
    together = threading.Barrier(3)
    assert sorted(results(lambda _: together.wait(20), range(6), concurrency=3)) == [0, 0, 1, 1, 2, 2]


def test_async_calls_share_one_loop_even_inside_a_running_one():
    async def loop_of(_):
        return asyncio.get_running_loop()

    async def notebook():
        return results(loop_of, range(4), concurrency=2) + results(loop_of, [0])

    assert len(set(asyncio.run(notebook()))) == 1


def test_a_value_is_kept_before_the_next_call_can_change_it():
    shared = []
    assert results(lambda value: shared.append(value) or shared, [1, 2], keep=list) == [[1], [1, 2]]


def test_an_error_is_described_on_one_short_line():
    assert [describe(error) for error in (ValueError("a\n b"), SystemExit())] == ["ValueError: a b", "SystemExit"]
    assert len(describe(ValueError("x" * 10_000))) == 500


def test_calls_that_end_just_as_they_time_out_do_not_block_the_others():
    script = """if True:
        import asyncio
        from scoregate.core.usercode.calls import call_each
        waits = [(0.018 + number % 40 / 10_000,) for number in range(1000)]
        assert len(call_each(asyncio.sleep, waits, 0.02, concurrency=16)) == 1000
    """
    assert subprocess.run([sys.executable, "-c", script], timeout=120).returncode == 0
