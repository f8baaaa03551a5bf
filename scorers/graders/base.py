"""What all graders share: the order of the exclusions, the rows, the reference and the part of the text to grade."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field

from scoregate.core.errors import quoted
from scoregate.core.files.cells import Dialect
from scoregate.core.files.columns.answers import read_answer
from scoregate.core.files.columns.fields import READERS
from scoregate.core.records.case import Case, Output, as_text, why_unanswered
from scoregate.core.records.dataset import Batch
from scoregate.core.records.measures import Measure, exclusion
from scoregate.core.records.verdict import Severity, Unscored, Verdict
from scoregate.scorers.by_answer import AnswerScorer, Measuring
from scoregate.scorers.graders.normal import plain
from scoregate.scorers.graders.patterns import SECONDS, Pattern, last_match
from scoregate.scorers.rubric import PassAt, Rubric, RubricScorer

Grade = Verdict | Unscored

PASSED = Verdict(True, 1.0)
NO_REFERENCE = Unscored("no_reference")
MISSING_OUTPUT = Unscored("missing_output")
SEVERITIES: tuple[Severity, ...] = get_args(Severity)

_TOO_SLOW = Unscored("unscored:scorer_deadline", f"a pattern took more than {SECONDS:g} s")
_PASSED_ROW = Measure(1.0, passed=True)
_FAILURE_COUNTS: dict[str, dict[str, int]] = {level: {f"severity:{level}": 1} for level in SEVERITIES}


def _as_texts(value: Any) -> list[str]:
    entries = value if isinstance(value, list | tuple) else [value]
    if any(one is None for one in entries):
        raise ValueError("an entry is empty")
    return [as_text(one) if isinstance(one, bool | float | dict | list) else str(one) for one in entries]


def _none_blank(texts: tuple[str, ...]) -> tuple[str, ...]:
    if not all(plain(text).strip() for text in texts):
        raise ValueError("an entry is empty")
    return texts


_Scalar = str | float | bool
Texts = Annotated[
    tuple[str, ...],
    Field(min_length=1),
    BeforeValidator(_as_texts, json_schema_input_type=_Scalar | list[_Scalar]),
    AfterValidator(_none_blank),
]
"""One text or a list of them. None may be blank, because a blank is found in every answer."""


class Grader(RubricScorer, AnswerScorer):
    """Reads what it needs of the case in `gold`, and only then the output in `grade`."""

    severity: Severity = Field("med", description="How grave a failure is. Failures are counted as `severity:<level>`.")
    pass_at: PassAt = ()

    operational: ClassVar[frozenset[str]] = frozenset({"pass_at"})
    abstention_passes: ClassVar[bool | None] = None
    """The verdict on an output marked `abstained`. With None, the case is excluded."""

    @property
    def scale(self) -> Rubric:
        return Rubric(pass_at=self.pass_at)

    def gold(self, case: Case) -> Any:
        """What `grade` needs of the case, or `Unscored` where the case lacks it."""
        return None

    @abstractmethod
    def grade(self, output: Output, gold: Any) -> Grade: ...

    def verdict(self, case: Case, output: Output | None) -> Grade:
        return self.against(next(self._golds([case])), output)

    def against(self, gold: Any, output: Output | None) -> Grade:
        return next(self._grades([gold], [output]))

    def _golds(self, cases: Iterable[Case]) -> Iterator[Any]:
        gold = self.gold
        for case in cases:
            try:
                yield gold(case)
            except TimeoutError:
                yield _TOO_SLOW

    def _grades(self, golds: Iterable[Any], outputs: Iterable[Output | None]) -> Iterator[Grade]:
        grade = self.grade
        for gold, output in zip(golds, outputs, strict=True):
            if type(gold) is Unscored:
                yield gold
            elif output is None or output.error is not None or output.abstained:
                yield self.unanswered(output, gold)
            else:
                try:
                    yield grade(output, gold)
                except TimeoutError:
                    yield _TOO_SLOW

    def unanswered(self, output: Output | None, gold: Any) -> Grade:
        reason = why_unanswered(output)
        if reason == "abstained" and self.abstention_passes is not None:
            return PASSED if self.abstention_passes else self.failed("the system abstained")
        return Unscored(str(reason))

    def failed(self, detail: str, score: float = 0.0) -> Verdict:
        return Verdict(False, score, self.severity, detail)

    def measurings(self, name: str, batch: Batch) -> dict[str, Measuring]:
        return {self.score_metric(name): self._rows}

    def _rows(self, cases: Sequence[Case], outputs: Sequence[Output | None]) -> list[Measure]:
        return [_PASSED_ROW if one is PASSED else _row(one) for one in self._grades(self._golds(cases), outputs)]

    def __call__(
        self,
        text: str | None = None,
        *,
        expected: Any = None,
        contexts: str | Sequence[str] | None = None,
        tool_calls: Sequence[str | Mapping[str, Any]] | None = None,
        checks: Sequence[Mapping[str, Any]] | None = None,
    ) -> Grade:
        """The verdict on one answer, or `Unscored` where a run would exclude the case."""
        references = None if expected is None else _as_texts(expected)
        # A float stays one, because `number` reads text by its decimal mark.
        given = expected if isinstance(expected, list | tuple) else [expected]
        typed: Any = references and [
            one if type(one) is float else as_read for one, as_read in zip(given, references, strict=True)
        ]
        case = Case("", expected=typed, expected_tools=references, checks=[dict(one) for one in checks or ()])
        given_fields = {"text": text, "contexts": contexts, "tool_calls": tool_calls}
        record = {field: _read(field, value) for field, value in given_fields.items() if value is not None}
        read_answer(record)
        grade = self.verdict(case, Output("", **record))
        return grade if isinstance(grade, Unscored) else Verdict(*grade, self.type)


class PartialCredit(Grader):
    """A grader whose score may lie between 0 and 1."""

    threshold: float = Field(1.0, ge=0, le=1, description="The lowest score that passes, for `pass_rate`.")

    @property
    def scale(self) -> Rubric:
        return Rubric(pass_rate=True, pass_at=self.pass_at)

    def scored(self, score: float, detail: str) -> Verdict:
        return Verdict(True, score, "none", detail) if score >= self.threshold else self.failed(detail, score)


class TextGrader(Grader):
    """A grader of the output's `text`, or of a part of it."""

    scope: Literal["all", "last_line"] = Field("all", description="`last_line` grades the last line that is not empty.")
    extract: Pattern | None = Field(
        None,
        description="A pattern whose last match, or its first group, is graded. An answer with no match fails.",
    )

    @abstractmethod
    def grade_text(self, text: str, gold: Any, output: Output) -> Grade: ...

    def grade(self, output: Output, gold: Any) -> Grade:
        text = output.text
        if text is None:
            return MISSING_OUTPUT
        if self.scope == "last_line":
            text = "".join(text.rstrip().splitlines()[-1:])
        if self.extract is not None and (text := last_match(self.extract, text)) is None:
            return self.failed(f"nothing matches {quoted(self.extract)}")
        return self.grade_text(text, gold, output)


class ReferenceGrader(TextGrader):
    """A grader that compares the text with one or more acceptable answers."""

    expected: Texts | None = Field(None, description="The reference, in place of the case's. A list means any of them.")
    expected_extract: Pattern | None = Field(
        None,
        description="As `extract`, for the reference. A case whose reference has no match is `no_reference`.",
    )

    @property
    def reads_reference(self) -> bool:
        return not self.expected

    def gold_seen(self, case: Case, relevance: Mapping[str, float]) -> dict[str, Any]:
        """A reference that it can no longer use, such as `n/a` for a number, is as good as gone."""
        return {} if isinstance(next(self._golds([case])), Unscored) else super().gold_seen(case, relevance)

    def gold(self, case: Case) -> Any:
        return self.references(case) or NO_REFERENCE

    def references(self, case: Case) -> list[str]:
        references = self.expected or case.references
        if self.expected_extract is not None:
            references = [last_match(self.expected_extract, one) or "" for one in references]
        return [one for one in references if plain(one).strip()]


def listed(texts: Sequence[str]) -> str:
    """The first few of some texts, for a verdict's detail."""
    if len(texts) == 1:
        return quoted(texts[0])
    return ", ".join(map(quoted, texts[:3])) + (f" and {len(texts) - 3} more" if len(texts) > 3 else "")


def _read(field: str, value: Any) -> Any:
    """An argument of a direct call, in any of the forms that a file may give it."""
    return READERS[field](list(value) if isinstance(value, tuple) else value, Dialect())


def _row(grade: Grade) -> Measure:
    if isinstance(grade, Unscored):
        return exclusion(grade.reason, grade.detail or None)
    passed, score, severity, detail = grade
    return Measure(
        float(passed) if score is None else score,
        1.0,
        None,
        passed,
        None,
        _FAILURE_COUNTS.get(severity),
        detail or None,
    )
