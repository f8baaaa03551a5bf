"""A column `answer` is the gold in the cases and the output in a system's file, so a mere copy would be perfect."""

from collections.abc import Iterator, Mapping

from scoregate.core.errors import InputError
from scoregate.core.files.columns import names
from scoregate.core.files.reading import Reading
from scoregate.core.records.case import as_text
from scoregate.core.records.dataset import Dataset
from scoregate.scorers.doubts import Doubt

_TOO_MANY_FOR_LUCK = 20
_CAUSE = (
    "its column `answer` is read as the output, but in every row it is the gold that the cases have under that name"
)
_HINT = (
    "Name the column of the outputs, as in `columns: {text: reply}`. If it is this one, say `columns: {text: answer}`."
)


def may_copy_the_gold(outputs: Reading, cases: Reading) -> bool:
    """Whether the file repeats the input and `answer` of the cases, and has nothing else to take as the output."""
    own, theirs = (one.found.seen if one.found else {} for one in (outputs, cases))
    has_the_columns = all(names.called(["answer"], seen) for seen in (own, theirs))
    has_an_output = "text" in outputs.source.columns or names.called(names.ANSWER["text"], own)
    return has_the_columns and not has_an_output and bool(names.called(names.CASE["input"], own))


def doubts_about_copies(dataset: Dataset, suspects: Mapping[str, int]) -> Iterator[Doubt]:
    """`suspects` has the number of rows in each file that `may_copy_the_gold`. One other answer clears a file."""
    for batch in dataset.batches():
        if (file := batch.outputs.file) not in suspects:
            continue
        refusal = InputError(_CAUSE, _HINT, file)
        pairs = [(case.expected, output.text) for case, output in batch.pairs if output and output.text is not None]
        if pairs:
            any_differs = any(gold is None or as_text(gold) != text for gold, text in pairs)
            yield Doubt.unless(any_differs, refusal if suspects[file] >= _TOO_MANY_FOR_LUCK else str(refusal))
