from scoregate.extend import check_scorer

CASES = [{"id": "hours", "input": "When do you open?"}, {"id": "price", "input": "What does it cost?"}]
OUTPUTS = [
    {"id": "hours", "text": "At nine [1].", "contexts": ["We open at nine."]},
    {"id": "price", "text": "Ten euros [1], or eight for members [2].", "contexts": ["It costs ten euros."]},
]


def test_both_scorers_have_the_properties_of_any_scorer():
    check_scorer({"type": "style_brief", "max_words": 5}, CASES, OUTPUTS)
    check_scorer({"type": "style_citations"}, CASES, OUTPUTS)
