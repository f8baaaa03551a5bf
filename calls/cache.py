"""Model replies by the digest of their request. They never expire.

Each is written to a file of its own as it arrives, so that a crash loses none, and later moved into a pack. A pack is
never changed and is named by its content, so runs need no lock, and the folders of two branches merge in git.
"""

import re
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from hashlib import sha256
from itertools import chain

import numpy as np
import orjson
from msgspec import Struct
from numpy.typing import NDArray

from scoregate.calls.grouping import bounded_groups
from scoregate.calls.replies import Reply
from scoregate.core.digests import bare, canonical, digest
from scoregate.core.store.folder import Folder

SCHEMA, PACK_SCHEMA = "scoregate.reply/1", "scoregate.replies/1"
REPLIES_A_PACK = 2000

_BYTES_A_PACK = 8 * 2**20
_FEWEST_TO_PACK = 20
"""Git would take a pack of one or two for a renamed file, and two branches would then disagree on its name."""
_MOST_SMALL_PACKS = 8
_DIGITS = 16
"""A pack's first line has so much of each key."""
_INDEX_BYTES = 1000 + REPLIES_A_PACK * (_DIGITS + 3)
_LOOKS = 3

_LOOSE = re.compile(r"[0-9a-f]{2}/([0-9a-f]{64})\.json")
_KEY = re.compile(rb'"key": *"(sha256:[0-9a-f]{64})"')
_PACK = re.compile(r"packs/[0-9a-f]+\.jsonl")

_indexes: dict[str, NDArray[np.uint64]] = {}
"""Of the packs that this process has met, by their name."""


def request_key(endpoint: str, request: str, sample: int) -> str:
    """`request` is canonical JSON, and holds the model, the messages and every parameter."""
    return digest("scoregate.request/1", {"endpoint": endpoint, "request": orjson.Fragment(request), "sample": sample})


class ReplyCache(Struct, frozen=True):
    folder: Folder

    def found(self, keys: Collection[str]) -> dict[str, Reply]:
        """An entry that is cut off, edited, another request's or a provider's fault is not found."""
        replies: dict[str, Reply] = {}
        for _ in range(_LOOKS):
            wanted, has_moved = {key for key in keys if key not in replies}, False
            for content in self._files_with(wanted) if wanted else ():
                has_moved |= content is None
                replies |= (more := dict(_entries(content or b"", wanted)))
                wanted.difference_update(more)
            if not has_moved:  # Another run may have packed a file since it was listed.
                break
        return replies

    def put_all(self, replies: Mapping[str, Reply]) -> None:
        """For replies that can be fetched again after a crash, and so need no file each."""
        self.pack({key: _line(key, reply) for key, reply in replies.items()}.items())

    def tidy(self, order: Iterable[str] = ()) -> None:
        """Packs the loose replies, beginning with these keys. Where each file costs a request, it joins small packs."""
        loose, packs = self._listed()
        if len(loose) >= _FEWEST_TO_PACK or (loose and not self.folder.is_local):
            names = [*(loose.pop(key) for key in order if key in loose), *loose.values()]
            for start in range(0, len(names), REPLIES_A_PACK):
                self._repack(names[start : start + REPLIES_A_PACK])
        if not self.folder.is_local:
            small = [name for name, index in self._indexed(packs).items() if 0 < len(index) < REPLIES_A_PACK // 4]
            self._repack(small if len(small) > _MOST_SMALL_PACKS else [])

    def entries(self) -> Iterator[tuple[str, Reply]]:
        loose, packs = self._listed()
        for content in chain(self.folder.read_all(list(loose.values())), map(self.folder.read, packs)):
            yield from _entries(content or b"")

    def remove(self, keys: Collection[str], *, dry_run: bool = False) -> int:
        """Returns the bytes that this frees. What is to stay of a pack is in a new one before the old one goes."""
        loose, packs = self._listed()
        names = [name for key, name in loose.items() if key in keys]
        freed = sum(len(content or b"") for content in self.folder.read_all(names))
        for name in packs:
            lines = {key: _line(key, reply) for key, reply in _entries(self.folder.read(name) or b"")}
            if gone := [lines.pop(key) for key in list(lines) if key in keys]:
                freed += sum(map(len, gone))
                names.append(name)
                if not dry_run:
                    self.pack(lines.items())
        if not dry_run:
            self.folder.remove_all(names)
        return freed

    def _repack(self, names: Sequence[str]) -> None:
        contents = zip(names, self.folder.read_all(names), strict=True)
        entries = {name: dict(_entries(content or b"")) for name, content in contents}
        made = self.pack((key, _line(key, reply)) for own in entries.values() for key, reply in own.items())
        self.folder.remove_all([name for name, own in entries.items() if own and name not in made])

    def pack(self, lines: Iterable[tuple[str, bytes]]) -> list[str]:
        """In their order, so that the replies for one shard stay near each other. Returns the packs' names."""
        names = []
        for some in bounded_groups(lines, REPLIES_A_PACK, _BYTES_A_PACK):
            index = {"schema": PACK_SCHEMA, "keys": [_short(key) for key in some]}
            content = b"".join([orjson.dumps(index, option=orjson.OPT_APPEND_NEWLINE), *some.values()])
            names.append(f"packs/{sha256(content).hexdigest()[:32]}.jsonl")
            self.folder.write(names[-1], content)
        return names

    def _files_with(self, keys: Collection[str]) -> Iterator[bytes | None]:
        """None for a file that has gone."""
        loose, packs = self._listed()
        shorts = _numbers(map(_short, keys))
        yield from self.folder.read_all([loose[key] for key in keys if key in loose])
        indexes = self._indexed(packs)
        for name in packs:
            if name not in indexes:
                yield None
            elif keys and (shorts[np.searchsorted(shorts, indexes[name]) % len(shorts)] == indexes[name]).any():
                yield self.folder.read(name)

    def _listed(self) -> tuple[dict[str, str], list[str]]:
        """The loose files by their keys, and the packs."""
        names = self.folder.files_below()
        loose = {f"sha256:{match[1]}": match[0] for match in map(_LOOSE.fullmatch, names) if match}
        return loose, list(filter(_PACK.fullmatch, names))

    def _indexed(self, packs: Sequence[str]) -> dict[str, NDArray[np.uint64]]:
        """Without those that have gone."""
        new, damaged = [name for name in packs if name not in _indexes], {}
        for name, head in zip(new, self.folder.read_all(new, _INDEX_BYTES), strict=True):
            try:
                if head is not None:
                    _indexes[name] = _numbers(orjson.loads(head.partition(b"\n")[0])["keys"])
            except (ValueError, TypeError, KeyError, OverflowError):
                damaged[name] = _numbers([])
        return {name: _indexes[name] for name in packs if name in _indexes} | damaged


class CacheWriter:
    """Takes replies from any thread, and packs them as they mount up."""

    def __init__(self, cache: ReplyCache) -> None:
        self._cache, self._lock = cache, threading.Lock()
        self._lines: dict[str, bytes] = {}

    def put(self, key: str, reply: Reply) -> None:
        self._cache.folder.write(_loose_file(key), line := _line(key, reply))
        with self._lock:
            self._lines[key] = line
        self.pack(at_least=REPLIES_A_PACK)

    def pack(self, at_least: int = _FEWEST_TO_PACK) -> None:
        with self._lock:
            if len(lines := self._lines) < at_least:
                return
            self._lines = {}
        self._cache.pack(lines.items())
        self._cache.folder.remove_all(list(map(_loose_file, lines)))


def _entries(content: bytes, wanted: Collection[str] | None = None) -> Iterator[tuple[str, Reply]]:
    """The sound entries of a pack, or the one of a loose file, which a formatter may have spread over lines."""
    is_pack = PACK_SCHEMA.encode() in content[:100]
    for line in content.split(b"\n")[1:] if is_pack else [content]:
        if wanted is not None and not ((named := _KEY.search(line)) and named[1].decode() in wanted):
            continue
        try:
            entry = orjson.loads(line)
            key, reply = entry["key"], Reply(entry["reply"])
            if _is_sealed(entry) and reply.is_well_formed and not reply.fault:
                yield key, reply
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            continue


def _line(key: str, reply: Reply) -> bytes:
    raw = orjson.Fragment(canonical(reply.raw))
    entry = {"schema": SCHEMA, "key": key, "reply": raw, "digest": digest(SCHEMA, {"key": key, "reply": raw})}
    return orjson.dumps(entry, option=orjson.OPT_APPEND_NEWLINE)


def _is_sealed(entry: dict[str, object]) -> bool:
    """A reply without fractions is canonical as orjson writes it, which spares the walk through it."""
    sealed = {"key": entry["key"], "reply": entry["reply"]}
    return any(entry["digest"] == digest(SCHEMA, sealed, has_floats) for has_floats in (False, True))


def _loose_file(key: str) -> str:
    name = bare(key)
    return f"{name[:2]}/{name}.json"


def _short(key: str) -> str:
    return bare(key)[:_DIGITS]


def _numbers(shorts: Iterable[str]) -> NDArray[np.uint64]:
    return np.sort(np.array([int(short, 16) for short in shorts], np.uint64))
