"""The grader that applies each case's own graders."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, ClassVar, Literal

import orjson
from pydantic import ValidationError

from scoregate.core.errors import InputError, quoted, suggestion
from scoregate.core.records.case import Case, Output
from scoregate.core.records.tables import Cases
from scoregate.core.records.verdict import Severity, Unscored, Verdict
from scoregate.scorers.base import InputPart, Scorers
from scoregate.scorers.doubts import Doubt
from scoregate.scorers.graders.base import NO_REFERENCE, PASSED, SEVERITIES, Grade, Grader
from scoregate.scorers.registry import SCORERS, scorer_class

_ONLY_IN_A_SUITE = ("only", "pass_at")


class Checks(Grader):
    """Passes when every grader in the case's own `checks` passes, such as `[{type: contains, all: [refund]}]`.

    A failure has the gravest severity of the checks that failed; `severity` is for the checks that state none.
    A case without checks is `no_reference`. Where no check fails but one cannot be graded, the case takes its reason.
    """

    type: Literal["checks"] = "checks"

    revision: ClassVar[int] = 2

    def inspect(self, name: str, part: InputPart, scorers: Scorers) -> Iterable[Doubt]:
        cases = part.as_read.cases
        for case in cases.with_field("checks"):
            for number, check in enumerate(case.checks or (), 1):
                try:
                    self._grader(check)
                except InputError as error:
                    raise error.at(cases.file, f"case {quoted(case.id)}, check {number}") from None
        return ()

    def reads(self, field: str, cases: Cases) -> bool:
        checks = (check for case in cases.with_field("checks") for check in case.checks or ())
        return any(self._grader(check).reads(field, cases) for check in checks)

    def gold_seen(self, case: Case, relevance: Mapping[str, float]) -> dict[str, Any]:
        golds = self.gold(case)
        of_each = () if isinstance(golds, Unscored) else (grader.gold_seen(case, relevance) for grader, _ in golds)
        return {name: value for seen in of_each for name, value in seen.items()} | {"checks": case.checks}

    def gold(self, case: Case) -> Any:
        try:
            graders = [self._grader(check) for check in case.checks or ()]
        except InputError as error:
            # A suite's checks have been tried by now, so this is one that a replayed run kept from an earlier release.
            return Unscored("unscored:scorer_failed", error.cause)
        golds = [(grader, grader.gold(case)) for grader in graders]
        return next((gold for _, gold in golds if isinstance(gold, Unscored)), golds or NO_REFERENCE)

    def grade(self, output: Output | None, gold: Sequence[tuple[Grader, Any]]) -> Grade:
        grades = [(grader.type, grader.against(its_gold, output)) for grader, its_gold in gold]
        if failures := [(kind, one) for kind, one in grades if isinstance(one, Verdict) and not one.passed]:
            gravest = [level for level in SEVERITIES if any(one.severity == level for _, one in failures)][-1]
            return Verdict(False, 0.0, gravest, "; ".join(f"{kind}: {one.detail}" for kind, one in failures))
        return next((one for _, one in grades if isinstance(one, Unscored)), PASSED)

    def unanswered(self, output: Output | None, gold: Any) -> Grade:
        return self.grade(output, gold)

    def _grader(self, check: Mapping[str, Any]) -> Grader:
        return _built(orjson.dumps(check), self.severity)


@lru_cache(maxsize=4096)
def _built(check: bytes, severity: Severity) -> Grader:
    options = orjson.loads(check)
    if not isinstance(options, dict) or not isinstance(options.get("type"), str):
        raise InputError("a check must be an object with a `type`", 'Write it as {"type": "contains", "all": ["x"]}.')
    kinds = [kind for kind, path in SCORERS.items() if path.startswith("graders.") and kind != "checks"]
    if options["type"] not in kinds:
        raise InputError(f"{quoted(options['type'])} cannot be a check", suggestion(options["type"], kinds))
    model = scorer_class(options["type"])
    known = [field.alias or key for key, field in model.model_fields.items() if key not in _ONLY_IN_A_SUITE]
    if unknown := [key for key in options if key not in known]:
        raise InputError(f"a check of this type has no option {quoted(unknown[0])}", suggestion(unknown[0], known))
    try:
        grader = model.model_validate({"severity": severity, **options})
    except ValidationError as error:
        fault = error.errors()[0]
        cause = ": ".join([*map(str, fault["loc"][:1]), fault["msg"].removeprefix("Value error, ")])
        raise InputError(cause, "Correct the check.") from None
    assert isinstance(grader, Grader)
    return grader
