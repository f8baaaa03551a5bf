"""A replay's source of replies: the run's own bundles."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from functools import partial

import polars as pl
from msgspec import Struct

from scoregate.calls.rounds import Answer, Hearing, Question, hear
from scoregate.core import zstd
from scoregate.core.records.parts import part_of_case
from scoregate.core.store.frames import Pack, pack
from scoregate.tasks.score.bundles import BundleFile, bundles_file, case_named_in, numbered_lines
from scoregate.tasks.score.judging import REQUESTS, Heard, inquiries
from scoregate.tasks.score.scoring import Material, Scoring
from scoregate.tasks.score.vectors import read_vectors

_LINES = pl.Schema({"number": pl.Int64, "line": pl.Binary})
_OF_ANY_PART = "any"


class DealJob(Struct, frozen=True):
    scoring: Scoring
    judge: str

    def __str__(self) -> str:
        return bundles_file(self.judge)

    @property
    def file(self) -> str:
        return f"{self.judge}.bundles"


def deal_bundles(job: DealJob) -> None:
    """Stores the lines of one file by the part of their case."""
    inputs = job.scoring.inputs
    heaps: dict[str, list[tuple[int, bytes]]] = {str(heap): [] for heap in (_OF_ANY_PART, *inputs.parts)}
    for number, line in numbered_lines(inputs.folder.read(bundles_file(job.judge)) or b""):
        case = case_named_in(line)
        heaps[_OF_ANY_PART if case is None else str(part_of_case(case, len(inputs.parts)))].append((number, line))
    tables = {heap: pl.DataFrame(lines, _LINES, orient="row") for heap, lines in heaps.items()}
    job.scoring.work.write(job.file, pack(tables))


class Bundled(Struct, frozen=True):
    digests: Mapping[str, str]
    """Each judge's, when the run was made."""
    in_parts: Set[str]
    has_baseline: bool
    """Whether the release that made the run would have asked about a recorded baseline."""

    def hear(self, scoring: Scoring, material: Material) -> tuple[dict[str, Hearing], Heard]:
        shard, parts = material.shard, len(scoring.inputs.parts)
        own, strangers = set(material.dataset.cases.ids), set(material.strangers)

        def is_mine(case: object) -> bool:
            """A line about no case of the run goes to the first shard of its part."""
            if not isinstance(case, str):
                return shard.start == shard.part == 0
            return case in own or (
                not shard.start and case not in strangers and part_of_case(case, parts) == shard.part
            )

        def answers(bundles: BundleFile, questions: Sequence[Question]) -> Iterator[Answer | None]:
            for one in questions:
                yield bundles.answer(one) if self.has_baseline or one.topic.system in scoring.inputs.repeats else None

        hearings, problems = {}, []
        for name, judge in scoring.judges.items():
            file = bundles_file(name, shard.part if name in self.in_parts else None)
            vectors = read_vectors(scoring.inputs.folder, name, shard.part) if judge.wire == "embeddings" else {}
            bundles = BundleFile(file, self._lines(scoring, name, shard.part), self.digests[name], is_mine, vectors)
            # The exchanges have their bundles already, so none are made of them.
            hearings[name] = Hearing(hear(inquiries(name, scoring, material), partial(answers, bundles)).findings, [])
            problems += bundles.problems()
        return hearings, Heard(REQUESTS.to_frame(), problems)

    def to_deal(self, scoring: Scoring) -> list[DealJob]:
        """The files that span several parts. Each would otherwise be read whole by every shard."""
        spanning = (name for name in scoring.judges if name not in self.in_parts and len(scoring.inputs.parts) > 1)
        return [DealJob(scoring, name) for name in spanning]

    def _lines(self, scoring: Scoring, name: str, part: int) -> Iterable[tuple[int, bytes]]:
        folder = scoring.inputs.folder
        if name in self.in_parts:
            with suppress(zstd.ZstdError, EOFError):
                return numbered_lines(zstd.decompress(folder.read(bundles_file(name, part)) or b""))
            return ()
        if len(scoring.inputs.parts) == 1:
            return numbered_lines(folder.read(bundles_file(name)) or b"")
        dealt = Pack(scoring.work, DealJob(scoring, name).file)
        return pl.concat([dealt[str(part)], dealt[_OF_ANY_PART]]).sort("number").iter_rows()
