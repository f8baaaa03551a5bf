"""For packages that bring scorers, under the entry point `scoregate.scorers`. docs/plugins.md shows a whole one."""

from scoregate.core.records.verdict import Unscored, Verdict
from scoregate.extend._properties import check_scorer
from scoregate.scorers.plugins.interface import Grader, Metric, Scorer

__all__ = ["Grader", "Metric", "Scorer", "Unscored", "Verdict", "check_scorer"]
