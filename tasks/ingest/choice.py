"""Which cases a run scores."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from scoregate.core.errors import InputError
from scoregate.core.records.dataset import Dataset
from scoregate.core.records.digesting import sample_keys
from scoregate.core.records.tables import Cases
from scoregate.core.store.store import Store
from scoregate.reports.cases.failures import failed_cases
from scoregate.suite.slicing import in_split


class CaseChoice(NamedTuple):
    """The split, then the `ids`, then the sample, and last the limit.

    One part cannot tell where a sample or a limit ends. `sample_cut` and `last_row` are found over all parts first.
    """

    split: str | None = None
    limit: int | None = None
    ids: pl.Series | None = None
    sample: int | None = None
    seed: int = 0
    sample_cut: int | None = None
    last_row: int | None = None

    def among(self, cases: Cases) -> Cases:
        cases = self._eligible(cases)
        if self.sample and len(cases):
            keys = sample_keys(cases.ids, self.seed)
            cut = keys.bottom_k(self.sample).max() if self.sample_cut is None else self.sample_cut
            cases = cases.among(cases.ids.filter(keys <= cut))
        within = len(cases) if self.last_row is None else int((cases.table["row"] <= self.last_row).sum())
        return cases.slice(0, min(within, self.limit or within))

    def lowest_keys(self, cases: Cases) -> pl.Series:
        """One more than the sample takes, which shows whether it leaves any case out."""
        return sample_keys(self._eligible(cases).ids, self.seed).sort().head((self.sample or 0) + 1)

    def applied(self, dataset: Dataset) -> Dataset:
        """With only the outputs and judgments of the chosen cases."""
        return dataset.narrowed_to(self.among(dataset.cases))

    def _eligible(self, cases: Cases) -> Cases:
        cases = cases if self.split is None else in_split(cases, self.split)
        return cases if self.ids is None else cases.among(self.ids)


def chosen_ids(cases: Sequence[str] | None, failed_in: str | None, store: Store) -> pl.Series | None:
    """Those of `--case` and `--failed-in` together."""
    if cases is None and failed_in is None:
        return None
    ids = set(cases or ())
    if failed_in is not None:
        ids.update(failed_cases(run := store.open(failed_in))["case"])
        if not ids:
            raise InputError("no case has failed in it", "Leave out --failed-in to score all cases.", run.location)
    return pl.Series("id", sorted(ids), pl.String)
