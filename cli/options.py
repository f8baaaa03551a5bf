"""The arguments and options that several commands share."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from scoregate.core.wording import HOW_TO_GIVE_A_SPAN, span_in


def local_path(given: str | Path) -> Path:
    """As a `Path`, the URL s3://team/sheet.csv would name a folder `s3:` on this machine."""
    if "://" in str(given):
        raise BadParameter("this must be a path on this machine, and not a URL.")
    return Path(given)


SuiteFile = Annotated[
    Path, Argument(metavar="SUITE", parser=local_path, help="The suite: YAML or JSON.", show_default=False)
]
PastRun = Annotated[str, Argument(metavar="RUN", help="A run's folder or id, `latest` or `previous`.")]

Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else, on stdout.")]
SuiteStore = Annotated[
    str | None,
    Option(metavar="PATH|URL", help="Keeps runs, replies and baselines. Default: .scoregate beside the suite."),
]
Store = Annotated[str | None, Option(metavar="PATH|URL", help="The store. Default: ./.scoregate.")]
Dask = Annotated[str | None, Option(metavar="ADDRESS", help="Use this Dask scheduler, and leave it running.")]
Split = Annotated[str | None, Option(metavar="NAME", help="Only the cases of this split.")]
Limit = Annotated[int | None, Option(metavar="N", min=1, help="Only the first N cases.")]
Cases = Annotated[list[str] | None, Option("--case", metavar="ID", help="Only this case. Give it once for each.")]
FailedIn = Annotated[str | None, Option(metavar="RUN", help="Only the cases that failed in that run.")]
Sample = Annotated[int | None, Option(metavar="N", min=1, help="Only N cases, drawn by their ids.")]
Variables = Annotated[list[str] | None, Option("--var", metavar="NAME=VALUE", help="Fills ${NAME} in the suite.")]


def variables(assignments: list[str] | None) -> dict[str, str]:
    if any(not assignment.partition("=")[0] or "=" not in assignment for assignment in assignments or ()):
        raise BadParameter("write NAME=VALUE.", param_hint="--var")
    return dict(assignment.split("=", 1) for assignment in assignments or ())


def span(text: str | None, option: str, *, needs_unit: bool = False) -> timedelta | None:
    if text is not None and (span_in(text) is None or (needs_unit and text.strip().isdecimal())):
        raise BadParameter(HOW_TO_GIVE_A_SPAN, param_hint=option)
    return None if text is None else span_in(text)
