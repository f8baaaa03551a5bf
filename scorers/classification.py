"""How often a classifier's label is wrong, and how well its probabilities are calibrated."""

from decimal import Decimal
from math import fsum, inf, log
from typing import ClassVar, Literal, NamedTuple

import polars as pl
from pydantic import Field

from scoregate.core.errors import quoted
from scoregate.core.records.case import Case, Output, why_unanswered
from scoregate.core.records.dataset import Batch
from scoregate.core.records.measures import Measure, Metric, conformed, exclusion
from scoregate.scorers.base import Scorer, Scorers
from scoregate.scorers.graders.normal import as_label

_ROUNDING = 0.02
"""How far from 1 the sum of probabilities may be, since files often round them."""
_WORST_BRIER = 2.0


class Forecast(NamedTuple):
    """What one case's probabilities add to each metric, and the reliability bin that they fall in."""

    brier: Measure
    log_loss: Measure
    confidence: Measure
    accuracy: Measure
    bin: int | None = None


class Classification(Scorer):
    """Compares the label in `text` with `expected`, and reports under `classification/<name>/`.

    | Metric | Is |
    |---|---|
    | `error_among_accepted` | Wrong labels, over the cases that did not abstain |
    | `brier` | The squared error of `probabilities`, summed over the classes: 0 to 2 |
    | `mean_log_loss` | −ln of the true label's probability. One of 0 makes it unknown; nothing is clipped. |
    | `reliability/<bin>/confidence`, `/accuracy` | In each bin, the top label's probability and how often it is true |

    The last three include abstentions, and exclude `no_probabilities` and `invalid_probabilities` (their sum is not
    within 0.02 of 1). A label that is not listed has probability 0, and several acceptable labels count as one class.
    Of labels that tie for the top, the one in `text` is taken, else the first in code point order.
    The label `1.0` is `1`.
    """

    type: Literal["classification"] = "classification"
    case_sensitive: bool = Field(False, description="Tells upper case from lower in labels.")
    bins: int = Field(
        10,
        ge=1,
        le=100,
        description="How many equal bins, numbered from 0. Each holds its lower edge, and the last also holds 1.",
    )

    revision: ClassVar[int] = 2

    @property
    def reads_reference(self) -> bool:
        return True

    def metrics(self, name: str, scorers: Scorers) -> list[Metric]:
        prefix = f"classification/{name}"
        return [
            Metric(f"{prefix}/error_among_accepted", "lower", excused=("abstained",)),
            Metric(f"{prefix}/brier", "lower", (0.0, _WORST_BRIER), optional=True),
            Metric(f"{prefix}/mean_log_loss", "lower", (0.0, None), optional=True),
            *(
                Metric(f"{prefix}/reliability/{index}/{part}", optional=True, role="curve")
                for index in range(self.bins)
                for part in ("confidence", "accuracy")
            ),
        ]

    def measure(self, name: str, batch: Batch) -> list[pl.DataFrame]:
        prefix = f"classification/{name}"
        forecasts = [self._forecast(case, output) for case, output in batch.pairs]
        frames = [
            batch.measured(f"{prefix}/error_among_accepted", [self._error(*pair) for pair in batch.pairs]),
            batch.measured(f"{prefix}/brier", [one.brier for one in forecasts]),
            batch.measured(f"{prefix}/mean_log_loss", [one.log_loss for one in forecasts]),
        ]
        bins = pl.Series([one.bin for one in forecasts], dtype=pl.Int32)
        for part in ("confidence", "accuracy"):
            rows = batch.measured(part, [getattr(one, part) for one in forecasts])
            for index in range(self.bins):
                excluded = pl.when(bins != index).then(pl.lit("out_of_scope")).otherwise(pl.col("excluded").cast(str))
                metric = pl.lit(f"{prefix}/reliability/{index}/{part}")
                frames.append(conformed(rows.with_columns(metric=metric, excluded=excluded)))
        return frames

    def _label(self, text: str) -> str:
        return as_label(text, self.case_sensitive)

    def _true_labels(self, case: Case) -> set[str]:
        return set(map(self._label, case.references)) - {""}

    def _error(self, case: Case, output: Output | None) -> Measure:
        if not (true := self._true_labels(case)):
            return exclusion("no_reference")
        if (reason := why_unanswered(output)) or output is None or output.text is None:
            return exclusion(reason or "missing_output")
        if self._label(output.text) in true:
            return Measure(0.0, passed=True)
        return Measure(1.0, passed=False, detail=f"expected {quoted(case.references[0])}, got {quoted(output.text)}")

    def _forecast(self, case: Case, output: Output | None) -> Forecast:
        if not (true := self._true_labels(case)):
            return _no_forecast("no_reference")
        if output is None or output.error is not None:
            return _no_forecast(str(why_unanswered(output)))
        if not output.probabilities:
            return _no_forecast("no_probabilities")
        chances = {self._label(label): chance for label, chance in output.probabilities.items()}
        if len(chances) < len(output.probabilities):
            return _no_forecast("invalid_probabilities", "two labels read the same; `case_sensitive` may part them")
        if not all(0 <= chance <= 1 for chance in chances.values()):
            return _no_forecast("invalid_probabilities", "a probability is not between 0 and 1")
        if round(abs((total := fsum(chances.values())) - 1), 9) > _ROUNDING:
            return _no_forecast("invalid_probabilities", f"the probabilities sum to {total:g}")

        hit = min(fsum(chances.get(label, 0) for label in true), 1.0)
        brier = fsum([(1 - hit) ** 2, *(chance**2 for label, chance in chances.items() if label not in true)])
        answered = self._label(output.text or "")
        top = min(chances, key=lambda label: (-chances[label], label != answered, label))
        return Forecast(
            Measure(min(brier, _WORST_BRIER)),
            Measure(abs(log(hit))) if hit else Measure(inf, detail="a true label has probability 0"),
            Measure(float(chances[top])),
            Measure(float(top in true)),
            # In decimal, because 0.29 × 100 is below 29 in binary.
            min(int(Decimal(repr(chances[top])) * self.bins), self.bins - 1),
        )


def _no_forecast(reason: str, detail: str | None = None) -> Forecast:
    excluded = exclusion(reason, detail)
    return Forecast(excluded, excluded, excluded, excluded)
