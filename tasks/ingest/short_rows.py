"""Where one file holds cases and outputs, a failed call's row may lack its gold too, and would so be excused."""

from collections import Counter
from collections.abc import Collection, Sequence
from math import prod
from typing import NamedTuple

import polars as pl

from scoregate.core.files.columns.names import ANSWER
from scoregate.core.records.case import GOLD_FIELDS, Case
from scoregate.core.records.dataset import Dataset
from scoregate.core.records.tables import Cases, Outputs

_RELEVANCE = "relevance"
_HOLDS_AN_ANSWER = f'"(?:ranked|abstained|{"|".join(ANSWER)})":(?:[^"]|"[^"])'
_TOO_RARE_FOR_LUCK = 0.05


class Filled(NamedTuple):
    """The gold fields and the columns in which the rows of one part have a value."""

    answered: int
    in_all_answered: frozenset[str]
    in_the_failed: Counter[frozenset[str]]


def filled_in(dataset: Dataset, systems: Collection[str], columns: Sequence[str]) -> Filled:
    """`systems` have their outputs in the file of the cases, and the suite picks or groups cases by `columns`."""
    own = [_answered(outputs) for system in systems for outputs in dataset.systems[system]]
    if not own:
        return Filled(0, frozenset(), Counter())
    answered, failed = (cases := dataset.cases), []
    if not own[0].equals(cases.ids):
        answered = cases.among(pl.concat(own))
        failed = _of_each(cases.among(cases.ids.filter(~cases.ids.is_in(answered.ids.implode()))), columns)
    in_all = (key for first in _of_each(answered.slice(0, 1), columns) for key in first if _all_have(answered, key))
    return Filled(len(answered), frozenset(in_all), Counter(failed))


def short_rows(parts: Sequence[Filled]) -> dict[str, int]:
    """By field or column, how many failed rows lack what all answered ones have, if that can hardly be chance."""
    usual = [part.in_all_answered for part in parts if part.answered]
    failed = sum((part.in_the_failed for part in parts), Counter[frozenset[str]]())
    failures, rows, short = failed.total(), failed.total() + sum(part.answered for part in parts), {}
    for key in sorted(frozenset.intersection(*usual)) if usual else ():
        lacking = sum(count for keys, count in failed.items() if key not in keys)
        if prod((failures - drawn) / (rows - drawn) for drawn in range(lacking)) <= _TOO_RARE_FOR_LUCK:
            short[key] = lacking
    return short


def _answered(outputs: Outputs) -> pl.Series:
    failed = pl.Series([output.id for output in outputs.naming("error") if output.error is not None], dtype=pl.String)
    return outputs.ids.filter(
        outputs.table["record"].str.contains(_HOLDS_AN_ANSWER) & ~outputs.ids.is_in(failed.implode())
    )


def _of_each(cases: Cases, columns: Sequence[str]) -> list[frozenset[str]]:
    judged = set(cases.judgments["case"].unique()) if cases.judgments_file == cases.file else set()

    def filled(case: Case) -> frozenset[str]:
        gold = (name for name in GOLD_FIELDS if getattr(case, name) is not None)
        return frozenset([*gold, *filter(case.labels, columns), *[_RELEVANCE] * (case.id in judged)])

    return list(map(filled, cases))


def _all_have(cases: Cases, key: str) -> bool:
    if key == _RELEVANCE:
        return bool(cases.ids.is_in(cases.judgments["case"].implode()).all())
    if key in GOLD_FIELDS:
        return bool(cases.table["record"].str.contains(f'"{key}":', literal=True).all())
    return all(case.labels(key) for case in cases.shared)
