import pytest

from scoregate.scorers.ranking.formulas import RANKING_MEASURES
from scoregate.scorers.ranking.names import parse_names


def names(spelling):
    return [str(name) for name in parse_names(spelling)]


@pytest.mark.parametrize(
    ("spelling", "ours"),
    [
        ("AP(rel=2)", ["map(rel=2)"]),
        ("P(rel=2)@10", ["precision(rel=2)@10"]),
        ("P@10(rel=2.0)", ["precision(rel=2)@10"]),
        ("P(cutoff=5, judged_only=False)", ["precision@5"]),
        ("nDCG(judged_only=True, dcg='exp-log2')@10", ["ndcg(dcg=exp-log2,judged_only=true)@10"]),
        ("RBP", ["rbp(p=0.8)"]),
        ("iprec_at_recall_0.50", ["iprec@0.5"]),
        ("iprec_at_recall.0.2,1", ["iprec@0.2", "iprec@1.0"]),
        ("set_F.0.5", ["set_f(beta=0.5)"]),
        ("SetP(relative=True)", ["set_relative_p"]),
    ],
)
def test_other_tools_spellings_get_our_name_which_parses_back(spelling, ours):
    assert names(spelling) == ours
    assert [names(name) for name in ours] == [[name] for name in ours]


@pytest.mark.parametrize("measure", RANKING_MEASURES.values(), ids=RANKING_MEASURES)
def test_every_measure_parses_back_with_all_of_its_parameters(measure):
    values = {"p": "0.95", "rel": "1.5", "beta": "2", "dcg": "log2", "judged_only": "true"}
    given = ",".join(f"{name}={value}" for name, value in values.items() if name in measure.parameters)
    cutoff = {"none": "", "recall": "@0.25"}.get(measure.cutoff, "@7")
    name = measure.kind + f"({given})" * bool(given) + cutoff
    assert names(name) == [name]


@pytest.mark.parametrize(
    ("spelling", "words"),
    [
        ("ndcg(rel=2)@10", "Those of ndcg: dcg, judged_only"),
        ("rbp(p=1)", "between 0 and 1"),
        ("map(rel=nan)", "a grade of 0 or more"),
        ("map(rel=2,rel=3)", "each parameter once"),
        ("map(2)", "as name=value"),
        ("iprec@5", "from 0 to 1"),
        ("ndcg@1.5", "from 1 to"),
        ("alpha_ndcg@10", "The measures are precision, recall"),
    ],
)
def test_a_name_that_says_more_than_we_can_do_is_refused(spelling, words):
    with pytest.raises(ValueError, match=words):
        parse_names(spelling)
