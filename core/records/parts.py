"""Cuts a dataset into stretches of cases, at a cost that grows with the stretch and not with the whole."""

from dataclasses import replace

import numpy as np
import polars as pl

from scoregate.core.records.dataset import Dataset


class Parts:
    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        places = dataset.cases.ids.to_frame("value").with_row_index("place")
        self._judgments = _ByCase(dataset.cases.judgments, "case", places)
        self._systems = {
            name: [(one, _ByCase(one.table, "id", places), _ByCase(one.ranked, "case", places)) for one in repeats]
            for name, repeats in dataset.systems.items()
        }

    def between(self, start: int, stop: int) -> Dataset:
        """Those cases, with their judgments, their outputs and the documents that these name."""
        whole = self._dataset
        cases = replace(
            whole.cases, table=whole.cases.table[start:stop], judgments=self._judgments.between(start, stop)
        )
        systems = {
            name: [
                replace(outputs, table=table.between(start, stop), ranked=ranked.between(start, stop))
                for outputs, table, ranked in repeats
            ]
            for name, repeats in self._systems.items()
        }
        return Dataset(cases, systems, whole.documents).without_unused_documents()


class _ByCase:
    """A table's runs of rows with one case, in the order of the cases."""

    def __init__(self, table: pl.DataFrame, column: str, places: pl.DataFrame) -> None:
        runs = table[column].rle().struct.unnest().with_columns(first=pl.col("len").cum_sum() - pl.col("len"))
        self._table, self._runs = (
            table,
            runs.join(places, on="value").select("place", "first", "len").sort("place", "first"),
        )

    def between(self, start: int, stop: int) -> pl.DataFrame:
        low, high = self._runs["place"].to_numpy().searchsorted([start, stop])
        firsts, lengths = (self._runs[name][low:high].to_numpy().astype(np.int64) for name in ("first", "len"))
        shifts = firsts - (np.cumsum(lengths) - lengths)
        if not len(shifts) or not np.ptp(shifts):
            return self._table.slice(int(shifts[0]) if len(shifts) else 0, int(lengths.sum()))
        return self._table[pl.Series(np.repeat(shifts, lengths) + np.arange(lengths.sum()))]
