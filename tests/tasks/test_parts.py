"""A run in many parts is the same run. Parts are made tiny here, so that a few cases need several."""

import json
import random
import re
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from zlib import crc32

import polars as pl
import pytest

import scoregate
from scoregate.commands.check import findings
from scoregate.commands.compare import compare_runs
from scoregate.core import zstd
from scoregate.core.errors import InputError, RunError
from scoregate.core.files import Source, scan_outputs
from scoregate.core.files.stretches import Stretch
from scoregate.core.progress import Progress
from scoregate.core.records import parts
from scoregate.core.store.folder import Folder
from scoregate.core.store.store import Store
from scoregate.tasks.engine import Inline
from scoregate.tasks.load import RunRequest, load
from scoregate.tasks.pipeline import execute
from tests.support.chat_server import ChatServer, verdict
from tests.support.project import record, stored

EXACT = {"e": {"type": "exact"}}
ONE_PART = parts.PART_BYTES


@pytest.fixture
def part_bytes(monkeypatch):
    return lambda size: monkeypatch.setattr(parts, "PART_BYTES", size)


def graded(count, **more):
    """Every fourth answer is wrong."""
    return [{"id": f"c{n}", "expected": "a", "text": "a" if n % 4 else "b", **more} for n in range(count)]


def evidence_in(run):
    """All that must not depend on the parts."""
    folder = Path(run.location)
    files = {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for pattern in ("report.json", "bundles/*.jsonl", "trace/*", "labels/*")
        for path in folder.glob(pattern)
    }
    return files, sorted(pl.read_parquet(folder / "measures.parquet").rows(), key=repr)


def varied_suite(project, server, seed):
    """Rankings, answers, repeats, gaps, slices, metrics that few cases have and two judges."""
    rng = random.Random(seed)

    def case(number):
        gold = {"input": f"q{number}", "expected": rng.choice("ab"), "split": rng.choice(["training", "final_test"])}
        return {"id": f"c{number}", "tier": rng.choice(["free", "pro"]), **gold}

    def output(number, repeat):
        origin = (
            {"origin": "backstop", "reason": rng.choice(["late", "quota"])}
            if rng.random() < 0.1
            else {"origin": "generated"}
        )
        answer = {"text": rng.choice("ab"), "ranking": rng.sample("uvwxyz", 3), "evidence": {"text": {"reply": origin}}}
        rare = {"latency_ms": rng.random()} if rng.random() < 0.1 else {}
        return {"id": f"c{number}", "repeat": repeat, **({"error": "down"} if rng.random() < 0.1 else answer | rare)}

    def outputs(name):
        rows = [output(number, repeat) for number in range(32) for repeat in (1, 2) if rng.random() < 0.95]
        return project.file(f"{name}.jsonl", rng.sample(rows, len(rows)))

    qrels = "".join(f"c{n} 0 {item} {rng.randrange(3)}\n" for n in range(30) for item in rng.sample("uvwxyz", 3))
    return {
        "cases": [case(number) for number in rng.sample(range(32), 30)],
        "judgments": project.file("qrels.txt", qrels),
        "documents": project.file("documents.jsonl", [{"id": item, "text": item * 300} for item in "stuvwxyz"]),
        "systems": {"old": outputs("old"), "new": outputs("new")},
        "baseline": "old",
        "slices": ["tier"],
        "scorers": {
            "e": {"type": "exact", "only": "tier=pro", "pass_at": [2]},
            "r": {"type": "ranking", "metrics": ["ndcg@3"], "trace": True},
            "o": {"type": "origin", "families": ["text_backstop"]},
            "j": server.judge(),
            "fill": server.judge(type="relevance_judge", ranking="r"),
        },
        "gates": [{"metric": "ranking/r/ndcg@3", "not_worse_than": "baseline", "within": "noise", "slices": "all"}],
    }


@pytest.fixture(scope="module")
def server():
    with ChatServer(lambda call: verdict(("bad", "fair", "good")[sum(call.prompt.encode()) % 3])) as running:
        yield running


@pytest.mark.parametrize("choice", [{}, {"split": "training", "limit": 9}, {"limit": 1}], ids=str)
def test_parts_and_shards_change_no_byte(project, server, part_bytes, choice):
    suite = varied_suite(project, server, len(str(choice)))
    whole = project.run(request=choice | {"store": project.folder / "one"}, **suite)
    part_bytes(40_000)
    dealt = project.run(request=choice | {"store": project.folder / "many", "shard_size": 5}, **suite)
    assert len(stored(whole).inputs.parts) == 1 < len(stored(dealt).inputs.parts)
    assert evidence_in(dealt) == evidence_in(whole)
    assert scoregate.replay(dealt.location).to_json() == whole.report.to_json()


def test_a_baseline_meets_its_cases_whatever_the_parts_of_either_run(project, server, part_bytes):
    def compared_with_an_earlier_run(store, then, now):
        suite, request = varied_suite(project, server, 0), {"store": project.folder / store}
        part_bytes(then)
        record(Store.at(request["store"]), "v1", project.run(request=request, **suite), "old")
        first, second, *others = suite["cases"]
        suite["cases"] = [first | {"input": "reworded"}, second | {"expected": "c"}, *others[5:], {"id": "c99"}]
        suite |= {"systems": {"new": "new.jsonl"}, "baseline": "v1"}
        part_bytes(now)
        return project.run(request=request | {"shard_size": None if now == ONE_PART else 5}, **suite)

    whole = compared_with_an_earlier_run("one", ONE_PART, ONE_PART)
    assert whole.report.systems["new"].versus_baseline["coverage"].excluded == {
        "case_added": 1,
        "case_changed": 1,
        "case_removed": 5,
    }
    for then, now in (ONE_PART, 40_000), (40_000, 80_000):
        dealt = compared_with_an_earlier_run(f"many-{now}", then, now)
        assert evidence_in(dealt) == evidence_in(whole), (then, now)
    assert scoregate.replay(dealt.location).verdict == whole.report.verdict


def test_a_live_system_answers_every_part_and_gets_its_documents(project, part_bytes):
    project.file("live.py", "def answer(case):\n    return ['d' + case['id'][1:], 'other']\n")
    documents = project.file("documents.jsonl", [{"id": f"d{n}", "text": "t"} for n in range(60)])
    cases = [{"id": f"c{n}", "relevance": [f"d{n - n % 4}"]} for n in range(40)]
    part_bytes(4000)
    scorers = {"r": {"type": "ranking", "convention": "trec", "metrics": ["mrr"]}}
    run = project.run(cases, documents=documents, systems={"app": {"python": "live:answer"}}, scorers=scorers)
    assert len(stored(run).inputs.parts) > 1
    assert run.report.systems["app"].metrics["ranking/r/mrr"].value == 10 / 40
    assert sorted(run.dataset.documents.ids) == sorted(f"d{n}" for n in range(40))


def test_large_bundles_become_compressed_parts_that_replay(project, server, part_bytes, monkeypatch):
    suite = {"cases": graded(30), "scorers": {"j": server.judge()}}
    whole = Path(project.run(**suite).location, "bundles/j.jsonl").read_bytes()
    part_bytes(2000)
    monkeypatch.setattr("scoregate.tasks.score.bundles.MOST_BYTES_A_FILE", len(whole) - 1)
    folder = Path(project.run(**suite).location)
    files = sorted(folder.glob("bundles/j/*.jsonl.zst"))
    lines = [line for file in files for line in zstd.decompress(file.read_bytes()).splitlines()]
    assert len(files) > 1 and sorted(lines) == sorted(whole.splitlines())
    assert scoregate.replay(folder).cases == 30
    files[0].write_bytes(files[0].read_bytes()[:-20])
    with pytest.raises(scoregate.NotReproduced, match="judge_bundle_missing"):
        scoregate.replay(folder)


def test_a_replay_reads_one_file_of_bundles_once_and_names_its_lines(project, server, part_bytes, monkeypatch):
    part_bytes(2000)
    cases = [*graded(30), {"id": 'd"quoted', "text": "a"}]
    file = Path(project.run(cases, scorers={"j": server.judge()}).location, "bundles/j.jsonl")
    asked, read = [], Folder.read
    monkeypatch.setattr(Folder, "read", lambda self, name, *span: asked.append(name) or read(self, name, *span))
    assert scoregate.replay(file.parents[1]).cases == 31 and asked.count("bundles/j.jsonl") == 1
    lines = file.read_bytes().splitlines(keepends=True)
    file.write_bytes(b"".join([*lines, b"\n", lines[5], lines[-1], b"?"]))
    with pytest.raises(scoregate.NotReproduced) as raised:
        scoregate.replay(file.parents[1])
    named = re.findall(r"line (\d+)\b.*(a second|is no) bundle", str(raised.value))
    assert sorted(named) == [("33", "a second"), ("34", "a second"), ("35", "is no")]


def test_equal_requests_in_different_parts_are_paid_for_once_and_share_one_budget(project, part_bytes):
    cases = [{"id": f"c{n}", "text": f"answer {n % 6}"} for n in range(60)]
    part_bytes(2000)
    with ChatServer() as judge:
        scorers = {"j": judge.judge(budget={"max_calls": 4})}
        said = "\n".join(findings(load(RunRequest(project.suite(cases, scorers=scorers))), Progress()))
        assert "6 requests, 0 cached, 4 to send" in said and not (project.folder / ".scoregate").exists()
        summary = project.metrics(cases, scorers=scorers)["model/rubric/j"]
    assert (len(judge.calls), summary.cases, summary.excluded) == (4, 40, {"unscored:budget_exhausted": 20})


@pytest.mark.parametrize(
    ("last", "keys", "message"),
    [
        ({"id": "c3"}, {}, "line 81: the id 'c3' is also that of line 4"),
        ({"id": "z", "source": "s", "split": "final_test"}, {}, "'s' is in both training and final_test"),
        ({"id": "z", "latency_ms": "soon"}, {}, "line 81: in `latency_ms`"),
        ({"id": "z"}, {"frozen": "sha256:" + "0" * 64}, "the cases are frozen"),
        ({"id": "z"}, {"slices": ["tier"]}, "no case has anything in the column 'tier'"),
    ],
)
def test_a_fault_that_only_all_parts_show_is_refused_before_any_call(project, part_bytes, last, keys, message):
    part_bytes(3000)
    with ChatServer() as judge:
        cases = [*graded(80, source="s", split="training"), last]
        assert message in project.refusal(cases, scorers={"j": judge.judge()}, **keys)
    assert not judge.calls and not [path for path in project.folder.glob(".scoregate/**/*") if path.is_file()]


def test_what_one_part_clears_is_no_warning_and_counts_are_summed(project, part_bytes, caplog):
    project.file("mine.py", "def f(text):\n    return 1 / (text == 'a')\n")
    cases = [*graded(80), {"id": "z", "text": "a", "stars": 1, "kind": "rare"}]
    scorers = {
        "s": {"type": "column", "from": "stars", "only": "kind=rare"},
        "p": {"type": "python", "function": "mine:f"},
    }
    part_bytes(2000)
    project.run(cases, scorers=scorers)
    assert [message.partition(", such")[0] for message in caplog.messages] == [
        "Scorer 'p' could not score 20 of the answers"
    ]


def test_an_interrupted_large_run_keeps_its_finished_shards(project, part_bytes):
    class Tiring(Inline):
        def __init__(self, most):
            self.most, self.scored = most, 0

        def map(self, step, jobs, at_once=None, advance=None):
            for job in jobs:
                self.scored += step.__name__ == "score"
                if self.scored > self.most:
                    raise KeyboardInterrupt
                yield job, step(job)

    part_bytes(2000)
    suite = project.suite(graded(80), scorers=EXACT)
    with pytest.raises(KeyboardInterrupt):
        execute(load(RunRequest(suite)), Tiring(3), Progress())
    run = execute(load(RunRequest(suite, resume=True)), resumed := Tiring(99), Progress())
    assert resumed.scored == len(run.inputs.parts) - 3
    assert run.report.systems["default"].metrics["rubric/e"].value == 0.75


def test_files_that_the_workers_cannot_see_are_read_for_them(project, part_bytes):
    class Far(Inline):
        def require(self, needs):
            if needs.files:
                raise RunError("no worker sees them")

        def map(self, step, jobs, at_once=None, advance=None):
            assert step.__name__ != "ingest"
            return super().map(step, jobs)

    part_bytes(2000)
    assert execute(load(RunRequest(project.suite(graded(80), scorers=EXACT))), Far(), Progress()).report.cases == 80


def test_runs_of_different_parts_are_compared_and_a_case_is_shown_from_its_part_alone(project, part_bytes):
    before = project.run(graded(80), scorers=EXACT)
    part_bytes(2000)
    after = project.run([one | {"text": "b"} if one["id"] == "c7" else one for one in graded(81)[1:]], scorers=EXACT)
    difference = compare_runs(stored(before), stored(after), ("a", "b"), corrected=False, most_cases=5)
    assert difference.cases == {"added": ["c80"], "removed": ["c0"], "case_changed": []}
    assert [(one.case, one.after["text"]) for one in difference.systems[0].changed] == [("c7", "b")]

    holder = f"{parts.part_of_case('c7', len(stored(after).inputs.parts)):04}"
    for file in Path(after.location).rglob("*.parquet"):
        if holder not in (file.parent.name, file.stem):
            file.unlink()
    shown = project.command("show", after.location, "c7")
    assert (shown.returncode, "Case c7" in shown.stdout) == (0, True)


def test_the_page_of_a_large_run_has_its_one_regression(project, part_bytes):
    old = [{"id": f"c{n}", "text": "a"} for n in range(4000)]
    systems = {
        "old": project.file("old.jsonl", old),
        "new": project.file("new.jsonl", [*old[:-1], old[-1] | {"text": "b"}]),
    }
    part_bytes(100_000)
    run = project.run(
        [{"id": one["id"], "expected": "a"} for one in old], systems=systems, baseline="old", scorers=EXACT
    )
    page = Path(run.location, "report.html").read_text(encoding="utf-8")
    assert '"cases":[{"id":"c3999"' in page


def test_a_misspelt_metric_is_refused_before_a_large_run_is_read(project, part_bytes):
    part_bytes(2000)
    with pytest.raises(InputError, match="no scorer gives the metric"):
        load(RunRequest(project.suite(graded(80), scorers=EXACT, gates=[{"metric": "rubric/x", "at_least": 1}])))


def test_the_index_says_how_many_cases_each_part_has(project, part_bytes):
    part_bytes(2000)
    folder = Path(project.run(graded(80), scorers=EXACT).location)
    index = json.loads((folder / "inputs/index.json").read_text())
    count = len(index["parts"])
    for number, size in enumerate(index["parts"]):
        ids = pl.read_parquet(folder / f"inputs/parts/{number:04}/cases.parquet")["id"]
        assert len(ids) == size and {crc32(case.encode()) * count // 2**32 for case in ids} <= {number}
    assert (index["schema"], sum(index["parts"])) == ("scoregate.inputs/2", 80)


@pytest.mark.parametrize("size", [ONE_PART, 2000])
@pytest.mark.parametrize("gold", [{"expected": "a"}, {"relevance": ["d"]}, {"expected_tools": ["t"]}], ids=str)
def test_gold_under_another_name_in_one_file_of_a_folder_is_refused(project, part_bytes, size, gold):
    [(field, value)] = gold.items()
    project.file("gold/1.jsonl", [{"id": f"c{n}", "text": "a", "tier": "x", **gold} for n in range(80)])
    project.file("gold/2.jsonl", [{"id": "z", "text": "b", "tier": "x", "truth": value}])
    part_bytes(size)
    message = project.refusal("gold", scorers=EXACT)
    assert f"gold/2.jsonl: no column holds `{field}`, though one does in gold/1.jsonl" in message
    assert "'truth'" in message


@pytest.mark.parametrize("size", [ONE_PART, 2000])
@pytest.mark.parametrize(
    ("last", "lacks"),
    [
        ({"contexts": ["c"]}, ["expected"]),
        ({"expected": "a", "passages": ["c"]}, ["contexts"]),
        ({"expected": "a"}, []),
        ({"expected": None, "contexts": ["c"], "note": "no reference"}, []),
    ],
)
def test_a_file_is_warned_of_if_it_lacks_gold_or_may_have_renamed_a_field(
    project, part_bytes, caplog, size, last, lacks
):
    project.file("gold/1.jsonl", graded(80, contexts=["c"]))
    project.file("gold/2.jsonl", [*({"id": f"z{n}", "text": "a"} for n in range(80)), {"id": "z", **last}])
    part_bytes(size)
    project.run("gold", scorers=EXACT)
    said = [message.partition(",")[0] for message in caplog.messages]
    assert said == [f"gold/2.jsonl: no column holds `{field}`" for field in lacks]


@pytest.mark.parametrize("size", [ONE_PART, 600])
@pytest.mark.parametrize("some_have_them", [True, False])
def test_contexts_are_missed_only_if_no_part_has_any(project, part_bytes, caplog, size, some_have_them):
    answers = [*graded(40), {"id": "checked", "text": "a", "passages": ["a"], "checks": [{"type": "grounding"}]}]
    answers[0]["contexts"] = ["a"] if some_have_them else None
    part_bytes(size)
    project.run(answers, scorers={"c": {"type": "checks"}})
    assert ("no output has `contexts`" in caplog.text) is not some_have_them


@pytest.mark.parametrize("more", [{}, {"site": "a"}])
def test_a_file_without_the_others_split_is_warned_of_once(project, caplog, more):
    project.file("gold/1.jsonl", graded(4, split="training"))
    project.file("gold/2.jsonl", graded(8, **more)[4:])
    assert project.run("gold", {"split": "training"}, scorers=EXACT).report.cases == 4
    assert [message.partition(",")[0] for message in caplog.messages] == ["gold/2.jsonl: no column holds `split`"]


@pytest.mark.parametrize("size", [ONE_PART, 2000])
@pytest.mark.parametrize(
    ("last", "stray"),
    [
        ({"metadata": {"LANGUAGE": "de"}}, "LANGUAGE"),
        ({"metadata": [{"language": "de"}]}, "language"),
        ({"meta": {"lang": "de"}}, "meta"),
        ({"metadata.langs": "de"}, "metadata.langs"),
    ],
)
def test_the_nested_column_of_a_scope_is_refused_where_one_file_has_renamed_it(project, part_bytes, size, last, stray):
    project.file("gold/1.jsonl", graded(80, metadata={"lang": "de"}))
    project.file("gold/2.jsonl", [{"id": "z", "expected": "a", "text": "b", **last}])
    part_bytes(size)
    message = project.refusal("gold", scorers={"e": {"type": "exact", "only": "metadata.lang=de"}})
    assert "gold/2.jsonl: no column holds `metadata.lang`" in message and f"'{stray}'" in message


@pytest.mark.parametrize(
    ("last", "warnings"),
    [
        ({"metadata": {"site": "x"}, "language": "a.py", "metadata.site": "x"}, 1),
        ({}, 1),
        ({"metadata": None}, 1),
        ({"metadata": {"lang": None}}, 0),
        ({"metadata.lang": None}, 0),
    ],
)
def test_a_file_that_only_lacks_the_nested_column_of_a_slice_is_warned_of(project, caplog, last, warnings):
    project.file("gold/1.jsonl", graded(4, metadata={"lang": "de"}))
    project.file("gold/2.jsonl", [{"id": "z", "expected": "a", "text": "b", **last}])
    project.file("gold/3.csv", "id,expected,text,metadata.lang\ny,a,a,de\n")
    assert project.run("gold", scorers=EXACT, slices=["metadata.lang"]).report.cases == 6
    said = [message.partition(",")[0] for message in caplog.messages]
    assert said == ["gold/2.jsonl: no column holds `metadata.lang`"] * warnings


@pytest.mark.parametrize(("column", "other"), [("age", "language"), ("source", "site")])
def test_a_column_of_another_word_is_no_renamed_one(project, caplog, column, other):
    project.file("gold/1.jsonl", graded(4, **{column: "x", "site": "x"}))
    project.file("gold/2.jsonl", graded(8, **{other: "x"})[4:])
    assert project.run("gold", scorers={"e": {"type": "exact", "only": f"{column}=x"}}).report.cases == 8
    assert [message.partition(",")[0] for message in caplog.messages] == [f"gold/2.jsonl: no column holds `{column}`"]


def test_a_file_lacks_the_split_though_it_has_the_start_of_its_mapped_path(project, caplog):
    project.file("gold/1.jsonl", graded(4, meta={"set": "training"}))
    project.file("gold/2.jsonl", graded(8, meta={"part": "training"})[4:])
    project.run({"path": "gold", "columns": {"split": "meta.set"}}, {"split": "training"}, scorers=EXACT)
    assert "gold/2.jsonl: no column holds `split`" in caplog.text


@pytest.mark.parametrize("size", [ONE_PART, 2000])
@pytest.mark.parametrize("accident", ["link", "replaced", "copied over", "removed"])
def test_files_that_change_while_they_are_read_give_no_verdict(project, part_bytes, monkeypatch, size, accident):
    for day, text in ("1", "a"), ("2", "bb"):
        project.file(f"{day}/first.jsonl", graded(80, text=text)[:40])
        project.file(f"{day}/second.jsonl", graded(80, text=text)[40:])
    today, second = project.folder / "today", project.folder / "1/second.jsonl"
    today.symlink_to("1")

    def move_on():
        today.unlink()
        today.symlink_to("2")

    accidents = {
        "link": move_on,
        "replaced": partial((project.folder / "2/second.jsonl").replace, second),
        "copied over": partial(second.write_bytes, (project.folder / "2/second.jsonl").read_bytes()),
        "removed": second.unlink,
    }
    after_the_first_stretch(monkeypatch, accidents[accident])
    part_bytes(size)
    assert re.search(r"today/\w+\.jsonl: it was replaced or removed while", project.refusal("today", scorers=EXACT))


def test_rank_does_not_mix_the_files_of_two_runs(project, monkeypatch):
    project.file("run/1.txt", "q1 Q0 a 1 2 old\n")
    project.file("run/2.txt", "q2 Q0 b 1 2 old\n")
    after_the_first_stretch(monkeypatch, partial(project.file, "run/2.txt", "q2 Q0 a 1 2 newer\n"))
    with pytest.raises(InputError, match=r"run/2\.txt: it was replaced or removed while"):
        scan_outputs(Source(path="run").beside(project.folder), lambda outputs: None, ranks=False)


def test_a_log_may_grow_and_a_folder_gain_a_file_while_they_are_read(project, monkeypatch):
    project.file("logs/1.jsonl", graded(4))

    def log_more():
        project.file("logs/next-00000-of-00002.jsonl", graded(5)[4:])
        project.file("logs/day=2/_temporary/0", "")
        with (project.folder / "logs/1.jsonl").open("a") as log:
            log.write('{"id": "late"}\n')

    after_the_first_stretch(monkeypatch, log_more)
    assert project.run("logs", scorers=EXACT).report.cases == 4


@pytest.mark.parametrize(("name", "is_refused"), [("1.jsonl", True), ("next-00000-of-00002.jsonl", False)])
def test_an_object_behind_a_url_may_be_added_but_not_replaced_while_it_is_read(project, monkeypatch, name, is_refused):
    logs = Folder.at(f"memory://{project.folder.name}")
    logs.write("1.jsonl", b'{"id": "a", "expected": "a", "text": "a"}\n')
    after_the_first_stretch(monkeypatch, partial(logs.write, name, b'{"id": "b"}\n'))
    with pytest.raises(InputError, match=r"1\.jsonl: it was replaced") if is_refused else nullcontext():
        assert project.run(str(logs), scorers=EXACT).report.cases == 1


def after_the_first_stretch(monkeypatch, accident):
    close, due = Stretch.close, [accident]
    monkeypatch.setattr(Stretch, "close", lambda stretch: (close(stretch), due and due.pop()()))


def answers_in(*encodings):
    """A row that is not ASCII in each encoding, with many that are between them."""
    rows = [json.dumps(one).encode() for one in graded(80)]
    for place, encoding in zip((0, 80), encodings, strict=True):
        rows.insert(place, f'{{"id": "z{place}", "expected": "caf\\u00e9", "text": "café"}}'.encode(encoding))
    return b"\n".join(rows)


@pytest.mark.parametrize("encodings", [("utf-8", "cp1252"), ("cp1252", "utf-8")])
def test_mixed_encodings_are_refused_in_the_same_words_whatever_the_parts(project, part_bytes, monkeypatch, encodings):
    monkeypatch.setattr("scoregate.core.files.formats.json_forms._BLOCK_BYTES", 500)
    cases = project.file("mixed.jsonl", answers_in(*encodings))
    whole = project.refusal(cases, scorers=EXACT)
    part_bytes(2000)
    assert "line 81: the text is partly UTF-8" in whole == project.refusal(cases, scorers=EXACT)


def test_a_large_file_in_cp1252_is_read(project, part_bytes):
    part_bytes(2000)
    summary = project.metrics(project.file("windows.jsonl", answers_in("cp1252", "cp1252")), scorers=EXACT)["rubric/e"]
    assert (summary.cases, summary.value) == (82, 62 / 82)


@pytest.mark.parametrize("size", [ONE_PART, 2000])
def test_whether_three_columns_are_a_run_does_not_depend_on_the_parts(project, part_bytes, size):
    def suite(rows):
        judgments = project.file("qrels.txt", "".join(f"q{query} d{item} {third}\n" for query, item, third in rows))
        systems = {"s": project.file("run.txt", "q0 Q0 d1 1 1.0 s\n")}
        return {"judgments": judgments, "systems": systems, "scorers": {"r": {"type": "ranking", "convention": "trec"}}}

    part_bytes(size)
    by_rank = [(query, rank, rank) for rank in (1, 2) for query in range(60)]
    assert "this is a run" in project.refusal(**suite(by_rank))
    assert project.run(**suite([*sorted(by_rank), (59, 3, 0)])).report.cases == 60
