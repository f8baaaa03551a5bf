"""Which cases are in which slice, split, cluster or sample."""

import polars as pl

from scoregate.core.errors import InputError, quoted
from scoregate.core.records.digesting import sample_keys
from scoregate.core.records.report import Statistics
from scoregate.core.records.tables import MEMBERS, Cases, ids_without
from scoregate.core.stats.roster import Entries
from scoregate.suite.plan import Plan, SliceBy

_MOST_SLICES = 500


def slice_names(members: pl.DataFrame, rule: SliceBy) -> list[str]:
    """Column by column, and by name within each."""
    slices = members.select("column", "slice").unique().sort("column", "slice")
    for column, count in slices.group_by("column", maintain_order=True).len().iter_rows():
        if count > _MOST_SLICES:
            cause = f"the column {quoted(rule.by[column])} has more than {_MOST_SLICES} values, too many to slice by"
            raise InputError(cause, "Slice by a column with fewer.")
    return slices["slice"].to_list()


def entries_of(
    cases: Cases, rule: SliceBy, settings: Statistics, earlier: Cases | None = None, changed: pl.Series | None = None
) -> Entries:
    """`earlier` are those of a baseline's cases that it is compared on."""
    if earlier is None or not settings.paired:
        groups, entries = [cases], Entries.of(cases.ids)
        entries = entries._replace(baseline=None if earlier is None else entries_of(earlier, rule, settings))
    else:
        groups = [cases, earlier.among(ids_without(earlier.ids, cases.ids))]
        entries = Entries.of(cases.ids, groups[1].ids, changed)
        leavers = earlier.among(cases.ids).members(rule.by).join(cases.members(rule.by), on=MEMBERS.names(), how="anti")
        entries = entries._replace(leavers=leavers)
    if column := settings.cluster_by:
        clusters = pl.concat(clusters_of(group, column) for group in groups)
        entries = entries._replace(cases=entries.cases.with_columns(clusters))
    return entries._replace(members=pl.concat(group.members(rule.by) for group in groups))


def clusters_of(cases: Cases, column: str) -> pl.Series:
    """The cases that have nothing in the column make one cluster, since nothing shows that they are independent."""
    return pl.Series("cluster", [min(case.labels(column), default="") for case in cases.shared], pl.String)


def compared_cases(earlier: Cases, own: Cases, plan: Plan) -> Cases:
    """Those of a baseline's cases that a run is held to: the ones that it would have chosen, if it still had them."""
    chosen = earlier if plan.split is None else in_split(earlier, plan.split)
    ids = chosen.ids
    if plan.partial:
        same = own.ids if plan.statistics.paired else ids_without(own.ids, own.reworded_since(earlier))
        ids = ids.filter(ids.is_in(same.implode()) | ids.is_in(plan.absent or []))
    if plan.statistics.paired:
        if plan.sample_cut is not None:
            ids = ids.filter(sample_keys(ids, plan.statistics.seed) <= plan.sample_cut)
        ids = pl.concat([ids, own.ids])
    return earlier.among(ids)


def in_split(cases: Cases, split: str) -> Cases:
    return cases.among(
        pl.Series([case.id for case in cases.with_field("split") if case.split == split], dtype=pl.String)
    )
