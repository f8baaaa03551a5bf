import threading
import time
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import pytest

from scoregate.core.errors import InputError, RunError
from scoregate.scorers.ranking.order import top_items
from scoregate.tasks.engine import Inline, Lost
from tests.support.live import outputs_of, repeats_of


class Threads(Inline):
    """Three workers that share one process, and get copies of their jobs."""

    workers = 3

    def map(self, step, jobs, at_once=None, advance=None):
        with ThreadPoolExecutor(at_once or self.workers) as pool:
            copies = cloudpickle.loads(cloudpickle.dumps(list(jobs)))
            yield from zip(jobs, pool.map(step, copies), strict=True)


class DiesOnTheFourthCase(Inline):
    def map(self, step, jobs, at_once=None, advance=None):
        return ((job, Lost() if job.shard.start <= 3 < job.shard.stop else step(job)) for job in jobs)


def test_a_system_may_return_text_a_list_or_a_record(tmp_path):
    replies = ["plain", ("d2", 7), {"text": "record", "cost": 0.5, "steps": 3}, {"abstained": True}, ""]
    (outputs,) = repeats_of(tmp_path, {"python": lambda case: replies[case["input"]]}, range(5))
    assert [one.text for one in outputs] == ["plain", None, "record", None, ""]
    assert top_items(outputs.ranked) == {"c1": ["d2", "7"]}
    record, abstention = list(outputs)[2:4]
    assert (record.cost, record.columns, abstention.abstained) == (0.5, {"steps": 3}, True)
    assert all(one.latency_ms is not None for one in outputs)


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("__import__('sys').exit(2)", "SystemExit: 2"),
        ("__import__('time').sleep(60)", "no answer within 0.5 s"),
        ("None", "malformed"),
        ("object()", "malformed"),
        ("{'ranking': {'d': 'high'}}", "malformed"),
        ("{'ranking': {'d': float('nan')}}", "malformed"),
        ("case['expected']", "reads_gold"),
    ],
)
def test_a_failure_is_the_error_of_its_case_alone(tmp_path, expression, words):
    system = {"python": lambda case: eval(case["input"]), "timeout": 0.5}
    failed, fine = outputs_of(tmp_path, system, [expression, "'fine'"])
    assert words in failed.error
    assert (fine.text, fine.error) == ("fine", None)


def test_no_gold_reaches_the_system_or_its_folder(tmp_path):
    system = {"python": lambda case: f"{case} {case['requested']}", "show": ["tier"]}
    (output,) = outputs_of(tmp_path, system, ["q"], expected="GOLD", columns={"notes": "GOLD", "tier": "pro"})
    assert output.text == "{'id': 'c0', 'input': 'q', 'tier': 'pro'} None"
    assert not any(b"GOLD" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    with pytest.raises(InputError, match="never sees gold"):
        outputs_of(tmp_path, system | {"show": ["expected"]}, ["q"])


def test_only_failed_calls_are_tried_again_each_on_a_fresh_case(tmp_path):
    seen = []

    async def answer(case):
        seen.append(case.pop("input"))
        return str(1 / (seen.count(seen[-1]) > seen[-1]))

    outputs = outputs_of(tmp_path, {"python": answer, "retries": 1}, [0, 1, 2])
    assert (sorted(seen), [one.text for one in outputs]) == ([0, 1, 1, 2, 2], ["1.0", "1.0", None])


def test_setup_runs_once_in_a_process_before_each_repeat(tmp_path):
    source = "resets = []\ndef reset(): resets.append(1)\ndef answer(case): return str(len(resets))"
    (tmp_path / "app.py").write_text(source)
    system = {"python": "app:answer", "setup": "app:reset", "repeats": 3}
    repeats = repeats_of(tmp_path, system, range(4), engine=Threads(), shard_size=1)
    assert ["".join(one.text for one in outputs) for outputs in repeats] == ["1111", "2222", "3333"]


def test_a_setup_that_fails_stops_the_run_and_says_where(tmp_path):
    (tmp_path / "app.py").write_text("def answer(case): pass\ndef reset(): 1 / 0")
    with pytest.raises(RunError, match=r"`setup` failed at app.py, line 2: ZeroDivisionError"):
        outputs_of(tmp_path, {"python": "app:answer", "setup": "app:reset"}, ["q"])


@pytest.mark.parametrize(("concurrency", "peak"), [(None, 3), (2, 2), (6, 6)])
def test_concurrency_holds_over_all_workers(tmp_path, concurrency, peak):
    (tmp_path / "app.py").write_text(f"""if True:
        import threading
        together, running = threading.Barrier({peak}), []
        def answer(case):
            running.append(case["id"])
            together.wait(20)
            seen = len(running)
            together.wait(20)
            running.remove(case["id"])
            return str(seen)
    """)
    system = {"python": "app:answer", "concurrency": concurrency}
    outputs = outputs_of(tmp_path, system, range(12), engine=Threads(), shard_size=2)
    assert {one.text for one in outputs} == {str(peak)}


def test_a_case_that_kills_its_workers_is_an_error_and_costs_no_other(tmp_path):
    outputs = outputs_of(
        tmp_path, {"python": lambda case: "ok"}, range(40), engine=DiesOnTheFourthCase(), shard_size=30
    )
    assert [one.id for one in outputs] == [f"c{index}" for index in range(40)]
    assert [one.id for one in outputs if one.error] == ["c3"]


def test_resuming_with_other_shards_calls_only_what_is_not_stored(tmp_path):
    called = []
    system = {"python": lambda case: called.append(case["input"]) or "ok"}
    outputs_of(tmp_path, system, range(10), shard_size=3)
    next(tmp_path.rglob("3-6.*.outputs")).unlink()
    called.clear()
    assert [one.id for one in outputs_of(tmp_path, system, range(10), shard_size=2)] == [f"c{n}" for n in range(10)]
    assert called == [3, 4, 5]


@pytest.mark.parametrize("shard_size", [1, 7, 200])
@pytest.mark.parametrize("before", [0, 10])
def test_an_outage_stops_the_run_and_resuming_repeats_only_its_calls(tmp_path, shard_size, before):
    called, is_down = [], True

    def answer(case):
        called.append(case["input"])
        return str(1 / (case["input"] != 2 and (case["input"] < before or not is_down)))

    with pytest.raises(RunError, match=r"the system app: 30 calls in a row.*ZeroDivisionError.*--resume"):
        outputs_of(tmp_path, {"python": answer}, range(200), shard_size=shard_size)
    assert len(called) < before + 30 + shard_size
    called, is_down = [], False
    outputs = outputs_of(tmp_path, {"python": answer}, range(200), shard_size=shard_size)
    assert (called, [one.id for one in outputs if one.error]) == (list(range(before, 200)), ["c2"])


def test_answers_that_cannot_be_read_are_no_outage(tmp_path):
    assert len(outputs_of(tmp_path, {"python": lambda case: None}, range(40))) == 40


def test_a_call_that_timed_out_holds_its_place_until_it_ends_also_in_the_next_shard(tmp_path):
    began = []

    def answer(case):
        began.append(time.monotonic())
        time.sleep(0.4)

    outputs_of(tmp_path, {"python": answer, "timeout": 0.05, "concurrency": 1}, range(3), shard_size=2)
    assert began[1] - began[0] >= 0.4 and began[2] - began[1] >= 0.4


@pytest.mark.parametrize("retries", [0, 1])
def test_a_call_that_never_ends_and_holds_the_only_place_stops_the_run_once(tmp_path, monkeypatch, retries):
    monkeypatch.setattr("scoregate.calls.dispatch.PATIENCE", 0.3)
    process_ends, called = threading.Event(), []

    def answer(case):
        called.append(case["input"])
        return "ok" if case["input"] else process_ends.wait(60)

    system = {"python": answer, "timeout": 0.2, "concurrency": 1, "retries": retries}
    with pytest.raises(RunError, match=r"still run.*--resume"):
        outputs_of(tmp_path, system, range(3))
    process_ends.set()
    monkeypatch.undo()
    assert ([one.text for one in outputs_of(tmp_path, system, range(3))], called) == ([None, "ok", "ok"], [0, 1, 2])
