"""Where one file holds cases and outputs, a failed call's row may lack its gold too, and would so be excused."""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import exp, lgamma
from typing import NamedTuple

import polars as pl

from scoregate.core.errors import quoted
from scoregate.core.files.columns.names import ANSWER
from scoregate.core.files.findings import Findings
from scoregate.core.progress import log
from scoregate.core.records.case import Output
from scoregate.core.records.dataset import Dataset
from scoregate.core.records.tables import Cases, Outputs, ids_without
from scoregate.core.stats.sample import MIN_COVERAGE, at_least
from scoregate.core.wording import counted

_REPLIES = ("text", "ranked", "tool_calls", "extracted", "probabilities", "evidence", "abstained")
_STARTS_WITH_A_TEXT = r'^\{"id":"[^"\\]*","text":"[^"\\\s]'
_TOO_RARE_FOR_LUCK = 0.05
_TOO_RARE_BESIDE_OTHERS = 0.001
"""Where answered rows lack a value too, honest files often have failed ones that do."""


class SharedFile(NamedTuple):
    """A file of cases that holds outputs too."""

    repeats: Mapping[tuple[str, int], Sequence[str]]
    """Those that it holds, by system and place, each with its `answer_fields`."""
    gold: Sequence[str]
    """The gold fields that it has a column for."""


class Blanks(NamedTuple):
    """The rows of one part, and by field or column how many of the answered and the failed ones have no value."""

    answered: int
    failed: int
    in_the_answered: Counter[str]
    in_the_failed: Counter[str]


def answer_fields(found: Findings) -> Sequence[str]:
    """Any of these makes a row an answered one. With none, as in a file of scores, any row without an error is.

    A call that fails after retrieving still has its passages, so they count only in a file that has nothing else.
    """
    given = set().union(*found.fields.values()).intersection(ANSWER)
    return () if not found.has_answers else ("contexts", "abstained") if given == {"contexts"} else _REPLIES


def blanks_in(dataset: Dataset, file: SharedFile, columns: Sequence[str], split: str | None) -> Blanks:
    """The suite picks or groups cases by `columns`. A row without a split may well be of the chosen one."""
    if not file.repeats:
        return Blanks(0, 0, Counter(), Counter())
    cases = dataset.cases
    if split:
        others = pl.Series([case.id for case in cases.with_field("split") if case.split != split], dtype=pl.String)
        cases, columns = cases.among(ids_without(cases.ids, others)), [*columns, "split"]
    answers = pl.concat(_answered(dataset.systems[name][place], by) for (name, place), by in file.repeats.items())
    # Mostly every row is answered, which spares the search.
    is_answered = cases.ids.is_not_null() if answers.equals(cases.ids) else cases.ids.is_in(answers.implode())
    lacks = {field: _lack_gold(cases, field, is_answered) for field in file.gold}
    lacks |= {name: pl.Series([not case.labels(name) for case in cases.shared], dtype=pl.Boolean) for name in columns}
    sides = is_answered, ~is_answered
    answered, failed = (Counter({key: int((mask & side).sum()) for key, mask in lacks.items()}) for side in sides)
    return Blanks(int(is_answered.sum()), len(cases) - int(is_answered.sum()), answered, failed)


def short_rows(parts: Sequence[Blanks], file: str) -> dict[str, int]:
    """Warns of failed rows that lack what nearly all answered ones have, and counts them by field or column."""
    answered, failed = sum(part.answered for part in parts), sum(part.failed for part in parts)
    others = sum((part.in_the_answered for part in parts), Counter[str]())
    lacking = sum((part.in_the_failed for part in parts), Counter[str]())

    def is_telling(count: int, others: int) -> bool:
        # At most this is the chance that so many of the rows without a value are failed ones (a union bound).
        ways = _log_ways(count + others, count) + _log_ways(failed, count) - _log_ways(failed + answered, count)
        limit = _TOO_RARE_BESIDE_OTHERS if others else _TOO_RARE_FOR_LUCK
        return at_least(answered - others, MIN_COVERAGE * answered) and at_least(limit, exp(min(ways, 0)))

    short = {key: count for key, count in sorted(lacking.items()) if is_telling(count, others[key])}
    for key, count in short.items():
        message = "%s lacks %s in %s, unlike the answered ones. Add it, or figures may leave those failures out."
        log.warning(message, file, quoted(key), counted(count, "failed row"))
    return short


def _log_ways(things: int, chosen: int) -> float:
    return lgamma(things + 1) - lgamma(chosen + 1) - lgamma(things - chosen + 1)


def _answered(outputs: Outputs, fields: Sequence[str]) -> pl.Series:
    """The usual row need not be parsed."""
    records = outputs.table["record"]
    is_usual = records.str.contains(_STARTS_WITH_A_TEXT) & ~records.str.contains('"error":', literal=True)
    failed = [output.id for output in Outputs(outputs.table.filter(~is_usual)) if _has_failed(output, fields)]
    return ids_without(outputs.ids, pl.Series(failed, dtype=pl.String))


def _has_failed(output: Output, fields: Sequence[str]) -> bool:
    given = [getattr(output, field) for field in fields]
    is_blank = not any(value.strip() if isinstance(value, str) else value for value in given)
    return output.error is not None or (bool(fields) and is_blank)


def _lack_gold(cases: Cases, field: str, is_answered: pl.Series) -> pl.Series:
    if field == "relevance":
        return ~cases.ids.is_in(cases.judgments["case"].implode())
    # The name may also stand in an error's details, so the failed rows are parsed.
    is_named = cases.table["record"].str.contains(f'"{field}":', literal=True)
    having = [case.id for case in Cases(cases.table.filter(~is_answered)).with_field(field)]
    return ~(is_named & (is_answered | cases.ids.is_in(having)))
