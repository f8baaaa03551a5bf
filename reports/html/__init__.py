"""`report.html`: one file that needs nothing else. Only its case explorer needs a script."""

from base64 import b64encode
from collections.abc import Sequence
from hashlib import sha256

from scoregate.core.records.run import PastRun, Run
from scoregate.reports.html.charts import reliability_charts, trend
from scoregate.reports.html.explorer import explorer
from scoregate.reports.html.slices import slice_tables
from scoregate.reports.html.templates import asset, rendered


def render_html(run: Run, history: Sequence[PastRun]) -> str:
    """`history` holds the suite's earlier runs, oldest first."""
    script = asset("explorer.js")
    return rendered(
        "page.html",
        run.report,
        slices=slice_tables(run),
        reliability=reliability_charts(run.report),
        trend=trend(run.report, history),
        explorer=explorer(run),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )
