"""The viewer's pages, and the data that their scripts ask for."""

from contextlib import suppress
from getpass import getuser
from secrets import token_urlsafe
from typing import Any

import orjson
import polars as pl
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

from scoregate.commands.compare import compare_runs
from scoregate.commands.label.queue import labels_scorers
from scoregate.commands.view import overview
from scoregate.commands.view.guard import Guard
from scoregate.commands.view.labelling import MOST_IN_A_QUEUE, Labelling, PostedLabel, scorer_in
from scoregate.commands.view.runs import OpenRun, OpenRuns, path_of
from scoregate.core.errors import InputError, ScoregateError, quoted
from scoregate.reports.cases import export
from scoregate.reports.cases.dossiers import dossiers
from scoregate.reports.cases.index import Query
from scoregate.reports.cases.standings import case_metrics, standings
from scoregate.reports.html import run_page
from scoregate.reports.html.charts import RUNS_IN_A_TREND
from scoregate.reports.html.explorer import Explorer
from scoregate.reports.html.templates import rendered

_CASES_A_PAGE, _CHANGED_CASES, _ITEMS_BELOW_THE_TOP = 25, 50, 200
_FILES = {"csv": (export.as_csv, "text/csv"), "jsonl": (export.as_json_lines, "application/jsonl")}


def application(open_runs: OpenRuns) -> Starlette:
    viewer = Viewer(open_runs)
    routes = [
        Route("/", viewer.home),
        Route("/unfinished", viewer.unfinished),
        Route("/compare", viewer.compare),
        Route("/runs/{run}", viewer.run),
        Route("/runs/{run}/cases", viewer.cases),
        Route("/runs/{run}/cases.{form}", viewer.cases_as_a_file),
        Route("/runs/{run}/case", viewer.case),
        Route("/runs/{run}/label", viewer.labelling),
        Route("/runs/{run}/queue", viewer.queue),
        Route("/runs/{run}/labels", viewer.take_label, methods=["POST"]),
    ]
    guard = Middleware(Guard, token=viewer.token)
    return Starlette(routes=routes, middleware=[guard], exception_handlers={ScoregateError: viewer.refusal})


class Viewer:
    def __init__(self, open_runs: OpenRuns) -> None:
        self.token, self._open_runs, self._labelling = token_urlsafe(), open_runs, Labelling(open_runs.store)

    def home(self, request: Request) -> Response:
        only, store = request.query_params.get("suite"), self._open_runs.store
        suites, going = overview.suites(self._open_runs, only), overview.unfinished(self._open_runs, only)
        return self._page(
            "home", only=only, store=str(store.folder), suites=suites, going=going, baselines=store.baselines()
        )

    def unfinished(self, request: Request) -> Response:
        going = overview.unfinished(self._open_runs, request.query_params.get("suite"))
        return HTMLResponse(rendered("unfinished.html", going=going))

    def compare(self, request: Request) -> Response:
        names = request.query_params.get("before", ""), request.query_params.get("after", "")
        before, after = (self._open_runs.open(name).stored for name in names)
        difference = compare_runs(before, after, names, corrected=False, most_cases=_CHANGED_CASES)
        return self._page("compare", "words.js", difference=difference)

    def run(self, request: Request) -> Response:
        run = self._opened(request)
        stored, report, runs = run.stored, run.stored.report, [run.entry] if run.entry else []
        if run.entry and not report.partial:
            runs = [*self._open_runs.store.trend(report.suite, RUNS_IN_A_TREND, before=run.entry.id), run.entry]
        recorded = stored.recorded_baseline.report if stored.recorded_baseline else None
        more = {"viewer": self._for_scripts(request), "labels": list(labels_scorers(report)), "path_of": path_of}
        return HTMLResponse(run_page(report, recorded, runs, stored.judge_usage(), Explorer.of(report), **more))

    def cases(self, request: Request) -> Response:
        index = self._opened(request).index()
        ids = index.find(Query.of(request.query_params))
        page = ids.slice(_number(request, "start", 0, len(index)), _CASES_A_PAGE)
        return _json({"all": len(index), "found": len(ids), "rows": index.rows(page)})

    def cases_as_a_file(self, request: Request) -> Response:
        if (form := request.path_params["form"]) not in _FILES:
            raise InputError(f"there is no form {quoted(form)}", "Ask for csv or jsonl.")
        run, (write, kind) = self._opened(request), _FILES[form]
        content = write(run.stored, run.index().find(Query.of(request.query_params)))
        return StreamingResponse(content, 200, {"content-disposition": f"attachment; filename=cases.{form}"}, kind)

    def case(self, request: Request) -> Response:
        stored, ids = self._opened(request).stored, pl.Series([request.query_params.get("id", "")])
        run, metrics = stored.in_memory(stored.excerpt(ids)), case_metrics(stored.report)
        if not (found := dossiers(run, ids, metrics, standings(run, metrics), most_below=_ITEMS_BELOW_THE_TOP)):
            raise InputError(f"the run has no case {quoted(ids[0])}", "Search for it.")
        return _json(
            {"case": found[0], "labels": self._labelling.of_a_case(run, request.query_params.get("rater", ""))}
        )

    def labelling(self, request: Request) -> Response:
        stored, name = self._opened(request).stored, request.query_params.get("scorer", "")
        values = {"name": name, "scorer": scorer_in(stored, name), "suite": stored.report.suite}
        return self._page("labelling", request=request, most=MOST_IN_A_QUEUE, **values)

    def queue(self, request: Request) -> Response:
        scorer, rater = (request.query_params.get(name, "") for name in ("scorer", "rater"))
        sample = _number(request, "sample", 1, MOST_IN_A_QUEUE)
        return _json(self._labelling.queue(self._opened(request), scorer, sample, rater))

    async def take_label(self, request: Request) -> Response:
        try:
            given = PostedLabel.model_validate_json(await request.body())
        except ValidationError:
            raise InputError(
                "the label was not saved", "Give your name, and a note of at most 10,000 characters."
            ) from None
        await run_in_threadpool(lambda: self._labelling.take(self._opened(request), given))
        return _json({})

    def refusal(self, request: Request, error: Exception) -> Response:
        status = 400 if isinstance(error, InputError) else 500
        if "text/html" not in request.headers.get("accept", ""):
            return PlainTextResponse(str(error), status)
        return HTMLResponse(rendered("refusal.html", viewer=self._for_scripts(None), message=str(error)), status)

    def _opened(self, request: Request) -> OpenRun:
        return self._open_runs.open(request.path_params["run"])

    def _page(self, page: str, /, *scripts: str, request: Request | None = None, **values: Any) -> Response:
        viewer = self._for_scripts(request)
        return HTMLResponse(
            rendered(f"{page}.html", (*scripts, f"{page}.js"), viewer=viewer, path_of=path_of, **values)
        )

    def _for_scripts(self, request: Request | None) -> dict[str, str]:
        user = ""
        with suppress(OSError, KeyError):
            user = getuser()
        return {"token": self.token, "user": user, "run": path_of(request.path_params["run"]) if request else ""}


def _number(request: Request, name: str, least: int, most: int) -> int:
    given = request.query_params.get(name, str(least))
    if not (given.isdecimal() and least <= int(given[:20]) <= most):
        raise InputError(f"`{name}` is {quoted(given)}", f"Give a whole number from {least:,} to {most:,}.")
    return int(given)


def _json(value: object) -> Response:
    return Response(orjson.dumps(value), media_type="application/json")
