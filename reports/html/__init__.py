"""`report.html`: one file that needs nothing else. Only its case explorer needs a script."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from hashlib import sha256

from scoregate.core.records.run import JudgeUsage, PastRun, Run
from scoregate.reports.html.charts import reliability_charts, trend
from scoregate.reports.html.explorer import explorer
from scoregate.reports.html.slices import slice_tables
from scoregate.reports.html.templates import asset, rendered
from scoregate.reports.outline import usage_sentences


def render_html(run: Run, history: Sequence[PastRun], judges: Mapping[str, JudgeUsage] | None = None) -> str:
    """`history` holds the suite's earlier runs, oldest first."""
    script = asset("explorer.js")
    return rendered(
        "page.html",
        run.report,
        slices=slice_tables(run),
        reliability=reliability_charts(run.report),
        trend=trend(run.report, history),
        explorer=explorer(run),
        usage=usage_sentences(judges or {}),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )
