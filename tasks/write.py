"""The write step: the finished shards become the run folder's evidence, part by part."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from msgspec import Struct

from scoregate.core import zstd
from scoregate.core.records.measures import stacked
from scoregate.core.records.parts import part_name
from scoregate.core.store.folder import Folder
from scoregate.core.store.frames import pack, to_parquet
from scoregate.core.store.inputs import Checksums
from scoregate.core.store.runs import BASELINE, MEASURES, RESCORED, Excerpt, StoredRun, measure_tables, measures_file
from scoregate.reports.html.explorer import candidates_for_the_page
from scoregate.scorers.asking import AskingScorer
from scoregate.tasks.pool import Scored
from scoregate.tasks.score import bundles
from scoregate.tasks.score.bundles import bundle_lines, bundles_file
from scoregate.tasks.score.vectors import vectors_file


class WriteJob(Struct, frozen=True):
    scored: Scored
    run: StoredRun
    number: int = 0

    def __str__(self) -> str:
        return part_name(self.number, self.scored.parts)

    @property
    def excerpt_file(self) -> str:
        return f"part-{self.number + 1}.excerpt"

    @property
    def large_bundles(self) -> list[str]:
        return [name for name, size in self.scored.bundle_bytes.items() if size > bundles.MOST_BYTES_A_FILE]


def write_measures(job: WriteJob) -> Checksums:
    return _written(job, _measures(job))


def write(job: WriteJob) -> Checksums:
    """One part's files, its share of a recorded baseline's, and its most telling cases for the page."""
    run, parts, results = job.run, job.scored.parts, job.scored.results.of_part(job.number)
    files = _written(job, tables := _measures(job))
    for name in job.large_bundles:
        lines = bundle_lines(results.table(f"bundles/{name}"))
        files[bundles_file(name, job.number)] = run.folder.write(
            bundles_file(name, job.number), map(zstd.compress, lines)
        )
    for name, scorer in job.scored.basis.plan.scorers.items():
        if isinstance(scorer, AskingScorer) and scorer.wire == "embeddings":
            vectors, file = (
                results.table(f"vectors/{name}").unique("digest").sort("digest"),
                vectors_file(name, job.number),
            )
            files[file] = run.folder.write(file, to_parquet(vectors))
    if baseline := run.recorded_baseline:
        for file in baseline.files()[job.number :: parts]:
            files[f"{BASELINE}/{file}"] = run.folder.write(f"{BASELINE}/{file}", baseline.folder.chunks(file))
    earlier = baseline.part(job.number, parts) if baseline else None
    excerpt = Excerpt(run.inputs.part(job.number), tables[MEASURES], tables.get(RESCORED), earlier)
    telling = excerpt.among(candidates_for_the_page(run.in_memory(excerpt), parts))
    results.work.write(job.excerpt_file, pack(telling.tables()))
    return files


def write_wholes(job: WriteJob) -> Checksums:
    """The files that span all parts."""
    scored, folder, plan = job.scored, job.run.folder, job.scored.basis.plan
    files = {}
    for name in scored.bundle_bytes.keys() - job.large_bundles:
        lines = bundle_lines(scored.results.table(f"bundles/{name}"))
        files[bundles_file(name)] = folder.write(bundles_file(name), lines)
    for name, scorer in plan.scorers.items():
        if exhibits := scored.results.exhibits(name):
            cases = scored.results.table("cases", "id", "row").sort("row")["id"]
            for file, content in scorer.files(name, exhibits, cases, plan.scorers).items():
                files[file] = folder.write(file, content)
    for table in measure_tables(job.run.was_rescored) if scored.parts > 1 else ():
        files[measures_file(table)] = folder.write(measures_file(table), _as_one(folder, job.run.measure_files(table)))
    return files


def _measures(job: WriteJob) -> dict[str, pl.DataFrame]:
    run, results = job.run, job.scored.results.of_part(job.number)
    rows = stacked(results.measures(name, scorer, with_details=True) for name, scorer in job.scored.scorer_of.items())
    if run.recorded_baseline is None:
        return {MEASURES: rows}
    is_own = pl.col("system").is_in(list(run.inputs.repeats))
    return {MEASURES: rows.filter(is_own)} | ({RESCORED: rows.filter(~is_own)} if run.was_rescored else {})


def _written(job: WriteJob, tables: dict[str, pl.DataFrame]) -> Checksums:
    files = {measures_file(name, job.number, job.scored.parts): table for name, table in tables.items()}
    return {file: job.run.folder.write(file, to_parquet(table)) for file, table in files.items()}


def _as_one(folder: Folder, files: Sequence[str]) -> Iterator[bytes]:
    """Parquet files as one, by way of this machine's disk."""
    with TemporaryDirectory(prefix="scoregate-") as temporary:
        local = Folder(temporary)
        for file in files:
            local.write(file, folder.chunks(file))
        scans = map(partial(pl.scan_parquet, glob=False), (Path(temporary, file) for file in files))
        pl.concat(scans, parallel=False).sink_parquet(Path(temporary, "whole"), compression_level=1, statistics=False)
        yield from local.chunks("whole")
