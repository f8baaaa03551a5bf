"""Where one name is the gold in the cases and the output in a system's file, a mere copy would be perfect."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from scoregate.core.errors import InputError
from scoregate.core.files.columns import names
from scoregate.core.files.reading import Reading
from scoregate.core.progress import log
from scoregate.core.records.case import Case, as_text, column_key
from scoregate.core.records.dataset import Batch, Dataset
from scoregate.core.wording import counted
from scoregate.tasks.ingest.respelling import are_same, squeezed

_TOO_MANY_FOR_LUCK = 20
_LIKE_AN_OUTPUT = re.compile(
    r"^predicted|^(model|llm)?results?$|pred(s|ictions?)?$"
    r"|(answer|completion|generated|generation|hypothesis|output|reply|response)(s|text)?$"
)


class Suspect(NamedTuple):
    """A system's file, and the column that is read as its output."""

    system: str
    file: str
    column: str


class Likeness(NamedTuple):
    """How a suspect's outputs meet the gold, in one repeat and part."""

    suspect: Suspect
    equal: set[str]
    """Some of the cases in which they are the same."""
    any_differs: bool


def column_that_may_be_copied(outputs: Reading, cases: Reading) -> str | None:
    """The output's, if it has the gold's name and the file repeats more of the cases or may hold another output."""
    own, theirs = (one.found.seen if one.found else {} for one in (outputs, cases))
    texts = names.called([*names.ANSWER["text"], "answer"], own)
    if not texts or "text" in outputs.source.columns:
        return None
    key, own_keys, their_keys = column_key(texts[0]), set(map(column_key, own)), set(map(column_key, theirs))
    if key not in their_keys or key not in ("answer", column_key(cases.source.columns.get("expected") or "")):
        return None
    repeats_more = (own_keys & their_keys) - names.vocabulary(names.IDENTITY) - {key}
    spare = (one for one in own_keys - their_keys - names.RECORD_WORDS if not names.LIKE_THE_GOLD.match(one))
    return texts[0] if repeats_more or any(map(_LIKE_AN_OUTPUT.search, spare)) else None


def likenesses(dataset: Dataset, suspects: Iterable[Suspect]) -> Iterator[Likeness]:
    for suspect in suspects:
        own = (one for one in dataset.batches() if (one.system, one.outputs.file) == (suspect.system, suspect.file))
        yield from (_likeness(suspect, batch) for batch in own)


def _likeness(suspect: Suspect, batch: Batch) -> Likeness:
    """An honest file is parsed only up to its first wrong answer. pandas makes a blank of the gold `None`."""
    equal = []
    for cases, outputs in batch.in_handfuls():
        for case, output in zip(cases, outputs, strict=True):
            if case.references and output and output.text and output.error is None:
                if not _is_the_gold(output.text, case):
                    return Likeness(suspect, set(), any_differs=True)
                equal.append(case.id)
    return Likeness(suspect, set(sorted(equal)[:_TOO_MANY_FOR_LUCK]), any_differs=False)


def refuse_copies(found: Iterable[Likeness]) -> None:
    """A copy of a few cases may be luck, and gets a warning."""
    by_suspect: dict[Suspect, list[Likeness]] = {}
    for one in found:
        by_suspect.setdefault(one.suspect, []).append(one)
    for (_, file, column), own in by_suspect.items():
        if (equal := set().union(*(one.equal for one in own))) and not any(one.any_differs for one in own):
            cause = f"its column `{column}` is read as the output, and is always the gold that the cases have there"
            hint = "Name the column of the outputs, as in `columns: {text: reply}`. "
            hint += f"If it is this one, say `columns: {{text: {column}}}`."
            if len(equal) >= _TOO_MANY_FOR_LUCK:
                raise InputError(cause, hint, file)
            log.warning("%s: %s. With %s that may be luck. %s", file, cause, counted(len(equal), "case"), hint)


def _is_the_gold(text: str, case: Case) -> bool:
    first, *others = case.references
    spellings = {as_text(case.expected)} if others else {as_text(case.expected), first}
    return text in spellings or any(are_same(squeezed(text), squeezed(gold)) for gold in spellings)
