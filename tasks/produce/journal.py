"""Where a live system's outputs wait until the run has them all. They are stored as they come, by their case's id."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from secrets import token_hex
from typing import Any

import orjson
from msgspec import Struct

from scoregate.core import zstd
from scoregate.core.errors import RunError
from scoregate.core.records.parts import holders
from scoregate.core.store.folder import Folder
from scoregate.tasks.engine.shards import Shard

Record = dict[str, Any]

REUSED = "reused"
"""This mark stands for an earlier run's output."""

_NAME = re.compile(r"(\d+)-(\d+)\.[0-9a-f]+\.outputs")
_CASES_A_FILE = 1000


class Journal(Struct, frozen=True):
    """Of one system in one attempt at a run: the cases as it saw them, and what it answered.

    A file's name tells which stretch of its part's cases it draws on.
    """

    folder: Folder
    parts: int

    def show(self, part: int, lines: Iterable[bytes]) -> None:
        """A line of JSON for each case, with only what the system may see."""
        self.folder.write(f"{part}.cases", (line + b"\n" for line in lines))

    def shown(self, shard: Shard) -> dict[str, bytes]:
        if (content := self.folder.read(f"{shard.part}.cases")) is None:
            raise RunError(f"A worker finds no cases in {self.folder}. All workers must see the same store.")
        return _by_case(content.splitlines()[shard.start : shard.stop])

    def add(self, repeat: int, shard: Shard, records: Iterable[Record]) -> str:
        """Returns the new file's name."""
        name = f"{repeat}/{shard.part}/{shard.start}-{shard.stop}.{token_hex(8)}.outputs"
        self.folder.write(name, zstd.compress(orjson.dumps(list(records))))
        return name

    def outputs(self, repeat: int, part: int, within: Shard | None = None) -> dict[str, Record]:
        """By case. A job that ran twice may have given one a second output, which is dropped."""
        folder, outputs = self.folder / f"{repeat}/{part}", dict[str, Record]()
        names = filter(None, map(_NAME.fullmatch, folder.names()))
        wanted = [
            one[0] for one in names if within is None or (int(one[1]) < within.stop and within.start < int(one[2]))
        ]
        for content in filter(None, folder.read_all(wanted)):
            with suppress(zstd.ZstdError, ValueError):  # A power cut may leave one short. Its calls are made again.
                for record in orjson.loads(zstd.decompress(content)):
                    outputs.setdefault(record["id"], record)
        return outputs

    def take_over(self, earlier: Iterable["Journal"], part: int, lines: list[bytes], repeats: int) -> int:
        """Copies the outputs for the cases that look as they did in an earlier attempt. Returns how many.

        Marks are left behind, since a baseline's name may stand for other outputs by now.
        """
        shown, count = _by_case(lines), 0
        same = [(one, *held) for one in earlier for held in one._same_cases(shown, part, self.parts)]
        for repeat in range(1, repeats + 1) if same else ():
            kept = {
                case: record
                for journal, holder, cases in same
                for case, record in journal.outputs(repeat, holder).items()
                if case in cases and REUSED not in record
            }
            count += len(kept)
            self.add_all(repeat, part, list(shown), kept)
        return count

    def add_all(self, repeat: int, part: int, ids: list[str], records: Mapping[str, Record]) -> None:
        """`ids` are all of the part's cases."""
        for shard in Shard(part, 0, len(ids)).cut(_CASES_A_FILE):
            if own := [records[case] for case in ids[shard.start : shard.stop] if case in records]:
                self.add(repeat, shard, own)

    def _same_cases(self, shown: Mapping[str, bytes], part: int, parts: int) -> Iterator[tuple[int, set[str]]]:
        for holder in holders(part, parts, self.parts):
            theirs = set((self.folder.read(f"{holder}.cases") or b"").splitlines())
            yield holder, {case for case, line in shown.items() if line in theirs}


def _by_case(lines: Iterable[bytes]) -> dict[str, bytes]:
    return {orjson.loads(line)["id"]: line for line in lines}
