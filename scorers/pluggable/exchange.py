"""The two documents of an external scorer: the views that it is given, and the scores that answer them."""

from collections.abc import Sequence
from typing import Any

import orjson

from scoregate.core.digests import digest
from scoregate.core.errors import InputError, quoted
from scoregate.core.records.verdict import Unscored
from scoregate.scorers.pluggable.program import Answered

VIEWS = "scoregate.score-views/1"
SCORES = "scoregate.scores/1"


def views_document(answers: Sequence[Answered]) -> dict[str, Any]:
    entries = [
        {"case": one.id, "subject": one.subject, "case_view": one.case.as_dict(), "output_view": one.output.as_dict()}
        for one in answers
    ]
    return {"schema": VIEWS, "digest": digest(VIEWS, entries), "entries": entries}


def parse_scores(content: bytes) -> Any:
    """Raises ValueError for what is not JSON."""
    try:
        return orjson.loads(content)
    except orjson.JSONDecodeError:
        import json

        # Python's own `json` writes NaN, which should cost one case; it also reads a byte order mark and UTF-16.
        try:
            return json.loads(content)
        except RecursionError:
            raise ValueError("it is nested too deeply") from None


def scores_for(views: dict[str, Any], document: Any, hint: str) -> list[Any]:
    """The score or `Unscored` of each entry of the views. Refuses a document that answers anything else."""

    def mismatch(cause: str, place: str = "") -> InputError:
        return InputError(f"scores-mismatch: {cause}", hint, place=place)

    if not isinstance(document, dict) or document.get("schema") != SCORES:
        raise mismatch(f"this is not a document with the schema {SCORES}")
    if document.get("views") != views["digest"]:
        raise mismatch(f"the scores answer the views {quoted(document.get('views'))}, not {quoted(views['digest'])}")
    entries, wanted = document.get("entries"), views["entries"]
    if not isinstance(entries, list) or len(entries) != len(wanted):
        raise mismatch(f"`entries` must list {len(wanted)} scores, one for each view")
    for number, (entry, view) in enumerate(zip(entries, wanted, strict=True), 1):
        if not isinstance(entry, dict) or entry.get("case") != view["case"]:
            raise mismatch(f"case {quoted(view['case'])} belongs here, with its id as text", f"entry {number}")
        if entry.get("subject") != view["subject"]:
            raise mismatch(f"the `subject` is not that of the output for {quoted(view['case'])}", f"entry {number}")
    return [_score(entry) for entry in entries]


def _score(entry: dict[str, Any]) -> Any:
    if (reason := entry.get("unscored")) is None:
        return entry.get("score")
    if entry.get("score") is not None or not isinstance(reason, str):
        return Unscored("invalid_score", "give either a `score`, or a reason as `unscored`")
    return Unscored(reason)
