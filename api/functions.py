"""The commands, as Python functions. Refused input raises `InputError`, and a broken run `RunError`."""

from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Literal

from msgspec.structs import replace

from scoregate.core.errors import InputError, NotReproduced, quoted
from scoregate.core.files import Source
from scoregate.core.progress import Progress, log
from scoregate.core.records.verdict import Unscored, Verdict
from scoregate.core.stopping import Stopper, deadline_in
from scoregate.result import Report, report_of

Location = str | PathLike[str]


def run(
    suite: Location | Mapping[str, Any],
    *,
    out: Location | None = None,
    overwrite: bool = False,
    store: Location | None = None,
    inline: bool = False,
    offline: bool = False,
    workers: int | None = None,
    dask: str | None = None,
    shard_size: int | None = None,
    resume: bool = False,
    split: str | None = None,
    limit: int | None = None,
    vars: Mapping[str, object] | None = None,
    deadline: str | float | timedelta | None = None,
    cases: str | Iterable[str | int] | None = None,
    failed_in: Location | Report | None = None,
    sample: int | None = None,
    outputs_from: Location | Report | None = None,
) -> Report:
    """`scoregate run`. A failed gate is no error: read the report's `verdict`.

    In a suite given as a dict, records or a data frame may stand for a file, and a function for "module:name".
    """
    from scoregate.commands.run import run_suite
    from scoregate.tasks.load import RunRequest

    given = suite if isinstance(suite, Mapping) else Path(suite)
    variables = {name: str(value) for name, value in (vars or {}).items()}
    request = RunRequest(
        given, _text(out), overwrite, _text(store), offline, shard_size, resume, split, limit, variables
    )
    ids = None if cases is None else list(map(str, [cases] if isinstance(cases, str) else cases))
    request = replace(request, cases=ids, failed_in=_run(failed_in), sample=sample, outputs_from=_run(outputs_from))
    stopper = Stopper(deadline_in(deadline))
    stored = run_suite(request, inline=inline, workers=workers, dask=dask, progress=Progress(), stopper=stopper)
    return report_of(stored.report, stored.packed_measures(), stored.location)


def rank(
    judgments: Any,
    runs: Any,
    *,
    metrics: Any = None,
    convention: Literal["trec", "judged", "complete"] = "trec",
    relevant_at_least: float = 1,
    gain: Literal["linear", "exponential"] = "linear",
    ties: Literal["id_desc", "id_asc", "given"] = "id_desc",
    missing: Literal["zero", "exclude", "refuse"] | None = None,
    duplicates: Literal["keep_first", "exclude", "refuse"] | None = None,
    queries: Any = None,
    documents: Any = None,
    trace: Location | None = None,
    depth: int | None = None,
    exclude: Any = None,
    out: Location | None = None,
    overwrite: bool = False,
) -> Report:
    """`scoregate rank`. Each input is a path, a data frame, records, or a dict of query to document to number.

    `runs` is one run, a list of them, or a dict of name to run. Further runs are compared with the first.
    `{"data": frame, "columns": …}` gives options to data. `metrics` are names, or measures of ir_measures.
    """
    from scoregate.commands import rank as ranking

    options = {"metrics": metrics, "convention": convention, "relevant_at_least": relevant_at_least, "gain": gain}
    options |= {"ties": ties, "missing": missing, "duplicates": duplicates, "depth": depth, "exclude": exclude}
    if isinstance(runs, Mapping) and not _has_options(runs) and all(map(_is_a_whole_run, runs.values())):
        systems = {str(name): _source(one) for name, one in runs.items()}
    else:
        several = isinstance(runs, list | tuple) and all(map(_is_a_whole_run, runs))
        systems = ranking.named_after_files([_source(one) for one in (runs if several else [runs])], out is not None)
    if not systems:
        raise InputError("`runs` is empty", "Give at least one run.")
    manifests = (None if given is None else _source(given) for given in (queries, documents))
    inputs = ranking.Inputs(_source(judgments), systems, *manifests)
    ranked = ranking.rank(inputs, ranking.ranking_scorer(**options), _text(trace), _text(out), overwrite)
    return report_of(ranked.report, [ranked.measures], ranked.location or None)


def replay(run: Location, *, rescore: bool = False, expect: str | None = None, store: Location | None = None) -> Report:
    """`scoregate replay`. Returns the recomputed report, or raises `NotReproduced` with the differences."""
    from scoregate.tasks import replay as replaying
    from scoregate.tasks.engine import Inline

    kept = replaying.open_for_replay(fspath(run), _text(store), rescore=rescore, expect=expect)
    replayed = replaying.replay(kept, Inline(), Progress(), with_measures=True)
    for correction in replayed.corrections_in_words():
        log.warning("%s", correction)
    if replayed.report is None or replayed.differences:
        raise NotReproduced(replayed.differences)
    return report_of(replayed.report, replayed.measures, str(kept.folder))


def grader(type: str | Callable[[str], Any], /, **options: Any) -> Callable[..., Verdict | Unscored]:
    """A built-in grader as a function of a string: `grader("exact", expected="blue")("BLUE").passed`.

    In place of a type, a function of a string may return a bool, a number from 0 to 1, a `Verdict` or `Unscored`.
    Its options are `threshold`, `severity` and `grader_id`.
    """
    from scoregate.scorers.graders.base import Grader
    from scoregate.scorers.pluggable.lifted import Lifted, Lifting
    from scoregate.scorers.registry import scorer_class
    from scoregate.suite.mistakes import Locator

    if callable(type):
        return Lifted(type, Locator().validated(Lifting, options))
    kind = scorer_class(type)
    if not issubclass(kind, Grader):
        raise InputError(f"{quoted(type)} is no grader of single answers", "Use it in a suite.")
    return Locator().validated(kind, options)


def _text(location: Location | None) -> str | None:
    return None if location is None else fspath(location)


def _run(given: Location | Report | None) -> str | None:
    if isinstance(given, Report) and given.folder is None:
        raise InputError("that report has no run folder", "Give the report of `run`, or a run's folder or id.")
    return given.folder if isinstance(given, Report) else _text(given)


def _source(given: Any) -> Source:
    from scoregate.suite.mistakes import Locator

    with Locator().explained(given):
        return Source.of(given)


def _has_options(given: Mapping[Any, Any]) -> bool:
    return "path" in given or (len(given) > 1 and Source.is_data_with_options(given))


def _is_a_whole_run(given: Any) -> bool:
    """As against one query's list or scores, or one record."""
    if isinstance(given, Mapping):
        by_query = (isinstance(one, Mapping | list) or _is_an_array(one) for one in given.values())
        return _has_options(given) or (bool(given) and all(by_query))
    if isinstance(given, list | tuple):
        fields = (one if isinstance(one, Mapping) else getattr(one, "_fields", ()) for one in given)
        return bool(given) and all(set(names) - {"id", "score", "origin"} for names in fields)
    return not _is_an_array(given)


def _is_an_array(given: Any) -> bool:
    return getattr(given, "ndim", None) == 1
