"""Runs on a cluster that a team started, with `--dask`."""

import os
from collections import Counter
from itertools import pairwise
from types import SimpleNamespace

import httpx
import pytest

import scoregate
from scoregate.calls.cache import CacheWriter, ReplyCache, request_key
from scoregate.calls.replies import Reply
from scoregate.core.errors import RunError
from scoregate.core.progress import Progress
from scoregate.core.store.folder import Folder
from scoregate.core.store.store import Store, new_id
from scoregate.flows import services
from scoregate.flows.launch import run_as_flow
from scoregate.tasks.load import RunRequest, load
from tests.support.chat_server import ChatServer, problem, verdict
from tests.support.flows import EXACT, StallingJudge, as_flow, graded, summary, unanswered, undisturbed
from tests.support.stack import BIN, KEY, KEY_VARIABLE, Process, free_port, until


@pytest.fixture
def moto(cluster, tmp_path, monkeypatch):
    from s3fs import S3FileSystem

    for name, value in cluster.s3_variables.items():
        monkeypatch.setenv(name, value)
    S3FileSystem.clear_instance_cache()
    with Process([BIN / "moto_server", "--host", "127.0.0.1", "--port", cluster.s3_port], tmp_path / "moto") as moto:
        moto.says("Running on")
        httpx.put(f"{cluster.s3_variables['AWS_ENDPOINT_URL']}/evals", trust_env=False).raise_for_status()
        yield moto
    S3FileSystem.clear_instance_cache()


@pytest.fixture
def bucket(moto):
    return "s3://evals/team"


def test_cached_replies_on_s3_take_under_one_request_for_a_hundred(moto, bucket):
    def requests_so_far():
        Folder.at(bucket).read(mark := new_id())
        moto.says(mark)
        return moto.output.count("HTTP/1.1")

    cache = ReplyCache(Folder.at(f"{bucket}/cache"))
    replies = {request_key(new_id(), "{}", 1): Reply(verdict("good").body) for _ in range(3000)}
    cache.put_all(dict(list(replies.items())[70:]))
    for key in list(replies)[:70]:
        CacheWriter(cache).put(key, replies[key])
    assert cache.found(replies) == replies
    cache.tidy()
    before = requests_so_far()
    cache.tidy()
    assert cache.found([*replies, *(request_key("elsewhere", "{}", n) for n in range(3000))]) == replies
    assert requests_so_far() - before < 3000 / 100


def test_every_command_finds_the_recent_runs_of_a_store_on_s3(project, bucket):
    from s3fs import S3FileSystem

    s3, rows = S3FileSystem(), project.folder / project.file("rows.jsonl", graded(2))
    s3.put_file(rows, f"{bucket}/logs/day=1/part-0")
    for marker in ("team/logs/", "team/logs/day=1/", "team/history/", "team/history/test/", "team/runs/test/"):
        s3.call_s3("put_object", Bucket="evals", Key=marker)
    suite = project.suite(f"{bucket}/logs", scorers=EXACT)
    first, second = (scoregate.run(suite, store=bucket, inline=True) for _ in range(2))
    store = Store.at(bucket)
    assert [str(store.locate(one)) for one in ("previous", "latest")] == [str(first.folder), str(second.folder)]
    for command in ("show latest", "compare previous latest", "baseline record latest v1", "history", "prune --keep 1"):
        done = project.command(*command.split(), "--store", bucket)
        assert (done.returncode, "Warning" in done.stderr) == (0, False), done.stderr


def test_a_mistyped_bucket_is_no_empty_store_and_a_run_leads_only_to_the_one_that_it_lies_in(project, bucket, caplog):
    mistyped = Store.at("s3://evlas/team")
    for look in mistyped.baselines, mistyped.history, lambda: mistyped.baseline("v1"), lambda: mistyped.open("latest"):
        with pytest.raises(RunError, match="bucket does not exist"):
            look()
    assert Store.at(bucket).baselines() == []

    suite = project.suite(graded(2), scorers=EXACT, baseline="v1")
    inside, outside = (
        scoregate.run(suite, store=bucket, inline=True, out=out) for out in (None, project.folder / "out")
    )
    assert f"`scoregate baseline record latest v1 --store {bucket}`" in caplog.text
    assert Store.of_run(str(inside.folder), None) == Store.at(bucket) and "labels" not in caplog.text
    assert Store.of_run(str(outside.folder), None) == Store.at(None) and f"looks for labels in {bucket}" in caplog.text


def test_a_long_pause_on_a_worker_is_named_while_it_lasts(project, cluster, caplog):
    def respond(call):
        if call.attempt == 1 and "question 0" in call.prompt:
            return problem(429, "Come back later", {"Retry-After": 300})
        until(lambda: "Pausing calls to tiny" in caplog.text)
        return problem(401)

    with ChatServer(respond) as server, pytest.raises(RunError, match=r"401.*--resume"):
        as_flow(project.suite(graded(2), scorers={"help": server.judge()}), cluster)
    assert "for 5 minutes, to wait out HTTP 429: Come back later" in caplog.text


def test_a_run_and_its_replay_share_nothing_with_the_workers_but_s3(project, cluster, bucket):
    from scoregate.flows.replay import replay

    with ChatServer() as server:
        suite = project.suite(graded(8), scorers=EXACT | {"help": server.judge()})
        run = as_flow(suite, cluster, store=bucket)
        as_flow(suite, cluster, store=bucket)
        assert len(server.calls) == 8
        assert Folder.at(run.location).read("report.json") == undisturbed(suite)
    assert run.location.startswith(f"{bucket}/runs/test/")
    assert not (project.folder / ".scoregate").exists()
    assert Folder.at(bucket).names() == ["cache", "history", "runs"]
    assert replay(run.location, cluster.address, return_state=True).is_completed()


def test_a_users_modules_reach_workers_that_cannot_read_them(project, cluster):
    modules = [
        project.file("shouting.py", "def shout(text):\n    return text.upper()\n"),
        project.file("app.py", "from shouting import shout\ndef answer(case):\n    return shout(case['input'])\n"),
        project.file("checks.py", "import os\ndef elsewhere(case, output):\n    return os.getcwd() != case.here\n"),
    ]
    own = {"type": "python", "function": "checks:elsewhere", "version": "1", "show": ["here"]}
    cases = [case | {"here": os.getcwd()} for case in unanswered(4)]  # noqa: PTH109
    loaded = load(
        RunRequest(project.suite(cases, systems={"app": {"python": "app:answer"}}, scorers=EXACT | {"own": own}))
    )
    for module in modules:
        (project.folder / module).unlink()
    run = run_as_flow(loaded, workers=None, dask=cluster.address, progress=Progress())
    assert [(one.value, one.cases) for one in (summary(run, "rubric/right"), summary(run, "rubric/own"))] == [
        (1, 4)
    ] * 2


def test_setup_runs_once_in_each_worker_before_its_first_case_of_a_repeat(project, cluster):
    diary = project.folder / "diary"
    project.file(
        "app.py",
        f"""import os
def note(what):
    with open({str(diary)!r}, "a") as diary:
        print(os.getpid(), what, file=diary)
def reset():
    note("setup")
def answer(case):
    note("case")
    return case["input"].upper()
""",
    )
    system = {"python": "app:answer", "setup": "app:reset", "repeats": 2}
    run = as_flow(project.suite(unanswered(8), systems={"app": system}, scorers=EXACT), cluster, shard_size=2)
    assert (summary(run, "rubric/right").value, run.report.systems["app"].repeats) == (1, 2)

    notes = [line.split() for line in diary.read_text().splitlines()]
    assert Counter(what for _, what in notes) == {"setup": 2 * 2, "case": 2 * 8}
    for repeat in (notes[:10], notes[10:]):
        for worker in {pid for pid, _ in notes}:
            assert next(what for pid, what in repeat if pid == worker) == "setup"


def test_a_live_models_concurrency_holds_over_all_workers(project, cluster):
    with ChatServer(delay=0.05) as server:
        model = {"openai": {"model": "tiny", "base_url": server.url, "prompt": "{{ input }}"}, "concurrency": 1}
        run = as_flow(project.suite(unanswered(8), systems={"model": model}, scorers=EXACT), cluster, shard_size=2)
    assert (summary(run, "rubric/right").cases, len(server.calls), server.peak) == (8, 8, 1)


def test_a_judges_concurrency_is_reached_and_never_passed_over_all_workers(project, cluster):
    with StallingJudge(first=0) as server:
        hold = server.respond

        def answer_once_full(call):
            if server.open >= 5:
                server.go_on.set()
            return hold(call)

        server.respond, server.delay = answer_once_full, 0.05
        as_flow(project.suite(graded(30), scorers={"help": server.judge(concurrency=5)}), cluster)
    assert (len(server.calls), server.peak) == (30, 5)


def test_a_judges_rate_holds_over_all_workers_and_counts_retries(project, cluster):
    def busy_at_first(call):
        return problem(429, headers={"Retry-After": 0}) if call.attempt == 1 else verdict("good")

    with ChatServer(busy_at_first) as server:
        run = as_flow(project.suite(graded(8), scorers={"help": server.judge(requests_per_minute=240)}), cluster)
    assert (summary(run, "model/rubric/help").cases, len(server.calls)) == (8, 16)
    # Four a second make 15 gaps of 0.25 s. A slow first call shortens them, but not to the half that two workers would.
    assert sum(later.at - earlier.at for earlier, later in pairwise(server.calls)) > 0.7 * 15 * 0.25


def test_a_judges_budget_holds_over_all_workers_and_spares_the_same_cases_as_inline(project, cluster):
    with ChatServer() as server:
        suite = project.suite(graded(12), scorers={"help": server.judge(budget={"max_calls": 5})})
        run = as_flow(suite, cluster)
        assert len(server.calls) == 5
        assert Folder.at(run.location).read("report.json") == undisturbed(suite)
    assert summary(run, "model/rubric/help").excluded == {"unscored:budget_exhausted": 7}


def test_workers_use_their_own_key_and_it_is_never_stored(project, cluster):
    with ChatServer() as server:
        as_flow(project.suite(graded(2), scorers={"help": server.judge(api_key_env=KEY_VARIABLE)}), cluster)
    assert {call.headers["authorization"] for call in server.calls} == {f"Bearer {KEY}"}
    assert not [path for path in project.folder.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


def test_workers_that_do_not_see_the_store_are_named(project, cluster):
    with pytest.raises(RunError) as broke:
        as_flow(project.suite(graded(2), scorers=EXACT), cluster, store="memory://only-in-this-process")
    for name in ("one", "two"):
        assert f"({name}): it does not see the store at memory://only-in-this-process" in str(broke.value)


def test_a_worker_that_lacks_the_key_the_api_or_the_version_is_named_before_any_work(project, api, cluster):
    from prefect.settings import PREFECT_API_URL, temporary_settings

    packages, by_name = project.folder / "packages", api.url.replace("127.0.0.1", "localhost")
    packages.mkdir()
    server = ChatServer()
    # Its way to the API leads through a proxy that is down. The model's server has its port by now, so it is not that.
    variables = {"http_proxy": f"http://127.0.0.1:{free_port()}", "no_proxy": "127.0.0.1", "PYTHONPATH": packages}
    with server, cluster.extra_worker("bare", **variables):
        model = {"openai": {"model": "tiny", "base_url": server.url, "prompt": "{{ input }}"}}
        scorers = {"help": server.judge(api_key_env=KEY_VARIABLE)}
        suite = project.suite(unanswered(2), systems={"model": model}, scorers=scorers)
        with temporary_settings({PREFECT_API_URL: by_name}), pytest.raises(RunError) as lacking:
            as_flow(suite, cluster)
        project.file("packages/scoregate-0.1.dist-info/METADATA", "Name: scoregate\nVersion: 0.1\n")
        with pytest.raises(RunError, match=r"\(bare\): it has scoregate 0\.1, not "):
            as_flow(suite, cluster)

    (named,) = (line for line in str(lacking.value).splitlines() if line.startswith("  worker"))
    assert f"(bare): the variable {KEY_VARIABLE} is not set; it cannot reach the Prefect API at {by_name}" in named
    assert not server.calls


def test_a_scheduler_that_is_not_there_is_a_plain_error(project, api, monkeypatch):
    monkeypatch.setattr(services, "_CONNECT_SECONDS", 0.5)
    nowhere = SimpleNamespace(address=f"tcp://127.0.0.1:{free_port()}")
    with pytest.raises(RunError, match=f"Cannot reach a Dask scheduler at '{nowhere.address}'"):
        as_flow(project.suite(graded(2), scorers=EXACT), nowhere)
