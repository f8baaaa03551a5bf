"""The grader that holds an agent's calls against the expected ones."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, JsonValue, field_validator

from scoregate.core.errors import InputError, quoted, shortened
from scoregate.core.files.cells import Dialect
from scoregate.core.files.columns.tool_calls import call_in, expected_arguments
from scoregate.core.options import AS_JSON, added
from scoregate.core.records.case import Case, as_text
from scoregate.scorers.equality import same
from scoregate.scorers.graders.base import NO_REFERENCE, PASSED, Grade, PartialCredit, listed
from scoregate.scorers.graders.tools import Calls, ToolGrader

Fits = list[list[bool]]
"""For each expected call, which of the calls that were made would do."""
Pairs = dict[int, int]
"""From an expected call to the one that meets it, by their places."""


class Expected(NamedTuple):
    name: str
    arguments: Any
    """None where any will do."""


class Trajectory(PartialCredit, ToolGrader):
    """Scores the share of the expected calls that were made, in order: their longest common subsequence.

    An expected tool is a name, or `{name, arguments}`. See [agents](agents.md#trajectories).
    An empty list of expected tools is `no_reference`, but with `allow_extra: false` it means that none may be called.
    """

    type: Literal["trajectory"] = "trajectory"
    expected: Annotated[tuple[str | dict[str, JsonValue], ...] | None, AS_JSON] = Field(
        None, description="The tools to be called, in order, in place of the case's `expected_tools`."
    )
    allow_extra: bool = Field(True, description="With `false`, the score is over the longer of the two sequences.")
    arguments: Literal["subset", "exact", "ignore"] = added(
        "subset", "`subset` wants every expected argument, `exact` allows no others, and `ignore` compares names only."
    )
    order: Literal["same", "any"] = added("same", "With `any`, the calls may come in any order.")
    ignore: tuple[str, ...] = added((), "Tools that are left out of both sequences.")

    @field_validator("expected")
    @classmethod
    def _have_names(cls, expected: Sequence[Any] | None) -> Sequence[Any] | None:
        try:
            _expected_in(expected or ())
        except InputError as error:
            raise ValueError(error.cause) from None
        return expected

    def __call__(self, text: str | None = None, *, expected: Any = None, **given: Any) -> Grade:
        entries = expected if isinstance(expected, list | tuple) else [expected]
        if self.expected is None and any(isinstance(one, Mapping) for one in entries):
            return self.model_copy(update={"expected": tuple(entries)})(text, **given)
        return super().__call__(text, expected=expected, **given)

    def gold_seen(self, case: Case, relevance: Mapping[str, float]) -> dict[str, Any]:
        arguments = None if self.arguments == "ignore" else case.expected_arguments
        return {"tools": case.expected_tools, "arguments": arguments} if self.expected is None else {}

    def gold(self, case: Case) -> Any:
        if self.expected is not None:
            expected = _expected_in(self.expected)
        elif (names := case.expected_tools) is not None:
            expected = list(map(Expected, names, case.expected_arguments or [None] * len(names)))
        else:
            return NO_REFERENCE
        expected = [one for one in expected if one.name not in self.ignore]
        return NO_REFERENCE if self.allow_extra and not expected else expected

    def grade_calls(self, calls: Calls, gold: Sequence[Expected]) -> Grade:
        calls = [call for call in calls if call["name"] not in self.ignore]
        fits = [[call["name"] == one.name and not self._difference(one, call) for call in calls] for one in gold]
        pairs = _pairs_in_order(fits) if self.order == "same" else _pairs_in_any_order(fits)
        length = len(gold) if self.allow_extra else max(len(gold), len(calls))
        if len(pairs) == length:
            return PASSED
        count = f"{len(pairs)} of {length}{' in order' * (self.order == 'same')}"
        called = listed([call["name"] for call in calls]) or "nothing"
        return self.scored(len(pairs) / length, f"{count}: {self._first_fault(calls, gold, pairs)}; called {called}")

    def _difference(self, expected: Expected, call: Mapping[str, Any]) -> str | None:
        wanted, given = expected.arguments, call.get("arguments", {})
        if wanted is None or self.arguments == "ignore" or (wanted == {} and self.arguments == "subset"):
            return None
        if not (isinstance(wanted, dict) and isinstance(given, dict)):
            return None if same(wanted, given) else f"has the arguments {_shown(given)}, not {_shown(wanted)}"
        for name, value in wanted.items():
            if name not in given:
                return f"lacks the argument {quoted(name)}"
            if not same(value, given[name]):
                return f"has {quoted(name)} = {_shown(given[name])}, not {_shown(value)}"
        others = [name for name in given if name not in wanted] if self.arguments == "exact" else []
        return f"has the further argument {quoted(others[0])}" if others else None

    def _first_fault(self, calls: Calls, gold: Sequence[Expected], pairs: Pairs) -> str:
        spare = {number: call for number, call in enumerate(calls, 1) if number - 1 not in pairs.values()}
        if (missed := next((one for place, one in enumerate(gold) if place not in pairs), None)) is None:
            return f"call {min(spare)}, {quoted(spare[min(spare)]['name'])}, is not expected"
        alike = {
            number: self._difference(missed, call) for number, call in spare.items() if call["name"] == missed.name
        }
        if not alike:
            return f"a call of {quoted(missed.name)} is missing"
        closest = min(alike, key=lambda number: alike[number] is not None)
        return f"call {closest}, {quoted(missed.name)}, {alike[closest] or 'is out of order'}"


def _expected_in(given: Sequence[Any]) -> list[Expected]:
    arguments = expected_arguments(list(given), Dialect()) or [None] * len(given)
    return [Expected(call_in(one).name, stated) for one, stated in zip(given, arguments, strict=True)]


def _shown(value: Any) -> str:
    """As JSON, so that 30 and "30" look different."""
    return shortened(as_text([value])[1:-1], 80)


def _pairs_in_order(fits: Fits) -> Pairs:
    """A longest common subsequence. `longest[e][c]` is its length from the places `e` and `c` onwards."""
    width = len(fits[0]) if fits else 0
    longest = [[0] * (width + 1) for _ in range(len(fits) + 1)]
    for e in reversed(range(len(fits))):
        for c in reversed(range(width)):
            longest[e][c] = longest[e + 1][c + 1] + 1 if fits[e][c] else max(longest[e + 1][c], longest[e][c + 1])
    pairs, e, c = Pairs(), 0, 0
    while longest[e][c]:
        if fits[e][c]:
            pairs[e], e, c = c, e + 1, c + 1
        elif longest[e][c + 1] == longest[e][c]:
            c += 1
        else:
            e += 1
    return pairs


def _pairs_in_any_order(fits: Fits) -> Pairs:
    """A largest matching. To take the first call that fits would let a loose expectation use up a strict one's."""
    holders: dict[int, int] = {}

    def place(expected: int, tried: set[int]) -> bool:
        options = [call for call, does in enumerate(fits[expected]) if does and call not in tried]
        tried.update(options)
        for call in sorted(options, key=holders.__contains__):
            if call not in holders or place(holders[call], tried):
                holders[call] = expected
                return True
        return False

    for expected in range(len(fits)):
        place(expected, set())
    return {expected: call for call, expected in holders.items()}
