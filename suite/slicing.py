"""Which cases are in which slice or split."""

import polars as pl

from scoregate.core.errors import InputError, quoted
from scoregate.core.records.tables import Cases
from scoregate.core.stats.roster import MEMBERS, Entries
from scoregate.suite.plan import SliceBy

_MOST_SLICES = 500


def members_of(cases: Cases, rule: SliceBy) -> pl.DataFrame:
    """A row for each case and slice. A case with nothing in a column is in none of its slices."""
    rows = [
        (case.id, number, f"{column}={label}")
        for number, column in enumerate(rule.by)
        for case in cases.shared
        for label in set(case.labels(column))
    ]
    return pl.DataFrame(rows, MEMBERS, orient="row")


def slice_names(members: pl.DataFrame, rule: SliceBy) -> list[str]:
    """Column by column, and by name within each."""
    slices = members.select("column", "slice").unique().sort("column", "slice")
    for column, count in slices.group_by("column", maintain_order=True).len().iter_rows():
        if count > _MOST_SLICES:
            cause = f"the column {quoted(rule.by[column])} has more than {_MOST_SLICES} values, too many to slice by"
            raise InputError(cause, "Slice by a column with fewer.")
    return slices["slice"].to_list()


def entries_of(
    cases: Cases,
    rule: SliceBy,
    earlier: Cases | None = None,
    changed: pl.Series | None = None,
    split: str | None = None,
) -> Entries:
    """`earlier` are a baseline's cases, of which only those in the split are missed."""
    if earlier is None:
        return Entries.of(cases.ids)._replace(members=members_of(cases, rule))
    removed = earlier.among(earlier.ids.filter(~earlier.ids.is_in(cases.ids.implode())))
    removed = removed if split is None else in_split(removed, split)
    members = pl.concat([members_of(cases, rule), members_of(removed, rule)])
    return Entries.of(cases.ids, removed.ids, changed)._replace(members=members)


def in_split(cases: Cases, split: str) -> Cases:
    return cases.among(
        pl.Series([case.id for case in cases.with_field("split") if case.split == split], dtype=pl.String)
    )
