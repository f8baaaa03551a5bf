"""Choosing among candidates."""

from collections.abc import Mapping

from pydantic import Field

from scoregate.core.options import Options
from scoregate.core.records.measures import Metric
from scoregate.core.records.report import Decision, Selection, Summary, SystemResult
from scoregate.core.stats.summary import is_thin


class Select(Options):
    """Makes the run choose among its candidates, where it would otherwise demand that all of them pass."""

    rank_by: tuple[str, ...] = Field(min_length=1, description="The metrics that order the passing candidates.")

    def among(
        self, candidates: Mapping[str, SystemResult], metrics: Mapping[str, Metric]
    ) -> tuple[Selection, Decision]:
        """Ties go by name. While any candidate is unknown so is the choice, since that one might be the best."""
        keys: dict[str, list[float]] = {}
        for name, result in candidates.items():
            if result.verdict == "pass":
                values = ((m, _if_known(result.metrics[m], metrics[m])) for m in self.rank_by if m in metrics)
                keys[name] = [round(-metrics[m].sign * value, 12) for m, value in values if value is not None]
        ranked = sorted((name for name in keys if len(keys[name]) == len(self.rank_by)), key=lambda n: (keys[n], n))
        selection = Selection(rank_by=list(self.rank_by), ranked=ranked, unranked=sorted(set(keys) - set(ranked)))
        if any(result.verdict == "unknown" for result in candidates.values()):
            return selection, "unknown"
        return selection, "pass" if keys else "fail"


def _if_known(summary: Summary, metric: Metric) -> float | None:
    return None if is_thin(summary, metric) else summary.value
