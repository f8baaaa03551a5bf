"""A gate as users write it."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from scoregate.core.options import Options, added
from scoregate.core.records.measures import Direction
from scoregate.core.wording import counted


def _no_boolean(given: object) -> object:
    if isinstance(given, bool):
        raise ValueError(f"{str(given).lower()} is no number. Give one")
    return given


Number = Annotated[float, BeforeValidator(_no_boolean)]
Share = Annotated[Number, Field(ge=0, le=1)]
Size = Annotated[Number, Field(ge=0)]

_METRIC_CLAUSES = ("at_least", "at_most", "not_worse_than", "better_than", "case_regressions")
_INHERITED = ("metric", "min_coverage", "min_judged", "direction", "confident")


class Band(Options):
    k_sd: Size = Field(description="The loss may be this many standard deviations of the baseline's repeats.")


class CaseRegressions(Options):
    by: Size = Field(description="A case counts when it is worse by at least this.")
    at_most: int = Field(ge=0, description="How many such cases are allowed.")


class HeldOut(Options):
    max_evaluations: int = Field(ge=1, description="How many looks at the `final_test` cases are allowed, in all.")


class Gate(Options):
    """One condition on every system but the baseline. Where it has several clauses, all must pass."""

    metric: str | None = Field(None, description="The metric's full name, such as `ranking/search/ndcg@10`.")
    at_least: Number | None = Field(None, description="The lowest value that passes.")
    at_most: Number | None = Field(None, description="The highest value that passes.")
    confident: bool | None = added(None, "The whole interval must meet `at_least` and `at_most`.")
    not_worse_than: Literal["baseline"] | None = Field(None, description="Compares with the baseline; see `within`.")
    within: Size | Literal["noise"] | Band | None = Field(None, description="The loss that `not_worse_than` allows.")
    limit: Size | None = Field(
        None, description="The loss that `within: noise` must rule out; 5% of the range if unset."
    )
    better_than: Literal["baseline"] | None = Field(None, description="Passes on a gain that the test confirms.")
    case_regressions: CaseRegressions | None = Field(None, description="Limits how many single cases may get worse.")
    held_out: HeldOut | None = Field(None, description="Limits how often the held-out cases may be looked at.")
    any: tuple["Gate", ...] | None = Field(None, min_length=1, description="Passes when one of these gates does.")
    slice: str | None = Field(None, pattern=r"^[^=]+=", description="Judges the gate in one slice, as `language=de`.")
    slices: Literal["all"] | None = Field(None, description="Demands the gate overall and in every slice.")
    min_coverage: Share | None = Field(None, description="The share of cases that must be measured; 0.95 if unset.")
    min_judged: Share | None = Field(
        None, description="The `judged@k` that the `judged` convention needs; 0.8 if unset."
    )
    direction: Direction | None = Field(None, description="Whether a `higher` or a `lower` value is better.")

    @model_validator(mode="after")
    def _clauses_fit_together(self) -> Self:
        if not (self.needs_a_metric or self.held_out or self.any):
            raise ValueError(f"this gate has no clause. Add one of {', '.join(_METRIC_CLAUSES)}, held_out or any")
        if (self.not_worse_than is None) != (self.within is None):
            raise ValueError(
                "`not_worse_than: baseline` and `within` go together. `within` is a number, noise or {k_sd: 2}"
            )
        if self.limit is not None and self.within != "noise":
            raise ValueError("`limit` belongs to `within: noise`. Drop it, or put the number in `within`")
        if self.confident and not any(one.at_least is not None or one.at_most is not None for one in self.family()):
            raise ValueError("`confident` belongs to `at_least` or `at_most`. A comparison has `within: noise`")
        if self.slice and self.slices:
            raise ValueError("a gate takes `slice` or `slices`, not both. Write two gates")
        return self

    @property
    def needs_a_metric(self) -> bool:
        return any(getattr(self, clause) is not None for clause in _METRIC_CLAUSES)

    @property
    def compares(self) -> bool:
        return bool(self.not_worse_than or self.better_than or self.case_regressions)

    @property
    def alternatives(self) -> list["Gate"]:
        """The gates under `any`, with this one's metric and thresholds where they have none of their own."""
        return [
            one.model_copy(update={key: getattr(self, key) for key in _INHERITED if getattr(one, key) is None})
            for one in self.any or ()
        ]

    def family(self) -> Iterator["Gate"]:
        yield self
        for alternative in self.alternatives:
            yield from alternative.family()

    def __str__(self) -> str:
        within = f"{self.within.k_sd:g} sd" if isinstance(self.within, Band) else _plain(self.within)
        regressions, held_out = self.case_regressions, self.held_out
        surely = "confidently " if self.confident else ""
        on_the_metric = [
            self.at_least is not None and f"{surely}at least {_plain(self.at_least)}",
            self.at_most is not None and f"{surely}at most {_plain(self.at_most)}",
            self.not_worse_than and f"not worse than baseline within {within}",
            self.better_than and "better than baseline",
            regressions and f"worse by {_plain(regressions.by)} in at most {counted(regressions.at_most, 'case')}",
        ]
        limit = "" if self.limit is None else f" (limit {_plain(self.limit)})"
        parts = [
            self.needs_a_metric and f"{self.metric} {_joined(on_the_metric)}{limit}",
            held_out and f"at most {counted(held_out.max_evaluations, 'look')} at held-out data",
            self.any and f"any of ({'; '.join(map(str, self.alternatives))})",
        ]
        scope = f" in {self.slice}" if self.slice else " in all slices" if self.slices else ""
        return _joined(parts) + scope


def _joined(phrases: Iterable[object]) -> str:
    return " and ".join(str(phrase) for phrase in phrases if phrase)


def _plain(value: float | str | None) -> str:
    return str(value).removesuffix(".0")
