"""`scoregate.rank` on data as researchers hold it."""

import ir_measures
import numpy as np
import pandas as pd
import pytest

import scoregate

JUDGMENTS = {"1": {"7": 2, "8": 0, "9": 1}, "2": {"7": 1}}
RUN = {"1": {"8": 3.0, "7": 2.0, "9": 1.0}, "2": {"7": 1.0}}
MRR = (1 / 2 + 1) / 2


def rows(nested):
    return [(query, item, value) for query, values in nested.items() for item, value in values.items()]


def mrr(report):
    return {name: system.metrics["ranking/main/mrr"].value for name, system in report.systems.items()}


def test_the_tuples_and_measures_of_ir_measures_give_its_own_values():
    qrels, run = [ir_measures.Qrel(*row) for row in rows(JUDGMENTS)], [ir_measures.ScoredDoc(*row) for row in rows(RUN)]
    measures = {"map(rel=2)": ir_measures.AP(rel=2), "ndcg@2": ir_measures.nDCG @ 2, "mrr": ir_measures.RR}
    theirs = ir_measures.calc_aggregate(measures.values(), qrels, run)
    metrics = scoregate.rank(iter(qrels), run, metrics=list(measures.values())).systems["run"].metrics
    for name, measure in measures.items():
        assert metrics[f"ranking/main/{name}"].value == pytest.approx(theirs[measure])


def test_numpy_keys_are_the_ids_that_they_print_as():
    run = {np.int64(query): {np.int32(item): np.float32(v) for item, v in one.items()} for query, one in RUN.items()}
    assert mrr(scoregate.rank(JUDGMENTS, run, metrics="mrr")) == {"run": MRR}


def test_columns_name_the_fields_of_a_frame():
    frame = pd.DataFrame(rows(RUN), columns=["who", "what", "how_much"])
    run = {"data": frame, "columns": {"query": "who", "document": "what", "score": "how_much"}}
    assert mrr(scoregate.rank(JUDGMENTS, {"mine": run}, metrics="mrr")) == {"mine": MRR}


def test_frames_by_name_are_systems():
    frame = pd.DataFrame(rows(RUN), columns=["qid", "docno", "score"])
    report = scoregate.rank(JUDGMENTS, {"one": frame, "reversed": frame.assign(score=-frame.score)}, metrics="mrr")
    assert mrr(report) == {"one": MRR, "reversed": 1}


@pytest.mark.parametrize("in_a_suite", [False, True])
def test_a_frame_of_several_systems_is_told_so(tmp_path, in_a_suite):
    frame = pd.DataFrame(rows(RUN), columns=["qid", "docno", "score"])
    both = pd.concat([frame.assign(name="bm25"), frame.assign(name="dense")])
    suite = {
        "judgments": JUDGMENTS,
        "systems": {"s": both},
        "scorers": {"r": {"type": "ranking", "convention": "trec"}},
    }
    with pytest.raises(scoregate.InputError, match="several systems") as refused:
        scoregate.run(suite, inline=True, store=tmp_path) if in_a_suite else scoregate.rank(JUDGMENTS, both)
    assert "bm25" in str(refused.value) and "keep_first" not in str(refused.value)


@pytest.mark.parametrize("content", [b"", b'{"a":', bytes(range(256))], ids=["empty", "cut off", "binary"])
def test_a_run_that_cannot_be_opened_is_named(tmp_path, content):
    (broken := tmp_path / "broken.run").write_bytes(content)
    with pytest.raises(scoregate.InputError, match=r"broken\.run"):
        scoregate.rank(JUDGMENTS, {"sound": RUN, "other": broken})


@pytest.mark.parametrize(
    "text", ["user_id,item_id\n1,7\n2,7\n", "user\titem\r\n1\t7\r\n2\t7", "1 7\n2 7\n", "1,7\n2,7\n"]
)
def test_judgments_in_two_columns_are_all_relevant(project, text):
    assert mrr(scoregate.rank(project.folder / project.file("liked.txt", text), RUN, metrics="mrr")) == {"run": MRR}


def test_a_third_column_that_may_be_the_grade_is_not_passed_over(project):
    path = project.folder / project.file("liked.csv", "user_id,item_id,stars_given\n1,7,0\n2,7,1\n")
    with pytest.raises(scoregate.InputError, match="grade"):
        scoregate.rank(path, RUN)


@pytest.mark.parametrize(("seen", "is_warned_of"), [("listed", False), ("Listed", True)])
def test_excluded_items_are_doubted_only_if_no_list_has_them_either(caplog, seen, is_warned_of):
    report = scoregate.rank({"u": {"liked": 1}}, {"u": ["listed", "liked"]}, metrics="mrr", exclude={"u": [seen]})
    assert ("spelt alike" in caplog.text, mrr(report)) == (is_warned_of, {"run": 1 / 2 if is_warned_of else 1})
