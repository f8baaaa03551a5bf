"""How cases have been edited since a baseline was recorded, as each scorer sees it."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import polars as pl

from scoregate.calls.views import relevance_by_case
from scoregate.core.files.columns.kinds import is_nothing
from scoregate.core.records.case import Case, as_text
from scoregate.core.records.tables import Cases
from scoregate.scorers.base import Scorer


class Edit(NamedTuple):
    old: Case
    new: Case
    old_relevance: Mapping[str, float]
    new_relevance: Mapping[str, float]

    def changes_columns_of(self, scorer: Scorer) -> bool:
        return scorer.columns_seen(self.old) != scorer.columns_seen(self.new)

    def takes_from(self, scorer: Scorer) -> bool:
        """Whether something that it reads has lost values and gained none. A correction brings a new value."""
        then = scorer.columns_seen(self.old) | scorer.gold_seen(self.old, self.old_relevance)
        now = scorer.columns_seen(self.new) | scorer.gold_seen(self.new, self.new_relevance)
        changed = ((old, now.get(name)) for name, old in then.items() if old != now.get(name))
        return any(Counter(_values_in(new)) < Counter(_values_in(old)) for old, new in changed)


def edits_between(before: Cases, now: Cases, with_new_gold: pl.Series) -> list[Edit]:
    """Of the cases that are not stored alike, and of those with new gold, since judgments are stored apart."""
    ids = pl.concat([now.table.join(before.table, on=("id", "record"), how="anti")["id"], with_new_gold])
    before, now = before.among(ids), now.among(ids)
    old = {case.id: case for case in before}
    old_grades, new_grades = relevance_by_case(before.judgments), relevance_by_case(now.judgments)
    return [Edit(old[case.id], case, old_grades.get(case.id, {}), new_grades.get(case.id, {})) for case in now]


def _values_in(value: Any, *keys: str) -> Iterator[tuple[str, ...]]:
    """Each with the keys that lead to it. Blanks are none, and the order of a list does not matter."""
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _values_in(inner, *keys, key)
    elif isinstance(value, list):
        for inner in value:
            yield from _values_in(inner, *keys)
    elif not is_nothing(value):
        yield (*keys, as_text(value))
