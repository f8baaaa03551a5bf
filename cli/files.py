"""The commands that need files but no suite."""

import os
from math import isfinite
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import orjson
from typer import Argument, BadParameter, Exit, Option

from scoregate.cli import options
from scoregate.cli.importing import importing
from scoregate.cli.printing import finish, write, write_json

if TYPE_CHECKING:
    from scoregate.core.files import Source

_POLARS_ALLOCATOR = "_RJEM_MALLOC_CONF"
_WITH_OPTIONS = '{"path": "run.csv", "decimal": ","}'


def rank(
    judgments: Annotated[str, Argument(metavar="JUDGMENTS", help="Relevance judgments, such as TREC qrels.")],
    runs: Annotated[list[str], Argument(metavar="RUN...", help="Rankings. Further ones are compared with the first.")],
    metric: Annotated[
        list[str] | None,
        Option(
            "--metric", "-m", metavar="NAME", help="Repeatable. Default: ndcg@10, mrr, map, precision@10, recall@100."
        ),
    ] = None,
    convention: Annotated[Literal["trec", "judged", "complete"], Option(help="How unjudged items count.")] = "trec",
    relevant_at_least: Annotated[float, Option(metavar="GRADE", min=0, help="The lowest relevant grade.")] = 1,
    gain: Annotated[Literal["linear", "exponential"], Option(help="nDCG's gain: g, or 2^g - 1.")] = "linear",
    ties: Annotated[Literal["id_desc", "id_asc", "given"], Option(help="The order of equal scores.")] = "id_desc",
    missing: Annotated[Literal["zero", "exclude", "refuse"] | None, Option(help="For a query with no list.")] = None,
    duplicates: Annotated[
        Literal["keep_first", "exclude", "refuse"] | None, Option(help="For a list that holds an id twice.")
    ] = None,
    depth: Annotated[int | None, Option(metavar="N", min=1, help="Cut each list first, as trec_eval -M.")] = None,
    exclude: Annotated[
        str | None, Option(metavar="FILE", help="Pairs of query and item to take out of the lists, before any cut.")
    ] = None,
    queries: Annotated[
        str | None, Option(metavar="FILE", help="The queries to score. Default: the judged ones.")
    ] = None,
    documents: Annotated[
        str | None, Option(metavar="FILE", help="All documents, for `complete` or a sheet to judge.")
    ] = None,
    trace: Annotated[str | None, Option(metavar="DIR", help="Write every returned and missed document here.")] = None,
    out: Annotated[
        str | None, Option(metavar="DIR", help="Keep the run here, for `table`, `view` and the like.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier run in that folder.")] = False,
    format: Annotated[Literal["terminal", "trec_eval"], Option(help="How to print the result.")] = "terminal",
    per_case: Annotated[bool, Option("--per-case", help="Also print each query's values.")] = False,
    json: options.Json = False,
) -> None:
    """Ranking metrics for TREC runs and the like, in one process.

    A file that needs options is given as JSON: '{"path": "run.csv", "columns": {"score": "bm25"}}'

    Example: scoregate rank qrels.txt bm25.run dense.run -m ndcg@10 -m recall@100
    """
    if json and format != "terminal":
        raise BadParameter("it cannot go with --json.", param_hint="--format")
    _configure_polars()
    with importing():
        from scoregate.commands import rank as ranking

    scorer = ranking.ranking_scorer(
        metrics=metric,
        convention=convention,
        relevant_at_least=relevant_at_least,
        gain=gain,
        ties=ties,
        missing=missing,
        duplicates=duplicates,
        depth=depth,
        exclude=_source(exclude) if exclude else None,
    )
    systems = ranking.named_after_files([_source(run) for run in runs], for_a_table=out is not None)
    manifests = (_source(given) if given else None for given in (queries, documents))
    inputs = ranking.Inputs(_source(judgments), systems, *manifests)
    run = ranking.rank(inputs, scorer, trace, out, overwrite, figures_only=not json)
    if format == "trec_eval":
        from scoregate.reports.trec_eval import render_trec_eval

        write(render_trec_eval(run, scorer.asked, per_case).encode())
        raise Exit(run.report.exit_code)
    if per_case and json:
        write_json(run.report.model_dump(mode="json") | {"per_case": ranking.values_by_case(run)})
        raise Exit(run.report.exit_code)
    if per_case:
        from scoregate.reports.terminal.cases import print_cases

        print_cases(run)
    finish(run.report, json, out and f"The run is kept in {run.location}")


def agree(
    first: Annotated[str, Argument(metavar="LABELS", help="The reference labels, in any form that judgments take.")],
    others: Annotated[list[str], Argument(metavar="LABELS...", help="The labels to hold against them.")],
    levels: Annotated[
        str | None, Option(metavar="0,1,2,3", help="The scale. Default: the first file's labels.")
    ] = None,
    model: Annotated[bool, Option("--model", help="A model made some of the labels: report under model/.")] = False,
    json: options.Json = False,
) -> None:
    """Agreement of each further label file with the first, joined by query and document.

    Example: scoregate agree people.qrels judge.qrels --levels 0,1,2,3 --model
    """
    scale = None if levels is None else _scale(levels)
    from scoregate.commands import agree as agreeing
    from scoregate.commands.rank import named_after_files

    systems = named_after_files([_source(other) for other in others])
    finish(agreeing.agree(_source(first), systems, scale, model).report, json)


def _configure_polars() -> None:
    """Before it is imported, and only where no user's code runs, since that would inherit the setting."""
    # With an arena for each of Polars' threads, the memory that one has freed is of no use to the next.
    arenas = f"narenas:{max((os.cpu_count() or 1) // 2, 1)}"
    os.environ[_POLARS_ALLOCATOR] = ",".join(filter(None, (arenas, os.environ.get(_POLARS_ALLOCATOR))))


def _source(argument: str) -> "Source":
    """A path, or a file's options as JSON, for the file that is ambiguous without them."""
    from scoregate.core.files import Source
    from scoregate.suite.mistakes import Locator

    if not argument.startswith("{") or Path(argument).exists():
        return Source.of(argument)
    try:
        return Locator(argument).validated(Source, orjson.loads(argument))
    except orjson.JSONDecodeError:
        raise BadParameter(f"{argument} is neither a file nor JSON such as {_WITH_OPTIONS}.") from None


def _scale(levels: str) -> list[float]:
    try:
        scale = [float(level) for level in levels.split(",")]
    except ValueError:
        scale = []
    if len(scale) < 2 or len(set(scale)) < len(scale) or not all(map(isfinite, scale)):
        raise BadParameter("give two or more different numbers, lowest first, as in 0,1,2,3.", param_hint="--levels")
    return scale
