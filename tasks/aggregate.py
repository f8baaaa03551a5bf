"""The last task: it gathers the pooled figures into the report, and applies the gates."""

from msgspec import Struct

from scoregate.core.errors import RunError
from scoregate.core.records.digesting import dataset_digest
from scoregate.core.records.report import Report
from scoregate.core.stats.evidence import Figures
from scoregate.tasks.assess import assess
from scoregate.tasks.pool import Scored


class AggregateJob(Struct, frozen=True):
    scored: Scored
    figures: Figures
    cases: int

    def __str__(self) -> str:
        return self.scored.basis.plan.name


def aggregate(job: AggregateJob) -> Report:
    """Only the rows of the metrics that have gates are read again."""
    evidence = job.scored.evidence()
    if evidence.roster.own_cases != job.cases:
        raise RunError(f"{evidence.roster.own_cases:,} cases were scored, and {job.cases:,} are due. Run again.")
    evidence.figures.add(job.figures)
    return assess(job.scored.basis, evidence, dataset_digest(job.scored.results.table("cases", "digest")["digest"]))
