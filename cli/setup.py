"""The commands that set things up."""

import os
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, BadParameter, Option

from scoregate.cli import options
from scoregate.cli.printing import write, write_json

NOTIFY = "SCOREGATE_NOTIFY"


def _print_version(asked: bool) -> None:
    if asked:
        from scoregate.core.versions import our_version

        write(f"scoregate {our_version()}\n".encode())
        raise typer.Exit


def scoregate(
    version: Annotated[bool, Option("--version", callback=_print_version, is_eager=True, help="Print it.")] = False,
) -> None:
    """Tells whether a search, recommendation, RAG or LLM system got better or worse, and gates its release.

    Example: scoregate init mine && scoregate run mine/suite.yaml
    """


def serve(
    suites: Annotated[list[Path], Argument(metavar="SUITE...", help="The suites to serve.")],
    cron: Annotated[str | None, Option(metavar="'0 2 * * *'", help="The schedule, as a cron line.")] = None,
    timezone: Annotated[str | None, Option(metavar="ZONE", help="The cron line's zone, such as Europe/Oslo.")] = None,
    every: Annotated[str | None, Option(metavar="6h", help="The schedule, as an interval: 90s, 15m, 6h or 1d.")] = None,
    store: options.SuiteStore = None,
    dask: options.Dask = None,
    var: options.Variables = None,
    sample: options.Sample = None,
    port: Annotated[int | None, Option(metavar="N", min=0, max=65535, help="Of the server that it starts.")] = None,
    deadline: Annotated[
        str | None, Option(metavar="2h", help="Stop a run after so long. Default: when the next is due.")
    ] = None,
    keep: Annotated[int | None, Option(metavar="N", min=1, help="After each run, prune its suite to N runs.")] = None,
    notify: Annotated[
        str | None,
        Option(metavar="URL", envvar=NOTIFY, help="A webhook, such as Slack's, to tell of runs that go wrong."),
    ] = None,
) -> None:
    """Serve a scheduled and an on-demand deployment for each suite, and one for replay.

    With no Prefect API configured, it starts a server on loopback and prints the address of its UI.

    Example: scoregate serve suite.yaml --cron '0 2 * * *' --timezone Europe/Oslo
    """
    if every and (cron or timezone):
        raise BadParameter("it cannot go with --cron or --timezone.", param_hint="--every")
    interval, span = options.span(every, "--every"), options.span(deadline, "--deadline")
    os.environ.pop(NOTIFY, None)  # It is a secret, which no suite's code has a use for.
    variables = options.variables(var)
    from scoregate.flows import serve as serving

    serving.serve(
        suites,
        cron=cron,
        timezone=timezone,
        every=interval,
        store=store,
        dask=dask,
        port=port,
        variables=variables,
        deadline=span,
        keep=keep,
        notify=notify,
        sample=sample,
    )


def init(
    folder: Annotated[Path, Argument(metavar="[DIR]", parser=options.local_path, help="Where to put it.")] = Path(),
    kind: Annotated[
        Literal["basic", "rag", "agent"], Option(help="`basic` passes offline. The others have judges.")
    ] = "basic",
    logs: Annotated[
        list[str] | None,
        Option("--from", metavar="LOG", help="A log of Inspect, promptfoo or lm-eval. The first is the baseline."),
    ] = None,
) -> None:
    """Write a small suite with synthetic data and gates, to start from, or one that compares other tools' logs.

    Example: scoregate init mine
    """
    from shlex import quote

    from scoregate.commands.starter import write_starter
    from scoregate.reports.terminal.screen import say

    suite = quote(str(folder / "suite.yaml"))
    if logs:
        if kind != "basic":
            raise BadParameter("it cannot go with --from.", param_hint="--kind")
        from scoregate.commands.starter.from_logs import write_suite_for

        write_suite_for(logs, folder)
        say(f"Wrote a suite and the logs' cases. It has no gates yet. Next: scoregate run {suite} --inline")
        return
    write_starter(folder, kind)
    first = "" if kind == "basic" else f" Its judges need a model: see its first lines, and `scoregate check {suite}`."
    say(f"Wrote a suite and its data.{first} Next: scoregate run {suite} --inline")


def schema() -> None:
    """Print the suite's JSON Schema, for completion in editors.

    Example: scoregate schema > suite.schema.json
    """
    from scoregate.commands.schema import suite_schema

    write_json(suite_schema())
