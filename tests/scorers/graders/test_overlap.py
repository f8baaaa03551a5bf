import pytest
from hypothesis import given
from hypothesis import strategies as st

from scoregate.core.records.verdict import Unscored
from scoregate.scorers.graders.overlap import Grounding, TokenF1

SCORER_EXAMPLES = [{"type": "token_f1", "threshold": 0.5}, {"type": "grounding"}]

sentences = st.lists(st.sampled_from(["red", "Red,", "fox", "ran", "far"]), min_size=1).map(" ".join)


@pytest.mark.parametrize(
    ("answer", "references", "precision", "recall"),
    [
        ("The red fox!", ["a fox"], 1 / 2, 1),
        ("fox fox fox", ["fox fox ran far"], 2 / 3, 2 / 4),
        ("red fox", ["wolf", "red fox ran", "red deer ran"], 1, 2 / 3),
    ],
)
def test_token_f1_counts_repeats_and_takes_the_best_reference(answer, references, precision, recall):
    assert TokenF1()(answer, expected=references).score == pytest.approx(2 * precision * recall / (precision + recall))


def test_without_tokens_f1_is_whether_both_have_none():
    assert [TokenF1()(*pair[:1], expected=pair[1]).score for pair in (("", "fox"), ("the", "a"))] == [0, 1]


@given(sentences, sentences)
def test_token_f1_is_symmetric(one, other):
    assert TokenF1()(one, expected=other).score == TokenF1()(other, expected=one).score


def test_a_score_at_the_threshold_passes_and_the_mean_keeps_partial_credit(project):
    cases = [{"id": text, "text": text, "expected": "b c d e f"} for text in ("b c d e x", "b x", "b c d e f")]
    metrics = project.metrics(cases, scorers={"f": {"type": "token_f1", "threshold": 0.8}})
    assert metrics["rubric/f"].value == pytest.approx((8 / 10 + 2 / 7 + 1) / 3)
    assert (metrics["rubric/f/pass_rate"].value, metrics["rubric/f"].counts) == (2 / 3, {"severity:med": 1})


@pytest.mark.parametrize(
    ("answer", "contexts", "score"),
    [
        ("The tower is in Paris, on Mars.", ["A TOWER", "near Paris"], 2 / 3),
        ("Paris is not big", ["Paris is big"], 2 / 3),
        ("art", ["party"], 0),
        ("It costs 3.50", ["costs 3 or 50"], 1 / 2),
        ("Киев столица Луны", ["Киев — столица Украины"], 2 / 3),
        ("cafe\u0301", ["Café"], 1),
        ("किताब कुतुब", ["किताब"], 1 / 2),
        ("北京很大", ["我住在北京。"], 1 / 3),
        ("猫", ["我的猫很小"], 1),
        ("GPT是模型", ["gpt 是模型"], 1),
        ("コーヒー", ["毎朝コーヒーを飲む"], 1),
        ("น้ำดี", ["น้ำเย็น"], 1 / 2),
    ],
)
def test_grounding_is_the_share_of_content_words_in_the_contexts(answer, contexts, score):
    assert Grounding()(answer, contexts=contexts).score == score


@pytest.mark.parametrize(
    ("answer", "contexts", "reason"),
    [
        ("fox", None, "no_contexts"),
        ("", [" "], "no_contexts"),
        ("It is… the!", ["fox"], "empty_answer"),
        (None, None, "missing_output"),
    ],
)
def test_grounding_has_no_score_without_words_on_both_sides(answer, contexts, reason):
    assert Grounding()(answer, contexts=contexts) == Unscored(reason)


@given(st.text())
def test_a_text_is_grounded_in_itself(text):
    verdict = Grounding()(text, contexts=["fox", text])
    assert verdict == Unscored("empty_answer") or verdict.score == 1


@pytest.mark.parametrize("spelling", ["8,400", "8400.00", "8'400", "8\u00a0400"])
def test_a_number_is_one_word_however_it_is_grouped(spelling):
    assert Grounding()(f"{spelling} seats", contexts="8400 seats") and Grounding()("8400", contexts=spelling)
    assert Grounding()(spelling, contexts="8 or 400 or 8.4 or 84000").score == 0


@pytest.mark.parametrize("mark", ["[2]", "[2, 13]", "[2,3]", "[2][3]", "[2-4]", "[^2]", "[Doc 2]", "【2:0†source】"])
def test_a_citation_mark_is_no_word(mark):
    assert Grounding()(f"Owls hunt{mark}.", contexts="Owls hunt.")
    assert Grounding()("2 owls", contexts=f"{mark} Owls hunt.").score == 1 / 2
    assert Grounding()(mark, contexts="Owls hunt.").reason == "empty_answer"


def test_a_year_in_brackets_is_a_word():
    assert Grounding()("Owls [1998]", contexts="Owls").score == 1 / 2
