"""Bundles: the evidence for each judged score, one JSON object a line, from which replay takes its answers."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import orjson
import polars as pl

from scoregate.calls.responses import Reply, is_completion
from scoregate.core.digests import canonical, digest
from scoregate.core.errors import InputError, quoted
from scoregate.scorers.asking import Answer, Question

SCHEMA = "scoregate.bundle/1"
MOST_BYTES_A_FILE = 100 * 10**6
"""A scorer's bundles beyond this are kept as compressed parts."""

_IDENTITY = pl.Schema(
    {"system": pl.String, "repeat": pl.Int64, "case": pl.String, "item": pl.String, "sample": pl.Int64}
)
_LINES_AT_ONCE = 1000
Identity = tuple[Any, ...]


def bundle_table(answers: Sequence[Answer], scorer_digest: str) -> pl.DataFrame:
    """A line for every answer, also for those without a reply."""
    table = pl.DataFrame([answer.question[: len(_IDENTITY)] for answer in answers], _IDENTITY, orient="row")
    return table.with_columns(line=pl.Series([_line(answer, scorer_digest) for answer in answers], dtype=pl.Binary))


def bundle_lines(table: pl.DataFrame) -> Iterator[bytes]:
    """Their order is the same however the run was sharded."""
    for rows in table.sort(_IDENTITY.names()).iter_slices(_LINES_AT_ONCE):
        yield b"".join(rows["line"])


def bundles_file(scorer: str, part: int | None = None) -> str:
    return f"bundles/{scorer}.jsonl" if part is None else f"bundles/{scorer}/{part:04}.jsonl.zst"


def answers_from_bundles(
    file: str, content: bytes, questions: Sequence[Question], scorer_digest: str, is_mine: Callable[[object], bool]
) -> tuple[list[Answer], list[str]]:
    """An answer for every question, and a line for every problem. A question with a problem gets no reply.

    Only the lines whose case `is_mine` are looked at. A line that has no case is asked about as None.
    """
    bundles: dict[Identity, tuple[int, bytes, dict[str, Any]]] = {}
    problems = []
    for number, line in enumerate(content.split(b"\n"), 1):
        if not line.strip():
            continue
        try:
            bundle = orjson.loads(line)
            identity = tuple(bundle[name] for name in _IDENTITY)
            repeated = identity in bundles
        except (ValueError, TypeError, KeyError):
            problems += [f"{file}, line {number}: judge_not_reproduced: the line is no bundle"] * is_mine(None)
            continue
        if not is_mine(bundle["case"]):
            continue
        if bundle.get("scorer") != scorer_digest and _is_intact(bundle):
            raise InputError(
                f"judge-mismatch: the bundle of {_named(identity)} was made by another judge than this run's",
                "Restore the file from the run that it belongs to.",
                file,
                f"line {number}",
            )
        if repeated:
            problems.append(f"{file}, line {number}, {_named(identity)}: judge_not_reproduced: a second bundle")
        else:
            bundles[identity] = number, line, {name: bundle.get(name) for name in Answer._fields[1:]}

    answers = []
    for question in questions:
        identity = question[: len(_IDENTITY)]
        if identity not in bundles:
            problems.append(f"{file}, {_named(identity)}: judge_bundle_missing")
            answers.append(Answer(question, None, "judge_bundle_missing"))
            continue
        number, line, outcome = bundles.pop(identity)
        answer = Answer(question, **outcome)
        if fault := _fault(answer, line, scorer_digest):
            problems.append(f"{file}, line {number}, {_named(identity)}: {': '.join(fault)}")
            answer = Answer(question, None, *fault)
        answers.append(answer)
    for identity, (number, _, _) in bundles.items():
        problems.append(f"{file}, line {number}, {_named(identity)}: judge_not_reproduced: no score asks for it")
    return answers, problems


def _line(answer: Answer, scorer_digest: str) -> bytes:
    question, raw = answer.question, answer.reply
    bundle = {
        "schema": SCHEMA,
        **dict(zip(_IDENTITY, question, strict=False)),
        "subject": question.subject,
        "scorer": scorer_digest,
        "request": orjson.Fragment(question.request),
        "reply": raw and orjson.Fragment(canonical(raw)),
        "failure": answer.failure,
        "message": answer.message,
        "model": raw and Reply(raw).model,
        "usage": raw and orjson.Fragment(canonical(raw.get("usage"))),
    }
    # Every part is canonical already, which spares the walk through them.
    bundle["digest"] = digest(SCHEMA, orjson.Fragment(orjson.dumps(bundle, option=orjson.OPT_SORT_KEYS)))
    return orjson.dumps(bundle, option=orjson.OPT_APPEND_NEWLINE)


def _fault(answer: Answer, line: bytes, scorer_digest: str) -> tuple[str, str] | None:
    """Why the line is not the bundle that this question and its reply would be given."""
    damaged = "judge_not_reproduced", "the bundle was edited or damaged"
    if not (isinstance(answer.failure, str) if answer.reply is None else is_completion(answer.reply)):
        return damaged
    try:
        rebuilt = _line(answer, scorer_digest)
    except (TypeError, RecursionError):
        return damaged
    if rebuilt[:-1] == line or (bundle := orjson.loads(line)) == orjson.loads(rebuilt):
        return None
    if not _is_intact(bundle):
        return damaged
    if bundle.get("subject") != answer.question.subject:
        return "subject_mismatch", "the bundle is about another output than the one in the run's inputs"
    return "judge_not_reproduced", "the bundle holds another request than the run's inputs give"


def _is_intact(bundle: dict[str, Any]) -> bool:
    try:
        return bundle.get("digest") == digest(SCHEMA, {key: value for key, value in bundle.items() if key != "digest"})
    except (TypeError, RecursionError):
        return False


def _named(identity: Identity) -> str:
    system, repeat, case, item, sample = identity
    parts = [f"system {quoted(system)}", f"case {quoted(case)}"]
    parts += [f"item {quoted(item)}"] if item is not None else []
    parts += [f"{name} {number!r}" for name, number in (("repeat", repeat), ("sample", sample)) if number != 1]
    return ", ".join(parts)
