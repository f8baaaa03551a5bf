"""The installed command, as a process."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from typer.main import get_command

from scoregate.cli import app
from tests.support.scores import METRIC, run_scores

CASES = [{"id": "1", "expected": "a", "text": "a"}, {"id": "2", "expected": "a", "error": "down"}]
EXACT = {"e": {"type": "exact"}}


@pytest.mark.parametrize(("bar", "verdict", "code"), [(0.5, "pass", 0), (0.6, "unknown", 12), (1.1, "fail", 11)])
def test_the_exit_code_is_the_verdict_and_json_is_the_report_alone(project, bar, verdict, code):
    project.file("noisy.py", "import os\ndef score(case, output):\n    os.system('echo chatter')\n    return 1\n")
    scorers = EXACT | {"n": {"type": "python", "function": "noisy:score"}}
    suite = project.suite(CASES, scorers=scorers, gates=[{"metric": "rubric/e", "at_least": bar}])
    done = project.command("run", suite, "--inline", "--json", "--out", "out")
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (code, verdict)
    assert done.stdout == (project.folder / "out/report.json").read_text() and "chatter" in done.stderr


def test_users_code_runs_with_the_garbage_collector_on(project):
    project.file("usual.py", "import gc\ndef score(text):\n    return gc.isenabled()\n")
    suite = project.suite(CASES[:1], scorers={"u": {"type": "python", "function": "usual:score"}})
    report = json.loads(project.command("run", suite, "--inline", "--json").stdout)
    assert report["systems"]["default"]["metrics"]["rubric/u"]["value"] == 1


def test_bad_input_exits_4_and_wrong_usage_2_without_a_traceback(project):
    project.file("cases.jsonl", '{"id": "1", "text": "a"}\n{"id": "2", "te\n')
    refused = project.command("run", project.suite("cases.jsonl"))
    assert (refused.returncode, refused.stdout) == (4, "") and "cases.jsonl, line 2" in refused.stderr
    misused = project.command("run", "suite.yaml", "--var", "novalue")
    assert misused.returncode == 2 and "Traceback" not in refused.stderr + misused.stderr


def test_a_store_that_cannot_be_written_exits_1_with_one_plain_message(project):
    done = project.command("run", project.suite(CASES), "--inline", "--store", "cases.jsonl/store")
    assert done.returncode == 1 and "Cannot write" in done.stderr and "Traceback" not in done.stderr


def test_an_inline_run_imports_neither_prefect_nor_dask_nor_openai(project):
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = project.command("run", project.suite(CASES, scorers=EXACT), "--inline", env=environment)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "polars" in imported and not imported & {"prefect", "dask", "distributed", "openai", "scipy"}


def test_the_starter_passes_as_written_and_never_overwrites(project):
    assert project.command("init", "my suite").returncode == 0
    assert project.command("run", "my suite/suite.yaml", "--inline", "--offline").returncode == 0
    assert project.command("init", "my suite").returncode == 4


def test_rank_compares_further_runs_with_the_first_and_prints_each_case(project):
    project.file("qrels", "q 0 a 1\n")
    project.file("one/run", "q Q0 b 1 2 t\nq Q0 a 2 1 t\n")
    project.file("two/run", "q Q0 a 1 2 t\n")
    report = json.loads(
        project.command("rank", "qrels", "one/run", "two/run", "-m", "RR", "--per-case", "--json").stdout
    )
    assert report["systems"]["two/run"]["versus_baseline"]["ranking/main/mrr"]["delta"] == 0.5
    assert report["per_case"]["one/run"]["q"]["ranking/main/mrr"] == 0.5


def test_a_file_on_the_command_line_can_bring_its_options(project):
    project.file("qrels", "q 0 a 1\n")
    run = {"path": project.file("run.csv", "qid,docid,bm25\nq,a,1\nq,b,2\n"), "columns": {"score": "bm25"}}
    report = json.loads(project.command("rank", "qrels", json.dumps(run), "--json").stdout)
    assert report["systems"]["run.csv"]["metrics"]["ranking/main/mrr"]["value"] == 0.5


def test_replay_and_reproducible_exit_13(project):
    for score in (1, 0):
        run_scores(project, {"s": [score] * 9}, {"out": project.folder / f"run{score}"})
    done = project.command("compare", "previous", "latest", "--reproducible", "--json")
    assert (done.returncode, json.loads(done.stdout)["systems"][0]["metrics"][METRIC]["verdict"]) == (13, "worse")
    (project.folder / "run0/report.json").write_bytes((project.folder / "run1/report.json").read_bytes())
    assert [project.command("replay", run).returncode for run in ("run1", "run0")] == [0, 13]


def test_a_reader_that_closes_the_pipe_causes_no_traceback():
    command = subprocess.Popen(
        [sys.executable, "-c", "from scoregate.cli import main; main()", "schema"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    command.stdout.close()
    assert command.stderr.read() == b""
    command.wait()


def test_every_help_has_an_example():
    root = get_command(app)
    commands = [root, *root.commands.values(), *root.commands["baseline"].commands.values()]
    assert [command.name for command in commands if "Example: scoregate" not in command.help] == []


def test_users_code_sees_no_setting_that_the_command_made_for_its_own_imports(project):
    project.file("mine.py", "import os\ndef score(case, output):\n    return 'OPENBLAS_THREAD_TIMEOUT' in os.environ\n")
    suite = project.suite(CASES[:1], scorers={"sees": {"type": "python", "function": "mine:score"}})
    bare = {name: value for name, value in os.environ.items() if name != "OPENBLAS_THREAD_TIMEOUT"}
    for env, seen in (bare, 0), (bare | {"OPENBLAS_THREAD_TIMEOUT": "20"}, 1):
        (system,) = json.loads(project.command("run", suite, "--inline", "--json", env=env).stdout)["systems"].values()
        assert system["metrics"]["rubric/sees"]["value"] == seen


def test_the_page_is_the_same_with_its_templates_compiled_kept_damaged_or_impossible_to_keep(project):
    suite, temporary = project.suite(CASES, scorers=EXACT), project.folder / "tmp"
    temporary.mkdir()

    def metrics_on_the_page():
        options = ("--inline", "--out", "out", "--overwrite")
        assert project.command("run", suite, *options, env=os.environ | {"TMPDIR": str(temporary)}).returncode == 0
        return (project.folder / "out/report.html").read_text().split('<section id="metrics"')[1].split("</section>")[0]

    first = metrics_on_the_page()
    (cache,) = temporary.iterdir()
    assert "rubric/e" in first and any(cache.iterdir()) and metrics_on_the_page() == first
    for number, file in enumerate(cache.iterdir()):
        whole = file.read_bytes()
        file.write_bytes(whole[:30] + b"\xff" * (number % 2) + whole[31:] * (number % 2))
    assert metrics_on_the_page() == first
    shutil.rmtree(cache)
    cache.touch()
    assert metrics_on_the_page() == first


@pytest.mark.parametrize("command", ["init", "check", "label latest --out", "views suite.yaml --scorer s --out"])
def test_a_url_is_refused_where_it_would_be_taken_for_a_local_folder(project, command):
    done = project.command(*command.split(), "memory://team/file.csv")
    assert (done.returncode, list(project.folder.iterdir())) == (2, [])
    assert "not a URL" in done.stderr
