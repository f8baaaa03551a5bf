"""Which cases are in which slice or split."""

from collections import defaultdict

import polars as pl

from scoregate.core.errors import InputError, quoted
from scoregate.core.records.tables import Cases
from scoregate.core.stats.evidence import Slices
from scoregate.suite.plan import SliceBy

_MOST_SLICES = 500


def slices_of(cases: Cases, rule: SliceBy) -> Slices:
    """Column by column, and by name within each. A case with nothing in a column is in none of its slices."""
    members: dict[str, dict[str, list[str]]] = {column: defaultdict(list) for column in rule.by}
    for case in cases if rule.by else ():
        for column, by_label in members.items():
            for label in set(case.labels(column)):
                by_label[label].append(case.id)
            if len(by_label) > _MOST_SLICES:
                cause = f"the column {quoted(column)} has more than {_MOST_SLICES} values, too many to slice by"
                raise InputError(cause, "Slice by a column with fewer.")
    named = {f"{column}={label}": ids for column, found in members.items() for label, ids in sorted(found.items())}
    return Slices({name: pl.Series(ids, dtype=pl.String) for name, ids in named.items()}, rule.min_cases)


def in_split(cases: Cases, split: str) -> Cases:
    return cases.among(
        pl.Series([case.id for case in cases.with_field("split") if case.split == split], dtype=pl.String)
    )
