"""The labels that a store keeps under one name. No file is ever changed: a correction is a later one."""

from collections.abc import Iterator, Sequence

from msgspec import Struct, field

from scoregate.core.records.labels import Label, Labels, Sheet
from scoregate.core.store.attempt import now
from scoregate.core.store.documents import read_all, required
from scoregate.core.store.folder import Folder
from scoregate.core.store.store import Store, folder_name, new_id


class LabelFolder(Struct, frozen=True):
    folder: Folder
    _read: dict[str, Labels] = field(default_factory=dict)

    @classmethod
    def of(cls, store: Store, scorer: str) -> "LabelFolder":
        return cls(store.folder / "labels" / folder_name(scorer))

    def labels(self) -> list[Label]:
        """Oldest first."""
        given = self.folder / "given"
        names = _documents_in(given)
        new = [name for name in names if name not in self._read]
        self._read.update(zip(new, read_all(given, new, Labels), strict=True))
        return [label for name in names for label in self._read[name].labels]

    def add(self, labels: Sequence[Label]) -> None:
        """The name counts the files before it, so that their order does not rest on two machines' clocks."""
        given = self.folder / "given"
        last = max((int(name[:7]) for name in _documents_in(given) if name[:7].isdecimal()), default=0)
        given.write(f"{last + 1:07}-{new_id()}.json", Labels(at=now(), labels=list(labels)).to_json())

    def keep(self, sheet: Sheet) -> None:
        self.folder.write(f"sheets/{new_id()}.json", sheet.to_json())


def sheets_in(store: Store) -> Iterator[Sheet]:
    """Those of each scorer, oldest first."""
    for scorer in (store.folder / "labels").names():
        sheets = store.folder / "labels" / scorer / "sheets"
        yield from (required(sheets, name, Sheet) for name in _documents_in(sheets))


def _documents_in(folder: Folder) -> list[str]:
    return [name for name in folder.names() if name.endswith(".json") and not name.startswith(".")]
