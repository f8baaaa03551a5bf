"""Model replies by the digest of their request: one small JSON file each, which never expires."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import orjson

from scoregate.core.digests import canonical, digest
from scoregate.core.store.folder import Folder

SCHEMA = "scoregate.reply/1"
_REMOTE_READS_AT_ONCE = 32


def request_key(endpoint: str, request: str, sample: int) -> str:
    """`request` is canonical JSON, and holds the model, the messages and every parameter."""
    return digest("scoregate.request/1", {"endpoint": endpoint, "request": orjson.Fragment(request), "sample": sample})


@dataclass(frozen=True)
class ReplyCache:
    folder: Folder

    def put(self, key: str, reply: dict[str, Any]) -> None:
        entry = {"schema": SCHEMA, "key": key, "reply": orjson.Fragment(canonical(reply)), "digest": _seal(key, reply)}
        self.folder.write(_file(key), orjson.dumps(entry, option=orjson.OPT_APPEND_NEWLINE))

    def get(self, key: str) -> dict[str, Any] | None:
        """None also for an entry that is cut off, edited, or another request's."""
        if (content := self.folder.read(_file(key))) is None:
            return None
        try:
            entry = orjson.loads(content)
            reply: dict[str, Any] = entry["reply"]
            # A reply without fractions is canonical as orjson writes it, which spares the walk through it.
            plain = orjson.Fragment(orjson.dumps(reply, option=orjson.OPT_SORT_KEYS))
            return reply if entry["digest"] == _seal(key, plain) or entry["digest"] == _seal(key, reply) else None
        except (ValueError, TypeError, KeyError, RecursionError):
            return None

    def found(self, keys: Sequence[str]) -> dict[str, dict[str, Any]]:
        """The replies that the cache holds for any of these keys."""
        if self.folder.is_local:
            replies = list(map(self.get, keys))
        else:
            from concurrent.futures import ThreadPoolExecutor

            with ThreadPoolExecutor(_REMOTE_READS_AT_ONCE) as pool:
                replies = list(pool.map(self.get, keys))
        return {key: reply for key, reply in zip(keys, replies, strict=True) if reply is not None}


def _file(key: str) -> str:
    name = key.removeprefix("sha256:")
    return f"{name[:2]}/{name}.json"


def _seal(key: str, reply: dict[str, Any] | orjson.Fragment) -> str:
    return digest(SCHEMA, {"key": key, "reply": reply})
