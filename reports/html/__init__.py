"""A run's page. As `report.html` it is one file that needs nothing else, and only its case explorer needs a script."""

from collections.abc import Mapping, Sequence
from typing import Any

from scoregate.core.records.report import Report
from scoregate.core.records.run import JudgeUsage, PastRun, Run
from scoregate.reports.html.charts import reliability_charts, trade_offs, trend
from scoregate.reports.html.explorer import Explorer, kept_cases
from scoregate.reports.html.slices import slice_tables
from scoregate.reports.html.templates import rendered
from scoregate.reports.outline import usage_sentences


def render_html(run: Run, runs: Sequence[PastRun], judges: Mapping[str, JudgeUsage] | None = None) -> str:
    recorded = run.recorded_baseline.report if run.recorded_baseline else None
    return run_page(run.report, recorded, runs, judges or {}, kept_cases(run))


def render_notebook(report: Report) -> str:
    """The top of the page, with no script, and with styles that reach nothing around it."""
    return rendered("notebook.html", report=report)


def run_page(
    report: Report,
    recorded: Report | None,
    runs: Sequence[PastRun],
    judges: Mapping[str, JudgeUsage],
    explorer: Explorer,
    **for_the_viewer: Any,
) -> str:
    """`runs` are the suite's earlier runs, oldest first, and then this one."""
    return rendered(
        "page.html",
        ("words.js", "dossier.js", "served.js" if for_the_viewer else "kept.js", "explorer.js"),
        report=report,
        this=runs[-1] if runs else None,
        slices=slice_tables(report, recorded),
        reliability=reliability_charts(report),
        trade_offs=trade_offs(report),
        trend=trend(report, runs, "this run"),
        explorer=explorer,
        usage=usage_sentences(judges),
        **for_the_viewer,
    )
