"""Removes old run folders, abandoned work and unused replies from a store, and nothing else."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from typing import NamedTuple

import orjson

from scoregate.calls.cache import ReplyCache, request_key
from scoregate.core import zstd
from scoregate.core.digests import canonical
from scoregate.core.errors import InputError, ScoregateError
from scoregate.core.progress import log
from scoregate.core.records.run import Manifest
from scoregate.core.store.attempt import LEASES, Attempt, attempt_in, now, unfinished_runs
from scoregate.core.store.documents import read_document
from scoregate.core.store.folder import Folder
from scoregate.core.store.frames import lost
from scoregate.core.store.lease import Taken, holder, leased
from scoregate.core.store.runs import MANIFEST
from scoregate.core.store.store import Store


class Rule(NamedTuple):
    """A run goes only if every limit that is given lets it go."""

    keep: int | None = None
    """Of each suite."""
    older_than: timedelta | None = None
    suite: str | None = None
    spares_resumable: bool = False

    def is_old(self, time: str) -> bool:
        return self.older_than is None or datetime.now(UTC) - datetime.fromisoformat(time) > self.older_than


@dataclass
class Freed:
    """The size of each folder that goes, by its location."""

    runs: dict[str, int] = field(default_factory=dict)
    work: dict[str, int] = field(default_factory=dict)
    replies: int = 0
    reply_bytes: int = 0


def prune(store: Store, rule: Rule, *, cache: bool = False, dry_run: bool = False) -> Freed:
    freed = Freed()
    for name in store.work.names():
        work, attempt = store.work / name, attempt_in(store.work / name)
        if _is_abandoned(work, attempt, rule):
            with suppress(Taken):
                freed.work[str(work)] = work.size() if dry_run else _remove_work(store, work, attempt)
    for folder, manifest in _old_runs(store, rule):
        freed.runs[str(folder)] = folder.size()
        if not dry_run:
            store.note_pruned(manifest.id, now())
            folder.remove()
    if cache and any(str(one.work) not in freed.work for one in unfinished_runs(store)):
        log.warning("The cache is left as it is, since an unfinished run may need any reply in it.")
    elif cache:
        unused = _unused_replies(store, lambda folder: str(folder) not in freed.runs)
        freed.replies, freed.reply_bytes = len(unused), ReplyCache(store.cache).remove(unused, dry_run=dry_run)
    return freed


def prune_after(store: Store, suite: str, keep: int) -> None:
    """For a run that has just ended. Its verdict stands whatever happens here."""
    try:
        prune(store, Rule(keep, suite=suite, spares_resumable=True))
    except ScoregateError as error:
        log.warning("The store was not pruned: %s", error)


def _is_abandoned(work: Folder, attempt: Attempt | None, rule: Rule) -> bool:
    if holder(work / LEASES):
        return False
    if attempt is None:
        return rule.suite is None
    is_spared = rule.spares_resumable and attempt.has_begun and not attempt.is_overtaken
    return rule.suite in (None, attempt.start.suite) and rule.is_old(attempt.start.started) and not is_spared


def _remove_work(store: Store, work: Folder, attempt: Attempt | None) -> int:
    """Under its lease, so that nobody resumes it meanwhile."""
    size = work.size()
    with leased(work / LEASES):
        if attempt and attempt.has_begun:
            store.note_pruned(attempt.start.id, now())
            attempt.give_up(whole=attempt.out == store.run_folder(attempt.start.suite, attempt.start.id))
        for name in set(work.names()) - {LEASES}:
            work.remove(name)
    work.remove()
    return size


def _old_runs(store: Store, rule: Rule) -> Iterator[tuple[Folder, Manifest]]:
    """Only those that the store has made a folder for. One that was given with `--out` is its user's."""
    by_suite: dict[str, list[tuple[Folder, Manifest]]] = {}
    for folder, manifest in _runs_in(store):
        if folder == store.run_folder(manifest.suite, manifest.id) and rule.suite in (None, manifest.suite):
            by_suite.setdefault(manifest.suite, []).append((folder, manifest))
    going = {one.out for one in unfinished_runs(store) if one.holder}
    for runs in by_suite.values():
        for folder, manifest in sorted(runs, key=lambda run: run[1].finished, reverse=True)[rule.keep or 0 :]:
            if rule.is_old(manifest.finished) and folder not in going:
                yield folder, manifest


def _runs_in(store: Store) -> Iterator[tuple[Folder, Manifest]]:
    runs = store.folder / "runs"
    for folder in (runs / suite / name for suite in runs.names() for name in (runs / suite).names()):
        try:
            if manifest := read_document(folder, MANIFEST, Manifest):
                yield folder, manifest
        except InputError as error:
            log.warning("Left alone: %s", error)


def _unused_replies(store: Store, is_kept: Callable[[Folder], bool]) -> set[str]:
    """A run does not record the query of its endpoint, which is part of a key. Such a reply is known by its content."""
    elsewhere = (folder for run in store.history() if (folder := store.folder_of(run)) and store.still_holds(run))
    folders = {*elsewhere, *(folder for folder, _ in _runs_in(store))}
    used = dict(pair for folder in filter(is_kept, folders) for pair in _replies_of(folder))
    cached = {key: _content(reply.raw) for key, reply in ReplyCache(store.cache).entries()}
    under_other_keys = {content for key, content in used.items() if key not in cached}
    return {key for key, content in cached.items() if key not in used and content not in under_other_keys}


def _replies_of(run: Folder) -> Iterator[tuple[str, bytes]]:
    if (manifest := read_document(run, MANIFEST, Manifest)) is None:
        return
    for scorer, usage in manifest.judges.items():
        for file in (
            file for file in manifest.files if file.startswith((f"bundles/{scorer}.jsonl", f"bundles/{scorer}/"))
        ):
            try:
                content = b"".join(run.chunks(file))
                for bundle in map(
                    orjson.loads, (zstd.decompress(content) if file.endswith(".zst") else content).splitlines()
                ):
                    if bundle["reply"]:
                        key = request_key(usage.endpoint, canonical(bundle["request"]).decode(), bundle["sample"])
                        yield key, _content(bundle["reply"])
            except (ValueError, KeyError, TypeError, zstd.ZstdError) as error:
                raise lost(run, file) from error


def _content(reply: object) -> bytes:
    return sha256(canonical(reply)).digest()[:16]
