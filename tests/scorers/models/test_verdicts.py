import json
from itertools import product
from statistics import median_low

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scoregate.calls.replies import Reply
from scoregate.calls.templates import fenced
from scoregate.scorers.models.verdicts import JudgeVerdict, lower_median, read_reply
from tests.support.chat_server import says

LEVELS = {"bad": 0, "fair": 1, "good": 2}
GOOD = '{"reasoning": "it is not bad", "level": "good"}'


def read(content, levels=LEVELS, **options):
    return read_reply(Reply(says(content, **options).body), levels)


@pytest.mark.parametrize(
    "content",
    [
        GOOD,
        f"```json\n{GOOD}\n```",
        f" ```\r\n{GOOD}\r\n```\n",
        f"```json {GOOD}```",
        json.dumps({"reasoning": 'it says ``` and {"level": "bad"}', "level": " Good"}),
        '{"level": "good", "notes": {"level": "bad"}}',
        "good",
        " GOOD.\n",
        '"good"',
        "```\ngood\n```",
        "**good**",
        "**Good.**",
        "`good`.",
        f'<think>{{"level": "bad"}}?</think>\n{GOOD}',
        f"It may be bad.\n</think>\n\n```json\n{GOOD}\n```",
        '{"reasoning": "a\n\tb \\(x\\) C:\\users \\\\ \\ud800", "level": "good"}',
        '{"Reasoning": "it says </think> bad", "Level": "**good**"}',
        [{"type": "thinking", "text": "bad"}, {"type": "text", "text": GOOD}],
    ],
)
def test_the_object_and_a_bare_level_are_verdicts(content):
    assert read(content).level == 2


@pytest.mark.parametrize(
    "content",
    [
        None,
        "",
        "not good",
        "Level: good",
        "good or bad",
        f"Here you are: {GOOD}",
        f"{GOOD} Or perhaps bad.",
        f"```json\n{GOOD}\n```\n```json\n{GOOD}\n```",
        f"[{GOOD}]",
        '{"reasoning": "good"}',
        '{"level": "superb"}',
        '{"level": ["good"]}',
        '{"level": null}',
        '{"level": 2}',
        '{"level": "bad", "level": "good"}',
        "2",
        '{"level": "bad", "Level": "good"}',
        f"<think>{GOOD}",
        "<think>good</think>",
        "<think>Hm.</think> It is good.",
        f'{{"reasoning": "it says </think> {GOOD}',
        "**good** or **bad**",
        "`" * 100_000 + "x",
    ],
    ids=lambda content: repr(content)[:30],
)
def test_nothing_else_is(content):
    assert read(content)[::2] == (None, "judge_unresolved")


@pytest.mark.parametrize("how", [{"finish_reason": "length"}, {"finish_reason": "content_filter"}, {"refusal": "No."}])
def test_a_reply_that_did_not_end_well_is_no_verdict_even_if_it_parses(how):
    assert read(GOOD, **how).unscored == "judge_unresolved"


def test_a_number_is_a_levels_name_and_never_its_index():
    levels = {"1": 0, "2": 1, "3": 2}
    assert [read(content, levels).level for content in ('{"level": 2}', "3", '{"level": 0}', "-1")] == [
        1,
        2,
        None,
        None,
    ]


@given(st.lists(st.sampled_from([None, 0, 1, 2, 3]), min_size=1, max_size=6))
def test_samples_give_a_level_only_if_every_value_of_the_missing_ones_gives_it(levels):
    possible = {median_low(filled) for filled in product(*[range(4) if one is None else [one] for one in levels])}
    reading = lower_median([JudgeVerdict(one, None, "judge_failed" if one is None else None) for one in levels], 4)
    assert reading[::2] == ((possible.pop(), None) if len(possible) == 1 else (None, "judge_failed"))


@given(st.lists(st.sampled_from(["`", "```", "\n", "a", "{{ x }}"])).map("".join))
def test_no_text_can_close_its_own_fence(text):
    fence = fenced(text).split("\n")[1]
    assert fenced(text) == f"\n{fence}\n{text}\n{fence}\n"
    assert fence.startswith("```") and fence not in text
