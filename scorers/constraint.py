"""Whether the items at the top of a ranking meet a hard requirement, such as a city or a price limit."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

import polars as pl
from pydantic import Field, JsonValue, model_validator

from scoregate.core.errors import quoted
from scoregate.core.options import AS_JSON, Options
from scoregate.core.records.case import Case, Output, as_text, dig, why_unanswered
from scoregate.core.records.dataset import Batch
from scoregate.core.records.measures import UNCHECKED, Measure, Metric, exclusion
from scoregate.core.records.tables import Cases
from scoregate.scorers.base import Scorer, Scorers
from scoregate.scorers.equality import is_number, same
from scoregate.scorers.ranking.order import Ties, top_items

Catalogue = Mapping[str, Mapping[str, Any]]


class PathPrefix(Options):
    """The attribute and the reference are lists that agree in their first parts. A shorter path does not match."""

    path_prefix: int = Field(ge=1, description="How many parts must agree.")


class Against(Options):
    """Where the reference comes from. Give exactly one of these."""

    requested: str | None = Field(None, min_length=1, description="A name in the case's `requested`.")
    output: str | None = Field(None, min_length=1, description="A dotted path into the output.")
    value: Annotated[JsonValue, AS_JSON] = Field(None, description="The same value for every case.")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(source is not None for source in (self.requested, self.output, self.value)) != 1:
            raise ValueError("give exactly one of `requested`, `output` and `value`")
        return self


class Constraint(Scorer):
    """Tests an attribute of every item in the top k, judged or not, and reports `constraint/<name>`.

    Attributes come from the case's `items`, else from `documents`; with neither, the case is `no_gold`. Kinds never
    convert, so 4 against "4" is a `type_mismatch`. An item is unknown for `no_reference`, `type_mismatch` or
    `unknown_attribute`, and `counts` has the unknown items by reason. An empty list is `empty_ranking`, never a pass,
    and an output that lacks the reference is `no_output_reference`.
    """

    type: Literal["constraint"] = "constraint"
    k: int = Field(10, ge=1, le=1_000_000, description="How many items from the top are checked.")
    attribute: str = Field(min_length=1, description="The item's attribute, or a dotted path into one.")
    test: Literal["equals", "member_of", "at_most", "at_least"] | PathPrefix = Field(
        "equals",
        description="How the attribute must relate to the reference. `member_of` takes a list of allowed values; "
        "`at_most` and `at_least` take numbers.",
    )
    against: Against = Field(description="Where the reference comes from.")
    aggregate: Literal["share_at_k", "all_at_k"] = Field(
        "share_at_k",
        description="`share_at_k` is satisfying over checked items, averaged over cases; with none checked the case "
        "is `no_checked_items`. `all_at_k` is 0 if any item fails, else excluded if any is unknown, else 1.",
    )
    ties: Ties = Field("id_desc", description="The order of items with equal scores, as in `ranking`.")

    @model_validator(mode="after")
    def _value_fits_the_test(self) -> Self:
        value = self.against.value
        if value is None:
            return self
        if self.test in ("at_most", "at_least") and not is_number(value):
            raise ValueError(f"`{self.test}` needs a number as its `value`")
        if self.test == "member_of" and not isinstance(value, list):
            raise ValueError("`member_of` needs a list as its `value`")
        if isinstance(self.test, PathPrefix) and not self._satisfies(value, value):
            raise ValueError(f"`path_prefix` needs a list of at least {self.test.path_prefix} parts as its `value`")
        return self

    def metrics(self, name: str, scorers: Scorers) -> list[Metric]:
        return [Metric(f"constraint/{name}")]

    def reads(self, field: str, cases: Cases) -> bool:
        return field == "documents"

    def gold_seen(self, case: Case, relevance: Mapping[str, float]) -> dict[str, Any]:
        return {"items": {item: dig(known, self.attribute) for item, known in (case.items or {}).items()}}

    def measure(self, name: str, batch: Batch) -> list[pl.DataFrame]:
        tops = top_items(batch.outputs.ranked, self.k, self.ties)
        documents = None if batch.documents is None else batch.documents.by_id
        rows = [self._case(case, output, tops.get(case.id, []), documents) for case, output in batch.pairs]
        return [batch.measured(f"constraint/{name}", rows)]

    def _case(self, case: Case, output: Output | None, top: Sequence[str], documents: Catalogue | None) -> Measure:
        if not case.items and documents is None:
            return exclusion("no_gold")
        unanswered = why_unanswered(output)
        reference = self.against.value
        if self.against.requested and (reference := dig(case.requested, self.against.requested)) is None:
            return exclusion("no_reference", counts={"no_reference": len(top)} if top and not unanswered else None)
        if unanswered or output is None:
            return exclusion(str(unanswered))
        if not top:
            return exclusion("empty_ranking" if output.ranked else "not_a_ranking")
        if self.against.output and (reference := output.lookup(self.against.output)) is None:
            return exclusion("no_output_reference")
        return self._checked([(item, self._attribute(item, case, documents)) for item in top], reference)

    def _attribute(self, item: str, case: Case, documents: Catalogue | None) -> Any:
        values = (dig(source.get(item), self.attribute) for source in (case.items, documents) if source)
        return next((value for value in values if value is not None), None)

    def _checked(self, attributes: Sequence[tuple[str, Any]], reference: Any) -> Measure:
        unknown: Counter[str] = Counter()
        failing = []
        for item, value in attributes:
            if value is None:
                unknown["unknown_attribute"] += 1
            elif (satisfied := self._satisfies(value, reference)) is None:
                unknown["type_mismatch"] += 1
            elif not satisfied:
                failing.append((item, value))
        checked, detail = len(attributes) - unknown.total(), None
        if failing:
            item, value = failing[0]
            detail = f"{len(failing)} of {checked} fail; the first, {quoted(item)}, has {quoted(as_text(value))}"
        if self.aggregate == "share_at_k":
            if not checked:
                return exclusion("no_checked_items", counts=unknown)
            share, of_all = (checked - len(failing)) / checked, checked / len(attributes) if unknown else None
            return Measure(share, passed=not failing, paired=of_all, counts=unknown, detail=detail)
        if unknown and not failing:
            return exclusion(min(unknown, key=UNCHECKED.index), counts=unknown)
        return Measure(float(not failing), passed=not failing, counts=unknown, detail=detail)

    def _satisfies(self, value: Any, reference: Any) -> bool | None:
        """None where the kinds do not fit each other or the test."""
        if self.test == "equals":
            return same(value, reference)
        if self.test == "member_of":
            if not isinstance(reference, list):
                return None
            outcomes = {same(value, allowed) for allowed in reference}
            return None if outcomes == {None} else True in outcomes
        if isinstance(self.test, PathPrefix):
            if not (isinstance(value, list) and isinstance(reference, list)):
                return None
            parts = self.test.path_prefix
            return min(len(value), len(reference)) >= parts and same(value[:parts], reference[:parts])
        if not (is_number(value) and is_number(reference)):
            return None
        return bool(value <= reference if self.test == "at_most" else value >= reference)
