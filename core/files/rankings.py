"""Tables with a row for each ranked item, such as TREC runs."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import polars as pl

from scoregate.core.errors import InputError, quoted
from scoregate.core.files.columns import names
from scoregate.core.files.faults import Faults
from scoregate.core.files.formats.trec import QRELS
from scoregate.core.files.pairs import pair_columns
from scoregate.core.files.source import Source
from scoregate.core.files.stretches import Stretch, Stretches
from scoregate.core.records.tables import RANKED, Outputs, runs_in

_SYSTEM = ("system system_name run run_id run_name runtag tag", "model model_name method algorithm retriever name")


def ranking_columns(stretch: Stretch) -> dict[str, tuple[str, str]] | None:
    """The columns of a table that has a row for each ranked item; None for output records."""
    table, source = stretch.table, stretch.source
    if table.columns is QRELS:
        cause = "these are judgments, where a run belongs: the rows have 4 fields, not 6"
        raise InputError(cause, "Give the judgments first and the run after.", place=table.place(1))

    def has(field: str) -> bool:
        return bool(source.columns.get(field, names.called(names.RANKED[field], table.columns)))

    # A ranked row may bring its passage along as `text`; any other answer marks a record.
    answers = (names.vocabulary(names.ANSWER) | {"answer"}) - {"text"}
    is_record = names.called([" ".join(answers)], table.columns) or not names.OUTPUT.keys().isdisjoint(source.columns)
    if not source.columns.get("document") and (is_record or not has("document") or not (has("score") or has("rank"))):
        return None
    wanted = pair_columns(table, names.RANKED, source.columns)
    if "score" not in wanted and "rank" not in wanted:
        raise names.no_column_for("score", table.columns)
    return wanted


def as_outputs(rows: pl.DataFrame, stretches: Stretches) -> Outputs:
    """From all the rows of some queries, in one repeat."""
    if stretches.all[0].is_one_of_several:
        _refuse_queries_in_two_files(rows, stretches)
    queries, _ = runs_in(rows["query"])
    if queries.n_unique() < len(queries):
        rows = rows.rechunk()
        groups = rows.with_row_index().group_by("query", maintain_order=True).agg("index")
        queries, rows = groups["query"], rows[groups["index"].explode()]
    if "score" not in rows.columns:
        _refuse_repeated_ranks(rows, stretches)
    key = rows["score"] if "score" in rows.columns else -rows["rank"].cast(pl.Float64)
    # Put together from its columns, since a `select` would copy them all.
    given: dict[str, pl.Series] = {name: rows[name] for name in ("score", "rank", "origin") if name in rows.columns}
    ranked = pl.DataFrame({"case": rows["query"], "item": rows["document"], "key": key} | given)
    absent = {name: pl.lit(None, kind) for name, kind in RANKED.items() if name not in ranked.columns}
    ranked = ranked.with_columns(**absent)[RANKED.names()]
    record = pl.struct("id", ranked=pl.lit(True)).struct.json_encode()
    return Outputs(queries.to_frame("id").with_columns(record=record), ranked, stretches.name)


@contextmanager
def naming_several_systems(runs: Iterable[Source]) -> Iterator[None]:
    """If a run is refused, and its items stand twice only because it holds several systems, the refusal says so."""
    try:
        yield
    except InputError as error:
        for run in (one for one in runs if one.name == error.file):
            _refuse_several_systems(run)
        raise


def _refuse_several_systems(source: Source) -> None:
    found = None
    with suppress(InputError):
        stretch = Stretches.of(source, "outputs").all[0]
        if (columns := names.called(_SYSTEM, stretch.table.columns)) and (wanted := ranking_columns(stretch)):
            wanted = {field: wanted[field] for field in ("query", "document", "rank") if field in wanted}
            frames = stretch.table.frames(wanted | {"system": (columns[0], "")}, Faults(stretch.table.place))
            found = _systems_that_collide(pl.concat(frame.cast(pl.String) for frame in frames))
    if found:
        cause = f"it holds several systems: the column {quoted(columns[0])} has {', '.join(map(quoted, found[:5]))}"
        one = f"`where: {{{columns[0]}: {found[0]}}}`"
        hint = f"Give each as a run of its own. From Python that is {{name: frame}}, and in a file's options {one}."
        raise InputError(cause, hint, source.name)


def _systems_that_collide(rows: pl.DataFrame) -> list[str]:
    """The systems, if they share an item or a rank in some query, and none has an item twice by itself."""

    def repeats(*columns: str) -> bool:
        return bool(rows.select(pl.struct(columns).is_duplicated().any()).item())

    collide = any(repeats("query", field) for field in ("document", "rank") if field in rows.columns)
    systems = rows["system"].drop_nulls().unique(maintain_order=True).to_list()
    return systems if collide and len(systems) > 1 and not repeats("system", "query", "document") else []


def _refuse_repeated_ranks(rows: pl.DataFrame, stretches: Stretches) -> None:
    def why(query: str, rank: int) -> InputError:
        cause = f"query {quoted(query)} has the rank {rank} twice, and there are no scores to order by"
        return InputError(cause, "Number each query's rows 1, 2, 3, or add a `score` column.")

    rises = (pl.col("rank") > pl.col("rank").shift()) | (pl.col("query") != pl.col("query").shift())
    if not rows.select(rises.all()).item():
        repeated = rows.filter(~pl.struct("query", "rank").is_first_distinct())
        Faults(stretches.place).note(repeated.select("row", "query", "rank"), why).refuse()


def _refuse_queries_in_two_files(rows: pl.DataFrame, stretches: Stretches) -> None:
    """Two systems' runs in one folder would otherwise be taken for one long list."""
    ends = rows.group_by("query").agg(first=pl.col("row").min(), last=pl.col("row").max()).sort("last")
    for query, first, last in ends.iter_rows():
        if stretches.file_of(first) != stretches.file_of(last):
            cause = f"the query {quoted(query)} also has rows in {stretches.place(first)}"
            raise InputError(cause, "Keep each query's rows in one file.", place=stretches.place(last))
