"""What the command says when something breaks that is no fault of its input."""

import json
import signal
from io import BytesIO

import polars as pl
import pytest

from scoregate import cli
from scoregate.cli.last_words import last_words
from scoregate.core.store.folder import Folder
from scoregate.core.store.frames import read_table, to_parquet
from tests.support.flows import graded
from tests.support.stack import scoregate, until


def with_no_room(write):
    """What Polars raises when it writes to a buffer that cannot grow."""

    class Full(BytesIO):
        def write(self, content):
            raise MemoryError

    with pytest.raises((OSError, pl.exceptions.PolarsError)) as raised:
        write(pl.DataFrame({"a": [1]}), Full())
    return raised.value


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (MemoryError(), "memory ran out"),
        (RuntimeError("can't start new thread"), "memory ran out"),
        (pl.exceptions.PanicException("an `Err` value: Os { code: 11, kind: WouldBlock }"), "memory ran out"),
        (pl.exceptions.PanicException("OS can't spawn worker thread: Resource unavailable"), "memory ran out"),
        (with_no_room(pl.DataFrame.write_ipc_stream), "memory ran out"),
        (with_no_room(pl.DataFrame.write_parquet), "memory ran out"),
        (OSError("Bad file descriptor"), "scoregate broke: OSError"),
        (pl.exceptions.PanicException("index out of bounds"), "scoregate broke: PanicException"),
    ],
)
def test_it_exits_1_and_tells_a_lack_of_memory_from_a_fault(monkeypatch, error, said):
    def app():
        raise error

    told = []
    monkeypatch.delenv("SCOREGATE_DEBUG", raising=False)
    monkeypatch.setattr(cli, "app", app)
    monkeypatch.setattr(cli, "show_warnings", lambda: None)
    monkeypatch.setattr(cli, "tell", lambda text, style: told.append(text))
    with pytest.raises(SystemExit) as ending:
        cli.main()
    assert ending.value.code == 1 and said in told[0]


def test_a_table_that_does_not_fit_into_memory_is_not_called_damaged(tmp_path, monkeypatch):
    def scan(content):
        raise pl.exceptions.PanicException("OS can't spawn worker thread")

    (folder := Folder.at(tmp_path)).write("table", to_parquet(pl.DataFrame({"a": [1]})))
    monkeypatch.setattr(pl, "scan_parquet", scan)
    with pytest.raises(pl.exceptions.PanicException):
        read_table(folder, "table")


def test_a_run_goes_on_where_no_second_process_can_start(monkeypatch, tmp_path):
    monkeypatch.setattr("sys.executable", str(tmp_path / "absent"))
    with pytest.raises(ZeroDivisionError), last_words(None, inline=True):
        raise ZeroDivisionError


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scorer", "code"),
    [("os.kill(os.getpid(), 9)", -signal.SIGKILL), ("os.abort()", -signal.SIGABRT), ("os._exit(0)", 0), ("1", None)],
)
def test_a_run_whose_process_is_killed_still_says_what_to_do(project, scorer, code):
    no_core = "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))"
    project.file("own.py", f"import os, resource\n{no_core}\ndef score(case, output):\n    return {scorer}\n")
    suite = project.suite(graded(2), scorers={"own": {"type": "python", "function": "own:score", "version": "1"}})
    with scoregate(project.folder, "run", suite, "--inline") as command:
        assert command.exit_code() == (code or 0) and command.leaves_nothing_running()
        assert ("has ended abruptly" in command.output and "Allow 1 GB" in command.output) == (code is not None)


@pytest.mark.slow
def test_users_code_can_wait_for_all_children(project):
    code = """
import contextlib, os
def score(case, output):
    with contextlib.suppress(ChildProcessError):
        while os.wait():
            pass
    return 1
"""
    project.file("own.py", code)
    own = {"type": "python", "function": "own:score", "version": "1", "timeout": 10}
    suite = project.suite(graded(2), scorers={"own": own}, gates=[{"metric": "rubric/own", "at_least": 1}])
    with scoregate(project.folder, "run", suite, "--inline") as command:
        assert command.exit_code() == 0, command.output


@pytest.mark.slow
def test_a_process_that_users_code_has_forked_does_not_hold_back_the_last_words(project):
    code = """
import os, signal
def score(case, output):
    if not os.fork():
        signal.pause()
    os.kill(os.getpid(), 9)
"""
    project.file("own.py", code)
    suite = project.suite(graded(1), scorers={"own": {"type": "python", "function": "own:score", "version": "1"}})
    with scoregate(project.folder, "run", suite, "--inline") as command:
        assert command.exit_code() == -signal.SIGKILL
        until(lambda: "has ended abruptly" in command.output)
        assert command.family()


@pytest.mark.slow
@pytest.mark.parametrize(("executor", "options", "code"), [("Thread", (), 12), ("Process", ("--deadline", "3s"), 1)])
def test_a_call_that_hangs_in_an_executor_does_not_keep_the_command_from_exiting(project, executor, options, code):
    own = f"""
import concurrent.futures, time
def score(case, output):
    with concurrent.futures.{executor}PoolExecutor(1) as pool:
        pool.submit(time.sleep, 600).result()
"""
    project.file("own.py", own)
    scorer = {"type": "python", "function": "own:score", "version": "1", "timeout": 600 if options else 0.2}
    suite = project.suite(graded(1), scorers={"own": scorer}, gates=[{"metric": "rubric/own", "at_least": 1}])
    with scoregate(project.folder, "run", suite, "--inline", *options, PYTHONUNBUFFERED=None) as command:
        assert command.exit_code() == code and command.leaves_nothing_running()
        assert ("deadline" if options else "rubric/own") in command.output


@pytest.mark.slow
def test_an_abandoned_call_neither_prints_after_the_report_nor_holds_the_command_with_a_process(project):
    own = """
import multiprocessing, os, threading, time
def score(case, output):
    multiprocessing.Process(target=time.sleep, args=[600]).start()
    threading.Thread(target=chatter, daemon=True).start()
    time.sleep(600)
def chatter():
    while True:
        time.sleep(2)
        os.write(1, b"still here")
"""
    project.file("own.py", own)
    scorer = {"type": "python", "function": "own:score", "version": "1", "timeout": 0.2}
    ended = project.command("run", project.suite(graded(1), scorers={"own": scorer}), "--inline", "--json")
    assert json.loads(ended.stdout)["cases"] == 1 and "still here" in ended.stderr


@pytest.mark.slow
def test_an_overdue_call_does_not_cost_the_exit_handlers_that_stop_a_helper_process(project):
    own = """
import atexit, multiprocessing, time
manager = multiprocessing.Manager()
atexit.register(print, "saved")
def score(case, output):
    time.sleep(600)
"""
    project.file("own.py", own)
    scorer = {"type": "python", "function": "own:score", "version": "1", "timeout": 0.2}
    assert "saved" in project.command("run", project.suite(graded(1), scorers={"own": scorer}), "--inline").stderr


def test_the_first_process_of_a_container_starts_no_second_one(monkeypatch):
    monkeypatch.setattr("os.getpid", lambda: 1)
    monkeypatch.setattr("subprocess.Popen", lambda *_, **__: pytest.fail("A process was started."))
    with last_words(None, inline=True):
        pass
