from html.parser import HTMLParser

from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from scoregate.commands.compare import compare_runs
from scoregate.core.records.report import GateResult
from scoregate.reports.markdown import render_difference, render_markdown
from tests.reports.shop import HOSTILE_AS_SHOWN, shop
from tests.support.project import stored

OUR_TAGS = {"h2", "h3", "p", "strong", "code", "sub", "br", "table", "thead", "tbody", "tr", "th", "td"}


class Comment(HTMLParser):
    """What a reader sees of some Markdown."""

    def __init__(self, markdown):
        super().__init__()
        self.tags, self.rows, self.outside_code, self._open = set(), [], "", set()
        self.feed(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self._open.add(tag)
        if tag == "tr":
            self.rows.append([])
        elif tag == "td":
            self.rows[-1].append("")

    def handle_endtag(self, tag):
        self._open.discard(tag)

    def handle_data(self, data):
        if "td" in self._open:
            self.rows[-1][-1] += data
        if "code" not in self._open:
            self.outside_code += data

    def row(self, first):
        return next(row for row in self.rows if row[:1] == [first])


def with_gates(report, gates):
    return report.model_copy(update={"systems": {"new": report.systems["new"].model_copy(update={"gates": gates})}})


def test_the_comment_opens_with_the_verdict_and_the_failed_gate(shop_run):
    markdown = render_markdown(shop_run.report)
    assert markdown.startswith("## ❌ shop: failed\n")
    assert [row[0] for row in Comment(markdown).rows[1:4]] == ["❌ fail", "❓ unknown", "✅ pass"]


def test_a_figure_stands_with_its_baseline_change_and_exclusions(shop_run):
    _, old, new, change, finding = Comment(render_markdown(shop_run.report)).row("rubric/right")
    assert old.startswith(f"{8 / 10:.4f} [") and new.startswith(f"{7 / 9:.4f} [") and change.startswith("0.0000")
    assert new.endswith("excluded: 1 system_error") and finding.endswith("1 won, 1 lost")


def test_model_metrics_have_their_own_table(shop_run):
    deterministic, judged = render_markdown(shop_run.report).split("### ")[1:3]
    assert "model/" not in deterministic and "`model/rubric/tone`" in judged


def test_hostile_text_makes_no_markup_and_mentions_nobody(hostile_run):
    comment = Comment(render_markdown(hostile_run.report))
    _, system, _, reason = comment.row("❌ fail")
    assert system == HOSTILE_AS_SHOWN and HOSTILE_AS_SHOWN in reason
    assert comment.tags <= OUR_TAGS and "@octocat" not in comment.outside_code


@given(st.lists(st.sampled_from([*"\\`|*_[]()<>&~!#@:a1 ", "&amp;", "https://a.b", "<b>"]), min_size=1).map("".join))
@example("a\\|b @a\\|b")
@example("`` @a`")
def test_any_text_reads_back_from_its_cell(shop_run, text):
    report = with_gates(shop_run.report, [GateResult(gate=text, verdict="fail", reason=text)])
    comment = Comment(render_markdown(report))
    assert [cell.split() for cell in comment.row("❌ fail")[2:]] == [text.split()] * 2
    assert comment.tags <= OUR_TAGS


def test_a_long_report_is_cut_to_fit_a_comment_and_keeps_its_failure(shop_run):
    gates = [GateResult(gate="g", verdict="pass", reason="why " * 50)] * 1000
    markdown = render_markdown(with_gates(shop_run.report, [*gates, GateResult(gate="g", verdict="fail", reason="r")]))
    assert len(markdown) < 65_536 and "❌ fail" in markdown and "The rest is in report.html" in markdown


def test_a_comparison_shows_both_outputs_of_a_changed_case(shop_run, project):
    before = shop(project, systems={"new": "old.jsonl"}, baseline=None, gates=[])
    comment = Comment(
        render_difference(compare_runs(stored(before), stored(shop_run), ("a", "b"), corrected=False, most_cases=9))
    )
    _, moves, was, now = comment.row("q3question 3")
    assert "rubric/right 1.0000 → 0.0000" in moves
    assert (was, now) == ("yesranking: gold, spare, junk", "zebraranking: junk, stranger, spare")
