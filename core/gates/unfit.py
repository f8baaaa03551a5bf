"""What a run's inputs have shown to be amiss, though no measure shows it."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field

from scoregate.core.errors import quoted
from scoregate.core.records.case import GOLD
from scoregate.core.records.measures import GOLD_REASONS
from scoregate.core.stats.sample import MIN_COVERAGE, MetricRows, at_least
from scoregate.core.wording import counted


@dataclass(frozen=True)
class UnfitInputs:
    only_named: int | None = None
    """How many cases are known by their ids alone."""
    short_rows: Mapping[str, int] = field(default_factory=dict)
    """By field or column, how many failed rows lack it."""
    scope_columns: Set[str] = frozenset()
    """Those that a scorer's `only` names."""
    stale_outputs: Mapping[str, int] = field(default_factory=dict)
    """By system, how many outputs answer another input."""

    def __bool__(self) -> bool:
        return bool(self.only_named or self.short_rows or self.stale_outputs)

    def wrongly_excused(self, rows: MetricRows, slice_column: str | None, min_coverage: float | None) -> str | None:
        """Why cases may be absent from these rows, or excused in them, that should count as missing evidence."""
        excuses = GOLD_REASONS & rows.exclusions.keys()
        if self.only_named and (slice_column or excuses):
            return f"the log of the cases has only the ids of {self.only_named:,}; take the cases from a finished run"
        telling = {"split", slice_column, *(GOLD if excuses else ())}
        telling.update(self.scope_columns if "out_of_scope" in excuses else ())
        for key, count in self.short_rows.items():
            coverage = rows.coverage * len(rows.scorable) / (len(rows.scorable) + count * rows.repeats)
            if key in telling and (min_coverage is None or not at_least(coverage, min_coverage)):
                cause = (
                    f"the file lacks {quoted(key)} in {counted(count, 'failed row')}, though all answered rows have it"
                )
                return f"{cause}; add it, or keep the cases in their own file"
        return None

    def too_stale(self, system: str, rows: MetricRows) -> str | None:
        """All of a system's stale outputs are taken to be among these rows."""
        stale = self.stale_outputs.get(system)
        if stale and not at_least(1 - stale / max(len(rows.scorable), 1), MIN_COVERAGE):
            return f"in {counted(stale, 'output')} of {quoted(system)}, the input is not that of the case; run it again"
        return None
