"""What every scorer is: a frozen model whose fields are its options, its schema, its docs and its identity."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import polars as pl
from pydantic import Field

from scoregate.core.digests import digest
from scoregate.core.options import Options
from scoregate.core.records.case import Case
from scoregate.core.records.dataset import Batch, Dataset
from scoregate.core.records.measures import Metric

Scorers = Mapping[str, "Scorer"]


@dataclass(frozen=True)
class Setting:
    """What a scorer may look at when the suite is loaded. A live system has no outputs yet: its list is empty."""

    folder: Path
    scorers: Scorers
    as_read: Dataset
    """Everything in the files, before `--split` and `--limit`, and with the rows that match no case."""
    dataset: Dataset
    """What the run will score."""


class Scorer(Options, ABC):
    """Declares its metrics, and gives one row for each metric and case. It never sees a case outside `only`."""

    type: str
    only: str | None = Field(
        None, pattern=r"^[^=]+=", description="`column=value`: other cases are excluded as `out_of_scope`."
    )

    revision: ClassVar[int] = 1
    """Raised whenever a release changes this scorer's scores, so that old baselines are not compared with new runs."""
    operational: ClassVar[frozenset[str]] = frozenset()
    """The fields that cannot change a score, and so stay out of the digest."""
    runs_user_code: ClassVar[bool] = False
    """Replay takes the kept scores of such a scorer, and a case that kills its worker is blamed on it."""

    @abstractmethod
    def metrics(self, name: str, scorers: Scorers) -> list[Metric]:
        """Every metric that this scorer can report, in the report's order."""

    def resolve(self, name: str, setting: Setting) -> Self:
        """Refuses inputs that cannot be scored, and returns the scorer with what it learnt from them."""
        return self

    def measure(self, name: str, batch: Batch) -> list[pl.DataFrame]:
        """The rows for one batch, on a worker. They must not depend on which other cases are in it."""
        return []

    def derive(self, name: str, measures: pl.DataFrame, scorers: Scorers) -> list[pl.DataFrame]:
        """Further rows, made from those of all systems, repeats and scorers once they are in."""
        return []

    def attachments(self, name: str, dataset: Dataset, scorers: Scorers) -> dict[str, bytes]:
        """Files for people, by their path in the run folder."""
        return {}

    def sources(self, scorers: Scorers) -> list[str]:
        """The scorers whose scores this one's metrics are made from. It is opaque if one of them is."""
        return []

    @property
    def opaque(self) -> bool:
        """Whether its rules can change with nothing in its digest to show it."""
        return False

    def config(self, scorers: Scorers) -> dict[str, Any]:
        """The settings that can change a score, defaults included."""
        return self.model_dump(mode="json", exclude=set(self.operational))

    def digest(self, scorers: Scorers) -> str:
        # An option that is not set is left out, so that a later release can add options without voiding baselines.
        config = {key: value for key, value in self.config(scorers).items() if value is not None}
        return digest("scoregate.scorer/1", {"config": config, "revision": self.revision})

    def in_scope(self, case: Case) -> bool:
        if self.only is None:
            return True
        column, _, value = self.only.partition("=")
        return value.strip() in case.labels(column.strip())

    def scoped(self, batch: Batch) -> Batch:
        if self.only is None:
            return batch
        return batch.among(pl.Series([case.id for case, _ in batch.pairs if self.in_scope(case)], dtype=pl.String))
