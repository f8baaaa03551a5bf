"""`scoregate history`: finds a suite's past runs."""

from collections.abc import Iterator
from pathlib import Path

from scoregate.core.errors import InputError, quoted, suggestion
from scoregate.core.records.run import PastRun
from scoregate.core.store.attempt import unfinished_runs
from scoregate.core.store.store import RUN_OR_NAME_THE_STORE, Store, time_of
from scoregate.core.wording import to_the_minute
from scoregate.suite.model import suite_name, suite_store


def store_and_suite(suite: str | None, location: str | None) -> tuple[Store, str | None]:
    """`suite` is a name, or a file that also tells where the store is. Both must have a run, finished or not."""
    store = Store.at(location)
    if suite is not None and (Path(suite).is_file() or (Path(suite) / "suite.yaml").is_file()):
        store, suite = store if location else suite_store(suite), suite_name(suite)
    names = sorted({*store.suites(), *(one.start.suite for one in unfinished_runs(store))})
    if not (names or any(map(time_of, store.work.names()))):
        raise InputError("it holds no run yet", RUN_OR_NAME_THE_STORE, str(store.folder))
    if suite is not None and suite not in names:
        raise InputError(f"it holds no run of {quoted(suite)}", suggestion(suite, names), str(store.folder))
    return store, suite


def histories(store: Store, suite: str | None, last: int) -> list[list[PastRun]]:
    """The last runs of each suite, oldest first."""
    return [runs for name in store.suites() if suite in (None, name) and (runs := store.trend(name, last))]


def unfinished(store: Store, suite: str | None) -> Iterator[str]:
    for one in unfinished_runs(store, suite):
        if lease := one.holder:
            state = f"It is still going, as {lease}."
        else:
            how = f"Continue it with --resume --out {one.out}{one.start.selection.options}"
            state = "A later run has finished since." if one.is_overtaken else how
        start = one.start
        yield f"The run {start.id} of {start.suite}, begun at {to_the_minute(start.started)}, is unfinished. {state}"
