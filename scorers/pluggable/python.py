"""A scorer that is a Python function."""

from typing import Any, Literal, Self

import polars as pl
from pydantic import Field, PrivateAttr
from pydantic.json_schema import SkipJsonSchema

from scoregate.core.errors import InputError, quoted
from scoregate.core.records.dataset import Batch
from scoregate.core.records.measures import exclusion
from scoregate.core.usercode.calls import call_each
from scoregate.core.usercode.code import UserCode
from scoregate.core.usercode.reference import Reference
from scoregate.core.watchdog import watchdog
from scoregate.scorers.base import LoadContext, Scorers
from scoregate.scorers.pluggable.program import Program, failure


class Python(Program):
    """Calls `f(case, output)`, which may be async and returns a bool, a number, a level, a `Verdict` or `Unscored`.

    A function of one argument gets the output's text. An exception is `unscored:scorer_failed`, and a score off the
    scale `unscored:invalid_score`. Without a `version`, every gate on this scorer is unknown.
    """

    type: Literal["python"] = "python"
    function: Reference = Field(description="`module:name`, beside the suite or installed. From Python, the callable.")
    source: SkipJsonSchema[str | None] = None
    """The digest of the module's source. It is a field so that replay has it without importing anything."""

    _code: UserCode = PrivateAttr()
    _takes_text: bool = PrivateAttr(False)

    def resolve(self, name: str, context: LoadContext) -> Self:
        super().resolve(name, context)
        code = UserCode.find(context.folder, function=self.function)
        counts = code.argument_counts("function")
        takes_text = counts.start == 1 or (1 in counts and 2 not in counts)
        if not (takes_text or 2 in counts):
            raise InputError(f"{quoted(self.function)} takes the wrong arguments", "Write it as `f(case, output)`.")
        resolved = self.model_copy(update={"function": str(self.function), "source": code.digest("function")})
        resolved._code, resolved._takes_text = code, takes_text
        return resolved

    def dependencies(self, name: str, scorers: Scorers) -> list[Any]:
        return [*super().dependencies(name, scorers), self._code.fingerprint()]

    def measure(self, name: str, batch: Batch) -> list[pl.DataFrame]:
        answered = self.answered(batch)
        calls: dict[str, tuple[Any, ...]]
        if self._takes_text:
            calls = {one.id: (one.output.text,) for one in answered if one.output.text is not None}
        else:
            calls = {one.id: (one.case, one.output) for one in answered}
        with self._code.loaded() as functions, watchdog.limit(self.timeout):
            outcomes = call_each(
                functions["function"], [*calls.values()], self.timeout, keep=self.on_scale, scorer=name
            )
            module = getattr(functions["function"], "__module__", None)
            measures = [one.value if one.error is None else failure(one.error, module) for one in outcomes]
        scores = dict.fromkeys((one.id for one in answered), exclusion("missing_output"))
        return [self.rows(name, batch, scores | dict(zip(calls, measures, strict=True)))]
