"""What the viewer's first page lists."""

from contextlib import suppress
from typing import NamedTuple

from scoregate.commands.view.runs import OpenRuns
from scoregate.core.errors import InputError
from scoregate.core.records.report import Report
from scoregate.core.records.run import PastRun
from scoregate.core.store.attempt import Start, unfinished_runs
from scoregate.core.store.documents import read_document
from scoregate.core.store.progress import Stage, stage_in
from scoregate.core.store.runs import REPORT
from scoregate.reports.html.charts import RUNS_IN_A_TREND, Trend, trend

_RUNS_OF_EACH, _TRENDS_OF_EACH = 5, 3
_RUNS_OF_ONE, _TRENDS_OF_ONE = 500, 30


class ListedRun(NamedTuple):
    run: PastRun
    can_be_opened: bool


class SuiteOverview(NamedTuple):
    """`runs` come latest first. `report` is that of the latest whole one that is still there."""

    name: str
    runs: list[ListedRun]
    has_more: bool
    report: Report | None
    trend: Trend | None


class Unfinished(NamedTuple):
    start: Start
    is_alive: bool
    stage: Stage | None


def suites(open_runs: OpenRuns, only: str | None) -> list[SuiteOverview]:
    found = [_suite(open_runs, name, only is not None) for name in open_runs.store.suites() if only in (None, name)]
    return sorted(found, key=lambda suite: [one.run.finished for one in suite.runs[:1]], reverse=True)


def unfinished(open_runs: OpenRuns, only: str | None) -> list[Unfinished]:
    attempts = (one for one in reversed(unfinished_runs(open_runs.store, only)) if not one.is_overtaken)
    return [Unfinished(one.start, one.holder is not None, stage_in(one.work)) for one in attempts]


def _suite(open_runs: OpenRuns, name: str, is_alone: bool) -> SuiteOverview:
    most, charts = (_RUNS_OF_ONE, _TRENDS_OF_ONE) if is_alone else (_RUNS_OF_EACH, _TRENDS_OF_EACH)
    runs = open_runs.store.latest(name, max(most + 1, RUNS_IN_A_TREND))
    listed = [ListedRun(run, _is_there(open_runs, run)) for run in reversed(runs[-most:])]
    report = None
    for run in [run for run, is_there in listed if is_there and not run.partial][:1]:
        with suppress(InputError):
            report = read_document(open_runs.store.folder_of(run), REPORT, Report)
    whole = [run for run in runs if not run.partial][-RUNS_IN_A_TREND:]
    return SuiteOverview(name, listed, len(runs) > most, report, trend(report, whole, most=charts) if report else None)


def _is_there(open_runs: OpenRuns, run: PastRun) -> bool:
    with suppress(InputError):
        return open_runs.folder_of(run) is not None and open_runs.store.still_holds(run)
    return False
