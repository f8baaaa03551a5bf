"""A score that the output record already holds."""

import re
from collections.abc import Iterable
from typing import Any, Literal

import polars as pl
from pydantic import Field

from scoregate.core.errors import quoted
from scoregate.core.files.cells import is_number
from scoregate.core.records.case import Output, why_unanswered
from scoregate.core.records.dataset import Batch
from scoregate.core.records.measures import Measure, exclusion
from scoregate.core.records.tables import Cases
from scoregate.scorers.base import InputPart, Scorers
from scoregate.scorers.doubts import Doubt
from scoregate.scorers.pluggable.scale import Pluggable, unscored

_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?", re.ASCII | re.IGNORECASE)
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


class Column(Pluggable):
    """Reads a score that the output record already holds, such as a person's rating or a benchmark's reward.

    Text is read as a level's name in any case, a number with a decimal point or comma, a percentage if the scale
    ends at 1, or true, false, yes or no.
    An empty cell is `unscored:scores_missing`, and anything off the scale `unscored:invalid_score`.
    """

    type: Literal["column"] = "column"
    path: str = Field(alias="from", min_length=1, description="The column, or a dotted path such as `ratings.helpful`.")

    def inspect(self, name: str, part: InputPart, scorers: Scorers) -> Iterable[Doubt]:
        if files := [batch.outputs for batch in part.as_read.batches()]:
            is_held = any(output.lookup(self.path) is not None for outputs in files for output in outputs)
            yield Doubt.unless(is_held, f"Scorer {quoted(name)}: no output holds {quoted(self.path)}. Check `from`.")

    def reads(self, field: str, cases: Cases) -> bool:
        return field in ("columns", self.path.partition(".")[0])

    def measure(self, name: str, batch: Batch) -> list[pl.DataFrame]:
        return [batch.measured(self.score_metric(name), [self._read(output) for _, output in batch.pairs])]

    def _read(self, output: Output | None) -> Measure:
        if (reason := why_unanswered(output)) or output is None:
            return exclusion(reason or "missing_output")
        cell = output.lookup(self.path)
        if cell is None or (isinstance(cell, str) and not cell.strip()):
            return unscored("scores_missing")
        if not isinstance(cell, str):
            return self.on_scale(cell)
        if self.levels and not (named := self.on_scale(cell)).excluded:
            return named
        return self.on_scale(self._parsed(cell.strip()))

    def _parsed(self, text: str) -> Any:
        """`1,250` stays text, and so is invalid, where 1250 is on the scale and the comma could mean either."""
        if text.endswith("%") and self.range[1] == 1 and is_number(hundredths := f"{text[:-1]}e-2"):
            return float(hundredths)
        if not _NUMBER.fullmatch(text):
            return _BOOLEANS.get(text.casefold(), text)
        if _MAYBE_THOUSANDS.fullmatch(text) and self.range[0] <= float(text.replace(",", "")) <= self.range[1]:
            return text
        return float(text.replace(",", "."))
