"""What every scorer is: a frozen model whose fields are its options, its schema, its docs and its identity."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import polars as pl
from msgspec import Struct
from pydantic import Field

from scoregate.core.digests import digest
from scoregate.core.options import Options
from scoregate.core.records.case import Case
from scoregate.core.records.dataset import Batch, Dataset
from scoregate.core.records.measures import Metric
from scoregate.core.records.report import Summary
from scoregate.core.records.tables import Cases, Catalogue
from scoregate.core.store.folder import Folder
from scoregate.scorers.doubts import Doubt

if TYPE_CHECKING:
    from scoregate.core.store.store import Store

Scorers = Mapping[str, "Scorer"]


class LoadContext(Struct, frozen=True):
    """What a scorer may look at when the suite is loaded."""

    folder: Path
    scorers: Scorers
    dataset: Callable[[], Dataset]
    """All that the run will score. Only for a scorer that `needs_one_part`."""
    store: "Store"


class InputPart(Struct, frozen=True):
    """One part of the inputs, before anything is scored. A live system has no outputs yet: its list is empty."""

    as_read: Dataset
    """Before `--split` and `--limit`, and with the rows that match no case."""
    chosen: Dataset
    """What the run will score."""
    documents: Catalogue | None


class Scorer(Options, ABC):
    """Declares its metrics, and gives one row for each metric and case. It never sees a case outside `only`."""

    type: str
    only: str | None = Field(
        None, pattern=r"^[^=]+=", description="`column=value`: other cases are excluded as `out_of_scope`."
    )

    revision: ClassVar[int] = 1
    """Raised whenever a release changes this scorer's scores, so that old baselines are scored again."""
    operational: ClassVar[frozenset[str]] = frozenset()
    """The fields that cannot change a score, and so stay out of the digest."""
    runs_user_code: ClassVar[bool] = False
    """Replay takes the kept scores of such a scorer, and a case that kills its worker is blamed on it."""
    rescores_baseline: ClassVar[bool] = False
    """Its scores rest on more than the output and the gold, so a recorded baseline is always scored again."""
    pools_systems: ClassVar[bool] = False
    """One system's scores depend on what the others answered to the case with the same id."""
    needs_baseline: ClassVar[bool] = False
    """Each batch that it is handed holds the baseline's."""
    combines: ClassVar[bool] = False
    """Its scores are made of other scorers', and in time for yet others to read them."""

    @abstractmethod
    def metrics(self, name: str, scorers: Scorers) -> list[Metric]:
        """Every metric that this scorer can report, in the report's order."""

    def measured_metrics(self, name: str, scorers: Scorers) -> list[str]:
        """The names of those that `measure` gives rows for. The others are derived from them."""
        return [metric.name for metric in self.metrics(name, scorers)]

    def metrics_behind(self, metric: Metric, scorers: Scorers) -> list[str]:
        """Those of other scorers on which one of its own rests. A case that they lose, it loses too."""
        return []

    def resolve(self, name: str, context: LoadContext) -> Self:
        """Refuses options that cannot work, and returns the scorer ready to be sent to the workers."""
        return self

    def restored(self, name: str, run: Folder) -> Self:
        """For a replay: the scorer with what it once took from outside the suite, and kept in the run's folder."""
        return self

    def for_unpaired(self, name: str, baseline: Folder) -> Self | None:
        """The scorer for a baseline that keeps its own cases. None if that lacks a file, such as its exclusions."""
        return self

    def inspect(self, name: str, part: InputPart, scorers: Scorers) -> Iterable[Doubt]:
        """Refuses a part that cannot be scored, and gives what only all parts together can decide."""
        return ()

    def notes(self, cases: Cases, seed: int) -> pl.DataFrame | None:
        """What it must learn of one part's cases before it can score any part. `seed` is that of the run's samples."""
        return None

    def with_notes(self, notes: pl.DataFrame) -> Self:
        """The scorer that knows the notes of all parts."""
        return self

    def measure(self, name: str, batch: Batch) -> list[pl.DataFrame]:
        """The rows for one batch, on a worker. They must not depend on which other cases are in it."""
        return []

    def combine(self, name: str, measures: pl.DataFrame, scorers: Scorers) -> list[pl.DataFrame]:
        """The rows of a scorer that `combines`, from those that the others have measured."""
        return []

    def derive(self, name: str, measures: pl.DataFrame, scorers: Scorers) -> list[pl.DataFrame]:
        """Further rows for some cases, made from those of all systems, repeats and scorers."""
        return []

    def absent_rows(self, metric: str, rows_of: Callable[[str], pl.DataFrame]) -> list[pl.DataFrame]:
        """The rows that a shard left out of a metric that `is_sparse`, once another shard has brought it up."""
        return []

    def exhibits(self, name: str, dataset: Dataset, baseline: Dataset | None) -> dict[str, pl.DataFrame]:
        """One shard's rows of the tables from which `files` are made. `baseline` is its share of a recorded one."""
        return {}

    def files(
        self, name: str, exhibits: Mapping[str, pl.DataFrame], cases: pl.Series, scorers: Scorers
    ) -> dict[str, bytes]:
        """Its own files, by their path in the run folder. `cases` are all ids, in their file's order."""
        return {}

    def warnings(self, name: str, figures: Mapping[str, Summary]) -> Iterable[str]:
        """What one system's figures, by metric, give reason to doubt."""
        return ()

    @property
    def needs_one_part(self) -> bool:
        """Whether it must see all inputs at once. The run is then held in memory, however large."""
        return False

    def reads(self, field: str, cases: Cases) -> bool:
        """Whether its scores rest on that field of the outputs, on their `columns`, or on `documents`."""
        return False

    @property
    def depends_on_gold(self) -> bool:
        """If not, a recorded baseline keeps its scores when the gold changes."""
        return True

    @property
    def reads_reference(self) -> bool:
        """Whether it is known to hold an output's text against the case's `expected`."""
        return False

    def gold_seen(self, case: Case, relevance: Mapping[str, float]) -> dict[str, Any]:
        """By name, the gold that it reads. Where any of it has only shrunk since a baseline, the case is lost."""
        return {"expected": case.expected} if self.reads_reference else {}

    @property
    def columns_named(self) -> Sequence[str]:
        """Those that the suite tells it to read. Where one has gone blank since a baseline, the case is lost too."""
        return ()

    def columns_seen(self, case: Case) -> Any:
        """What it reads of a case beside the input and the gold. When that changes, a baseline is scored again."""
        return None

    @property
    def opaque(self) -> bool:
        """Whether its rules can change with nothing in its digest to show it."""
        return False

    @property
    def packages(self) -> dict[str, str]:
        """The versions of the packages that bring it, unless that is scoregate."""
        return {}

    def config(self, scorers: Scorers) -> dict[str, Any]:
        """The settings that can change a score, defaults included."""
        return self.model_dump(mode="json", exclude=set(self.operational))

    def digest(self, scorers: Scorers) -> str:
        return scorer_digest(self.config(scorers), self.revision)

    def dependencies(self, name: str, scorers: Scorers) -> list[Any]:
        """All that would make the rows of an interrupted run wrong for this one, if it changed."""
        return [self.digest(scorers), repr(self.metrics(name, scorers)), self.model_dump(mode="json")]

    @property
    def picks_by(self) -> tuple[str, str] | None:
        """The column and the value in `only`."""
        if self.only is None:
            return None
        column, _, value = self.only.partition("=")
        return column.strip(), value.strip()

    def ids_in_scope(self, cases: Cases) -> pl.Series:
        """The ids of the cases that `only` lets in."""
        if self.picks_by is None:
            return cases.ids
        column, value = self.picks_by
        return pl.Series([case.id for case in cases.shared if value in case.labels(column)], dtype=pl.String)

    def scoped(self, batch: Batch) -> Batch:
        return batch if self.only is None else batch.among(self.ids_in_scope(batch.cases))


def scorer_digest(config: Mapping[str, Any], revision: int) -> str:
    # An option that is not set is left out, so that a later release can add options without voiding baselines.
    stated = {key: value for key, value in config.items() if value is not None}
    return digest("scoregate.scorer/1", {"config": stated, "revision": revision})
