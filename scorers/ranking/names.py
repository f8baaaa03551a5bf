"""A ranking metric's name, which is its identity: `measure(parameters)@cutoff`, as ir_measures writes it."""

import re
from collections.abc import Callable
from math import inf
from typing import Any, NamedTuple

from scoregate.core.errors import quoted
from scoregate.scorers.ranking.formulas import RANKING_MEASURES, RankingMeasure

LARGEST_K = 1_000_000
K_OF_A_WHOLE_LIST = 10
OUTRANKS = "outranks"
"""It reads a case's expectations and not its judgments, so it has no formula among the others."""

_USUAL_P = 0.8
_LEVELS_OF_RECALL = ",".join(str(tenths / 10) for tenths in range(11))
_NUMBER = r"(?:[0-9]{1,18}(?:\.[0-9]{1,18})?|\.[0-9]{1,18})"
_NAME = re.compile(rf"(.*?)(?:[@._]({_NUMBER}(?:,{_NUMBER})*))?", re.DOTALL)
_PARAMETERS = re.compile(r"\(([^()]*)\)")
_KINDS = {word.lower(): kind for kind, one in RANKING_MEASURES.items() for word in (kind, *one.spellings)}


class Parameter(NamedTuple):
    takes: str
    meaning: str
    parsed: Callable[[str], Any]
    """Raises ValueError or KeyError."""


def _number(is_allowed: Callable[[float], bool]) -> Callable[[str], float]:
    def parsed(text: str) -> float:
        if not is_allowed(value := float(text)):
            raise ValueError(text)
        return value + 0.0

    return parsed


PARAMETERS = {
    "p": Parameter(
        "a number between 0 and 1",
        f"The chance that the reader goes on to the next item. It is {_USUAL_P} unless given.",
        _number(lambda p: 0 < p < 1),
    ),
    "rel": Parameter(
        "a grade of 0 or more",
        "The lowest relevant grade, in place of the scorer's `relevant_at_least`.",
        _number(lambda grade: 0 <= grade < inf),
    ),
    "beta": Parameter(
        "a number above 0",
        "How much more recall weighs than precision. It is 1 unless given, and is not squared.",
        _number(lambda beta: 0 < beta < 1e9),
    ),
    "dcg": Parameter(
        "log2 or exp-log2",
        "Whether a grade g gains g or 2^g − 1, in place of the scorer's `gain`.",
        {"log2": "log2", "exp-log2": "exp-log2"}.__getitem__,
    ),
    "judged_only": Parameter(
        "true or false",
        "Removes the unjudged items before the cut, as `trec_eval -J` does.",
        {"true": True, "false": None}.__getitem__,
    ),
}


class Name(NamedTuple):
    kind: str
    k: int | None = None
    recall: float | None = None
    p: float | None = None
    rel: float | None = None
    beta: float | None = None
    dcg: str | None = None
    judged_only: bool | None = None

    def __str__(self) -> str:
        given = ((name, value) for name in PARAMETERS if (value := getattr(self, name)) is not None)
        parameters = ",".join(f"{name}={str(value).lower().removesuffix('.0')}" for name, value in given)
        cutoff = self.k if self.recall is None else f"{self.recall:.18f}" if 0 < self.recall < 1e-4 else self.recall
        return self.kind + f"({parameters})" * bool(parameters) + f"@{cutoff}" * (cutoff is not None)

    @property
    def measure(self) -> RankingMeasure:
        return RANKING_MEASURES[self.kind]

    @property
    def arguments(self) -> dict[str, float]:
        """Those that the formula takes. The other parameters shape the cut."""
        return {name: value for name in ("recall", "p", "beta") if (value := getattr(self, name)) is not None}

    @property
    def describes_the_list(self) -> bool:
        return self.kind != OUTRANKS and self.measure.describes_the_list


def parse_names(spelling: str) -> list[Name]:
    """One name, or several for trec_eval's `P.5,10`."""
    text = "".join(spelling.lower().split())
    if text == OUTRANKS:
        return [Name(OUTRANKS)]
    given = _given_parameters(text, spelling)
    word, cutoffs = _NAME.fullmatch(_PARAMETERS.sub("", text, 1)).groups()  # type: ignore[union-attr]
    if word == OUTRANKS:
        raise ValueError(f"{quoted(spelling)} takes no cut-off and no parameter. Write {OUTRANKS}")
    if word not in _KINDS:
        known = ", ".join([*RANKING_MEASURES, OUTRANKS])
        raise ValueError(f"there is no ranking metric {quoted(spelling)}. The measures are {known}")

    kind = _KINDS[word]
    if kind == "set_p" and given.get("relative") in ("true", "false"):
        kind = "set_relative_p" if given.pop("relative") == "true" else kind
    if kind == "set_f" and cutoffs and "@" not in text and "beta" not in given:
        given["beta"], cutoffs = cutoffs, None
    measure = RANKING_MEASURES[kind]
    cutoffs = cutoffs or given.pop("recall" if measure.cutoff == "recall" else "cutoff", None)
    if not cutoffs and (measure.cutoff == "needed" or word.endswith("_cut")):
        raise ValueError(f"{quoted(spelling)} needs a cut-off. Write {kind}@10, say")
    return _at_cutoffs(Name(kind, **_parameters(measure, given, spelling)), cutoffs, spelling)


def with_companions(names: list[Name]) -> list[Name]:
    """The names, then the residual of each `rbp`, and `judged@k` and `short@k` for every k in use."""
    ks = sorted({name.k or K_OF_A_WHOLE_LIST for name in names if name.kind != OUTRANKS})
    residuals = (Name("rbp_residual", name.k, p=name.p) for name in names if name.kind == "rbp")
    return list(dict.fromkeys([*names, *residuals, *(Name(kind, k) for kind in ("judged", "short") for k in ks)]))


def _given_parameters(text: str, spelling: str) -> dict[str, str]:
    found = _PARAMETERS.search(text)
    pairs = [one.partition("=") for one in found[1].split(",")] if found and found[1] else []
    given = {name: value.strip("'\"") for name, _, value in pairs}
    if len(given) < len(pairs) or not all(given.values()):
        raise ValueError(f"{quoted(spelling)} needs each parameter once, as name=value. Write map(rel=2), say")
    return given


def _parameters(measure: RankingMeasure, given: dict[str, str], spelling: str) -> dict[str, Any]:
    values = {"p": _USUAL_P} if "p" in measure.parameters else {}
    for name, text in given.items():
        if name not in measure.parameters:
            takes = ", ".join(measure.parameters) or "none"
            raise ValueError(f"{quoted(spelling)} has the parameter {quoted(name)}. Those of {measure.kind}: {takes}")
        try:
            values[name] = PARAMETERS[name].parsed(text)
        except (KeyError, ValueError):
            raise ValueError(f"in {quoted(spelling)}, `{name}` takes {PARAMETERS[name].takes}") from None
    return values


def _at_cutoffs(name: Name, cutoffs: str | None, spelling: str) -> list[Name]:
    if name.measure.cutoff == "recall":
        levels = (cutoffs or _LEVELS_OF_RECALL).split(",")
        if not all(re.fullmatch(_NUMBER, level) and float(level) <= 1 for level in levels):
            raise ValueError(f"the recall of {quoted(spelling)} must be from 0 to 1")
        return [name._replace(recall=float(level)) for level in levels]
    if not cutoffs:
        return [name]
    if name.measure.cutoff == "none":
        raise ValueError(f"{quoted(spelling)} takes no cut-off. Write {name}")
    if not all(re.fullmatch("[0-9]{1,18}", k) and 1 <= int(k) <= LARGEST_K for k in cutoffs.split(",")):
        raise ValueError(f"the cut-off of {quoted(spelling)} must be from 1 to {LARGEST_K:,}")
    return [name._replace(k=int(k)) for k in cutoffs.split(",")]
