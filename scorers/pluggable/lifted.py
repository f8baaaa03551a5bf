"""A function of a string, as a grader."""

from collections.abc import Callable
from functools import update_wrapper
from inspect import iscoroutinefunction
from typing import Any

from pydantic import Field

from scoregate.core.errors import InputError
from scoregate.core.files.columns.answers import read_answer
from scoregate.core.options import Options
from scoregate.core.records.verdict import Severity, Unscored, Verdict
from scoregate.scorers.pluggable.scale import Pluggable


class Lifting(Options):
    grader_id: str | None = Field(None, min_length=1)
    severity: Severity = "med"
    threshold: float = Field(1.0, ge=0, le=1)


class Lifted:
    """Holds what the function returns to the scale of a `python` scorer, which is what a suite makes of it."""

    def __init__(self, function: Callable[[str], Any], options: Lifting) -> None:
        if iscoroutinefunction(function):
            raise InputError("a grader cannot wait for an async function", "Give it to a suite as a `python` scorer.")
        # A run then records the function's name and source, and sends its module to the workers.
        update_wrapper(self, function, updated=())
        self._function, self._severity = function, options.severity
        self._id = options.grader_id or getattr(function, "__name__", type(function).__name__)
        self._scale = Pluggable(type="python", threshold=options.threshold)

    def __call__(self, text: str | None) -> Verdict | Unscored:
        record: dict[str, Any] = {"text": text}
        read_answer(record)
        if "error" in record or record.get("text") is None:
            return Unscored("system_error" if "error" in record else "missing_output")
        given = self._function(record["text"])
        if isinstance(given, Unscored):
            return given
        measure = self._scale.on_scale(given)
        if measure.excluded:
            return Unscored(measure.excluded, measure.detail or "")
        said = given if isinstance(given, Verdict) else Verdict(bool(measure.passed))
        severity = "none" if measure.passed else self._severity if said.severity == "none" else said.severity
        return Verdict(bool(measure.passed), measure.numerator, severity, said.detail, said.grader_id or self._id)
