"""What a grader or a user's scorer says about one answer."""

from typing import Any, Literal, NamedTuple, Self

Severity = Literal["low", "med", "high", "critical"]


class _Judgment(NamedTuple):
    passed: bool
    score: float | None = None
    severity: Severity | Literal["none"] = "none"
    detail: str = ""


class Verdict(_Judgment):
    """`score` runs from 0 to 1; left out, it is 1 on a pass and 0 otherwise.

    `grader_id` is not one of the tuple's four values, so it takes no part in unpacking or comparing.
    """

    _grader_id = ""

    def __new__(
        cls,
        passed: bool,
        score: float | None = None,
        severity: Severity | Literal["none"] = "none",
        detail: str = "",
        grader_id: str = "",
    ) -> Self:
        verdict = tuple.__new__(cls, (passed, score, severity, detail))
        if grader_id:
            verdict._grader_id = grader_id
        return verdict

    @property
    def grader_id(self) -> str:
        """Which grader gave it: a built-in one's type, or the name of a function."""
        return self._grader_id

    def _replace(self, /, **changes: Any) -> Self:
        grader_id = changes.pop("grader_id", self._grader_id)
        verdict = super()._replace(**changes)
        verdict._grader_id = grader_id
        return verdict

    __replace__ = _replace

    def __bool__(self) -> bool:
        return self.passed


class Unscored(NamedTuple):
    """No score can be given. The case is excluded under this reason, and never counts as 0."""

    reason: str
    detail: str = ""

    def __bool__(self) -> bool:
        return False
