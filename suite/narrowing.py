"""How a run's options left cases out, and what that means for a comparison with another run."""

from typing import NamedTuple, Self

from scoregate.core.records.report import Report
from scoregate.suite.plan import Plan


class Narrowing(NamedTuple):
    """The options as they were given, and how many `cases` they left."""

    cases: int
    split: str | None
    is_partial: bool
    sample: int | None
    seed: int | None
    """That of the sample."""
    limit: int | None

    @classmethod
    def of(cls, run: Plan | Report, cases: int) -> Self:
        seed = run.statistics.seed if run.sample else None
        return cls(cases, run.split, bool(run.partial), run.sample, seed, run.limit)

    @classmethod
    def of_report(cls, report: Report) -> Self:
        return cls.of(report, report.cases)

    @property
    def is_cut(self) -> bool:
        """Whether it has only its first cases."""
        return self.limit == self.cases

    @property
    def is_a_sample(self) -> bool:
        return self.sample == self.cases

    def reaches_beyond(self, baseline: "Narrowing") -> bool:
        """Whether it can have cases that the baseline's `--sample` has left out."""
        is_drawn_alike = (self.seed, self.split) == (baseline.seed, baseline.split) and not self.is_partial
        return baseline.is_a_sample and not (is_drawn_alike and self.sample and self.sample <= baseline.cases)


def option_that_left_out(baseline: Narrowing, own: Narrowing, *, paired: bool) -> str | None:
    """The one by which the baseline lacks cases that this run has."""
    if baseline.is_cut:
        return f"--limit {baseline.limit}"
    if own.reaches_beyond(baseline) if paired else baseline.is_a_sample:
        return f"--sample {baseline.sample}"
    return None if baseline.split in (None, own.split) else f"--split {baseline.split}"


def why_unlike(baseline: Narrowing, own: Narrowing) -> str | None:
    """Without pairs, no count shows that one side has only the first cases, or only one split.

    A baseline is narrowed to a run's split, and to the cases of a partial run. The first cases of two runs are alike
    only if all else was chosen alike.
    """
    if baseline.split not in (None, own.split):
        return f"the baseline was run with --split {baseline.split}; record it again from a run like this one"
    if (baseline.is_cut or (own.is_cut and not own.is_partial)) and baseline != own:
        return "--limit has left one side only its first cases; make that run again, with --sample or with all cases"
    return None
