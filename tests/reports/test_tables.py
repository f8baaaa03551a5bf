import csv
import io
import json
from itertools import permutations

import pytest

import scoregate
from scoregate.commands.table import table
from scoregate.reports.markdown import render_table
from scoregate.reports.tables.latex import render_latex
from scoregate.reports.tables.sheet import render_csv
from tests.support.scores import METRIC, run_scores

HIT = "ranking/main/hit@1"
QUERIES = [f"q{n}" for n in range(40)]


def lists(hits, queries=QUERIES):
    """The first `hits` queries find their one relevant item."""
    return {query: {"good" if n < hits else "poor": 1.0} for n, query in enumerate(queries)}


@pytest.fixture
def kept(project):
    def keep(folder, runs):
        judgments = {query: {"good": 1, "poor": 0} for query in QUERIES}
        return scoregate.rank(judgments, runs, metrics="hit@1", out=project.folder / folder).folder

    return keep


def cells(runs, key):
    return {(row["run"], row["system"]): row[key] for row in table(runs, ["hit@1"], None).rows()}


def test_holms_correction_covers_all_pairs_whatever_the_order_of_the_systems(kept):
    # A lead of n queries has p = 2 / 2^n: 1/32 for each lead of 6, and 1/2048 for that of 12. After the smallest,
    # Holm needs 0.05 / 2, which 1/32 misses.
    hits = {"low": 10, "middle": 16, "high": 22}
    for number, order in enumerate(list(permutations(hits))[::2]):
        run = kept(f"r{number}", {name: lists(hits[name]) for name in order})
        beats = {system: beaten for (_, system), beaten in cells([run], "beats").items()}
        assert beats == {"low": [], "middle": [], "high": ["low"]}


def test_two_systems_need_no_correction(kept):
    run = kept("two", {"middle": lists(16), "low": lists(10)})
    assert cells([run], "beats") == {("two", "middle"): ["low"], ("two", "low"): []}


def test_the_mean_weighs_runs_alike_and_is_absent_for_a_system_that_skipped_one(kept):
    runs = [kept("one", {"a": lists(10), "b": lists(40)}), kept("two", {"a": lists(30)})]
    values = cells(runs, "value")
    assert (values["mean", "a"], values["mean", "b"]) == (0.5, None)
    assert "† b in mean: no value in two." in render_table(table(runs, ["hit@1"], None))


def test_missing_lists_are_marked(kept):
    run = kept("gaps", {"whole": lists(20), "half": lists(20, QUERIES[:20])})
    assert "† half: 20 missing_output, counted as 0." in render_table(table([run], ["hit@1"], None))


def test_a_system_that_failed_on_the_hard_cases_beats_nobody(project):
    cases = [{"id": query, "reference": "yes"} for query in QUERIES]
    answers = {"wrong": ["no"] * 40, "also_wrong": ["no"] * 40, "picky": ["yes"] * 30}
    systems = {
        name: project.file(
            f"{name}.jsonl", [{"id": q, "output": text} for q, text in zip(QUERIES, texts, strict=False)]
        )
        for name, texts in answers.items()
    }
    report = project.run(cases, systems=systems, scorers={"same": {"type": "exact"}}).report
    assert report.beats["rubric/same"] == {"wrong": [], "also_wrong": [], "picky": []}
    assert report.beats["coverage"]["wrong"] == ["picky"]


def test_the_best_is_bold_and_names_stay_text_in_every_format(kept):
    shown = table([kept("r", {"a_b&c%": lists(30), "=1+1|<b>": lists(10)})], ["success@1"], None)
    assert r"a & a\_b\&c\% & \textbf{0.7500}\textsuperscript{b} \\" in render_latex(shown)
    assert r"b & =1+1\textbar{}\textless{}b\textgreater{} & 0.2500 \\" in render_latex(shown)
    assert "**0.7500**<sup>b</sup>" in render_table(shown) and "|<b>" not in render_table(shown)
    _, first, second = csv.reader(io.StringIO(render_csv(shown)))
    assert (first, second) == (["r", "a_b&c%", "0.75", "'=1+1|<b>"], ["r", "'=1+1|<b>", "0.25", ""])


def test_a_metric_that_no_run_has_and_a_run_given_twice_are_refused(kept):
    run = kept("r", {"a": lists(30)})
    with pytest.raises(scoregate.InputError, match="no run has the metric 'map'"):
        table([run], ["map"], None)
    with pytest.raises(scoregate.InputError, match="given twice"):
        table([run, f"{run}/"], [], None)


def test_from_run_files_to_a_table_on_the_command_line(project):
    qrels = project.file("qrels", "".join(f"{query} 0 good 1\n" for query in QUERIES))
    runs = [
        project.file(f"s{hits}.run", "".join(f"{q} Q0 {next(iter(one))} 1 1 tag\n" for q, one in lists(hits).items()))
        for hits in (10, 12, 30)
    ]
    printed = project.command("rank", qrels, *runs, "-m", "hit@1", "--out", "news").stdout
    assert ["c", "s30", "0.7500*", "ab"] in [line.split()[:4] for line in printed.splitlines()]
    assert "Holm" in printed
    found = json.loads(project.command("table", "news", "-m", "hit@1", "--json").stdout)
    assert found["schema"] == "scoregate.table/1"
    low, high = found["rows"][2].pop("interval")
    assert found["rows"][2] == {"run": "news", "system": "s30", "metric": HIT, "value": 0.75, "beats": ["s10", "s12"]}
    assert low < 0.75 < high


def test_trec_evals_format_has_its_names_order_and_columns(project):
    qrels, run = project.file("qrels", "2 0 a 1\n10 0 a 1\n"), project.file("run", "2 Q0 a 1 1 t\n10 Q0 b 1 1 t\n")
    flags = ("-m", "P@2", "-m", "mrr", "-m", "err@5", "--format", "trec_eval", "--per-case")
    lines = project.command("rank", qrels, run, *flags).stdout.splitlines()
    values = {"10": (0, 0, 0), "2": (1, 1 / 2, 1 / 16), "all": (1 / 2, 1 / 4, 1 / 32)}
    assert lines == [
        f"{name:22}\t{query}\t{value:.4f}"
        for query, three in values.items()
        for name, value in zip(("recip_rank", "P_2", "err@5"), three, strict=True)
    ]


def test_nobody_beats_a_system_for_the_lists_that_it_did_not_give(kept):
    runs = {"down": lists(20, QUERIES[:20]), "good": lists(38), "poor": lists(0)}
    assert cells([kept("run", runs)], "beats")["run", "good"] == ["poor"]


def test_a_value_from_the_few_calls_that_did_not_fail_is_not_the_best_and_says_so_in_every_form(project):
    run = run_scores(project, {"flaky": [1] + [None] * 19, "sound": [1] * 19 + [0], "poor": [0] * 20})
    made = table([run.location], [METRIC], None)
    assert [made.entry(made.blocks[0], one, METRIC).is_best for one in ("flaky", "sound")] == [False, True]
    assert [row.get("gap") for row in made.rows()] == ["excluded: 19 system_error", None, None]
    assert "19 system_error" in render_csv(made)
