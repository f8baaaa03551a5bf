"""A column `answer` is the gold in the cases and the output in a system's file, so a mere copy would be perfect."""

from collections.abc import Iterable, Iterator, Set
from typing import NamedTuple

from scoregate.core.errors import InputError
from scoregate.core.files.columns import names
from scoregate.core.files.reading import Reading
from scoregate.core.progress import log
from scoregate.core.records.case import Case, as_text, column_key
from scoregate.core.records.dataset import Batch, Dataset
from scoregate.core.wording import counted

_TOO_MANY_FOR_LUCK = 20
_HINT = (
    "Name the column of the outputs, as in `columns: {text: reply}`. If it is this one, say `columns: {text: answer}`."
)


class Likeness(NamedTuple):
    """How the outputs in a system's file meet the gold, in one repeat and part."""

    system: str
    file: str
    equal: set[str]
    """Some of the cases in which they are the same."""
    any_differs: bool


def may_copy_the_gold(outputs: Reading, cases: Reading) -> bool:
    """Whether the file repeats `answer` and more of the cases, and has nothing else to take as the output."""
    own, theirs = (one.found.seen if one.found else {} for one in (outputs, cases))
    shared = (set(map(column_key, own)) & set(map(column_key, theirs))) - names.vocabulary(names.IDENTITY)
    has_an_output = "text" in outputs.source.columns or names.called(names.ANSWER["text"], own)
    return shared > {"answer"} and not has_an_output


def likenesses(dataset: Dataset, suspects: Set[tuple[str, str]]) -> Iterator[Likeness]:
    """`suspects` are the systems and files that `may_copy_the_gold`."""
    return (_likeness(batch) for batch in dataset.batches() if (batch.system, batch.outputs.file) in suspects)


def _likeness(batch: Batch) -> Likeness:
    """An honest file is parsed only up to its first wrong answer."""
    equal = []
    for cases, outputs in batch.in_handfuls():
        for case, output in zip(cases, outputs, strict=True):
            if case.references and output and output.text is not None and output.error is None:
                if not _is_the_gold(output.text, case):
                    return Likeness(batch.system, batch.outputs.file, set(), any_differs=True)
                equal.append(case.id)
    return Likeness(batch.system, batch.outputs.file, set(sorted(equal)[:_TOO_MANY_FOR_LUCK]), any_differs=False)


def refuse_copies(found: Iterable[Likeness]) -> None:
    """A copy of a few cases may be luck, and gets a warning."""
    by_file: dict[tuple[str, str], list[Likeness]] = {}
    for one in found:
        by_file.setdefault((one.system, one.file), []).append(one)
    for (_, file), own in by_file.items():
        if (equal := set().union(*(one.equal for one in own))) and not any(one.any_differs for one in own):
            cause = "its column `answer` is read as the output, and is always the gold that the cases have there"
            if len(equal) >= _TOO_MANY_FOR_LUCK:
                raise InputError(cause, _HINT, file)
            log.warning("%s: %s. With %s that may be luck. %s", file, cause, counted(len(equal), "case"), _HINT)


def _is_the_gold(text: str, case: Case) -> bool:
    return text == as_text(case.expected) or [text] == case.references
