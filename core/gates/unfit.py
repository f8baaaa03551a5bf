"""What a run's inputs have shown to be amiss, though no measure shows it."""

from collections.abc import Mapping, Set

import polars as pl
from msgspec import Struct, field

from scoregate.core.errors import quoted
from scoregate.core.records.case import GOLD
from scoregate.core.records.measures import GOLD_REASONS
from scoregate.core.records.report import StaleOutputs
from scoregate.core.stats.evidence import Side
from scoregate.core.stats.sample import MIN_COVERAGE, MetricRows, at_least
from scoregate.core.wording import counted


class UnfitInputs(Struct, frozen=True):
    only_named: int | None = None
    """How many cases are known by their ids alone."""
    short_rows: Mapping[str, int] = field(default_factory=dict)
    """By field or column, how many failed rows lack it."""
    scope_columns: Set[str] = frozenset()
    """Those that a scorer's `only` names."""
    stale_outputs: Mapping[str, StaleOutputs] = field(default_factory=dict)
    """By system."""

    def __bool__(self) -> bool:
        return bool(self.only_named or self.short_rows or self.stale_outputs)

    def wrongly_excused(self, rows: MetricRows, slice_column: str | None, min_coverage: float | None) -> str | None:
        """Why cases may be absent from these rows, or excused in them, that should count as missing evidence."""
        excuses = GOLD_REASONS & rows.exclusions.keys()
        if self.only_named and (slice_column or excuses):
            return f"the log of the cases has only the ids of {self.only_named:,}; take the cases from a finished run"
        telling = {"split", slice_column, *(GOLD if excuses else ())}
        telling.update(self.scope_columns if "out_of_scope" in excuses else ())
        # Rows that lack a column and the gold are out of scope before their gold is missed.
        for key, count in sorted(self.short_rows.items(), key=lambda lack: lack[0] in GOLD):
            coverage = rows.coverage * len(rows.scorable) / (len(rows.scorable) + count * rows.repeats)
            if key in telling and (min_coverage is None or not at_least(coverage, min_coverage)):
                cause = f"the file lacks {quoted(key)} in {counted(count, 'failed row')}, unlike the answered ones"
                return f"{cause}; add it, or keep the cases in their own file"
        return None

    def too_stale(self, side: Side, cases: pl.Series) -> str | None:
        """Stale outputs that are not listed may all be among these cases."""
        if (known := self.stale_outputs.get(side.system)) is None:
            return None
        outputs, unlisted = len(cases) * side.repeats, known.count - len(known.cases)
        stale = min(int(pl.Series(known.cases).is_in(cases.implode()).sum()) + unlisted, outputs)
        if at_least(outputs - stale, MIN_COVERAGE * outputs):
            return None
        some = "up to " * bool(unlisted) + counted(stale, "output")
        return f"in {some} of {quoted(side.system)}, the input is not that of the case; run it again"
