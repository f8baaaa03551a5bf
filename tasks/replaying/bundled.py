"""A replay's source of replies: the run's own bundles."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass

from scoregate.core import zstd
from scoregate.core.records.parts import part_of_case
from scoregate.scorers.asking import Question
from scoregate.tasks.score.bundles import answers_from_bundles, bundles_file
from scoregate.tasks.score.judging import REQUESTS, Heard
from scoregate.tasks.score.scoring import Material, Scoring


@dataclass(frozen=True)
class Bundled:
    digests: Mapping[str, str]
    """Each judge's, when the run was made."""
    in_parts: Set[str]
    has_baseline: bool
    """Whether the release that made the run would have asked about a recorded baseline."""

    def hear(self, scoring: Scoring, material: Material, questions: Mapping[str, Sequence[Question]]) -> Heard:
        shard, parts = material.shard, len(scoring.inputs.parts)
        own, strangers = set(material.dataset.cases.ids), set(material.strangers)

        def is_mine(case: object) -> bool:
            """A line about no case of the run goes to the first shard of its part."""
            if not isinstance(case, str):
                return shard.start == shard.part == 0
            return case in own or (
                not shard.start and case not in strangers and part_of_case(case, parts) == shard.part
            )

        answers, problems = {}, []
        for name, asked in questions.items():
            file = bundles_file(name, shard.part if name in self.in_parts else None)
            content = scoring.inputs.folder.read(file) or b""
            try:
                content = zstd.decompress(content) if name in self.in_parts and content else content
            except (zstd.ZstdError, EOFError):
                content = b""
            wanted = [one for one in asked if self.has_baseline or one.system in scoring.inputs.repeats]
            answers[name], found = answers_from_bundles(file, content, wanted, self.digests[name], is_mine)
            problems += found
        return Heard(answers, REQUESTS.to_frame(), problems)
