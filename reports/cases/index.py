"""All cases of a run, in few enough bytes to be filtered and sorted in memory. Texts stay in the store."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Self

import polars as pl
from msgspec import Struct
from msgspec.structs import fields

from scoregate.core.errors import InputError, quoted
from scoregate.core.store.runs import StoredRun
from scoregate.reports.cases.dossiers import STATES, title_of
from scoregate.reports.cases.scores import scores_of
from scoregate.reports.cases.search import cases_with, words_in
from scoregate.reports.cases.standings import (
    SECOND_SIDE,
    case_metrics,
    listed_cases,
    slice_members,
    standings,
    states,
    totals,
)

_SHOWS = {
    "": pl.lit(True),
    "worse": pl.col("loss") > 0,
    "better": pl.col("win") > 0,
    "failed": pl.col("failed") > 0,
    "missing": pl.col("missing") > 0,
    "changed": pl.col("state").is_not_null(),
}
_SORTS = {
    "": [-pl.col(key).cast(pl.Float64) for key in ("loss", "missing", "shortfall", "win")],
    "gain": [-pl.col("win")],
    "lowest": [-pl.col("shortfall")],
    "highest": [pl.col("measured") == 0, pl.col("shortfall")],
    "id": [pl.col("id")],
}


class Query(Struct, frozen=True):
    """The explorer's controls. The page's script reads them in the same way."""

    search: str = ""
    show: str = ""
    metric: str = ""
    system: str = ""
    slice: str = ""
    cell: str = ""
    sort: str = ""

    @classmethod
    def of(cls, given: Mapping[str, str]) -> Self:
        query = cls(**{one.name: given.get(one.name, "") for one in fields(cls)})
        for value, known in (query.show, _SHOWS), (query.sort, _SORTS):
            if value not in known:
                raise InputError(f"there is no view {quoted(value)}", "Choose one on the page.")
        return query


class CaseIndex:
    """A case goes by its number here, which takes a quarter of the room of its id."""

    def __init__(self, stored: StoredRun) -> None:
        self._stored, self._metrics = stored, case_metrics(stored.report)
        parts: list[tuple[pl.DataFrame, ...]] = []
        for number in stored.inputs.parts:
            parts.append(self._part(number, sum(cases.height for cases, *_ in parts)))
        tables: list[pl.DataFrame] = [pl.concat(pieces) for pieces in zip(*parts, strict=True)]
        self._cases, self._members, self._standing = tables
        self._searched = lru_cache(8)(lambda words: cases_with(stored, words))
        self.find = lru_cache(8)(self._find)

    def __len__(self) -> int:
        return self._cases.height

    def rows(self, ids: pl.Series) -> list[dict[str, Any]]:
        """What the list shows of these cases."""
        cases = ids.to_frame("id").join(self._cases, on="id", maintain_order="left")
        standing = self._standing.filter(pl.col("case").is_in(cases["case"].implode()))
        standing = standing.join(cases.select("case", "id"), on="case").with_columns(case="id")
        scores = scores_of(self._stored.report, ids, self._metrics, standing)
        return [row | {"scores": scores[row["id"]]} for row in cases.select("id", "title", "state").to_dicts()]

    def _find(self, query: Query) -> pl.Series:
        """The ids, in order."""
        cases, standing = self._cases.lazy(), self._standing.lazy()
        if words := words_in(query.search):
            cases = cases.filter(pl.col("id").is_in(self._searched(words).implode()))
        if query.slice:
            cases = cases.join(self._members.lazy().filter(slice=query.slice), on="case", how="semi")
        if query.cell:
            cases = cases.join(standing.filter(_is_in_the_cell(query)), on="case", how="semi")
        sums = totals(standing, self._stored.report, query.metric or None, query.system or None)
        cases = cases.join(sums, on="case", how="left").with_columns(pl.col(pl.Float64, pl.UInt32).fill_null(0))
        order = _SORTS[query.sort or ("gain" if query.show == "better" else "")]
        return cases.filter(_SHOWS[query.show]).sort(*order, "row").select("id").collect().to_series()

    def _part(self, number: int, first: int) -> tuple[pl.DataFrame, ...]:
        run = self._stored.in_memory(self._stored.part(number, systems=()))
        listed, since = listed_cases(run), states(run).filter(pl.col("state").is_in(list(STATES)))
        cases = listed.table.select("id", "row", title=pl.Series(list(map(title_of, listed.shared)), dtype=pl.String))
        cases = cases.join(since.rename({"case": "id"}), on="id", how="left").with_row_index("case", first)

        def numbered(rows: pl.DataFrame) -> pl.DataFrame:
            return rows.rename({"case": "id"}).join(cases.select("id", "case"), on="id").drop("id")

        members = slice_members(listed, run.report).cast({"slice": pl.Categorical()})
        return cases, numbered(members), numbered(standings(run, self._metrics))


def _is_in_the_cell(query: Query) -> pl.Expr:
    if not (sides := re.fullmatch("([0-9]{1,2})-([0-9]{1,2})", query.cell)):
        raise InputError(f"there is no cell {quoted(query.cell)}", "Choose one in a confusion matrix.")
    is_there = pl.col("levels").list.contains(int(sides[1]) + SECOND_SIDE * int(sides[2]))
    return (pl.col("metric") == query.metric) & (pl.col("system") == query.system) & is_there
