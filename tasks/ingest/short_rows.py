"""Where one file holds cases and outputs, a failed call's row may lack its gold too, and would so be excused."""

from collections import Counter
from collections.abc import Mapping, Sequence
from enum import IntEnum
from math import exp, lgamma
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from scoregate.core.errors import quoted
from scoregate.core.progress import log
from scoregate.core.records.case import OTHER_REPLIES, Output
from scoregate.core.records.dataset import Dataset
from scoregate.core.records.tables import Cases, Outputs, ids_without
from scoregate.core.stats.sample import MIN_COVERAGE, at_least
from scoregate.core.wording import counted
from scoregate.suite.plan import Plan

_STARTS_WITH_A_TEXT = r'^\{"id":"[^"\\]*","text":"[^"\\\s]'
_NO_ROW = -1
_TOO_RARE_FOR_LUCK = 0.05
_TOO_RARE_BESIDE_OTHERS = 0.001
"""Where answered rows lack a value too, honest files often have failed ones that do."""


class Content(IntEnum):
    """How much a row shows of an answer. A call that fails after retrieving still has its passages."""

    FAILURE = 0
    COLUMNS = 1
    PASSAGES = 2
    REPLY = 3


class SharedFile(NamedTuple):
    """A file of cases that holds outputs too."""

    repeats: Sequence[tuple[str, int]]
    """Those that it holds, by system and place."""
    gold: Sequence[str]
    """The gold fields that it has a column for."""


class Blanks(NamedTuple):
    """The rows of one part by their content, and those among them that have no value in a field or column."""

    rows: Counter[int]
    lacking: Mapping[str, Counter[int]]


def blanks_in(dataset: Dataset, file: SharedFile, plan: Plan) -> list[Blanks]:
    """For each way to tell the failed cases. A row without a split may well be of the chosen one."""
    if not file.repeats:
        return []
    cases, columns = dataset.cases, plan.case_columns
    if split := plan.split:
        others = pl.Series([case.id for case in cases.with_field("split") if case.split != split], dtype=pl.String)
        cases, columns = cases.among(ids_without(cases.ids, others)), [*columns, "split"]
    ways = _ways_to_fail(dataset, file, cases.ids, plan.baseline)
    is_answered = pl.Series(np.min(ways, axis=0) == Content.REPLY)
    lacks = {field: _lack_gold(cases, field, is_answered) for field in file.gold}
    lacks |= {name: pl.Series([not case.labels(name) for case in cases.shared], dtype=pl.Boolean) for name in columns}
    return [
        Blanks(_counted(contents), {key: _counted(contents.filter(mask)) for key, mask in lacks.items()})
        for contents in map(pl.Series, ways)
    ]


def short_rows(parts: Sequence[Sequence[Blanks]], file: str) -> dict[str, int]:
    """Warns of failed rows that lack what nearly all answered ones have, and counts them by field or column.

    A file may hold scores alone, or passages alone, so each content is tried as the least of an answer.
    """
    short = Counter[str]()
    for of_parts in zip(*parts, strict=True):
        rows = sum((part.rows for part in of_parts), Counter[int]())
        for key in of_parts[0].lacking:
            lacking = sum((part.lacking[key] for part in of_parts), Counter[int]())
            short |= Counter({key: max(_telling(rows, lacking, least) for least in Content)})
    for key, count in sorted(short.items()):
        message = "%s lacks %s in %s, unlike the answered ones. Add it, or figures may leave those failures out."
        log.warning(message, file, quoted(key), counted(count, "failed row"))
    return dict(sorted(short.items()))


def _ways_to_fail(dataset: Dataset, file: SharedFile, ids: pl.Series, baseline: str | None) -> list[NDArray[np.int8]]:
    """Each case's content at its best and then, since any one row may give the case, at each candidate's worst."""
    by_system: dict[str, list[NDArray[np.int8]]] = {}
    for name, place in file.repeats:
        by_system.setdefault(name, []).append(_contents(dataset.systems[name][place], ids))
    ways = [np.max([one for repeats in by_system.values() for one in repeats], axis=0)]
    for repeats in (own for name, own in by_system.items() if name != baseline and len(file.repeats) > 1):
        ways.append(np.ma.masked_equal(repeats, _NO_ROW).min(axis=0).filled(_NO_ROW))
    return [np.maximum(one, Content.FAILURE) for one in ways]


def _split(rows: Counter[int], least: Content) -> tuple[int, int]:
    """The failed ones and the answered ones."""
    failed = sum(rows[lower] for lower in range(least))
    return failed, rows.total() - failed


def _telling(rows: Counter[int], lacking: Counter[int], least: Content) -> int:
    """How many failed rows lack a value, if the answered ones have it as a rule and chance does not explain it."""
    (failed, answered), (count, others) = _split(rows, least), _split(lacking, least)
    is_every_failure = least == Content.COLUMNS and count == failed
    is_the_rule = at_least(answered - others, MIN_COVERAGE * answered) or (is_every_failure and count > others)
    # At most this is the chance that so many of the rows without a value are failed ones (a union bound).
    ways = _log_ways(count + others, count) + _log_ways(failed, count) - _log_ways(failed + answered, count)
    limit = _TOO_RARE_BESIDE_OTHERS if others else _TOO_RARE_FOR_LUCK
    return count * (is_the_rule and at_least(limit, exp(min(ways, 0))))


def _log_ways(things: int, chosen: int) -> float:
    return lgamma(things + 1) - lgamma(chosen + 1) - lgamma(things - chosen + 1)


def _counted(contents: pl.Series) -> Counter[int]:
    return Counter(dict(contents.value_counts().iter_rows()))


def _contents(outputs: Outputs, ids: pl.Series) -> NDArray[np.int8]:
    """For each of these cases. The usual row need not be parsed."""
    records = outputs.table["record"]
    is_usual = records.str.contains(_STARTS_WITH_A_TEXT) & ~records.str.contains('"error":', literal=True)
    found = np.full(len(records), Content.REPLY, np.int8)
    found[~is_usual.to_numpy()] = list(map(_content, Outputs(outputs.table.filter(~is_usual))))
    if outputs.ids.equals(ids):
        return found
    return ids.replace_strict(outputs.ids, found, default=_NO_ROW, return_dtype=pl.Int8).to_numpy()


def _content(output: Output) -> Content:
    if output.error is not None:
        return Content.FAILURE
    if (output.text or "").strip() or output.ranked or any(getattr(output, field) for field in OTHER_REPLIES):
        return Content.REPLY
    return Content.PASSAGES if output.contexts else Content.COLUMNS


def _lack_gold(cases: Cases, field: str, is_answered: pl.Series) -> pl.Series:
    if field == "relevance":
        return ~cases.ids.is_in(cases.judgments["case"].implode())
    # The name may also stand in an error's details, so the failed rows are parsed.
    is_named = cases.table["record"].str.contains(f'"{field}":', literal=True)
    having = [case.id for case in Cases(cases.table.filter(~is_answered)).with_field(field)]
    return ~(is_named & (is_answered | cases.ids.is_in(having)))
