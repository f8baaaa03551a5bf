"""A system that is a Python function."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from pydantic import Field, PrivateAttr
from pydantic.json_schema import SkipJsonSchema

from scoregate.calls.views import CaseDict
from scoregate.core.errors import InputError, quoted
from scoregate.core.usercode.code import UserCode
from scoregate.core.usercode.reference import Reference
from scoregate.core.watchdog import watchdog
from scoregate.systems.base import Answerer, LiveSystem


class PythonSystem(LiveSystem):
    """Calls a function, which may be async, with each case as a dict. It returns text, a ranking or a record."""

    python: Reference = Field(description="`module:name`, beside the suite or installed. From Python, the callable.")
    setup: Reference | None = Field(
        None, description="A function of no arguments, run in each worker process before its first case of a repeat."
    )
    concurrency: int | None = Field(
        None, ge=1, le=1024, description="The most calls at once, over all workers. Left out, one on each worker."
    )
    source: SkipJsonSchema[str | None] = None
    """The digest of all its sources, so that `--resume` does not mix the outputs of two versions."""

    _code: UserCode = PrivateAttr()

    def resolve(self, folder: Path) -> Self:
        super().resolve(folder)
        references = {"python": self.python} | ({"setup": self.setup} if self.setup else {})
        code = UserCode.find(folder, **references)
        for role, count, form in (("python", 1, "answer(case)"), ("setup", 0, "setup()")):
            if role in references and count not in code.argument_counts(role):
                raise InputError(f"{quoted(references[role])} takes the wrong arguments", f"Write it as `{form}`.")
        names = {role: str(reference) for role, reference in references.items()}
        resolved = self.model_copy(update=names | {"source": code.fingerprint()})
        resolved._code = code
        return resolved

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | {"python": self.python, "setup": self.setup, "source": self.source}

    @contextmanager
    def answerer(self, name: str, repeat_id: str) -> Iterator[Answerer]:
        with self._code.loaded(repeat_id) as functions, watchdog.limit(self.timeout):
            yield lambda case, seconds: functions["python"](CaseDict.of(case))
