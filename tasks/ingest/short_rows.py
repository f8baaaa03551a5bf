"""Where one file holds cases and outputs, a failed call's row may lack its gold too, and would so be excused."""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import prod
from typing import NamedTuple

import polars as pl

from scoregate.core.files.columns.names import ANSWER
from scoregate.core.records.dataset import Dataset
from scoregate.core.records.tables import Cases, Outputs, ids_without

_HOLDS_AN_ANSWER = rf'"(?:ranked|abstained|{"|".join(ANSWER)})":(?:true|"[^"]|\[[^\]]|\{{[^}}])'
_TOO_RARE_FOR_LUCK = 0.05


class SharedFile(NamedTuple):
    """A file of cases that holds outputs too."""

    systems: Mapping[str, bool]
    """Those whose outputs it holds, and whether any has an answer and not just columns, such as a score."""
    gold: Sequence[str]
    """The gold fields that it has a column for."""


class Blanks(NamedTuple):
    """The rows of one part, and by field or column how many of the answered and the failed ones have no value."""

    answered: int
    failed: int
    in_the_answered: Counter[str]
    in_the_failed: Counter[str]


def blanks_in(dataset: Dataset, file: SharedFile, columns: Sequence[str], split: str | None) -> Blanks:
    """The suite picks or groups cases by `columns`. A row without a split may well be of the chosen one."""
    if not file.systems:
        return Blanks(0, 0, Counter(), Counter())
    cases = dataset.cases
    if split:
        others = pl.Series([case.id for case in cases.with_field("split") if case.split != split], dtype=pl.String)
        cases, columns = cases.among(ids_without(cases.ids, others)), [*columns, "split"]
    answers = pl.concat(_answered(one, has) for name, has in file.systems.items() for one in dataset.systems[name])
    # Mostly every row is answered, which spares the search.
    is_answered = cases.ids.is_not_null() if answers.equals(cases.ids) else cases.ids.is_in(answers.implode())
    lacks = {field: _lack_gold(cases, field) for field in file.gold}
    lacks |= {name: pl.Series([not case.labels(name) for case in cases.shared], dtype=pl.Boolean) for name in columns}
    sides = is_answered, ~is_answered
    answered, failed = (Counter({key: int((mask & side).sum()) for key, mask in lacks.items()}) for side in sides)
    return Blanks(int(is_answered.sum()), len(cases) - int(is_answered.sum()), answered, failed)


def short_rows(parts: Sequence[Blanks]) -> dict[str, int]:
    """By field or column, how many failed rows lack what all answered ones have, if that can hardly be chance."""
    failed, rows = sum(part.failed for part in parts), sum(part.failed + part.answered for part in parts)
    lacking = sum((part.in_the_failed for part in parts), Counter[str]())
    return {
        key: count
        for key, count in sorted(lacking.items())
        if not any(part.in_the_answered[key] for part in parts)
        and prod((failed - drawn) / (rows - drawn) for drawn in range(count)) <= _TOO_RARE_FOR_LUCK
    }


def _answered(outputs: Outputs, has_answers: bool) -> pl.Series:
    failed = pl.Series([output.id for output in outputs.naming("error") if output.error is not None], dtype=pl.String)
    ids = outputs.ids.filter(outputs.table["record"].str.contains(_HOLDS_AN_ANSWER)) if has_answers else outputs.ids
    return ids_without(ids, failed)


def _lack_gold(cases: Cases, field: str) -> pl.Series:
    if field == "relevance":
        return ~cases.ids.is_in(cases.judgments["case"].implode())
    return ~cases.table["record"].str.contains(f'"{field}":', literal=True)
