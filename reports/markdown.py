"""Markdown for a pull request's comment."""

import re

from scoregate.core.records.report import Report
from scoregate.core.records.run import RunDifference
from scoregate.reports.text import one_line


def render_markdown(report: Report) -> str:
    lines = [f"## {_text(report.suite)}: {report.verdict}", ""]
    for name, system in report.systems.items():
        lines += [f"- {_text(name)}, {_text(g.gate)}: **{g.verdict}**. {_text(g.reason)}" for g in system.gates]
        lines += [f"- {_text(name)}, {_text(metric)}: {one.value}" for metric, one in system.metrics.items()]
    return "\n".join(lines) + "\n"


def render_difference(difference: RunDifference) -> str:
    found = [(metric, one) for system in difference.systems for metric, one in system.metrics.items()]
    return "".join(f"- {_text(metric)}: {one.verdict}. {_text(one.reason)}\n" for metric, one in found)


def _text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&])", r"\\\1", one_line(text))
