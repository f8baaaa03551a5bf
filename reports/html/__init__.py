"""`report.html`: one file that needs nothing else."""

from collections.abc import Sequence

from scoregate.core.records.run import PastRun, Run
from scoregate.reports.notebook import render_notebook


def render_html(run: Run, history: Sequence[PastRun]) -> str:
    return f'<!doctype html><meta charset="utf-8">{render_notebook(run.report)}'
