"""All cases in play, in the order of their ids, and the slices that they are in."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from scoregate.core.records.measures import MEASURES
from scoregate.core.records.tables import MEMBERS, ids_without
from scoregate.core.stats.sample import Mask, Whole

ENTRY_TABLES = ("entries", "members", "leavers", "baseline-entries", "baseline-members")

_NOWHERE: Whole = np.zeros(0, np.uint32)


class Entries(NamedTuple):
    """What some cases add to the roster.

    A case that is not the run's own is one that only a recorded baseline has. A changed case is no longer the one that
    the baseline answered. `cases` may have a column `cluster`. `leavers` names the slices that cases were in then, and
    are not now. Where the sides are not paired, an id means nothing across them, so a recorded `baseline` has entries
    of its own.
    """

    cases: pl.DataFrame
    members: pl.DataFrame = MEMBERS.to_frame()
    leavers: pl.DataFrame = MEMBERS.to_frame()
    baseline: "Entries | None" = None

    def tables(self) -> dict[str, pl.DataFrame]:
        return dict(zip(ENTRY_TABLES, (*self[:3], *(self.baseline or ())[:2]), strict=False))

    @classmethod
    def in_tables(cls, tables: Mapping[str, pl.DataFrame]) -> "Entries":
        cases, members, leavers, *theirs = (tables[name] for name in ENTRY_TABLES if name in tables)
        return cls(cases, members, leavers, cls(theirs[0], theirs[1]) if theirs else None)

    @classmethod
    def of(cls, own: pl.Series, earlier: pl.Series | None = None, changed: pl.Series | None = None) -> "Entries":
        removed = own.clear() if earlier is None else ids_without(earlier, own)
        ids = pl.concat([own.rename("case"), removed.rename("case")])
        is_changed = np.zeros(len(ids), bool) if changed is None else ids.is_in(changed.implode())
        return cls(pl.DataFrame({"case": ids, "is_own": np.arange(len(ids)) < len(own), "is_changed": is_changed}))


class Roster:
    def __init__(self, entries: Sequence[Entries], min_cases: int = 1) -> None:
        entered = pl.concat(one.cases for one in entries)
        cases = entered.with_row_index("row").sort("case").with_row_index()
        self.ids, self.min_cases = cases["case"], min_cases
        self.changed: Mask = cases["is_changed"].to_numpy()
        self.own_cases = int(cases["is_own"].sum())
        self.clusters: Whole | None = cases["cluster"].rank("dense").to_numpy() if "cluster" in cases.columns else None
        apart = [one.baseline for one in entries if one.baseline]
        self.of_baseline: Roster = Roster(apart, min_cases) if apart else self
        self._places = cases.select("case", "index")
        # A first guess for `placed`, which is right for one system in one repeat.
        self._last_keys = entered.select("case", repeat=pl.lit(1, MEASURES["repeat"]))
        self._last_order = cases.select("row", "index")

        self._memberships = pl.concat(one.members for one in entries)
        self._members = _places_by_slice(self._memberships, cases)
        self._leavers = _places_by_slice(pl.concat(one.leavers for one in entries), cases)
        is_own = cases["is_own"].to_numpy()
        self.sizes = {name: own for name, places in self._members.items() if (own := int(is_own[places].sum()))}
        """How many of the run's own cases each slice has."""
        self.slices = {name: places for name, places in self._members.items() if name in self.sizes}
        """A case that has been removed since a recorded baseline still counts against the slice that it was in."""
        self.former_slices = list(self._members | self._leavers)
        """With those that only a recorded baseline's cases were in."""

    @cached_property
    def columns(self) -> dict[str, int]:
        """The one that makes each slice, by its place in the suite."""
        return dict(self._memberships.select("slice", "column").unique().iter_rows())

    def places_in(self, scope: str) -> Whole:
        """A gate may name a slice in which the run has chosen no case."""
        return self.slices.get(scope, _NOWHERE)

    def compared_in(self, scope: str) -> tuple[Whole, Mask]:
        """The places of the cases that are or were in a slice, and which of them have changed or have left it."""
        places, leavers = self._members.get(scope, _NOWHERE), self._leavers.get(scope)
        if leavers is None:
            return places, self.changed[places]
        places = np.union1d(places, leavers)
        return places, self.changed[places] | np.isin(places, leavers)

    def placed(self, measures: pl.DataFrame) -> pl.DataFrame:
        """The rows in the roster's order, each with its case's place as `index`."""
        keys = measures.select("case", "repeat")
        # Most metrics have their rows in one order, which is then looked up once.
        if not keys.equals(self._last_keys):
            found = keys.with_row_index("row").join(self._places, on="case")
            self._last_keys, self._last_order = keys, found.sort("index", "repeat").select("row", "index")
        rows, places = self._last_order
        return measures.drop("metric", "case", "passed", "detail", strict=False)[rows].with_columns(places)


def _places_by_slice(members: pl.DataFrame, cases: pl.DataFrame) -> dict[str, Whole]:
    if members.is_empty():
        return {}
    members = members.join(cases, on="case").sort("column", "slice", "index")
    groups = members.group_by("slice", maintain_order=True).len()
    return dict(
        zip(groups["slice"], np.split(members["index"].to_numpy(), groups["len"].cum_sum().to_list()), strict=False)
    )
