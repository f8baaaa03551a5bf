"""What the commands print."""

import sys
from collections.abc import Sequence

from scoregate.core.progress import Progress
from scoregate.core.records.report import Report
from scoregate.core.records.run import PastRun, Run, RunDifference
from scoregate.reports.text import printable


def say(text: str) -> None:
    print(printable(text))


def tell(text: str, style: str | None = None) -> None:
    print(printable(text), file=sys.stderr)


def print_report(report: Report) -> None:
    for name, system in report.systems.items():
        for metric, one in system.metrics.items():
            say(f"{name}  {metric}  {one.value}  {one.interval}  {one.excluded}")
        for gate in system.gates:
            say(f"{gate.verdict}  {name}  {gate.gate}: {gate.reason}")
    say(report.verdict)


def print_case(run: Run, case: str) -> None:
    for row in run.measures.filter(case=case).iter_rows():
        say("  ".join(str(cell) for cell in row if cell is not None))


def print_cases(run: Run) -> None:
    for case in run.dataset.cases.ids:
        print_case(run, case)


def print_difference(difference: RunDifference) -> None:
    say(difference.to_json().decode())


def print_history(runs: Sequence[PastRun], metrics: Sequence[str]) -> None:
    for run in runs:
        say(f"{run.finished}  {run.id}  {run.verdict}")


class TerminalProgress(Progress):
    """Progress on stderr."""
