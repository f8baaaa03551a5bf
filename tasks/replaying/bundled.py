"""A replay's source of replies: the run's own bundles."""

from collections.abc import Iterator, Mapping, Sequence, Set
from functools import partial

from msgspec import Struct

from scoregate.calls.rounds import Answer, Hearing, Question, hear
from scoregate.core import zstd
from scoregate.core.records.parts import part_of_case
from scoregate.tasks.score.bundles import BundleFile, bundles_file
from scoregate.tasks.score.judging import REQUESTS, Heard, inquiries
from scoregate.tasks.score.scoring import Material, Scoring
from scoregate.tasks.score.vectors import read_vectors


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
            content = scoring.inputs.folder.read(file) or b""
            try:
                content = zstd.decompress(content) if name in self.in_parts and content else content
            except (zstd.ZstdError, EOFError):
                content = b""
            vectors = read_vectors(scoring.inputs.folder, name, shard.part) if judge.wire == "embeddings" else {}
            bundles = BundleFile(file, content, self.digests[name], is_mine, vectors)
            # The exchanges have their bundles already, so none are made of them.
            hearings[name] = Hearing(hear(inquiries(name, scoring, material), partial(answers, bundles)).findings, [])
            problems += bundles.problems()
        return hearings, Heard(REQUESTS.to_frame(), problems)
