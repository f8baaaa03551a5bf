import io
import re
import subprocess
import sys
from threading import Event

import pytest
from rich.cells import cell_len

from scoregate.commands.compare import compare_runs
from scoregate.core.errors import InputError
from scoregate.core.store.store import Store
from scoregate.reports.terminal.cases import print_case, print_cases
from scoregate.reports.terminal.past import print_difference, print_history
from scoregate.reports.terminal.progress import TerminalProgress
from scoregate.reports.terminal.screen import Row, Screen, say
from scoregate.reports.terminal.summary import print_report
from tests.reports.shop import HOSTILE, HOSTILE_AS_SHOWN, shop
from tests.support.project import stored


class Terminal(io.StringIO):
    """Tells when some awaited text has been written."""

    def __init__(self, awaited="", watched=True):
        super().__init__()
        self.awaited, self.watched, self.seen = awaited, watched, Event()

    def isatty(self):
        return self.watched

    def write(self, text):
        written = super().write(text)
        if self.awaited in self.getvalue():
            self.seen.set()
        return written


@pytest.fixture(autouse=True)
def ordinary_terminal(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "80")


@pytest.fixture
def printed(capsys):
    """The lines printed so far, with single spaces, once they are found to be plain and to fit 80 columns."""

    def lines():
        text = capsys.readouterr().out
        assert not re.search("[\x00-\x09\x0b-\x1f\u202e]", text)
        assert max(map(cell_len, text.splitlines())) <= 80
        return [" ".join(line.split()) for line in text.splitlines()]

    return lines


def test_the_summary_gives_figures_with_exclusions_and_ends_with_the_verdict(shop_run, printed):
    print_report(shop_run.report)
    lines = printed()
    (row,) = (line for line in lines if line.startswith("rubric/right"))
    assert row.startswith(f"rubric/right {8 / 10:.4f} {7 / 9:.4f} [")
    assert any(line.startswith("^") and line.endswith("excluded: 1 system_error") for line in lines)
    assert "fail rubric/right at least 0.95" in lines and lines[-1].startswith("FAILED")


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_colour_unless_no_color_is_set(shop_run, monkeypatch, no_color, coloured):
    monkeypatch.setenv("NO_COLOR", no_color)
    monkeypatch.setattr(sys, "stdout", screen := Terminal())
    print_report(shop_run.report)
    assert ("\x1b[" in screen.getvalue()) == coloured


def test_a_case_shows_gold_outputs_marks_and_details(shop_run, printed):
    print_case(stored(shop_run), "q3")
    lines = printed()
    assert {"expected yes", "text zebra", "2 unjudged stranger", "- missed (2) gold", "model/rubric/tone warm"} < set(
        lines
    )
    assert "rubric/right 0, failed, worse than the baseline" in lines


def test_an_unknown_case_is_refused_with_a_suggestion(shop_run):
    with pytest.raises(InputError, match=r"no case 'q33'\. Did you mean 'q3'"):
        print_case(stored(shop_run), "q33")


def test_hostile_text_is_printed_literally_less_its_control_characters(hostile_run, printed):
    print_report(hostile_run.report)
    print_case(stored(hostile_run), HOSTILE)
    assert f"input {HOSTILE_AS_SHOWN}" in " ".join(printed())


def test_each_case_has_a_row_with_its_values_or_reasons(shop_run, printed):
    print_cases(shop_run)
    lines = printed()
    assert any(line.startswith("q5 0.5000 1.0000") for line in lines)
    assert any(line.startswith("q7 system_error system_error 0.0000") for line in lines)


def test_wide_characters_long_names_and_many_columns_fit_and_lose_nothing(printed):
    with Screen() as screen:
        screen.paragraph("漢字" * 100, indent=4)
        screen.table(Row("name", [f"column{n}" for n in range(20)]), [Row("n" * 200, [f"<{n}>" for n in range(20)])])
    text = "".join(printed())
    assert "漢字" * 100 in text and "n" * 200 in text and all(f"<{n}>" in text for n in range(20))


def test_neighbouring_rows_share_an_equal_note(printed):
    with Screen() as screen:
        screen.table(Row("", ["v"]), [Row("a", ["1"], "why"), Row("b", ["2"], "why"), Row("c", ["3"])])
    assert printed() == ["v", "a 1", "b 2", "^ these 2: why", "c 3"]


def test_text_that_the_encoding_lacks_is_escaped(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "ascii"))
    say("é")
    assert written.getvalue() == b"\\xe9\n"


def test_a_comparison_prints_the_worst_changed_case(shop_run, project, printed):
    before = shop(project, systems={"new": "old.jsonl"}, baseline=None, gates=[])
    print_difference(compare_runs(stored(before), stored(shop_run), ("a", "b"), corrected=False, most_cases=1))
    assert {"4 cases changed. The worst 1:", "q3", "before yes", "after zebra"} < set(printed())


def test_history_marks_the_run_whose_dataset_changed(project, printed):
    for gold in ("x", "y"):
        project.run([{"id": "a", "expected": gold, "text": "x"}], scorers={"e": {"type": "exact"}})
    runs = Store.at(str(project.folder / ".scoregate")).trend("test", 30)
    print_history(runs, ())
    assert {"* dataset changed", "Deterministic #1 #2*", "rubric/e 1.0000 0.0000"} < set(printed())
    print_history(runs, ["rubric/e", "rubric/f"])
    text = "\n".join(printed())
    assert "#2* 0.0000 [0.000, " in text and "Did you mean 'rubric/e'?" in text


@pytest.mark.parametrize(("watched", "shown"), [(True, "3/8"), (False, "[b]Scoring: 3 of 8\n")])
def test_long_work_shows_a_bar_on_a_terminal_and_plain_lines_elsewhere(monkeypatch, watched, shown):
    monkeypatch.setattr(sys, "stderr", screen := Terminal(shown, watched))
    with TerminalProgress(0, 0.01).stage("[b]Scoring", 8) as advance:
        advance(3)
        assert screen.seen.wait(60)
    assert "[b]Scoring" in screen.getvalue() and ("\x1b" in screen.getvalue()) == watched


def test_quick_work_shows_no_progress(monkeypatch):
    monkeypatch.setattr(sys, "stderr", screen := Terminal())
    with TerminalProgress(seconds_before_a_bar=600).stage("Scoring", 8) as advance:
        advance(8)
    assert screen.getvalue() == ""


def test_a_message_imports_nothing_heavy():
    code = "import sys; from scoregate.reports.terminal import progress, screen; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"polars", "pydantic", "jinja2", "rich.console"} & set(loaded)
