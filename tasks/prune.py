"""Removes old run folders, abandoned work and unused replies from a store, and nothing else."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase
from hashlib import sha256
from typing import NamedTuple

import orjson

from scoregate.calls.cache import ReplyCache, request_key
from scoregate.core import zstd
from scoregate.core.digests import canonical
from scoregate.core.errors import ScoregateError
from scoregate.core.progress import log
from scoregate.core.records.run import Manifest
from scoregate.core.store.attempt import LEASES, attempt_of, now, remove_run, unfinished_runs
from scoregate.core.store.documents import read_document
from scoregate.core.store.folder import Folder
from scoregate.core.store.frames import lost
from scoregate.core.store.lease import Taken, holder, leased
from scoregate.core.store.runs import MANIFEST, PLAN
from scoregate.core.store.store import Store, time_of
from scoregate.tasks.score.bundles import bundles_file
from scoregate.tasks.score.vectors import without_vector

_LABELS = "labels"
_LONGEST_RUN_OF_1_0 = timedelta(days=2)
"""That release holds no lease."""


class Rule(NamedTuple):
    """A run goes only if every limit that is given lets it go."""

    keep: int | None = None
    """Of each suite."""
    older_than: timedelta | None = None
    suite: str | None = None
    spares_resumable: bool = False

    def is_old(self, time: datetime) -> bool:
        return self.older_than is None or datetime.now(UTC) - time > self.older_than


@dataclass
class Freed:
    """The size of each folder that goes, by its location."""

    runs: dict[str, int] = field(default_factory=dict)
    work: dict[str, int] = field(default_factory=dict)
    replies: int = 0
    reply_bytes: int = 0


def prune(store: Store, rule: Rule, *, cache: bool = False, dry_run: bool = False) -> Freed:
    freed = Freed()
    for run_id in store.work.names():
        with _or_left_alone(), suppress(Taken):
            if _is_abandoned(store, run_id, rule):
                size = (store.work / run_id).size()
                if not dry_run:
                    _remove_work(store, run_id)
                freed.work[str(store.work / run_id)] = size
    for folder, manifest in _old_runs(store, rule):
        with _or_left_alone():
            size = folder.size() - (folder / _LABELS).size()
            if not dry_run:
                _remove_run(store, folder, manifest)
            freed.runs[str(folder)] = size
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


@contextmanager
def _or_left_alone() -> Iterator[None]:
    try:
        yield
    except ScoregateError as error:
        log.warning("Left alone: %s", error)


def _is_abandoned(store: Store, run_id: str, rule: Rule) -> bool:
    if (began := time_of(run_id)) is None or not rule.is_old(began) or holder(store.work / run_id / LEASES):
        return False
    if (attempt := attempt_of(store, run_id)) is None:
        return rule.suite is None
    may_be_going = attempt.start.format == "scoregate.start/1" and datetime.now(UTC) - began < _LONGEST_RUN_OF_1_0
    is_spared = rule.spares_resumable and attempt.has_begun and not attempt.is_overtaken
    return rule.suite in (None, attempt.start.suite) and not (may_be_going or is_spared)


def _remove_work(store: Store, run_id: str) -> None:
    """Under its lease, so that nobody resumes it meanwhile."""
    with leased((work := store.work / run_id) / LEASES):
        if (attempt := attempt_of(store, run_id)) and attempt.has_begun:
            attempt.give_up()
            store.note_pruned(run_id, now())
            if attempt.out == store.run_folder(attempt.start.suite, run_id) and not attempt.out.names():
                attempt.out.remove()
        for name in set(work.names()) - {LEASES}:
            work.remove(name)
    work.remove()


def _remove_run(store: Store, folder: Folder, manifest: Manifest) -> None:
    """Its labels were paid for, and move. What somebody else has put into its folder stays there."""
    for file in manifest.files:
        if file.startswith(f"{_LABELS}/") and folder.has(file):
            folder.move(file, store.folder / "pruned" / manifest.id)
    remove_run(folder)
    store.note_pruned(manifest.id, now())
    if not folder.names():
        folder.remove()


def _old_runs(store: Store, rule: Rule) -> Iterator[tuple[Folder, Manifest]]:
    """Only those that the store has made a folder for. One that was given with `--out` is its user's.

    Each way of narrowing is counted apart, so that a look at a few cases does not push out the whole runs.
    """
    series: dict[tuple[str, ...], list[tuple[Folder, Manifest]]] = {}
    for folder, manifest in _runs_in(store):
        if folder == store.run_folder(manifest.suite, manifest.id) and rule.suite in (None, manifest.suite):
            series.setdefault((manifest.suite, *_narrowings(folder)), []).append((folder, manifest))
    going = {one.out for one in unfinished_runs(store) if one.holder}
    for runs in series.values():
        for folder, manifest in sorted(runs, key=lambda run: run[1].finished, reverse=True)[rule.keep or 0 :]:
            if rule.is_old(datetime.fromisoformat(manifest.finished)) and folder not in going:
                yield folder, manifest


def _narrowings(run: Folder) -> list[str]:
    with suppress(orjson.JSONDecodeError):
        plan = orjson.loads(run.read(PLAN) or b"")
        return [option for option in ("partial", "limit", "sample") if plan.get(option)]
    return []


def _runs_in(store: Store) -> Iterator[tuple[Folder, Manifest]]:
    runs = store.folder / "runs"
    for folder in (runs / suite / name for suite in runs.names() for name in (runs / suite).names()):
        with _or_left_alone():
            if manifest := read_document(folder, MANIFEST, Manifest):
                yield folder, manifest


def _unused_replies(store: Store, is_kept: Callable[[Folder], bool]) -> set[str]:
    """A run does not record the query of its endpoint, which is part of a key. Such a reply is known by its content."""
    elsewhere = (folder for run in store.history() if (folder := store.folder_of(run)) and store.still_holds(run))
    folders = {*elsewhere, *(folder for folder, _ in _runs_in(store))}
    used = dict(pair for folder in filter(is_kept, folders) for pair in _replies_of(folder))
    cached = {key: _content(without_vector(reply)) for key, reply in ReplyCache(store.cache).entries()}
    under_other_keys = {content for key, content in used.items() if key not in cached}
    return {key for key, content in cached.items() if key not in used and content not in under_other_keys}


def _replies_of(run: Folder) -> Iterator[tuple[str, bytes]]:
    if (manifest := read_document(run, MANIFEST, Manifest)) is None:
        return
    for scorer, usage in manifest.judges.items():
        for file in (
            file
            for file in manifest.files
            if file == bundles_file(scorer) or fnmatchcase(file, f"bundles/{scorer}/*.zst")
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
