"""Scorers that measure each answer by itself, and so can share one pass over a batch."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence

import polars as pl

from scoregate.core.records.case import Case, Output
from scoregate.core.records.dataset import Batch
from scoregate.core.records.measures import Measure
from scoregate.scorers.base import Scorer

Measuring = Callable[[Sequence[Case], Sequence[Output | None]], list[Measure]]
"""One metric on some cases, each with its output if it has one."""


class AnswerScorer(Scorer):
    """A run calls `measurings` in place of `measure`, and with the same scorer for every system and baseline."""

    @abstractmethod
    def measurings(self, name: str, batch: Batch) -> dict[str, Measuring]:
        """By metric, for those that have rows in this batch. Metrics with the same rows can share one."""

    def measure(self, name: str, batch: Batch) -> list[pl.DataFrame]:
        return measured_together({name: self}, batch)


def measured_together(scorers: Mapping[str, AnswerScorer], batch: Batch) -> list[pl.DataFrame]:
    """All scorers take a few records before the next are parsed, so the records stay in the processor's cache."""
    measurings = {metric: how for name, one in scorers.items() for metric, how in one.measurings(name, batch).items()}
    measures: dict[Measuring, list[Measure]] = {how: [] for how in measurings.values()}
    for cases, outputs in batch.in_handfuls():
        for how, so_far in measures.items():
            so_far += how(cases, outputs)
    return [batch.measured(metric, measures[how]) for metric, how in measurings.items()]
