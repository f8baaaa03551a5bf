"""What a run has sent to its judges, kept in its work folder so that it is still known when the run is resumed."""

import polars as pl
from msgspec import Struct

from scoregate.core.store.folder import Folder
from scoregate.core.store.frames import Pack, pack
from scoregate.core.store.store import new_id

KEYS = pl.Schema({"scorer": pl.String, "key": pl.String})


class Ledger(Struct, frozen=True):
    """Its kinds of entry are `admitted`, written before the calls are made, and `failed`."""

    folder: Folder

    def enter(self, kind: str, requests: pl.DataFrame) -> str:
        """Returns the entry's name."""
        self.folder.write(name := f"{new_id()}.{kind}", pack({"requests": requests}))
        return name

    def entry(self, name: str) -> pl.DataFrame:
        return Pack(self.folder, name)["requests"]

    def all(self, kind: str) -> pl.DataFrame:
        entries = (self.entry(name) for name in self.folder.names() if name.endswith(f".{kind}"))
        return pl.concat([KEYS.to_frame(), *(entry.select(KEYS.names()) for entry in entries)])
