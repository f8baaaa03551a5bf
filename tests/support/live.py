"""Calls a live system on some inputs, without a suite around it."""

from pathlib import Path

import orjson
import polars as pl

from scoregate.core.files import outputs_table
from scoregate.core.progress import Progress
from scoregate.core.records.tables import Cases, record_table
from scoregate.core.store.folder import Folder
from scoregate.systems.answers import Wanted, fit_for
from scoregate.systems.registry import LIVE_SYSTEMS, system_class
from scoregate.tasks.engine import Inline
from scoregate.tasks.produce.journal import Journal
from scoregate.tasks.produce.outputs import produce


def repeats_of(folder, options, inputs, engine=None, shard_size=None, **fields):
    """The cases are c0, c1… and all have `fields`."""
    kind = next(system_class(key) for key in options if key in LIVE_SYSTEMS)
    cases = Cases(record_table({"id": f"c{index}", "input": one, **fields} for index, one in enumerate(inputs)))
    system, journal = kind(**options).resolve(folder), Journal(Folder.at(folder / "work"), 1)
    journal.show(0, (orjson.dumps(system.visible(case)) for case in cases))
    engine = engine or Inline()
    produce("app", system, [len(cases)], journal=journal, engine=engine, progress=Progress(), shard_size=shard_size)
    repeats = (journal.outputs(number + 1, 0) for number in range(system.repeats))
    return [outputs_table(fit_for(Wanted(), records[case]) for case in cases.ids) for records in repeats]


def outputs_of(folder, options, inputs, **more):
    return list(repeats_of(folder, options, inputs, **more)[0])


def everything_in(folder):
    """The text of every file in a run folder, with its tables unpacked."""
    files = [file for file in Path(folder).rglob("*") if file.is_file()]
    return "\n".join(
        pl.read_parquet(file).write_ndjson() if file.suffix == ".parquet" else file.read_text(encoding="utf-8")
        for file in files
    )
