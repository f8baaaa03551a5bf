"""What one part's inputs tell, in few enough bytes for one process to hear all parts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import polars as pl

from scoregate.core.errors import InputError, quoted
from scoregate.core.files.logs.log import ONLY_NAMED
from scoregate.core.files.siblings import InnerKey
from scoregate.core.records.dataset import Dataset
from scoregate.core.records.tables import Cases, parsed
from scoregate.scorers.base import InputPart
from scoregate.scorers.doubts import Doubt
from scoregate.suite.plan import Plan
from scoregate.suite.slicing import in_split
from scoregate.suite.warnings import doubts_about_outputs, doubts_about_the_scope, unread_gold
from scoregate.systems.answers import Wanted
from scoregate.tasks.ingest.copied_gold import Likeness, likenesses
from scoregate.tasks.ingest.joins import Match
from scoregate.tasks.ingest.short_rows import Blanks, blanks_in
from scoregate.tasks.ingest.sources import Sources
from scoregate.tasks.ingest.stale_outputs import Echo, echoes

_WANTED = ("tool_calls", "columns")
_UNREAD_HINT = (
    "A scorer reads tool calls, so give the messages in a common library's form, or list them "
    "all in `tool_calls` and leave the rest out, as with `columns: {messages: null}`."
)


@dataclass
class Survey:
    cases: int
    """How many are chosen."""
    ranked_rows: int
    matches: list[Match]
    splits: set[str]
    sources: pl.DataFrame
    slices: pl.DataFrame
    inner_keys: set[InnerKey]
    held_out: pl.Series
    """The digests of all `final_test` cases."""
    scores_held_out: bool
    digests: tuple[pl.Series, pl.Series] | None
    """Those of all cases and of the chosen ones, where the suite is `frozen`."""
    blanks: list[Blanks]
    echoes: list[Echo]
    named: list[str] = field(default_factory=list)
    """Those that it has of the cases that were asked for by id."""
    without_cluster: int = 0
    only_named: int = 0
    wanted: Wanted = field(default_factory=Wanted)
    unread: InputError | None = None
    refusals: dict[str, InputError] = field(default_factory=dict)
    doubts: dict[str, list[Doubt]] = field(default_factory=dict)
    """Both by scorer."""
    notes: list[dict[str, pl.DataFrame]] = field(default_factory=list)
    """The scorers' notes on the chosen cases, and then on those of a baseline that keeps its own."""
    about_files: list[Doubt] = field(default_factory=list)
    likenesses: list[Likeness] = field(default_factory=list)


def survey(part: InputPart, matches: list[Match], sources: Sources, plan: Plan, is_frozen: bool) -> Survey:
    cases, chosen, scorers = part.as_read.cases, part.chosen, plan.scorers
    held_out = in_split(cases, "final_test")
    found = Survey(
        cases=len(chosen.cases),
        ranked_rows=sum(batch.outputs.ranked.height for batch in chosen.batches()),
        matches=matches,
        splits={str(case.split) for case in cases.with_field("split")},
        sources=_sources(cases),
        slices=cases.members(plan.slices.by).select("column", "slice").unique(),
        inner_keys=sources.inner_keys(plan.case_columns, cases),
        held_out=held_out.digests,
        scores_held_out=bool(len(held_out) and held_out.ids.is_in(chosen.cases.ids.implode()).any()),
        digests=(cases.digests, chosen.cases.digests) if is_frozen else None,
        blanks=blanks_in(part.as_read, sources.shared_file, plan),
        echoes=list(echoes(part.as_read, chosen.cases.ids)),
        notes=[notes_on(chosen.cases, plan)],
        only_named=int(chosen.cases.table["record"].str.contains(f'"{ONLY_NAMED}":true', literal=True).sum()),
        unread=next(_unread_calls(part.as_read), None),
    )
    if column := plan.statistics.cluster_by:
        found.without_cluster = _without_cluster(chosen.cases, column)
    for name, scorer in scorers.items():
        try:
            found.doubts[name] = [*scorer.inspect(name, part, scorers), *doubts_about_the_scope(name, scorer, cases)]
        except InputError as refusal:
            found.refusals[name] = refusal
    if not found.refusals:
        found.wanted = Wanted(*(any(one.reads(field, cases) for one in scorers.values()) for field in _WANTED))
        found.about_files = list(doubts_about_outputs(part.as_read, scorers))
    if any(scorer.reads_reference for scorer in scorers.values()):
        found.about_files += unread_gold(chosen.cases)
        # A log may well give the cases and be the baseline, and a perfect baseline passes no candidate.
        found.likenesses = list(likenesses(part.as_read, sources.like_the_cases(apart_from=plan.baseline)))
    return found


def notes_on(cases: Cases, plan: Plan) -> dict[str, pl.DataFrame]:
    notes = {name: scorer.notes(cases, plan.statistics.seed) for name, scorer in plan.scorers.items()}
    return {name: one for name, one in notes.items() if one is not None}


def refuse_shared_sources(surveys: Sequence[Survey], file: str) -> None:
    firsts = pl.concat(one.sources for one in surveys).sort("row")
    leaks = firsts.with_columns(first=pl.col("split").first().over("source")).filter(pl.col("split") != pl.col("first"))
    for source, split, case, _, first in leaks.head(1).iter_rows():
        cause = f"the source {quoted(source)} is in both {first} and {split}, so one leaks"
        raise InputError(cause, "Keep all cases of a source in one split.", file, f"case {quoted(case)}")


def _sources(cases: Cases) -> pl.DataFrame:
    """The first case of each source in each split."""
    rows = [(case.source, case.split, case.id) for case in cases.with_field("source") if case.split]
    firsts = pl.DataFrame(rows, dict.fromkeys(("source", "split", "id"), pl.String), orient="row")
    return firsts.unique(("source", "split"), keep="first").join(cases.table.select("id", "row"), on="id")


def _without_cluster(cases: Cases, column: str) -> int:
    counts = {case.id: len(set(case.labels(column))) for case in cases.shared}
    for case in (case for case, count in counts.items() if count > 1):
        cause = f"it has several values in {quoted(column)}, and a case can be in only one cluster"
        raise InputError(cause, "For `cluster_by`, name a column with one value.", cases.file, f"case {quoted(case)}")
    return list(counts.values()).count(0)


def _unread_calls(dataset: Dataset) -> Iterator[InputError]:
    for outputs in (batch.outputs for batch in dataset.batches()):
        for record in parsed(outputs.table.filter(pl.col("record").str.contains('"unread_place":', literal=True))):
            if "unread_place" in record:
                yield InputError(record["unread"], _UNREAD_HINT, outputs.file, record["unread_place"])
