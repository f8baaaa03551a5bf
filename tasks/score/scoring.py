"""What all shards of a run share, and what one of them has to score."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property

import polars as pl
from msgspec import Struct, field
from msgspec.structs import replace

from scoregate.core.errors import InputError, quoted
from scoregate.core.records.dataset import Batch, Dataset
from scoregate.core.records.measures import stacked
from scoregate.core.records.tables import Cases, ids_without, rows_among
from scoregate.core.store.folder import Folder
from scoregate.core.store.frames import read_table
from scoregate.core.store.inputs import StoredInputs
from scoregate.core.store.runs import measures_file
from scoregate.scorers.asking import AskingScorer
from scoregate.scorers.base import Scorer, Scorers
from scoregate.scorers.outcomes import OUTCOMES, Outcomes
from scoregate.suite.plan import Plan
from scoregate.suite.slicing import compared_cases
from scoregate.tasks.engine.shards import Shard
from scoregate.tasks.score.rescoring import RecordedBaseline, Rescoring


class Material(Struct, frozen=True, dict=True):
    """One shard's cases and outputs. `strangers` are the other cases of its part, if it has any."""

    shard: Shard
    dataset: Dataset
    rescoring: Rescoring | None
    strangers: pl.Series
    baseline: str | None

    @cached_property
    def _batches(self) -> list[Batch]:
        """The same for all scorers, so that they can share the parsing."""
        return list(self.dataset.batches())

    def batches(self, name: str, scorers: Scorers) -> Iterator[Batch]:
        """Those that a scorer must score, of the run's own systems and then of a recorded baseline."""
        due = self.rescoring.batches(name) if self.rescoring else ()
        scoped = map(scorers[name].scoped, (*self._batches, *due))
        batches = (batch for batch in scoped if len(batch.cases))
        return map(self._with_the_baseline, batches) if scorers[name].needs_baseline else batches

    @cached_property
    def _of_the_baseline(self) -> list[Batch]:
        everyone = self.rescoring.pairs.batches() if self.rescoring else self._batches
        return [batch for batch in everyone if batch.system == self.baseline]

    def _with_the_baseline(self, batch: Batch) -> Batch:
        """Repeat meets repeat. If the baseline has fewer, they begin again."""
        repeats = self._of_the_baseline
        return replace(batch, baseline=repeats[(batch.repeat - 1) % len(repeats)] if repeats else None)


class KeptScores(Struct, frozen=True):
    """The scores that a replay takes from its run, since users' code made them."""

    scorers: Sequence[str]
    metrics: Sequence[str]
    tables: Sequence[str]

    def rows(self, inputs: StoredInputs, material: Material) -> pl.DataFrame:
        files = (measures_file(table, material.shard.part, len(inputs.parts)) for table in self.tables)
        rows = stacked(read_table(inputs.folder, file, pl.col("metric").is_in(self.metrics)) for file in files)
        is_own = pl.col("system").is_in(list(inputs.repeats))
        pairs = material.rescoring.pairs.cases.ids if material.rescoring else material.dataset.cases.ids
        own = rows_among(rows.filter(is_own), "case", material.dataset.cases.ids)
        return stacked([own, rows_among(rows.filter(~is_own), "case", pairs)])


class Scoring(Struct, frozen=True):
    """It holds no case, so it can travel with every task."""

    plan: Plan
    inputs: StoredInputs
    baseline: RecordedBaseline | None
    work: Folder
    kept: KeptScores | None = None
    user_scores: Mapping[str, Folder] = field(default_factory=dict)
    """Where the scores of users' code go, by scorer, if they are to outlast a change to another scorer."""

    @property
    def scorers(self) -> Scorers:
        return {**self.plan.scorers, OUTCOMES: Outcomes()}

    @property
    def judges(self) -> dict[str, AskingScorer]:
        return {name: scorer for name, scorer in self.plan.scorers.items() if isinstance(scorer, AskingScorer)}

    def material(self, shard: Shard, systems: Collection[str] | None = None) -> Material:
        """The baseline's cases that the run no longer has go with the first shard of their part."""
        part = self.inputs.part(shard.part, systems)
        dataset = part.between(shard.start, shard.stop).dataset(self.inputs.repeats)
        ids = part.tables["cases"]["id"]
        strangers, rescoring = pl.concat([ids[: shard.start], ids[shard.stop :]]), None
        if self.baseline:
            excerpt = self.baseline.run.part(shard.part, len(self.inputs.parts))
            if len(strangers):
                earlier = excerpt.part.tables["cases"]["id"]
                mine = ids_without(earlier, strangers)
                excerpt = excerpt.among(dataset.cases.ids if shard.start else mine)
            recorded = self.baseline.run.in_memory(excerpt)
            held_to = dataset if self.plan.statistics.paired else self._its_own(recorded.dataset.cases, dataset)
            rescoring = Rescoring.of(self.baseline, recorded, held_to, self.plan.scorers)
        return Material(shard, dataset, rescoring, strangers, self.plan.baseline)

    def measure(self, name: str, batch: Batch) -> list[pl.DataFrame]:
        scorer: Scorer | None = self.scorers[name]
        if scorer and self.baseline and batch.system == self.baseline.name and not self.plan.statistics.paired:
            scorer = scorer.for_unpaired(name, self.baseline.run.folder)
        return scorer.measure(name, batch) if scorer else []

    def _its_own(self, earlier: Cases, dataset: Dataset) -> Dataset:
        """A baseline that is not paired is scored on the cases that it had."""
        for name in (name for name, scorer in self.plan.scorers.items() if scorer.pools_systems):
            for case in dataset.cases.reworded_since(earlier).head(1):
                cause = f"{name} pools its labels by case, and the id {quoted(case)} is another case in the baseline"
                raise InputError(cause, "Give the cases of each run ids of their own.")
        return replace(dataset, cases=compared_cases(earlier, dataset.cases, self.plan))
