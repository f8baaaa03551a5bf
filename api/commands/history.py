"""`scoregate history`: finds a suite's past runs."""

from pathlib import Path

from scoregate.core.errors import InputError, quoted, suggestion
from scoregate.core.records.run import PastRun
from scoregate.core.store.store import Store
from scoregate.suite.model import suite_name, suite_store


def histories(suite: str | None, location: str | None, last: int) -> list[list[PastRun]]:
    """The last runs of each suite, oldest first. `suite` is a name, or a file that also tells where the store is."""
    store = Store.at(location)
    if suite is not None and (Path(suite).is_file() or (Path(suite) / "suite.yaml").is_file()):
        store, suite = store if location else suite_store(suite), suite_name(suite)
    names = store.suites()
    if not names:
        raise InputError("it holds no run yet", "Run a suite, or name its store with --store.", str(store.folder))
    if suite is not None and suite not in names:
        raise InputError(f"it holds no run of {quoted(suite)}", suggestion(suite, names), str(store.folder))
    return [store.history(name, last) for name in names if suite in (None, name)]
