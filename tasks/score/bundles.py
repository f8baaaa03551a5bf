"""Bundles: the evidence for each judged score, one JSON object a line, from which replay takes its answers."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import orjson
import polars as pl

from scoregate.calls.replies import Reply
from scoregate.calls.rounds import Answer, Question
from scoregate.core.digests import canonical, digest
from scoregate.core.errors import InputError, quoted
from scoregate.tasks.score.vectors import with_vector, without_vector

SCHEMA = "scoregate.bundle/1"
MOST_BYTES_A_FILE = 100 * 10**6
"""A scorer's bundles beyond this are kept as compressed parts."""

_IDENTITY = pl.Schema(
    {
        "system": pl.String,
        "repeat": pl.Int64,
        "case": pl.String,
        "item": pl.String,
        "sample": pl.Int64,
        "step": pl.String,
    }
)
_LINES_AT_ONCE = 1000
_THROUGH_THE_CASE = re.compile(rb'\{"schema":"[^"]*","system":"[^"\\]*","repeat":\d+,"case":"([^"\\]*)"')
_DAMAGED = "judge_not_reproduced", "the bundle was edited or damaged"
Identity = tuple[Any, ...]


def bundle_table(exchanges: Sequence[tuple[Question, Answer]], scorer_digest: str) -> pl.DataFrame:
    """A line for every answer, also for those without a reply."""
    table = pl.DataFrame([_identity(question) for question, _ in exchanges], _IDENTITY, orient="row")
    return table.with_columns(line=pl.Series([_line(*one, scorer_digest) for one in exchanges], dtype=pl.Binary))


def bundle_lines(table: pl.DataFrame) -> Iterator[bytes]:
    """Their order is the same however the run was sharded."""
    for rows in table.sort(_IDENTITY.names()).iter_slices(_LINES_AT_ONCE):
        yield b"".join(rows["line"])


def bundles_file(scorer: str, part: int | None = None) -> str:
    return f"bundles/{scorer}.jsonl" if part is None else f"bundles/{scorer}/{part:04}.jsonl.zst"


def numbered_lines(content: bytes) -> Iterator[tuple[int, bytes]]:
    return ((number, line) for number, line in enumerate(content.split(b"\n"), 1) if line.strip())


def case_named_in(line: bytes) -> str | None:
    """If the line's start tells, so that only the case's own shard need parse it."""
    start = _THROUGH_THE_CASE.match(line)
    return start[1].decode(errors="replace") if start else None


class BundleFile:
    """Answers questions from the lines whose case `is_mine`. A line that has no case is asked about as None."""

    def __init__(
        self,
        file: str,
        lines: Iterable[tuple[int, bytes]],
        scorer_digest: str,
        is_mine: Callable[[object], bool],
        vectors: Mapping[str, bytes],
    ) -> None:
        self._file, self._scorer, self._vectors = file, scorer_digest, vectors
        self._unasked: dict[Identity, tuple[int, bytes, list[Any]]] = {}
        self._problems: list[str] = []
        for number, line in lines:
            if (case := case_named_in(line)) is None or is_mine(case):
                self._read(number, line, is_mine, is_claimed=case is not None)

    def answer(self, question: Question) -> Answer:
        """A question whose bundle has a problem gets no reply."""
        if (identity := _identity(question)) not in self._unasked:
            self._problems.append(f"{self._file}, {_named(identity)}: judge_bundle_missing")
            return Answer(None, "judge_bundle_missing")
        number, line, (raw, failure, message) = self._unasked.pop(identity)
        answer = Answer(None if raw is None else Reply(with_vector(raw, self._vectors)), failure, message)
        if fault := _fault(question, answer, line, self._scorer):
            self._problems.append(f"{self._place(number, identity)}: {': '.join(fault)}")
            return Answer(None, *fault)
        return answer

    def problems(self) -> list[str]:
        """Once all questions have been asked."""
        places = (self._place(number, identity) for identity, (number, _, _) in self._unasked.items())
        return self._problems + [f"{place}: judge_not_reproduced: no score asks for it" for place in places]

    def _read(self, number: int, line: bytes, is_mine: Callable[[object], bool], is_claimed: bool) -> None:
        try:
            bundle = orjson.loads(line)
            identity = (*(bundle[name] for name in _IDENTITY.names()[:-1]), bundle.get("step"))
            is_repeated = identity in self._unasked
        except (ValueError, TypeError, KeyError):
            if is_claimed or is_mine(None):
                self._problems.append(f"{self._file}, line {number}: judge_not_reproduced: the line is no bundle")
            return
        if not is_mine(bundle["case"]):
            return
        if bundle.get("scorer") != self._scorer and _is_intact(bundle):
            cause = f"judge-mismatch: the bundle of {_named(identity)} was made by another judge than this run's"
            raise InputError(cause, "Restore the file from the run that it belongs to.", self._file, f"line {number}")
        if is_repeated:
            self._problems.append(f"{self._place(number, identity)}: judge_not_reproduced: a second bundle")
        else:
            self._unasked[identity] = number, line, list(map(bundle.get, Answer._fields))

    def _place(self, number: int, identity: Identity) -> str:
        return f"{self._file}, line {number}, {_named(identity)}"


def _identity(question: Question) -> Identity:
    topic, request = question
    return topic.system, topic.repeat, topic.case, topic.item, request.sample, request.step


def _line(question: Question, answer: Answer, scorer_digest: str) -> bytes:
    (topic, request), reply = question, answer.reply
    bundle = {
        "schema": SCHEMA,
        **dict(zip(_IDENTITY, _identity(question), strict=True)),
        "subject": topic.subject,
        "scorer": scorer_digest,
        "request": orjson.Fragment(request.body),
        "reply": reply and orjson.Fragment(canonical(without_vector(reply))),
        "failure": answer.failure,
        "message": answer.message,
        "model": reply and reply.model,
        "usage": reply and orjson.Fragment(canonical(reply.raw.get("usage"))),
    }
    if request.step is None:
        del bundle["step"]
    # Every part is canonical already, which spares the walk through them.
    bundle["digest"] = digest(SCHEMA, bundle, has_floats=False)
    return orjson.dumps(bundle, option=orjson.OPT_APPEND_NEWLINE)


def _fault(question: Question, answer: Answer, line: bytes, scorer_digest: str) -> tuple[str, str] | None:
    """Why the line is not the bundle that this question and its reply would be given."""
    reply = answer.reply
    if not (isinstance(reply.raw, dict) and reply.is_well_formed if reply else isinstance(answer.failure, str)):
        return _DAMAGED
    try:
        rebuilt = _line(question, answer, scorer_digest)
    except (TypeError, RecursionError):
        return _DAMAGED
    if rebuilt[:-1] == line:
        return None
    if not _is_intact(bundle := orjson.loads(line)):
        return _DAMAGED
    if _comparable(bundle) == _comparable(orjson.loads(rebuilt)):
        return None
    if bundle.get("subject") != question.topic.subject:
        return "subject_mismatch", "the bundle is about another output than the one in the run's inputs"
    return "judge_not_reproduced", "the bundle holds another request than the run's inputs give"


def _comparable(bundle: dict[str, Any]) -> str:
    """With what is not ASCII spelt as the `tojson` filter of release 1.0 put it into prompts."""
    text = canonical(bundle | {"digest": None}).decode()
    return re.sub(r"[^\0-~]", lambda found: json.dumps(found[0])[1:-1].replace("\\", "\\\\"), text)


def _is_intact(bundle: dict[str, Any]) -> bool:
    try:
        return bundle.get("digest") == digest(SCHEMA, {key: value for key, value in bundle.items() if key != "digest"})
    except (TypeError, RecursionError):
        return False


def _named(identity: Identity) -> str:
    system, repeat, case, item, sample, step = identity
    parts = [f"system {quoted(system)}", f"case {quoted(case)}"]
    parts += [f"{name} {quoted(text)}" for name, text in (("item", item), ("step", step)) if text is not None]
    parts += [f"{name} {number!r}" for name, number in (("repeat", repeat), ("sample", sample)) if number != 1]
    return ", ".join(parts)
