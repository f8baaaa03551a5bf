"""A case's digest. This module imports little, so that another process can start on many cases at once."""

import sys

import orjson

from scoregate.core.digests import digest
from scoregate.core.records.case import GOLD_FIELDS, in_any_form

_FIELDS = frozenset(("id", "input", *GOLD_FIELDS))


def digest_lines(chunk: bytes) -> bytes:
    """A line for each case in `[has_floats, records, each one's canonical judgments or null]`."""
    has_floats, records, judgments = orjson.loads(chunk)
    digests = []
    for record, judged in zip(records, judgments, strict=True):
        identity = in_any_form(record, _FIELDS)
        if judged:
            identity["relevance"] = orjson.Fragment(judged)
        digests.append(digest("scoregate.case/1", identity, has_floats))
    return "\n".join([*digests, ""]).encode()


if __name__ == "__main__":
    sys.stdout.buffer.writelines(map(digest_lines, sys.stdin.buffer))
