"""What the scorers that run a user's code share: what that code sees, and how long it may take."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from traceback import walk_tb
from typing import Any, ClassVar, NamedTuple, Self

import polars as pl
from pydantic import Field

from scoregate.calls.views import View, case_view, output_view, refuse_shown_gold, relevance_by_case, subject
from scoregate.core.errors import quoted
from scoregate.core.progress import Count, warn
from scoregate.core.records.case import GOLD_FIELDS, Case, why_unanswered
from scoregate.core.records.dataset import Batch
from scoregate.core.records.measures import ROW_KEY, Measure, exclusion
from scoregate.core.records.tables import Cases
from scoregate.core.usercode.calls import describe
from scoregate.core.usercode.pool import Overdue
from scoregate.scorers.base import LoadContext, Scorer, Scorers
from scoregate.scorers.pluggable.scale import Pluggable, unscored
from scoregate.scorers.ranking.order import top_items

FAULTS = ("unscored:scorer_failed", "unscored:scorer_deadline", "unscored:invalid_score")


class Answered(NamedTuple):
    id: str
    case: View
    output: View
    subject: str


class UserScorer(Scorer):
    reads_gold: bool = Field(False, description="Lets the scorer see the gold, and every other column.")
    show: tuple[str, ...] = Field((), description="Columns of the case or the output that it may see besides.")
    timeout: float = Field(60, gt=0, description="Seconds for one call; past them, `unscored:scorer_deadline`.")

    runs_user_code: ClassVar[bool] = True
    operational: ClassVar[frozenset[str]] = frozenset({"timeout"})

    @property
    def depends_on_gold(self) -> bool:
        return self.reads_gold

    def reads(self, field: str, cases: Cases) -> bool:
        return field == "columns" and (self.reads_gold or bool(self.show))

    def gold_seen(self, case: Case, relevance: Mapping[str, float]) -> dict[str, Any]:
        gold = {name: getattr(case, name) for name in GOLD_FIELDS} | {"relevance": relevance}
        return gold if self.reads_gold else {}

    @property
    def columns_named(self) -> Sequence[str]:
        return self.show

    def columns_seen(self, case: Case) -> Any:
        return case_view(case, self.show, self.reads_gold).as_dict()

    def resolve(self, name: str, context: LoadContext) -> Self:
        refuse_shown_gold(self.show, self.reads_gold)
        return super().resolve(name, context)

    def derive(self, name: str, measures: pl.DataFrame, scorers: Scorers) -> list[pl.DataFrame]:
        is_own = pl.col("metric").is_in(self.measured_metrics(name, scorers))
        faults = measures.filter(is_own, pl.col("excluded").cast(pl.String).is_in(FAULTS))
        faults = faults.unique(ROW_KEY, keep="first", maintain_order=True)
        if faults.height:
            case, reason, detail = faults.select("case", "excluded", "detail").row(0)
            message = "Scorer %s could not score %s of the answers, such as that to case %s: %s"
            warn(message, quoted(name), Count(faults.height), quoted(case), quoted(detail or reason, 500))
        return super().derive(name, measures, scorers)

    def answered(self, batch: Batch, with_subjects: bool = False) -> list[Answered]:
        """The views of the cases that have an answer. They are parsed anew: what one scorer changes, no other sees."""
        outputs = {output.id: output for output in batch.outputs if not why_unanswered(output)}
        rankings = top_items(batch.outputs.ranked) if batch.outputs.ranked.height else {}
        relevance = relevance_by_case(batch.cases.judgments) if self.reads_gold else {}
        return [
            Answered(
                case.id,
                case_view(case, self.show, self.reads_gold, relevance.get(case.id)),
                output_view(output, self.show, self.reads_gold, rankings.get(case.id)),
                subject(output, rankings.get(case.id)) if with_subjects else "",
            )
            for case in batch.cases
            if (output := outputs.get(case.id))
        ]


class Program(UserScorer, Pluggable):
    """Users' code that gives each answer one score."""

    operational: ClassVar[frozenset[str]] = Pluggable.operational | UserScorer.operational

    @property
    def opaque(self) -> bool:
        return self.version is None

    def rows(self, name: str, batch: Batch, scores: Mapping[str, Measure]) -> pl.DataFrame:
        return rows_for_all(batch, self.score_metric(name), scores)


def rows_for_all(batch: Batch, metric: str, scores: Mapping[str, Measure]) -> pl.DataFrame:
    """A row for every case, from the scores of those that have an answer."""
    measures = [scores.get(case.id) or exclusion(str(why_unanswered(output))) for case, output in batch.pairs]
    return batch.measured(metric, measures)


def failure(error: BaseException, module: str | None) -> Measure:
    """For a call that gave no score. It names the last line that the error passed in the scorer's own module."""
    if isinstance(error, Overdue):
        return unscored("scorer_deadline", describe(error))
    passed = [one for one in walk_tb(error.__traceback__) if one[0].f_globals.get("__name__") == module]
    where = "".join(f" ({Path(frame.f_code.co_filename).name}, line {line})" for frame, line in passed[-1:])
    return unscored("scorer_failed", describe(error) + where)
