"""A report as a notebook shows it."""

from html import escape

from scoregate.core.records.report import Report
from scoregate.reports.markdown import render_markdown


def render_notebook(report: Report) -> str:
    return f"<pre>{escape(render_markdown(report))}</pre>"
