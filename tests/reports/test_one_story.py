"""Changes by slice, and figures that agree with the words beside them."""

from pathlib import Path

import numpy as np
import pytest

from scoregate.reports.outline import headline
from tests.support.scores import METRIC, run_scores


def test_every_interval_holds_zero_exactly_where_nothing_is_found(project):
    rng, findings = np.random.default_rng(5), set()
    sizes = rng.integers(3, 40, 60)
    cases = [{"part": part} for part, size in enumerate(sizes) for _ in range(size)]
    old = rng.random(len(cases)).round(1)
    moved = rng.random(len(cases)) < rng.random(60).repeat(sizes)
    new = (old + moved * rng.normal(rng.normal(0, 0.3, 60).repeat(sizes), 0.1)).clip(0, 1)
    run = run_scores(project, {"old": old.tolist(), "new": new.tolist()}, cases=cases, slices=["part"])
    for one in run.report.systems["new"].slices.values():
        change = one.versus_baseline[METRIC]
        low, high = change.interval
        assert (low <= 0 <= high) == (change.verdict not in ("better", "worse")) and low <= change.delta <= high
        findings.add(change.verdict)
    assert findings >= {"better", "worse", "underpowered", "no_difference"}


@pytest.mark.parametrize("differing", [1, 3, 5])
def test_an_underpowered_change_is_not_shown_as_certain(project, differing):
    run = run_scores(project, {"old": [0] * 8, "new": [1] * differing + [0] * (8 - differing)})
    change = run.report.systems["new"].versus_baseline[METRIC]
    assert (change.verdict, change.interval[0] <= 0) == ("underpowered", True)


def test_each_slice_has_its_change_and_the_worst_are_in_the_markdown_and_on_the_page(project):
    cases = [{"language": language} for language in ("de", "en", "fr") for _ in range(20)] + [{"language": "it"}]
    scores = {"old": [1] * 20 + [0] * 20 + [1] * 21, "new": [0] * 10 + [1] * 51}
    run = run_scores(project, scores, cases=cases, slices={"by": ["language"], "min_cases": 2})
    changes = [one.versus_baseline[METRIC] for one in run.report.systems["new"].slices.values()]
    assert [(one.delta, one.verdict) for one in changes] == [
        (-0.5, "worse"),
        (1, "better"),
        (0, "identical"),
        (None, "unknown"),
    ]
    assert changes[0].p_adjusted == 2 * (2 / 2**10)
    markdown, page = (Path(run.location, name).read_text() for name in ("report.md", "report.html"))
    assert "| `new` | `language=de` | `rubric/given` | 20 | -0.5000" in markdown and "language=en" not in markdown
    assert "<b>-0.5000</b>" in page.partition('id="slices"')[2]


@pytest.mark.parametrize(
    ("old", "a", "b", "is_behind", "is_noise"),
    [(10, 30, 5, False, False), (35, 30, 5, True, False), (10, 30, 28, False, True)],
)
def test_a_winner_that_is_behind_the_baseline_or_barely_ahead_is_called_so(project, old, a, b, is_behind, is_noise):
    scores = {name: [1] * right + [0] * (40 - right) for name, right in (("old", old), ("a", a), ("b", b))}
    sentence = headline(run_scores(project, scores, select={"rank_by": [METRIC]}).report).sentence
    assert ("behind the baseline by 0.125" in sentence, "lead over b is no more than noise" in sentence) == (
        is_behind,
        is_noise,
    )
