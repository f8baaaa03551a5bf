"""What the viewer's first page lists."""

from contextlib import suppress
from typing import NamedTuple

from scoregate.commands.view.shelf import Shelf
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


class Listed(NamedTuple):
    run: PastRun
    can_be_opened: bool


class Suite(NamedTuple):
    """`runs` come latest first. `report` is that of the latest whole one that is still there."""

    name: str
    runs: list[Listed]
    has_more: bool
    report: Report | None
    trend: Trend | None


class Unfinished(NamedTuple):
    start: Start
    is_alive: bool
    stage: Stage | None


def suites(shelf: Shelf, only: str | None) -> list[Suite]:
    found = [_suite(shelf, name, only is not None) for name in shelf.store.suites() if only in (None, name)]
    return sorted(found, key=lambda suite: [one.run.finished for one in suite.runs[:1]], reverse=True)


def unfinished(shelf: Shelf, only: str | None) -> list[Unfinished]:
    attempts = (one for one in reversed(unfinished_runs(shelf.store, only)) if not one.is_overtaken)
    return [Unfinished(one.start, one.holder is not None, stage_in(one.work)) for one in attempts]


def _suite(shelf: Shelf, name: str, is_alone: bool) -> Suite:
    most, charts = (_RUNS_OF_ONE, _TRENDS_OF_ONE) if is_alone else (_RUNS_OF_EACH, _TRENDS_OF_EACH)
    runs = shelf.store.latest(name, max(most + 1, RUNS_IN_A_TREND))
    listed = [Listed(run, _is_there(shelf, run)) for run in reversed(runs[-most:])]
    report = None
    for run in [run for run, is_there in listed if is_there and not run.partial][:1]:
        with suppress(InputError):
            report = read_document(shelf.store.folder_of(run), REPORT, Report)
    whole = [run for run in runs if not run.partial][-RUNS_IN_A_TREND:]
    return Suite(name, listed, len(runs) > most, report, trend(report, whole, most=charts) if report else None)


def _is_there(shelf: Shelf, run: PastRun) -> bool:
    with suppress(InputError):
        return shelf.folder_of(run) is not None and shelf.store.still_holds(run)
    return False
