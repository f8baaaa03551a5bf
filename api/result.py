"""The report that the Python functions return."""

from collections.abc import Sequence

import polars as pl
from pydantic import PrivateAttr

from scoregate.core.records import report

_METRICS = pl.Schema(
    {"system": pl.String, "metric": pl.String}
    | dict.fromkeys(("value", "low", "high"), pl.Float64)
    | {"cases": pl.Int64, "excluded": pl.Int64, "unknown": pl.String}
    | {"delta": pl.Float64, "p": pl.Float64, "versus_baseline": pl.String}
)


class Report(report.Report):
    """`report.json` as typed attributes, as in `report.systems["next"].metrics["coverage"].value`, and as frames."""

    _measures: Sequence[pl.DataFrame | bytes] = PrivateAttr()
    _folder: str | None = PrivateAttr()

    @property
    def metrics(self) -> pl.DataFrame:
        """A row for each system and metric."""
        rows = []
        for name, system in self.systems.items():
            for metric, one in system.metrics.items():
                figures = (
                    one.value,
                    *(one.interval or (None, None)),
                    one.cases,
                    sum(one.excluded.values()),
                    one.unknown,
                )
                versus = system.versus_baseline.get(metric)
                rows.append(
                    (name, metric, *figures, *((versus.delta, versus.p, versus.verdict) if versus else [None] * 3))
                )
        return pl.DataFrame(rows, _METRICS, orient="row")

    @property
    def measures(self) -> pl.DataFrame:
        """A row for each system, repeat, case and metric: `measures.parquet`, with each row's `value`."""
        parts = (pl.read_parquet(part) if isinstance(part, bytes) else part for part in self._measures)
        plain = pl.concat(parts).cast({pl.Categorical: pl.String})
        return plain.with_columns(value=pl.col("numerator") / pl.col("denominator"))

    @property
    def folder(self) -> str | None:
        """The run folder's path or URL. `rank` writes one only with `out`."""
        return self._folder

    def __eq__(self, other: object) -> bool:
        return isinstance(other, report.Report) and self.to_json() == other.to_json()

    def __repr__(self) -> str:
        return f"<Report {self.suite!r}: {self.verdict}, {self.cases} cases, systems {list(self.systems)}>"

    def __str__(self) -> str:
        from scoregate.reports.markdown import render_markdown

        return render_markdown(self)

    def _repr_html_(self) -> str:
        from scoregate.reports.html import render_notebook

        return render_notebook(self)


def report_of(plain: report.Report, measures: Sequence[pl.DataFrame | bytes], folder: str | None = None) -> Report:
    """A stored run's `measures` come as Parquet, which is small, and still there when the folder has gone."""
    public = Report.model_construct(**dict(plain))
    public._measures, public._folder = measures, folder
    return public
