"""How cases have been edited since a baseline was recorded, as each scorer sees it."""

from collections import Counter
from collections.abc import Mapping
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
        return bool(scorer.columns_seen(self.old) != scorer.columns_seen(self.new))

    def takes_from(self, scorer: Scorer) -> bool:
        """Whether gold has lost values and gained none, or a column has gone. A correction brings a new value."""
        columns = ((self.old.lookup(name), self.new.lookup(name)) for name in scorer.columns_named)
        has_gone = any(_values_in(old) and not _values_in(new) for old, new in columns)
        then, now = scorer.gold_seen(self.old, self.old_relevance), scorer.gold_seen(self.new, self.new_relevance)
        return has_gone or any(_has_shrunk(old, now.get(name)) for name, old in then.items())


def edits_between(before: Cases, now: Cases, with_new_gold: pl.Series) -> list[Edit]:
    """Of the cases that are not stored alike, and of those with new gold, since judgments are stored apart."""
    ids = pl.concat([now.table.join(before.table, on=("id", "record"), how="anti")["id"], with_new_gold])
    before, now = before.among(ids), now.among(ids)
    old = {case.id: case for case in before}
    old_grades, new_grades = relevance_by_case(before.judgments), relevance_by_case(now.judgments)
    return [Edit(old[case.id], case, old_grades.get(case.id, {}), new_grades.get(case.id, {})) for case in now]


def _has_shrunk(old: Any, new: Any) -> bool:
    if old == new or len(now := _values_in(new)) >= len(then := _values_in(old)):
        return False
    left, had = (Counter((keys, as_text(value)) for keys, value in one) for one in (now, then))
    return left < had


def _values_in(value: Any, *keys: str) -> list[tuple[tuple[str, ...], Any]]:
    """Each with the keys that lead to it. Blanks are none, and the order of a list does not matter."""
    if isinstance(value, dict):
        return [one for key, inner in value.items() for one in _values_in(inner, *keys, key)]
    if isinstance(value, list):
        return [one for inner in value for one in _values_in(inner, *keys)]
    return [] if is_nothing(value) else [(keys, value)]
