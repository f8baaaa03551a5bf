"""A report as a notebook shows it: the top of the page, with no script, and styles that reach nothing around it."""

from scoregate.core.records.report import Report
from scoregate.reports.html.templates import rendered


def render_notebook(report: Report) -> str:
    return rendered("notebook.html", report=report)
