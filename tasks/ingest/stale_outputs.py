"""Outputs that repeat an input which is not their case's: the cases were edited or numbered anew since."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple
from unicodedata import normalize

import orjson

from scoregate.core.errors import quoted
from scoregate.core.files.cells import structure_in
from scoregate.core.progress import log
from scoregate.core.records.case import as_text
from scoregate.core.records.dataset import Dataset
from scoregate.core.records.tables import parsed
from scoregate.core.wording import counted

_MARK_OF_A_CUT = re.compile(r"\.{3}(?:\W?truncated\W?)?$|\Wtruncated\W$")
_ENDS_OF_A_SENTENCE = (".", "?", "!", "。")


class Echo(NamedTuple):
    """How the inputs that some outputs repeat meet those of their cases, in one part."""

    system: str
    file: str
    any_is_equal: bool
    stale: int
    first_stale: str


def echoes(dataset: Dataset) -> Iterator[Echo]:
    inputs: dict[str, Any] | None = None
    for batch in dataset.batches():
        if batch.outputs.inputs is None:
            continue
        inputs = inputs or {case["id"]: case.get("input") for case in parsed(dataset.cases.table)}
        any_is_equal, stale = False, []
        for case, columns in batch.outputs.inputs.iter_rows():
            if (wanted := inputs.get(case)) is not None:
                if wanted in (given := orjson.loads(columns)):
                    any_is_equal = True
                elif not any(_could_be(one, wanted) for one in given):
                    stale.append(case)
        yield Echo(batch.system, batch.outputs.file, any_is_equal, len(stale), min(stale, default=""))


def stale_outputs(parts: Iterable[Echo], named_plainly: Collection[str]) -> dict[str, int]:
    """Warns of them, and counts them by system.

    A column such as `prompt` may be something else, unless it equals some input or its file is `named_plainly`.
    """
    by_file: dict[tuple[str, str], list[Echo]] = {}
    for part in parts:
        by_file.setdefault((part.system, part.file), []).append(part)
    counts: Counter[str] = Counter()
    for (system, file), own in sorted(by_file.items()):
        if (stale := sum(part.stale for part in own)) and (file in named_plainly or any(p.any_is_equal for p in own)):
            counts[system] += stale
            log.warning(
                "%s: in %s the input is not that of the case, such as %s. Run the system again or, if that column is "
                "no copy of the input, say `columns: {input: null}`.",
                file,
                counted(stale, "output"),
                quoted(min(part.first_stale for part in own if part.stale)),
            )
    return dict(counts)


def _could_be(given: Any, wanted: Any) -> bool:
    """Whether it holds the input, is some of its parts, or is its start, cut off in mid-sentence."""
    given, wanted = (structure_in(one) if isinstance(one, str) else one for one in (given, wanted))
    if isinstance(wanted, dict | list) and type(given) is not type(wanted):
        # Nothing says how such an input was made into a prompt.
        return True
    own, needed = list(_texts_in(given)), list(_texts_in(wanted))
    if all(any(text in one for one in own) for text in needed) or set(own) <= set(needed):
        return True
    start, has_a_mark = _MARK_OF_A_CUT.subn("", own[0])
    is_cut = has_a_mark or not start.endswith(_ENDS_OF_A_SENTENCE)
    return bool(len(own) == 1 and is_cut and needed[0].startswith(start))


def _texts_in(value: Any) -> Iterator[str]:
    """Without case and white space."""
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(inner)
    elif value is not None:
        yield "".join(normalize("NFKC", as_text(value)).casefold().split())
