"""`scoregate prune`: says what goes, or would."""

from collections.abc import Iterator

from scoregate.commands.history import store_and_suite
from scoregate.core.wording import counted, size
from scoregate.tasks.prune import Rule, prune


def pruned(rule: Rule, location: str | None, *, cache: bool, dry_run: bool) -> Iterator[str]:
    store, suite = store_and_suite(rule.suite, location)
    freed = prune(store, rule._replace(suite=suite), cache=cache, dry_run=dry_run)
    for folder, length in (freed.runs | freed.work).items():
        yield f"  {folder.removeprefix(f'{store.folder}/')}  {size(length)}"
    counts = [counted(len(freed.runs), "run"), counted(len(freed.work), "unfinished run")]
    counts += [f"{freed.replies:,} cached {'reply' if freed.replies == 1 else 'replies'}"] * cache
    total = size(sum(freed.runs.values()) + sum(freed.work.values()) + freed.reply_bytes)
    what = f"{', '.join(counts[:-1])} and {counts[-1]} from {store.folder}"
    yield f"Would remove {what}, and free {total}." if dry_run else f"Removed {what}, and freed {total}."
