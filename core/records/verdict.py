"""What a grader or a user's scorer says about one answer."""

from typing import Literal, NamedTuple

Severity = Literal["low", "med", "high", "critical"]


class Verdict(NamedTuple):
    """`score` runs from 0 to 1; left out, it is 1 on a pass and 0 otherwise."""

    passed: bool
    score: float | None = None
    severity: Severity | Literal["none"] = "none"
    detail: str = ""

    def __bool__(self) -> bool:
        return self.passed


class Unscored(NamedTuple):
    """No score can be given. The case is excluded under this reason, and never counts as 0."""

    reason: str
    detail: str = ""

    def __bool__(self) -> bool:
        return False
