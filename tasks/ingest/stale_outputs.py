"""Outputs that repeat an input which is not their case's: the cases were edited or numbered anew since."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import polars as pl

from scoregate.core.errors import quoted
from scoregate.core.progress import log
from scoregate.core.records.dataset import Dataset
from scoregate.core.stats.sample import MIN_COVERAGE, at_least
from scoregate.core.wording import counted


class Echo(NamedTuple):
    """How the inputs that some outputs repeat meet those of their cases, in one part."""

    system: str
    file: str
    cases: int
    equal: int = 0
    stale: int = 0
    first_stale: str | None = None


def echoes(dataset: Dataset) -> Iterator[Echo]:
    """A prompt that holds the input is not stale, and nor is an input that a log has cut short."""
    cases = dataset.cases.table.lazy().select("id", wanted=pl.col("record").str.json_path_match("$.input"))
    given, wanted = (
        pl.col(name).str.normalize("NFKC").str.to_lowercase().str.replace_all(r"[^\p{L}\p{N}]+", "")
        for name in ("input", "wanted")
    )
    is_stale = ~(given.str.contains(wanted, literal=True) | wanted.str.contains(given, literal=True))
    for batch in dataset.batches():
        echo = Echo(batch.system, batch.outputs.file, len(batch.cases))
        if batch.outputs.inputs is not None:
            both = cases.join(batch.outputs.inputs.lazy(), on="id").drop_nulls().collect()
            unequal = both.filter(pl.col("input") != pl.col("wanted"))
            stale = unequal.filter(is_stale)["id"].sort()
            echo = echo._replace(equal=len(both) - len(unequal), stale=len(stale), first_stale=next(iter(stale), None))
        yield echo


def too_many_stale(parts: Iterable[Echo], named_alike: Collection[str]) -> int:
    """Warns of stale outputs, and counts those of the files in which they are too many to rest a pass on.

    A column such as `prompt` may be something else, unless it equals some input or its file is one of `named_alike`.
    """
    by_file: dict[tuple[str, str], list[Echo]] = {}
    for part in parts:
        by_file.setdefault((part.system, part.file), []).append(part)
    too_many = 0
    for (_, file), own in by_file.items():
        stale, cases = sum(part.stale for part in own), sum(part.cases for part in own)
        if stale and (file in named_alike or any(part.equal for part in own)):
            log.warning(
                "%s: the input of %s is not that of the case, such as %s. Run the system again or, if that column is "
                "no copy of the input, say `columns: {input: null}`.",
                file,
                counted(stale, "output"),
                quoted(min(part.first_stale for part in own if part.first_stale is not None)),
            )
            too_many += 0 if at_least(1 - stale / cases, MIN_COVERAGE) else stale
    return too_many
