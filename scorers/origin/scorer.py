"""The `origin` scorer. A shard gives rows for the names that it has seen, and `absent_rows` gives the rest."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, Literal, Self

import polars as pl
from pydantic import Field

from scoregate.core.errors import InputError, quoted
from scoregate.core.records.case import Case, Output, why_unanswered
from scoregate.core.records.dataset import Batch
from scoregate.core.records.measures import ROW_KEY, Measure, Metric, MetricPattern, conformed, exclusion
from scoregate.scorers.base import InputPart, LoadContext, Scorer, Scorers
from scoregate.scorers.doubts import Doubt
from scoregate.scorers.origin.evidence import part_of
from scoregate.scorers.origin.families import FAMILIES, NO_EVIDENCE, FamilyName

_REPORTED = "reported"


class Origin(Scorer):
    """Reads how a system came by its answer, from `evidence` and `extracted`, and reports under `origin/`.

    ```json
    {"extracted": {"city": "Bergen", "floor": null},
     "evidence": {
       "text": {"summary": {"origin": "repaired"}, "reply": {"origin": "backstop", "reason": "quota"}},
       "extraction": {"city": "extracted"},
       "screening": [{"screener": "toxicity", "field": "reply", "verdict": "pass"}],
       "corroboration": ["uncorroborated", "corroborated"],
       "acquisition": {"fetch": {"tier": 0, "exhausted": false}}}}
    ```

    A text's origin is `generated` or `repaired`, which count as produced, or `backstop` or `absent`. A screener's
    verdict is `pass`, `blocked`, `unavailable` or `empty`.

    | Metric | Is |
    |---|---|
    | `text_backstop/backstop_rate`, `…/<reason>` | Backstop fields, over all fields |
    | `text_backstop/partial_rate` | Cases where only some fields were produced |
    | `text_backstop/full_backstop_rate` | Cases with a backstop and no field produced |
    | `extraction/<field>/accuracy` | Values equal to the case's `fields`, over the values that have gold |
    | `extraction/<field>/absence_rate` | Nulls, over the cases that report the field |
    | `screening/<screener>/block_rate`, `/unavailable_rate` | That verdict, over all but `empty` |
    | `corroboration/hint_disagreement_rate` | `contradicted`, over it and `corroborated` |
    | `acquisition_tier/<step>/tier/<n>`, `/<step>/exhausted` | A share of the cases that ran the step |
    | `<family>/reported` | The share of answers that add to any of the family's metrics |

    Rates pool the counts of all cases, and a case that adds nothing to a denominator is `no_evidence`. Accuracy
    excludes `absent` and `type_mismatch`, counts `origin:extracted` and `origin:fallback`, and takes a value as wrong
    where the gold is null. Lower is better, but for accuracy, tier 0 and `reported`. Malformed evidence is refused
    in a file, and excluded as `invalid_evidence` from a live system. A family can have 2,000 metrics.
    """

    type: Literal["origin"] = "origin"
    families: tuple[FamilyName, ...] = Field(tuple(FAMILIES), min_length=1, description="Which families to report.")

    operational: ClassVar[frozenset[str]] = frozenset({"families"})

    @property
    def _families(self) -> list[FamilyName]:
        return list(dict.fromkeys(self.families))

    def gold_seen(self, case: Case, relevance: Mapping[str, float]) -> dict[str, Any]:
        return {"fields": case.fields} if "extraction" in self.families else {}

    def metrics(self, name: str, scorers: Scorers) -> list[Metric]:
        return [
            (MetricPattern if "*" in ending else Metric)(f"origin/{family}/{ending}", direction)
            for family in self._families
            for ending, direction in (*FAMILIES[family].directions.items(), (_REPORTED, "higher"))
        ]

    def resolve(self, name: str, context: LoadContext) -> Self:
        for other, scorer in context.scorers.items():
            if other != name and isinstance(scorer, Origin) and (shared := set(self.families) & set(scorer.families)):
                raise InputError(
                    f"{quoted(name)} and {quoted(other)} would both report `origin/{min(shared)}`",
                    "Keep one of them, and use `slices` to tell cases apart.",
                )
        return self

    def inspect(self, name: str, part: InputPart, scorers: Scorers) -> Iterable[Doubt]:
        for batch in part.chosen.batches():
            for output in self.scoped(batch).outputs:
                try:
                    for family in () if why_unanswered(output) else self._families:
                        part_of(output, FAMILIES[family].part)
                except InputError as error:
                    raise error.at(batch.outputs.file, f"case {quoted(output.id)}") from None
        return ()

    def measure(self, name: str, batch: Batch) -> list[pl.DataFrame]:
        rows: dict[str, dict[str, Measure]] = defaultdict(dict)
        for family in self._families:
            for case, output in batch.pairs:
                for ending, measure in _added(family, case, output).items():
                    rows[f"origin/{family}/{ending}"][case.id] = measure
        return [batch.measured(metric, list(cases.values()), list(cases)) for metric, cases in rows.items()]

    def absent_rows(self, metric: str, rows_of: Callable[[str], pl.DataFrame]) -> list[pl.DataFrame]:
        """Every case has a row for `reported`, which also tells why it has no answer."""
        family = next(family for family in self._families if metric.startswith(f"origin/{family}/"))
        prefix = f"origin/{family}/"
        absent = rows_of(prefix + _REPORTED).join(rows_of(metric), on=ROW_KEY, how="anti")
        whole = rows_of(prefix + (FAMILIES[family].whole(metric.removeprefix(prefix)) or ""))
        rows = absent.select(*ROW_KEY, "excluded", "detail").join(
            whole.select(*ROW_KEY, "denominator"), on=ROW_KEY, how="left"
        )
        without_evidence = pl.when(pl.col("denominator").is_null()).then(pl.lit(NO_EVIDENCE.excluded))
        excluded = pl.col("excluded").cast(pl.String).fill_null(without_evidence)
        return [conformed(rows.with_columns(excluded, metric=pl.lit(metric), numerator=0.0))]


def _added(name: FamilyName, case: Case, output: Output | None) -> dict[str, Measure]:
    family = FAMILIES[name]
    always = [ending for ending in family.directions if "*" not in ending]
    if (reason := why_unanswered(output)) or output is None:
        return dict.fromkeys((*always, _REPORTED), exclusion(str(reason)))
    try:
        added = dict(family.adds(part_of(output, family.part), case, output))
    except InputError as error:
        return dict.fromkeys((*always, _REPORTED), exclusion("invalid_evidence", error.cause))
    reported = any(measure.excluded is None for measure in added.values())
    return dict.fromkeys(always, NO_EVIDENCE) | added | {_REPORTED: Measure(float(reported))}
