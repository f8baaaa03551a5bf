"""The commands for reading runs in a browser, and for labelling their answers."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from scoregate.cli import options

_MOST_CASES = 10_000

Run = Annotated[str | None, Argument(metavar="[RUN]", help="A run's folder or id, a baseline, `latest` or `previous`.")]
RunsStore = Annotated[
    str | None, Option(metavar="PATH|URL", help="The store. Default: that of the run's folder, or ./.scoregate.")
]


def view(
    run: Run = None,
    store: RunsStore = None,
    port: Annotated[int | None, Option(metavar="N", min=0, max=65535, help="0 for any. Default: 7337 if free.")] = None,
    open: Annotated[bool, Option("--open/--no-open", help="Open a browser.")] = True,
) -> None:
    """Serve the store's runs and all their cases to a browser on this machine, and take people's labels.

    Example: scoregate view latest
    """
    from scoregate.commands.view import serve

    serve(run, store, port, open)


def label(
    run: Run = None,
    scorer: Annotated[str | None, Option(metavar="NAME", help="A `labels` or `ranking` scorer of the run.")] = None,
    sample: Annotated[int, Option(metavar="N", min=1, max=_MOST_CASES, help="How many cases, or unjudged pairs.")] = 50,
    out: Annotated[
        Path | None, Option(metavar="FILE", parser=options.local_path, help="The sheet to write, as CSV.")
    ] = None,
    sheet: Annotated[str | None, Option("--import", metavar="FILE", help="A sheet to read labels from.")] = None,
    rater: Annotated[
        str | None, Option(metavar="NAME", help="Who labels it. A new sheet leaves out what they have labelled.")
    ] = None,
    store: RunsStore = None,
) -> None:
    """Write a blind sheet of answers or unjudged pairs for people to label, or read a sheet's labels into the store.

    Example: scoregate label latest --scorer people --sample 50 --out sheet.csv
    """
    if sheet is not None and out is not None:
        raise BadParameter("it cannot go with --out.", param_hint="--import")
    if sheet is not None and not (rater or "").strip():
        raise BadParameter("say whose labels these are, with --rater NAME.", param_hint="--import")
    if sheet is None and (run is None or out is None):
        raise BadParameter("give a RUN and --out FILE to write a sheet, or --import FILE to read one.")
    if out is not None and out.suffix.lower() in (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".parquet", ".tsv"):
        raise BadParameter("the sheet is CSV, which every spreadsheet opens. End its name in .csv.", param_hint="--out")
    from scoregate.commands.label import send_out, take_in
    from scoregate.core.store.store import Store
    from scoregate.reports.terminal.screen import say

    kept = Store.of_run(run, store)
    if run is not None and out is not None:
        say("\n".join(send_out(kept, kept.open(run), scorer, sample, out, rater)))
    else:
        say("\n".join(take_in(kept, str(sheet), str(rater))))
