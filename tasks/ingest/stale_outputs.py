"""Outputs that repeat an input which is not their case's: the cases were edited or numbered anew since."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import orjson
import polars as pl

from scoregate.core.errors import quoted
from scoregate.core.files.cells import is_number, opened
from scoregate.core.files.columns.transcripts.reading import role_of
from scoregate.core.files.strict_json import without_surrogates
from scoregate.core.progress import log
from scoregate.core.records.case import as_text
from scoregate.core.records.dataset import Dataset
from scoregate.core.records.report import StaleOutputs
from scoregate.core.records.tables import parsed
from scoregate.core.wording import counted
from scoregate.tasks.ingest.respelling import are_same, squeezed

_MOST_LISTED = 1000
_FEWEST_BYTES_BEFORE_A_CUT = 30
_MARK_OF_A_CUT = re.compile(r"\.{3}(?:\W?(?:truncated|\d+more[a-z]+)\W?)?$|\Wtruncated\W$|\[\.{3}\]$")
_ESCAPE = re.compile(r"""\\(?:u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|["'\\nrt])""")
_ENDS_OF_A_SENTENCE = (".", "?", "!", "。")


class Echo(NamedTuple):
    """How the inputs that some outputs repeat meet those of their cases, in one part."""

    system: str
    file: str
    any_is_equal: bool
    stale: StaleOutputs


def echoes(as_read: Dataset, chosen: pl.Series) -> Iterator[Echo]:
    """Only the `chosen` cases can be stale, but any case can show that a column holds the input."""
    if not (batches := [batch for batch in as_read.batches() if batch.outputs.inputs is not None]):
        return
    inputs, counting = {case["id"]: case.get("input") for case in parsed(as_read.cases.table)}, set(chosen.to_list())
    for batch in batches:
        assert batch.outputs.inputs is not None
        any_is_equal, stale = False, []
        for case, columns in batch.outputs.inputs.iter_rows():
            if (wanted := inputs.get(case)) is not None:
                if wanted in (given := orjson.loads(columns)):
                    any_is_equal = True
                elif case in counting and not any(_could_be(one, wanted) for one in _readings(given)):
                    stale.append(case)
        found = StaleOutputs(count=len(stale), cases=sorted(stale)[:_MOST_LISTED])
        yield Echo(batch.system, batch.outputs.file, any_is_equal, found)


def stale_outputs(parts: Iterable[Echo], named_plainly: Collection[str]) -> dict[str, StaleOutputs]:
    """Warns of them, and gathers them by system.

    A column such as `prompt` may be something else, unless it equals some input or its file is `named_plainly`.
    """
    by_file: dict[tuple[str, str], list[Echo]] = {}
    for part in parts:
        by_file.setdefault((part.system, part.file), []).append(part)
    by_system: dict[str, list[StaleOutputs]] = {}
    for (system, file), own in sorted(by_file.items()):
        stale = _together([part.stale for part in own])
        if stale.count and (file in named_plainly or any(part.any_is_equal for part in own)):
            by_system.setdefault(system, []).append(stale)
            log.warning(
                "%s: in %s the input is not that of the case, such as %s. Run the system again or, if that column is "
                "no copy of the input, say `columns: {input: null}`.",
                file,
                counted(stale.count, "output"),
                quoted(stale.cases[0]),
            )
    return {system: _together(files) for system, files in by_system.items()}


def _together(some: Sequence[StaleOutputs]) -> StaleOutputs:
    cases = sorted(case for one in some for case in one.cases)
    return StaleOutputs(count=sum(one.count for one in some), cases=cases[:_MOST_LISTED])


def _readings(values: list[Any]) -> Iterator[Any]:
    """As they stand, and then without the escapes of a text that was logged as code."""
    yield from values
    for text in (one for one in values if isinstance(one, str) and "\\" in one):
        yield without_surrogates(_ESCAPE.sub(lambda escape: escape[0].encode().decode("unicode_escape"), text))


def _could_be(given: Any, wanted: Any) -> bool:
    """Whether it holds the input, is some of its parts, or is its start, cut off in mid-sentence."""
    given, wanted = opened(given), opened(wanted)
    if isinstance(given, str) and not _MARK_OF_A_CUT.search(given):
        wanted = _lone_question(wanted) or wanted
    if isinstance(wanted, dict | list) and type(given) is not type(wanted):
        # Nothing says how such an input was made into a prompt.
        return True
    if isinstance(wanted, int | float) and isinstance(given, int | float):
        return given == wanted
    if isinstance(wanted, list) and not _holds_in_order(given, wanted):
        return False
    has_the_same_keys = isinstance(wanted, dict) and not _is_a_message(wanted) and given.keys() == wanted.keys()
    if has_the_same_keys and not all(_could_be(given[key], wanted[key]) for key in wanted):
        return False
    own, needed = list(_texts_in(given)), list(_texts_in(wanted))
    if len(own) == len(needed) == 1 and is_number(own[0]) and is_number(needed[0]):
        return are_same(own[0], needed[0])
    if all(any(text in one for one in own) for text in needed) or set(own) <= set(needed):
        return True
    start, has_a_mark = _MARK_OF_A_CUT.subn("", own[0])
    if has_a_mark and (after_a_template := start.find(needed[0][:_FEWEST_BYTES_BEFORE_A_CUT])) > 0:
        start = start[after_a_template:]
    is_cut = has_a_mark or not (start.endswith(_ENDS_OF_A_SENTENCE) or _was_extended(start, needed[0], wanted))
    return bool(len(own) == 1 and is_cut and needed[0].startswith(start))


def _lone_question(value: Any) -> str | None:
    """The text of a conversation that is just one message of the user's."""
    match value:
        case [{"content": str(text) | [{"type": "text", "text": str(text)}]} as message] if role_of(message) == "user":
            return text
    return None


def _holds_in_order(given: list[Any], wanted: list[Any]) -> bool:
    """Whether it has all the entries, such as choices, in their order. Of messages, a log may keep only the last."""
    needed = wanted[-1:] if all(map(_is_a_message, wanted)) else [one for one in wanted if one is not None]
    rest = iter(given)
    return all(any(_could_be(entry, one) for entry in rest) for one in needed)


def _is_a_message(value: Any) -> bool:
    return isinstance(value, dict) and "content" in value and role_of(value) is not None


def _was_extended(start: str, whole: str, wanted: Any) -> bool:
    """Whether it is too short for a log's cut, and lacks words of the input's only line, as an edited query does."""
    is_one_line = isinstance(wanted, str) and "\n" not in wanted.strip()
    lacks_words = any(map(str.isalnum, whole[len(start) :]))
    return is_one_line and lacks_words and len(start.encode()) < _FEWEST_BYTES_BEFORE_A_CUT


def _texts_in(value: Any) -> Iterator[str]:
    """Of a message only the content counts, since each library has its own words for the roles."""
    if _is_a_message(value):
        yield from _texts_in(value["content"])
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(inner)
    elif value is not None:
        yield squeezed(as_text(value))
